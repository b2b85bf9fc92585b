#!/usr/bin/env python3
"""Times two tune_kernel functions until each has tried a configuration within 95% of the best.

They are Kernel Tuner's and warptune's, on the same source, flags, arrays and space. What counts as
within 95% comes from a table that this script measures first, so neither judges itself. Each is
stopped at its first such configuration, so a sweep's later shapes gain nothing from work that was
not timed. Needs `pip install kernel_tuner protobuf`, protoc, and warptune's Python package.
"""

import argparse
import contextlib
import ctypes
import functools
import itertools
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import kernel_tuner
import numpy as np
from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet

import warptune
import warptune.kernel_tuner

Shape = tuple[int, ...]  # the output's height and width, and the filter's
Config = tuple[int, ...]
Space = dict[str, list[int]]

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SPACE: Space = {
    "ROWS": [1, 2, 3, 4, 6, 8],
    "VECTORS": [1, 2, 3, 4],
    "LANES": [4, 8],
    "UNROLL": [1, 4],
    "COLUMNS_FIRST": [0, 1],
}
SHAPES: list[Shape] = list(itertools.product((48, 96, 144, 192, 240), (192, 384), (7, 11)))
STRATEGIES = ("dual_annealing", "genetic_algorithm", "greedy_ils", "pso", "simulated_annealing")
FLAGS = ["-std=c++17", "-O3", "-march=native", "-ffp-contract=fast", "-Wno-psabi"]
WHOLE = [1 << 20]  # a divisor of the grid that leaves one block

SHARED_SOURCE = (HERE / "convolve.h").read_text()
KERNEL_SOURCE = f"""{SHARED_SOURCE}
__global__ void run(float* out, float* image, float* filter, int height, int width, int taps) {{
  convolve(out, image, filter, height, width, taps);
}}
"""
# Kernel Tuner's host backend calls a function that returns its own time in milliseconds.
TIMED_SOURCE = f"""#include <time.h>
{SHARED_SOURCE}
extern "C" float run(float* out, float* image, float* filter, int height, int width, int taps) {{
  timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  convolve(out, image, filter, height, width, taps);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) * 1e-6;
}}
"""


class ReachedError(Exception):
    """Ends a search."""


