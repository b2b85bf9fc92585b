#!/usr/bin/env python3
"""What `warptune.autotune` adds to a warm call of a function that does nothing.

    PYTHONPATH=build/python python bench/python/function_overhead.py build

The bare call and the tuned one take turns, and the median of their differences is reported.
"""

import argparse
import statistics
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import torch
from private_daemon import private_daemon

import warptune

CALLS, ROUNDS = 20_000, 31


def blur(a: Any, b: Any, *, block: int, order: str) -> None:
    pass


def added_us(tuned: Any, a: Any) -> float:
    tuned(a, a)
    ours = timeit.Timer(lambda: tuned(a, a))
    bare = timeit.Timer(lambda: blur(a, a, block=16, order="rows"))
    differences = [ours.timeit(CALLS) - bare.timeit(CALLS) for _ in range(ROUNDS)]
    return statistics.median(differences) / CALLS * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    space: dict[str, list[Any]] = {"block": [16, 32, 64], "order": ["rows", "columns"]}
    keys = {"a key of one size": lambda a, b: {"N": a.shape[0]}, "the default key": None}
    with private_daemon(parser.parse_args().build / "bin/warptune"):
        for label, key in keys.items():
            tuned = warptune.autotune(space, key=key)(blur)
            for library in (np, torch):
                print(f"{library.__name__}, {label}: {added_us(tuned, library.ones(64)):.2f} us")


if __name__ == "__main__":
    main()
