#!/usr/bin/env python3
"""Tunes a mixture-of-experts layer for each number of tokens, and writes the winners for vLLM.

    examples/fused_moe.py tuned
    python -m warptune.triton --emulate sm_80 examples/fused_moe.py tuned \\
        --experts 4 --hidden 64 --intermediate 32 --tokens 1 40 --budget 3

The tokens are padded to BLOCK_SIZE_M before the kernel starts, and one configuration serves two
launches. So it is the whole layer that is tuned, and not the kernel.
"""

import argparse
from collections.abc import Callable

import torch
import triton
import triton.language as tl
import triton.testing
from torch import Tensor
from torch.nn.functional import silu

import warptune

TOKENS = [1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096]


# A slot is one token's visit to one expert. Slot s reads row s // slots_per_row of `a`.
@triton.jit(do_not_specialize=["slots", "slots_per_row", "blocks_m"])  # type: ignore[untyped-decorator]
def expert_matmul(  # type: ignore[no-untyped-def]
    a,
    weights,
    out,
    sorted_slots,
    block_experts,
    slots,
    slots_per_row,
    blocks_m,
    E,
    N,
    K,
    BLOCK_SIZE_M: tl.constexpr,
    BLOCK_SIZE_N: tl.constexpr,
    BLOCK_SIZE_K: tl.constexpr,
    GROUP_SIZE_M: tl.constexpr,
):
    block, blocks_n = tl.program_id(0), tl.cdiv(N, BLOCK_SIZE_N)
    block_m, block_n = tl.swizzle2d(
        block // blocks_n, block % blocks_n, blocks_m, blocks_n, GROUP_SIZE_M
    )
    expert = tl.load(block_experts + block_m)
    if expert == E:
        return
    slot = tl.load(sorted_slots + block_m * BLOCK_SIZE_M + tl.arange(0, BLOCK_SIZE_M))[:, None]
    n = block_n * BLOCK_SIZE_N + tl.arange(0, BLOCK_SIZE_N)[None, :]
    rows, columns = a + slot // slots_per_row * K, weights + (expert * N + n) * K
    total = tl.zeros((BLOCK_SIZE_M, BLOCK_SIZE_N), tl.float32)
    for start in range(0, K, BLOCK_SIZE_K):
        k = start + tl.arange(0, BLOCK_SIZE_K)
        x = tl.load(rows + k[None, :], mask=(slot < slots) & (k[None, :] < K), other=0)
        w = tl.load(columns + k[:, None], mask=(k[:, None] < K) & (n < N), other=0)
        total = tl.dot(x, w, total)
    tl.store(out + slot * N + n, total, mask=(slot < slots) & (n < N))


