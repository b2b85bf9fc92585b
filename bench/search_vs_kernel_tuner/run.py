#!/usr/bin/env python3
"""Times warptune and Kernel Tuner until each has tried a configuration within 95% of the best.

Both search the space of template.toml, on the same source with the same flags. What counts as
within 95% comes from a table that this script measures first, so neither judges itself. Each is
stopped at its first such configuration, so a sweep's later shapes gain nothing from work that was
not timed. Needs `pip install kernel_tuner grpcio protobuf`, and protoc.
"""

import argparse
import contextlib
import ctypes
import functools
import itertools
import os
import random
import shutil
import sqlite3
import subprocess
import tempfile
import time
import tomllib
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
import kernel_tuner
import numpy as np
from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet

Shape = tuple[int, ...]
Config = tuple[int, ...]

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PARAMETERS = tomllib.loads((HERE / "template.toml").read_text())["kernel"][0]["parameters"]
SHAPES: list[Shape] = list(itertools.product((48, 96, 144, 192, 240), (96, 192), (256, 512)))
FLAGS = ["-std=c++17", "-O3", "-march=native", "-ffp-contract=fast", "-Wno-psabi", f"-I{HERE}"]
LIMITS = ["--device", "cpu", "--budget", "1000"]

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


def measure_times(folder: Path) -> dict[Shape, dict[Config, float]]:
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
    table = {}
    for shape in SHAPES:
        buffers = operands(shape)
        arguments = [*(ctypes.c_void_p(buffer.ctypes.data) for buffer in buffers), *shape]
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


class ReachedError(Exception):
    """Ends Kernel Tuner's search."""


def time_kernel_tuner(
    shape: Shape, targets: set[Config], strategy: str, folder: Path
) -> tuple[float, int]:
    tried = set()

    def watch(result: dict[str, Any]) -> int:
        config = tuple(result[name] for name in PARAMETERS)
        tried.add(config)
        if config in targets:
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
    return time.perf_counter() - start, len(tried)


@functools.cache
def messages() -> dict[str, Any]:
    """By short name. Generated modules would clash with the Python client, also `warptune`."""
    protos = [path.relative_to(ROOT / "proto") for path in ROOT.glob("proto/warptune/v1/*.proto")]
    flags = [f"-I{ROOT}/proto", "--include_imports", "--descriptor_set_out=/dev/stdout"]
    schema = FileDescriptorSet.FromString(subprocess.check_output(["protoc", *flags, *protos]))
    classes = message_factory.GetMessages(schema.file)
    return {name.removeprefix("warptune.v1."): each for name, each in classes.items()}


def shape_of(context: Any) -> Shape:
    return tuple(context.problem.shape[name] for name in "MNK")


def shuffled_template(home: Path) -> Path:
    """Without --seed, warptune draws the same numbers each time. This varies what they pick."""
    folder = shutil.copytree(HERE, home / "template")
    text = (HERE / "template.toml").read_text()
    for name, values in PARAMETERS.items():
        text = text.replace(f"{name} = {values}", f"{name} = {random.sample(values, len(values))}")
    (folder / "template.toml").write_text(text)
    return Path(folder)


@contextlib.contextmanager
def started(program: Path, home: Path, *arguments: Any) -> Iterator["subprocess.Popen[str]"]:
    environment = os.environ | {"WARPTUNE_HOME": str(home), "WARPTUNE_CPU_THREADS": "1"}
    output: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([program, *arguments], env=environment, **output) as process:
        try:
            yield process
        finally:
            process.terminate()


def follow_trials(process: "subprocess.Popen[str]", home: Path) -> Iterator[tuple[Shape, Config]]:
    """Each configuration that warptune has timed, as soon as it is in the database."""
    last, database = 0, None
    query = """SELECT facts.id, contexts.body, facts.body FROM facts
               JOIN contexts ON contexts.id = facts.context
               WHERE kind = 1 AND facts.id > ? ORDER BY facts.id"""
    while process.poll() is None:
        time.sleep(0.004)
        with contextlib.suppress(sqlite3.OperationalError):  # The first trial creates the file.
            database = database or sqlite3.connect(f"file:{home}/warptune.db?mode=ro", uri=True)
            for number, context, fact in database.execute(query, (last,)).fetchall():
                last = number
                config = messages()["Fact"].FromString(fact).trial.candidate.config
                values = tuple(config[name].int_value for name in PARAMETERS)
                yield shape_of(messages()["Context"].FromString(context)), values
    raise RuntimeError(process.communicate()[1])


