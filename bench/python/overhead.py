#!/usr/bin/env python3
"""What a call from Python costs over the bare launch in C++, on a 4x4x4 gemm on the CPU.

    PYTHONPATH=build/python python bench/python/overhead.py build

The build needs -DWARPTUNE_BENCHMARKS=ON. Contenders take turns, and each one's median is reported.
"""

import argparse
import functools
import json
import statistics
import subprocess
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from private_daemon import private_daemon

import warptune
import warptune.torch

TARGET_US = 3
BARE = "bare launch, in C++"
OURS = ["gemm(x, w, out=y)", "gemm(x, w)", 'warptune.kernel("gemm")(x, w)']


def bare_us(launcher: subprocess.Popen[str], calls: int) -> float:
    assert launcher.stdin is not None and launcher.stdout is not None
    print(calls, file=launcher.stdin, flush=True)
    return float(launcher.stdout.readline())


def statement_us(timer: timeit.Timer, inference: bool, calls: int) -> float:
    with torch.inference_mode(inference):
        return timer.timeit(calls) / calls * 1e6


def python_contenders() -> Iterator[tuple[str, Callable[[int], float]]]:
    kernels = {"gemm": warptune.kernel("gemm"), "op": warptune.torch.op("gemm")}
    frameworks: list[tuple[str, Any, bool, list[str]]] = [
        ("NumPy", np, False, ["x @ w"]),
        ("PyTorch, inference mode", torch, True, ["x @ w"]),
        ("PyTorch, autograd on", torch, False, ["x @ w", "op(x, w)"]),
    ]
    for name, library, inference, others in frameworks:
        with torch.inference_mode(inference):
            tensors = {key: library.ones((4, 4), dtype=library.float32) for key in "xwy"}
            names = {"warptune": warptune, **kernels, **tensors}
            assert all((eval(statement, names) == 4).all() for statement in OURS + others)
        for statement in OURS + others:
            timer = timeit.Timer(statement, globals=names)
            yield f"{name}: {statement}", functools.partial(statement_us, timer, inference)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--calls", type=int, default=1000, help="in each round")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()

    programs, pipe = arguments.build / "bin", subprocess.PIPE
    with (
        private_daemon(programs / "warptune"),
        subprocess.Popen(
            programs / "bench_bare_launch", stdin=pipe, stdout=pipe, text=True
        ) as bare,
    ):
        contenders = dict(python_contenders())
        contenders[BARE] = functools.partial(bare_us, bare)
        rounds = [
            {name: measure(arguments.calls) for name, measure in contenders.items()}
            for _ in range(arguments.rounds)
        ]

    times_us = {name: statistics.median(one[name] for one in rounds) for name in contenders}
    if arguments.json:
        print(json.dumps(times_us))
        return
    for name, time_us in times_us.items():
        over_us = time_us - times_us[BARE]
        verdict = f"+{over_us:.2f} us, {'under' if over_us < TARGET_US else 'OVER'} {TARGET_US} us"
        print(f"{name:56}{time_us:7.2f} us   {verdict if name.endswith(tuple(OURS)) else ''}")


if __name__ == "__main__":
    main()