def sort_into_blocks(chosen: Tensor, experts: int, size: int) -> tuple[Tensor, Tensor]:
    """Gives the slots by expert, padded to whole blocks, and each block's expert.

    It never waits for the device, so it makes room for the worst case. Spare places hold the
    number of slots, and spare blocks the number of experts.
    """

    def up_to(count: int) -> Tensor:
        return torch.arange(count, device=chosen.device)

    slots = chosen.numel()
    owners, order = chosen.flatten().sort()
    starts = torch.searchsorted(owners, up_to(experts + 1))
    blocks = (starts.diff() + size - 1) // size
    ends = blocks.cumsum(0)
    places = up_to(slots) - starts[owners] + (ends - blocks)[owners] * size
    most_blocks = min(slots, slots // size + experts)
    sorted_slots = order.new_full((most_blocks * size,), slots).scatter_(0, places, order)
    return sorted_slots, torch.searchsorted(ends, up_to(most_blocks), right=True)


def moe(x: Tensor, w1: Tensor, w2: Tensor, shares: Tensor, chosen: Tensor, **config: int) -> Tensor:
    """Each token's row of `chosen` names its experts, and that of `shares` weighs them."""
    slots, top_k = chosen.numel(), chosen.shape[1]
    sorted_slots, block_experts = sort_into_blocks(chosen, len(w1), config["BLOCK_SIZE_M"])

    def multiply(a: Tensor, weights: Tensor, slots_per_row: int) -> Tensor:
        blocks_m, (E, N, K) = len(block_experts), weights.shape
        out = a.new_empty(slots, N)
        expert_matmul[(blocks_m * triton.cdiv(N, config["BLOCK_SIZE_N"]),)](
            *(a, weights, out, sorted_slots, block_experts),
            *(slots, slots_per_row, blocks_m, E, N, K),
            **config,
        )
        return out

    gate, up = multiply(x, w1, top_k).chunk(2, dim=1)
    answers = multiply(silu(gate) * up, w2, 1).view(len(x), top_k, -1)
    return (answers * shares[:, :, None]).sum(1).to(x.dtype)


def reference(x: Tensor, w1: Tensor, w2: Tensor, shares: Tensor, chosen: Tensor) -> Tensor:
    out = torch.zeros_like(x, dtype=torch.float32)
    for expert in range(len(w1)):
        tokens, ranks = torch.where(chosen == expert)
        gate, up = (x[tokens] @ w1[expert].T).chunk(2, dim=1)
        out[tokens] += (silu(gate) * up) @ w2[expert].T * shares[tokens, ranks, None]
    return out.to(x.dtype)


def sizes(x: Tensor, w1: Tensor, w2: Tensor, shares: Tensor, chosen: Tensor) -> dict[str, int]:
    E, K, N = w2.shape
    return {"M": len(x), "E": E, "N": N, "K": K, "TOP_K": chosen.shape[1]}


def in_a_graph(run: Callable[[], Tensor]) -> float:
    """A server replays graphs, so the time that Python takes must not count."""
    return float(triton.testing.do_bench_cudagraph(run, rep=1)) * 1e-3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", help="where the file goes")
    parser.add_argument("--engine", choices=["vllm", "sglang"], default="vllm")
    parser.add_argument("--experts", type=int, default=8)
    parser.add_argument("--top-k", type=int, default=2)
    parser.add_argument("--hidden", type=int, default=4096)
    parser.add_argument("--intermediate", type=int, default=7168)
    parser.add_argument("--tokens", type=int, nargs="+", default=TOKENS)
    parser.add_argument("--budget", type=int, default=60, help="trials for each number of tokens")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    tuned_moe = warptune.autotune(
        space={
            "BLOCK_SIZE_M": [16, 32, 64, 128],
            "BLOCK_SIZE_N": [32, 64, 128, 256],
            "BLOCK_SIZE_K": [32, 64, 128, 256],
            "GROUP_SIZE_M": [1, 16, 32, 64],
            "num_warps": [4, 8],
            "num_stages": [2, 3, 4, 5],
        },
        constraints=[
            "BLOCK_SIZE_M == 16 or BLOCK_SIZE_M < 2 * M",
            "max(BLOCK_SIZE_N, BLOCK_SIZE_K) <= max(32, N, K)",
        ],
        key=sizes,
        reference=reference,
        rtol=2**-4,  # The experts' answers are rounded to bfloat16, and may then cancel.
        measure=in_a_graph,
        versions=(expert_matmul.src, triton.__version__),
        device=torch.device("cuda"),  # even if it is emulated, and the tensors are the CPU's
        budget=options.budget,
    )(moe)

    torch.manual_seed(0)
    torch.set_default_device(triton.runtime.driver.active.get_active_torch_device())
    E, N, K = options.experts, options.intermediate, options.hidden
    w1 = torch.randn(E, 2 * N, K, dtype=torch.bfloat16) / K**0.5
    w2 = torch.randn(E, K, N, dtype=torch.bfloat16) / N**0.5
    winners = {}
    for tokens in options.tokens:
        x = torch.randn(tokens, K, dtype=torch.bfloat16)
        shares, chosen = torch.randn(tokens, E).softmax(1).topk(options.top_k)
        winners[tokens] = winner = tuned_moe.tune(x, w1, w2, shares, chosen)
        print(f"{tokens} tokens: {winner.config}; failed: {winner.failures or 'none'}")
    print(warptune.save_moe_configs(options.folder, winners, E=E, N=N, engine=options.engine))


if __name__ == "__main__":
    main()