def time_tune(shape: Shape, targets: set[Config], program: Path, home: Path) -> tuple[float, int]:
    """The seconds and the trials that `warptune tune` takes from nothing, its start included."""
    problem = [shuffled_template(home), "--shape", "x".join(map(str, shape))]
    start = time.perf_counter()
    with started(program, home, "tune", *problem, *LIMITS) as process:
        trials = enumerate(follow_trials(process, home), 1)
        count = next(number for number, (_, config) in trials if config in targets)
        return time.perf_counter() - start, count


def time_sweep(targets: dict[Shape, set[Config]], program: Path, home: Path) -> tuple[float, int]:
    """The same for `warptune sweep`. It goes through a daemon, where a job can be cancelled."""
    template = shuffled_template(home)
    (home / "shapes.csv").write_text("M,N,K\n" + "".join(f"{m},{n},{k}\n" for m, n, k in targets))
    left = set(targets)
    start = time.perf_counter()
    with contextlib.ExitStack() as stack:
        daemon = stack.enter_context(started(program, home, "serve"))
        assert daemon.stderr and "listening" in daemon.stderr.readline()
        command = ["sweep", home / "shapes.csv", "--template", template, *LIMITS]
        sweep = stack.enter_context(started(program, home, *command))
        channel = stack.enter_context(grpc.insecure_channel(f"unix://{home}/warptune.sock"))

        def call(method: str, **fields: Any) -> Any:
            request = messages()[f"{method}Request"](**fields).SerializeToString()
            reply = channel.unary_unary(f"/warptune.v1.Warptune/{method}")(request)
            return messages()[f"{method}Response"].FromString(reply)

        for count, (shape, config) in enumerate(follow_trials(sweep, home), 1):
            if shape not in left or config not in targets[shape]:
                continue
            left.remove(shape)
            if not left:
                return time.perf_counter() - start, count
            for job in call("ListJobs").jobs:
                if shape_of(job.context) == shape:
                    call("CancelJob", id=job.id)
    raise AssertionError("follow_trials does not end")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warptune", type=Path, default=ROOT / "build/bin/warptune")
    parser.add_argument("--strategy", default="dual_annealing", help="Kernel Tuner's")
    parser.add_argument("--sweeps", type=int, default=5, help="how many of warptune's to average")
    args = parser.parse_args()
    program = args.warptune.resolve()
    warnings.filterwarnings("ignore", "None of the tunable parameters specify thread block")
    random.seed(0)
    np.random.seed(0)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        messages()  # Loaded before any clock starts.
        targets = {shape: near_best(times) for shape, times in measure_times(folder).items()}

        # Kernel Tuner carries nothing from shape to shape, so its sweep is the sum of these.
        print("| shape | within 95% | Kernel Tuner, s | trials | warptune, s | trials |")
        print("|---" * 6 + "|")
        rows = []
        for number, (shape, good) in enumerate(targets.items()):
            theirs = time_kernel_tuner(shape, good, args.strategy, folder)
            rows.append(
                (len(good), *theirs, *time_tune(shape, good, program, folder / str(number)))
            )
            print(f"| {shape} | " + " | ".join(f"{x:.3g}" for x in rows[-1]) + " |", flush=True)
        means = np.mean(rows, axis=0)
        print("| mean | " + " | ".join(f"{x:.3g}" for x in means) + " |\n")
        sweeps = [time_sweep(targets, program, folder / f"sweep{i}") for i in range(args.sweeps)]

    total = means[1] * len(SHAPES)
    print(f"Kernel Tuner's sweep: {total:.1f} s.")
    print("warptune's: " + "; ".join(f"{s:.2f} s, {trials} trials" for s, trials in sweeps) + ".")
    swept = np.mean([seconds for seconds, _ in sweeps])
    print(f"Gain: {means[1] / means[3]:.2f}x for one shape, {total / swept:.2f}x for the sweep.")


if __name__ == "__main__":
    main()
