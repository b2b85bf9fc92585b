#!/usr/bin/env python3
"""A user's program: a matrix product with 100 configurations, called for 10 numbers of rows.

tuning_time.py runs it. Its last line says how long the calls took, and which configurations won.
"""

import argparse
import itertools
import json
import time
from typing import Any

import torch
import triton
import triton.language as tl

import warptune.triton

TILES = [(128, 256), *itertools.product((128, 64, 32), repeat=2)]
WARPS_AND_STAGES = [(4, 2), (4, 3), (4, 4), (8, 3), (8, 4)]
CONFIGS = [
    triton.Config({"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k}, num_warps=warps, num_stages=stages)
    for (m, n), k, (warps, stages) in itertools.product(TILES, (32, 64), WARPS_AND_STAGES)
]
ON_A_GPU = [(m, 4096, 4096) for m in (16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192)]
ON_THE_EMULATOR = [(m, 64, 128) for m in range(16, 161, 16)]


@triton.jit  # type: ignore[untyped-decorator]
def matmul(  # type: ignore[no-untyped-def]
    a, b, c, M, N, K, stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    m = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k = tl.arange(0, BLOCK_K)
    a += m * stride_am + k[None, :] * stride_ak
    b += k[:, None] * stride_bk + n * stride_bn
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, K, BLOCK_K):
        x = tl.load(a, mask=(m < M) & (k[None, :] < K - start), other=0)
        y = tl.load(b, mask=(k[:, None] < K - start) & (n < N), other=0)
        total = tl.dot(x, y, total)
        a += BLOCK_K * stride_ak
        b += BLOCK_K * stride_bk
    tl.store(c + m * stride_cm + n * stride_cn, total, mask=(m < M) & (n < N))


def operands(m: int, n: int, k: int) -> tuple[Any, ...]:
    device = triton.runtime.driver.active.get_active_torch_device()
    a, b, c = (torch.randn(shape, device=device).half() for shape in ((m, k), (k, n), (m, n)))
    return a, b, c, m, n, k, *a.stride(), *b.stride(), *c.stride()


def grid(meta: dict[str, Any]) -> tuple[int, int]:
    return -(-meta["M"] // meta["BLOCK_M"]), -(-meta["N"] // meta["BLOCK_N"])


def tune(decorator: Any, configs: list[Any], shapes: list[tuple[int, int, int]]) -> dict[str, Any]:
    kernel = decorator(configs=configs, key=["M", "N", "K"])(matmul)
    device = triton.runtime.driver.active.get_device_interface()
    seconds, winners = [], []
    for shape in shapes:
        a, b, c, *_ = arguments = operands(*shape)
        device.synchronize()
        start = time.perf_counter()
        kernel[grid](*arguments)
        device.synchronize()
        seconds.append(time.perf_counter() - start)
        winners.append(kernel.best_config.all_kwargs())
        torch.testing.assert_close(c.float(), a.float() @ b.float(), rtol=2e-3, atol=0.05)
    return {"seconds": seconds, "winners": winners}


def race(shapes: list[tuple[int, int, int]], lists: list[list[Any]]) -> list[list[float]]:
    """For each shape, the milliseconds of its winner in each list. They take turns."""

    def time_ms(arguments: Any, winner: Any) -> Any:
        return triton.testing.do_bench(
            lambda: matmul[grid](*arguments, **winner), return_mode="median"
        )

    times = []
    for shape, *winners in zip(shapes, *lists, strict=True):
        arguments = operands(*shape)
        rounds = [[time_ms(arguments, one) for one in winners] for _ in range(3)]
        times.append([sorted(column)[1] for column in zip(*rounds, strict=True)])
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["triton", "warptune", "race"])
    parser.add_argument("--emulate")
    parser.add_argument("--configs", type=int, default=len(CONFIGS))
    parser.add_argument("--keys", type=int, default=len(ON_A_GPU))
    parser.add_argument("--winners", type=json.loads, help="the lists of winners for a race")
    options = parser.parse_args()
    if options.emulate:
        warptune.triton.emulate(options.emulate)
    shapes = (ON_THE_EMULATOR if options.emulate else ON_A_GPU)[: options.keys]
    configs = [CONFIGS[i * len(CONFIGS) // options.configs] for i in range(options.configs)]
    if options.action == "race":
        print(json.dumps(race(shapes, options.winners)))
    else:
        decorator = triton.autotune if options.action == "triton" else warptune.triton.autotune
        print(json.dumps(tune(decorator, configs, shapes)))


if __name__ == "__main__":
    main()
