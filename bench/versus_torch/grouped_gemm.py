#!/usr/bin/env python3
"""The down projection of a mixture of experts, against torch._grouped_mm and a loop of matmuls.

The loop is given its offsets on the host, skips empty experts, and writes its results in place.
"""

import sys
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch
from harness import DTYPES, Case, Contest, main

from warptune.ops.grouped_gemm import grouped_gemm


class Model(NamedTuple):
    name: str
    experts: int
    chosen: int  # by each token
    n: int
    k: int
    layout: str = "nt"  # as transformers holds its weights


CPU_MODELS = [
    Model("Granite-3.0-1B", 32, 8, 1024, 512),
    Model("OLMoE-1B-7B", 64, 8, 2048, 1024),
    Model("Qwen3-30B-A3B", 128, 8, 2048, 768),
    Model("gpt-oss-20b", 32, 4, 2880, 2880, "nn"),
]
GPU_MODELS = [
    *CPU_MODELS[2:],
    Model("Mixtral-8x7B", 8, 2, 4096, 14336),
    Model("DeepSeek-V3", 256, 8, 7168, 2048),
]


@lru_cache(maxsize=1)
def weights(model: Model, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """Multiples of one matrix, which are quicker to make than so many random numbers."""
    shape = (model.n, model.k) if model.layout == "nt" else (model.k, model.n)
    factors = torch.linspace(0.5, 1.5, model.experts, dtype=dtype, device=device) / model.k**0.5
    stored: torch.Tensor = torch.randn(shape, dtype=dtype, device=device) * factors[:, None, None]
    return stored.mT if model.layout == "nt" else stored


def route(model: Model, tokens: int) -> torch.Tensor:
    """The offsets of a router that likes some experts better than others."""
    logits = torch.randn(tokens, model.experts) + 0.3 * torch.randn(model.experts)
    chosen = logits.topk(model.chosen).indices.flatten()
    return chosen.bincount(minlength=model.experts).cumsum(0, dtype=torch.int32)


def contest(model: Model, tokens: int, dtype: torch.dtype, device: torch.device) -> Contest:
    """On a CPU, one token's experts would stay in cache, so a call is then eight tokens in turn."""
    steps = 8 if tokens == 1 and device.type == "cpu" else 1
    b = weights(model, dtype, device)
    matrices = b.unbind()
    a = torch.randn(tokens * model.chosen, model.k, dtype=dtype, device=device)
    on_device = [route(model, tokens).to(device) for _ in range(steps)]
    on_host = [offsets.tolist() for offsets in on_device]

    def loop(ends: list[int]) -> torch.Tensor:
        c = a.new_empty(len(a), model.n)
        for matrix, begin, end in zip(matrices, [0, *ends], ends, strict=False):
            if end > begin:
                torch.mm(a[begin:end], matrix, out=c[begin:end])
        return c

    def each_step(multiply: Callable[[Any], torch.Tensor], offsets: list[Any]) -> Callable[[], Any]:
        return lambda: [multiply(one) for one in offsets]

    peers = {
        "_grouped_mm": each_step(partial(torch._grouped_mm, a, b), on_device),
        "loop": each_step(loop, on_host),
    }

    def check(ours: Any) -> None:
        tolerance = max(2 * torch.finfo(dtype).eps, 2e-5)
        torch.testing.assert_close(ours, peers["loop"](), rtol=tolerance, atol=tolerance)

    return Contest(each_step(partial(grouped_gemm, a, b), on_device), peers, check)


def suite(device: torch.device, rehearsal: bool) -> Iterator[Case]:
    for_gpu = rehearsal or device.type != "cpu"
    for dtype in ("bf16",) if for_gpu else ("f32", "bf16"):
        for model in GPU_MODELS if for_gpu else CPU_MODELS:
            sized = model._replace(n=32, k=32) if rehearsal else model
            for tokens in (1, 64, 4096) if for_gpu else (1, 16, 512):
                name = f"{model.name} tokens={tokens}"
                yield Case(dtype, name, partial(contest, sized, tokens, DTYPES[dtype], device))


if __name__ == "__main__":
    sys.exit(main(__doc__, suite))
