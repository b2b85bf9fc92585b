#!/usr/bin/env python3
"""What a new shape costs in a forked worker and in its parent, on a kernel that is already built.

    PYTHONPATH=build/python python bench/python/forked.py build

Parent and worker take turns. Each call has a size that neither they nor the daemon have seen. The
sizes are all odd, so that one binary and one check serve them all, and no compiler is timed.
"""

import argparse
import itertools
import json
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from private_daemon import private_daemon

import warptune

SCALE = Path(__file__).resolve().parents[2] / "examples/scale"


def calls_ms(sizes: list[int]) -> list[float]:
    scale, times_ms = warptune.kernel(SCALE), []
    for size in sizes:
        x = np.ones(size, np.float32)
        start = time.perf_counter()
        y = scale(x, 2)
        times_ms.append((time.perf_counter() - start) * 1e3)
        assert (y == 2).all()
    return times_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--calls", type=int, default=10, help="in each round")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()

    unseen = itertools.count(1001, 2)
    parent_ms, worker_ms = [], []
    with (
        private_daemon(arguments.build / "bin/warptune"),
        ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as worker,
    ):
        calls_ms([next(unseen)])  # This compiles, and the worker is forked after it.
        (first_ms,) = worker.submit(calls_ms, [next(unseen)]).result()
        for _ in range(arguments.rounds):
            sizes = list(itertools.islice(unseen, 2 * arguments.calls))
            parent_ms += calls_ms(sizes[::2])
            worker_ms += worker.submit(calls_ms, sizes[1::2]).result()

    parent, forked = statistics.median(parent_ms), statistics.median(worker_ms)
    ratio = forked / parent
    if arguments.json:
        figures = {"parent_ms": parent, "worker_ms": forked, "ratio": ratio, "first_ms": first_ms}
        print(json.dumps(figures))
        return
    print(f"{'a new shape in the parent, median':44}{parent:7.2f} ms")
    print(f"{'a new shape in a forked worker, median':44}{forked:7.2f} ms   {ratio:.2f}x")
    print(f"{'the first in that worker':44}{first_ms:7.2f} ms")


if __name__ == "__main__":
    main()