@functools.cache
def problem(shape: Shape) -> tuple[list[Any], Any]:
    """The arguments, and the right output."""
    height, width, taps = shape
    arrays = []
    for rows, columns in [(height, width), (height + taps - 1, width + taps - 1), (taps, taps)]:
        spare = np.random.default_rng(rows).random(rows * columns + 16, np.float32)
        aligned = spare[-spare.ctypes.data % 64 // 4 :]  # to a cache line, as warptune's copies are
        arrays.append(aligned[: rows * columns].reshape(rows, columns))
    windows = np.lib.stride_tricks.sliding_window_view(arrays[1], (taps, taps))
    return [*arrays, *map(np.int32, shape)], np.einsum(
        "yxij,ij->yx", windows, arrays[2], dtype="f8"
    )


def measure_times(
    space: Space, shapes: list[Shape], folder: Path
) -> dict[Shape, dict[Config, float]]:
    (folder / "timed.cc").write_text(TIMED_SOURCE)

    def build(config: Config) -> Any:
        library = folder / f"{'_'.join(map(str, config))}.so"
        macros = [f"-D{name}={value}" for name, value in zip(space, config, strict=True)]
        command = ["g++", *FLAGS, *macros, "-fPIC", "-shared", "-o", str(library), "timed.cc"]
        subprocess.run(command, cwd=folder, check=True)
        function = ctypes.CDLL(str(library)).run
        function.restype = ctypes.c_float
        return function

    configs = list(itertools.product(*space.values()))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        functions = dict(zip(configs, pool.map(build, configs), strict=True))
    table = {}
    for shape in shapes:
        arguments = [*(ctypes.c_void_p(one.ctypes.data) for one in problem(shape)[0][:3]), *shape]
        times = dict.fromkeys(configs, float("inf"))
        for lap in range(8):
            bar = min(times.values()) * 1.5
            for config in (each for each in configs if lap < 2 or times[each] < bar):
                times[config] = min(times[config], *(functions[config](*arguments) for _ in "12"))
        table[shape] = times
    return table


def near_best(times: dict[Config, float]) -> set[Config]:
    best = min(times.values())
    return {config for config, each in times.items() if best / each >= 0.95}


def time_kernel_tuner(
    space: Space, shape: Shape, targets: set[Config], strategy: str, cache: Path, **more: Any
) -> tuple[float, int]:
    """The seconds and the trials. It checks no answer."""
    tried = set()

    def watch(result: dict[str, Any]) -> int:
        config = tuple(result[name] for name in space)
        tried.add(config)
        if config in targets:
            raise ReachedError
        return 0

    arguments, start = problem(shape)[0], time.perf_counter()
    with contextlib.chdir(cache.parent), contextlib.suppress(ReachedError):
        while True:  # A strategy that gives up starts again, and its cache spares it the repeats.
            kernel_tuner.tune_kernel(
                *("run", TIMED_SOURCE, 1, arguments, space),
                lang="C",
                compiler_options=list(FLAGS),
                strategy=strategy,
                metrics={"watch": watch},
                cache=cache,
                quiet=True,
                **more,
            )
    return time.perf_counter() - start, len(tried)


def best_strategy(space: Space, table: dict[Shape, dict[Config, float]], folder: Path) -> str:
    """The one of Kernel Tuner's that needs the fewest trials, in its simulation of the table."""
    trials: dict[str, list[int]] = {strategy: [] for strategy in STRATEGIES}
    cache = folder / "table.json"
    for shape, times in table.items():
        entries = {
            ",".join(map(str, config)): dict(zip(space, config, strict=True), time=each)
            for config, each in times.items()
        }
        header = {"device_name": "cpu", "kernel_name": "run", "tune_params_keys": list(space)}
        cache.write_text(json.dumps(header | {"tune_params": space, "cache": entries}))
        for strategy in STRATEGIES * 2:
            search = space, shape, near_best(times), strategy, cache
            trials[strategy].append(time_kernel_tuner(*search, simulation_mode=True)[1])
    print("Simulated trials:", ", ".join(f"{k} {np.mean(v):.1f}" for k, v in trials.items()))
    return min(trials, key=lambda strategy: sum(trials[strategy]))


@functools.cache
def fact_type() -> Any:
    """Generated modules would clash with the Python client, which is also `warptune`."""
    flags = [f"-I{ROOT}/proto", "--include_imports", "--descriptor_set_out=/dev/stdout"]
    schema = subprocess.check_output(["protoc", *flags, "warptune/v1/facts.proto"])
    return message_factory.GetMessages(FileDescriptorSet.FromString(schema).file)[
        "warptune.v1.Fact"
    ]


class Home:
    """A fresh one, whose daemon the first search starts."""

    def __init__(self, folder: Path, space: Space) -> None:
        os.environ.update(WARPTUNE_HOME=str(folder), WARPTUNE_CPU_THREADS="1", WARPTUNE_ADDRESS="")
        warptune.configure()
        self._file, self._space = folder / "warptune.db", space
        # Without a seed, warptune draws the same numbers each time. This varies what they pick.
        self._shuffled = {name: random.sample(one, len(one)) for name, one in space.items()}
        self._database: sqlite3.Connection | None = None

    def close(self) -> None:
        subprocess.run([sys.executable, "-m", "warptune", "stop"], capture_output=True, check=True)

    def _query(self, text: str, *values: int) -> list[Any]:
        try:
            uri = f"file:{self._file}?mode=ro"
            self._database = self._database or sqlite3.connect(uri, uri=True)
            return self._database.execute(text, values).fetchall()
        except sqlite3.OperationalError:  # The daemon has yet to create it.
            return []

    @contextlib.contextmanager
    def _until(self, targets: set[Config]) -> Iterator[list[Config]]:
        """Interrupts the search, as Ctrl-C would, once it has timed one of the targets."""
        tried: list[Config] = []
        older = len(self._query("SELECT id FROM contexts"))

        def look(*_: Any) -> None:
            text = "SELECT body FROM facts WHERE kind = 1 AND context > ? ORDER BY id"
            for (body,) in self._query(f"{text} LIMIT -1 OFFSET ?", older, len(tried)):
                config = fact_type().FromString(body).trial.candidate.config
                tried.append(tuple(config[name].int_value for name in self._space))
                if tried[-1] in targets:
                    raise ReachedError
            signal.setitimer(signal.ITIMER_REAL, 0.002)

        signal.signal(signal.SIGALRM, look)
        with contextlib.suppress(ReachedError):
            look()
            yield tried
            time.sleep(1)  # The search has ended by itself, so it has tried them all.
            raise RuntimeError("none of the best configurations has passed")

    def time_warptune(self, shape: Shape, targets: set[Config]) -> tuple[float, int]:
        """The seconds and the trials. It checks each configuration's output."""
        (_, *inputs), answer = problem(shape)
        arguments, start = [np.zeros(shape[:2], np.float32), *inputs], time.perf_counter()
        with self._until(targets) as tried:
            warptune.kernel_tuner.tune_kernel(
                *("run", KERNEL_SOURCE, shape, arguments, self._shuffled | {"block_size_x": [1]}),
                grid_div_x=WHOLE,
                grid_div_y=WHOLE,
                grid_div_z=WHOLE,
                answer=[answer] + [None] * 5,
                device="cpu",
                strategy="auto",
                strategy_options={"max_fevals": 1000},
                quiet=True,
            )
        return time.perf_counter() - start, len(tried)


def time_warptune(
    space: Space, targets: dict[Shape, set[Config]], folder: Path
) -> tuple[float, int]:
    """The seconds and the trials for all these shapes in turn, from nothing."""
    with contextlib.closing(Home(folder, space)) as home:
        seconds, trials = zip(*itertools.starmap(home.time_warptune, targets.items()), strict=True)
    return sum(seconds), sum(trials)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strategy", help="Kernel Tuner's (default: the best in a simulation)")
    parser.add_argument("--sweeps", type=int, default=5, help="how many of warptune's to average")
    parser.add_argument("--quick", action="store_true", help="a tiny space, to see that it works")
    args = parser.parse_args()
    space, shapes = SPACE, SHAPES
    if args.quick:
        space = SPACE | {"ROWS": [1, 4], "VECTORS": [1, 2], "LANES": [8], "UNROLL": [1]}
        shapes, args.sweeps = SHAPES[:2], 1
    warnings.simplefilter("ignore")  # Kernel Tuner's, of block sizes that it has no use for.
    random.seed(0)
    np.random.seed(0)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        fact_type()  # Loaded before any clock starts.
        table = measure_times(space, shapes, folder)
        targets = {shape: near_best(times) for shape, times in table.items()}
        strategy = args.strategy or best_strategy(space, table, folder)

        # Kernel Tuner carries nothing from shape to shape, so its sweep is the sum of these.
        print(
            f"| shape | within 95% | Kernel Tuner ({strategy}), s | trials | warptune, s | trials |"
        )
        print("|---" * 6 + "|")
        rows = []
        for number, (shape, good) in enumerate(targets.items()):
            theirs = time_kernel_tuner(space, shape, good, strategy, folder / f"{number}.json")
            ours = time_warptune(space, {shape: good}, folder / str(number))
            rows.append((len(good), *theirs, *ours))
            print(f"| {shape} | " + " | ".join(f"{x:.3g}" for x in rows[-1]) + " |", flush=True)
        means = np.mean(rows, axis=0)
        print("| mean | " + " | ".join(f"{x:.3g}" for x in means) + " |\n")
        sweeps = [time_warptune(space, targets, folder / f"sweep{i}") for i in range(args.sweeps)]

    total = means[1] * len(shapes)
    print(f"Kernel Tuner's sweep: {total:.1f} s.")
    print("warptune's: " + "; ".join(f"{s:.2f} s, {trials} trials" for s, trials in sweeps) + ".")
    swept = np.mean([seconds for seconds, _ in sweeps])
    print(f"Gain: {means[1] / means[3]:.2f}x for one shape, {total / swept:.2f}x for the sweep.")


if __name__ == "__main__":
    main()
