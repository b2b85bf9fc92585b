#!/usr/bin/env python3
"""Tunes a Triton kernel that works in place, and checks each candidate against PyTorch.

python examples/triton_softmax.py
python -m warptune.triton --emulate sm_90a examples/triton_softmax.py    # with no GPU
"""

import torch
import triton
import triton.language as tl

import warptune.triton


def reference(x: torch.Tensor, M: int, N: int) -> None:
    x.copy_(x.softmax(-1))


# A row has to fit in a block, so some of these are wrong for long rows. They are also the fastest.
@warptune.triton.autotune(
    configs=[triton.Config({"BLOCK": n}, num_warps=w) for n in (128, 1024) for w in (1, 4)],
    key=["M", "N"],
    reference=reference,
)
@triton.jit  # type: ignore[untyped-decorator]
def softmax(x, M, N, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    column = tl.arange(0, BLOCK)
    row = x + tl.program_id(0) * N + column
    values = tl.load(row, mask=column < N, other=float("-inf"))
    weights = tl.exp(values - tl.max(values))
    tl.store(row, weights / tl.sum(weights), mask=column < N)


def main() -> None:
    x = torch.randn(4, 1000, device=triton.runtime.driver.active.get_active_torch_device())
    wanted = x.softmax(-1)
    softmax[(len(x),)](x, *x.shape)
    torch.testing.assert_close(x, wanted)
    print(softmax.best_config)


if __name__ == "__main__":
    main()
