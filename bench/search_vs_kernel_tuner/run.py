"""Times warptune and Kernel Tuner until each has tried a configuration within 95% of the best.

Both search the space of template.toml, on the same source with the same flags. What counts as
within 95% comes from a table that this script measures first, so neither judges itself. Each is
stopped at its first such configuration. Needs `pip install kernel_tuner protobuf`, and protoc.
"""

import argparse
import contextlib
import ctypes
import importlib
import itertools
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
import tomllib
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import kernel_tuner
import numpy as np

Shape = tuple[int, ...]
Config = tuple[int, ...]

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PARAMETERS = tomllib.loads((HERE / "template.toml").read_text())["kernel"][0]["parameters"]
SHAPES: list[Shape] = list(itertools.product((48, 96, 144, 192, 240), (96, 192), (256, 512)))
FLAGS = ["-std=c++17", "-O3", "-march=native", "-ffp-contract=fast", "-Wno-psabi", f"-I{HERE}"]

# Kernel Tuner's host backend calls a function that returns its own time in milliseconds.
TIMED_SOURCE = """
#include <time.h>
#include "multiply.h"
extern "C" float timed(float* c, float* a, float* b, int m, int n, int k) {
  timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  multiply(c, a, b, m, n, k);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) * 1e-6;
}
"""


def operands(shape: Shape) -> list[Any]:
    m, n, k = shape
    buffers = []
    for size in (m * n, m * k, k * n):  # Aligned to a cache line, as warptune's are.
        spare = np.ones(size + 16, np.float32)
        buffers.append(spare[-spare.ctypes.data % 64 // 4 :][:size])
    return buffers


def measure_targets(folder: Path) -> dict[Shape, set[Config]]:
    """For each shape, the configurations within 95% of the best."""
    (folder / "timed.cc").write_text(TIMED_SOURCE)

    def build(config: Config) -> Any:
        library = folder / f"{'_'.join(map(str, config))}.so"
        macros = [f"-D{name}={value}" for name, value in zip(PARAMETERS, config, strict=True)]
        command = ["g++", *FLAGS, *macros, "-fPIC", "-shared", "-o", str(library), "timed.cc"]
        subprocess.run(command, cwd=folder, check=True)
        function = ctypes.CDLL(str(library)).timed
        function.restype = ctypes.c_float
        return function

    configs = list(itertools.product(*PARAMETERS.values()))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        functions = dict(zip(configs, pool.map(build, configs), strict=True))
    targets = {}
    for shape in SHAPES:
        buffers = operands(shape)
        arguments = [*(ctypes.c_void_p(buffer.ctypes.data) for buffer in buffers), *shape]
        times = dict.fromkeys(configs, float("inf"))
        for lap in range(8):
            bar = min(times.values()) * 1.5
            for config in (each for each in configs if lap < 2 or times[each] < bar):
                times[config] = min(times[config], *(functions[config](*arguments) for _ in "12"))
        best = min(times.values())
        targets[shape] = {config for config in configs if best / times[config] >= 0.95}
    return targets


class ReachedError(Exception):
    """Ends Kernel Tuner's search."""


def time_kernel_tuner(shape: Shape, targets: set[Config], strategy: str, folder: Path) -> float:
    def watch(result: dict[str, Any]) -> int:
        if tuple(result[name] for name in PARAMETERS) in targets:
            raise ReachedError
        return 0

    arguments = [*operands(shape), *map(np.int32, shape)]
    start = time.perf_counter()
    with contextlib.chdir(folder), contextlib.suppress(ReachedError):
        while True:  # A strategy that gives up starts again, and its cache spares it the repeats.
            kernel_tuner.tune_kernel(
                *("timed", TIMED_SOURCE, 1, arguments, PARAMETERS),
                lang="C",
                compiler_options=FLAGS,
                strategy=strategy,
                metrics={"watch": watch},
                cache=f"{'x'.join(map(str, shape))}.json",
                quiet=True,
            )
    return time.perf_counter() - start


def time_warptune(shape: Shape, targets: set[Config], program: Path, home: Path) -> float:
    fact_type = importlib.import_module("warptune.v1.facts_pb2").Fact

    def trials() -> list[bytes]:
        with contextlib.suppress(sqlite3.OperationalError):  # The first trial creates the file.
            uri = f"file:{home}/warptune.db?mode=ro"
            with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
                query = "SELECT body FROM facts WHERE kind = 1 ORDER BY id"
                return [body for (body,) in database.execute(query)]
        return []

    seen = len(trials())
    command = [str(program), "tune", str(HERE), "--shape", "x".join(map(str, shape))]
    command += ["--device", "cpu", "--budget", "1000"]
    environment = os.environ | {"WARPTUNE_HOME": str(home), "WARPTUNE_CPU_THREADS": "1"}
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            time.sleep(0.02)
            for body in trials()[seen:]:
                seen += 1
                config = fact_type.FromString(body).trial.candidate.config
                if tuple(config[name].int_value for name in PARAMETERS) in targets:
                    process.terminate()
                    return time.perf_counter() - start
        raise RuntimeError(process.communicate()[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warptune", type=Path, default=ROOT / "build/bin/warptune")
    parser.add_argument("--strategy", default="dual_annealing", help="Kernel Tuner's")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "None of the tunable parameters specify thread block")
    random.seed(0)
    np.random.seed(0)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        protos = [f"warptune/v1/{name}.proto" for name in ("facts", "plan")]
        subprocess.run(["protoc", f"-I{ROOT}/proto", f"--python_out={folder}", *protos], check=True)
        sys.path.insert(0, scratch)
        targets = measure_targets(folder)
        program = args.warptune.resolve()

        # Kernel Tuner carries nothing from shape to shape, so each of its runs is from nothing.
        print("| shape | within 95% | Kernel Tuner, s | warptune alone, s | in the sweep, s |")
        print("|---" * 5 + "|")
        rows = []
        for number, shape in enumerate(SHAPES):
            good = targets[shape]
            theirs = time_kernel_tuner(shape, good, args.strategy, folder)
            alone = time_warptune(shape, good, program, folder / f"alone{number}")
            swept = time_warptune(shape, good, program, folder / "sweep")
            rows.append((theirs, alone, swept))
            print(
                f"| {shape} | {len(good)} | {theirs:.2f} | {alone:.2f} | {swept:.2f} |", flush=True
            )
    theirs, alone, swept = map(sum, zip(*rows, strict=True))
    print(f"| total | | {theirs:.1f} | {alone:.1f} | {swept:.1f} |")
    print(f"\nGain: {theirs / alone:.2f}x alone, {theirs / swept:.2f}x in the sweep.")


if __name__ == "__main__":
    main()
