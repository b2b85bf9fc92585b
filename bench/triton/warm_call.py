#!/usr/bin/env python3
"""What each autotuner adds to the host's time for a launch, once it knows the configuration.

    PYTHONPATH=build/python python bench/triton/warm_call.py [--emulate sm_90a]

The launches have an empty grid, so they go through all of Triton's code and never wait for the
device. The three ways take turns, and the medians of the differences are reported.
"""

import argparse
import json
import os
import statistics
import tempfile
import timeit

import triton
from tuned_matmul import CONFIGS, grid, matmul, operands

import warptune.triton

CALLS, ROUNDS = 200, 101


def measure() -> dict[str, float]:
    arguments = operands(16, 64, 64)
    key = ["M", "N", "K"]
    theirs = triton.autotune(CONFIGS[:2], key)(matmul)
    ours = warptune.triton.autotune(CONFIGS[:2], key)(matmul)
    ours[grid](*arguments)
    theirs[grid](*arguments)
    settings = ours.best_config.all_kwargs()
    calls = {
        "bare": lambda: matmul[(0,)](*arguments, **settings),
        "triton": lambda: theirs[(0,)](*arguments),
        "warptune": lambda: ours[(0,)](*arguments),
    }
    rounds = [
        {name: timeit.timeit(call, number=CALLS) / CALLS * 1e6 for name, call in calls.items()}
        for _ in range(ROUNDS)
    ]
    added = {name: statistics.median(one[name] - one["bare"] for one in rounds) for name in calls}
    return {
        "bare_launch_us": statistics.median(one["bare"] for one in rounds),
        "triton_adds_us": added["triton"],
        "warptune_adds_us": added["warptune"],
        "share": added["warptune"] / added["triton"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--emulate", metavar="ARCHITECTURE")
    if architecture := parser.parse_args().emulate:
        warptune.triton.emulate(architecture)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ |= {"WARPTUNE_HOME": home, "WARPTUNE_EXIT_WHEN_IDLE": "2s"}
        print(json.dumps({name: round(value, 2) for name, value in measure().items()}))


if __name__ == "__main__":
    main()
