#!/usr/bin/env python3
"""Calls each built-in template at ever longer shapes, as decoding does, on the CPU.

    PYTHONPATH=build/python python bench/python/growing_shapes.py build

Each case gets a process and a daemon of its own, an empty home, and at most 256 descriptors. Times
are of every call but the first. A call has waited if a binary appeared during it and it took as
long as a compile. The wait was needless if `warptune compile` finds that a configuration which was
built by then takes the call's shape with the same binary.
"""

import argparse
import json
import multiprocessing
import os
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import warptune

DESCRIPTORS = 256
SHORTEST_COMPILE_MS = 20
MOST_WAITS_EXAMINED = 16  # Any more count as needless.
VALUES = np.random.default_rng(0).random(1 << 23, np.float32)


class Case(NamedTuple):
    template: str
    options: dict[str, Any]
    shape: Callable[[int], dict[str, int]]
    inputs: Callable[[int], list[Any]]


def dense(*dims: int) -> Any:
    return VALUES[: np.prod(dims)].reshape(dims)


def rows(template: str, **options: str) -> Case:
    return Case(template, options, lambda n: {"M": 4, "N": n}, lambda n: [dense(4, n)])


CASES = {
    "gemm-k": Case(
        "gemm", {}, lambda n: {"M": 1, "N": 64, "K": n}, lambda n: [dense(1, n), dense(n, 64)]
    ),
    "gemm-m": Case(
        "gemm",
        {"layout": "nt"},
        lambda n: {"M": n, "N": 8, "K": 128},
        lambda n: [dense(n, 128), dense(8, 128)],
    ),
    "attention": Case(
        "attention",
        {},
        lambda n: {"HEADS": 1, "KV_HEADS": 1, "QUERIES": 1, "KEYS": n, "HEAD_SIZE": 32},
        lambda n: [dense(1, 1, length, 32) for length in (1, n, n)],
    ),
    **{name: rows(name) for name in ("softmax", "layernorm", "rmsnorm", "reduce", "transpose")},
    "fused": rows("fused", expression="2 * x0 + 1"),
}


def usage(daemon: int) -> list[int]:
    """The client's descriptors and mappings; the daemon's descriptors, and its peak in MB."""
    peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon}/status").read_text())
    return [
        len(os.listdir("/proc/self/fd")),
        len(Path("/proc/self/maps").read_text().splitlines()),
        len(os.listdir(f"/proc/{daemon}/fd")),
        int(peak[0]) // 1024,
    ]


def count_needless(program: str, case: Case, waits: dict[int, set[str]]) -> int:
    """`waits` has the build keys that existed before each call that waited, the first included."""

    def ask(command: str, n: int, *flags: str) -> Any:
        shape = ",".join(f"{name}={size}" for name, size in case.shape(n).items())
        options = [f"--option={name}={value}" for name, value in case.options.items()]
        line = [program, command, case.template, "--shape", shape, "--device", "cpu", *options]
        done = subprocess.run([*line, *flags, "--json"], capture_output=True, check=False)
        return json.loads(done.stdout) if done.returncode == 0 else {}

    def flags_for(kernel: str, config: dict[str, Any]) -> tuple[str, ...]:
        return ("--kernel", kernel, *(f"--config={name}={config[name]}" for name in sorted(config)))

    examined = list(waits)[: MOST_WAITS_EXAMINED + 1]
    needless = len(waits) - len(examined)
    configurations = set()  # all that may have been built so far
    for earlier, n in zip(examined, examined[1:], strict=False):
        for kernel in ask("explain", earlier)["kernels"]:
            if not kernel["objection"] and (
                default := ask("compile", earlier, "--kernel", kernel["name"])
            ):
                configurations.add(flags_for(default["kernel"], default["config"]))
        for size in range(earlier, n):
            best = warptune.lookup(case.template, case.shape(size), device="cpu", **case.options)
            configurations.add(flags_for(best.kernel, dict(best.config)))
        keys = {ask("compile", n, *flags).get("build_key") for flags in configurations}
        needless += bool(keys & waits[n])
    return needless


def measure(program: str, name: str, count: int, home: Path, daemon: int) -> None:
    case, binaries = CASES[name], home / "cache/binaries"
    kernel = warptune.kernel(case.template, **case.options)
    kernel(*case.inputs(1))
    times_ms, waits, usages = [], {1: set[str]()}, []
    for n in range(2, count + 1):
        inputs, built = case.inputs(n), set(os.listdir(binaries))
        start = time.perf_counter()
        kernel(*inputs)
        times_ms.append((time.perf_counter() - start) * 1e3)
        if times_ms[-1] > SHORTEST_COMPILE_MS and set(os.listdir(binaries)) - built:
            waits[n] = built
        if n in (count // 10, count):
            usages.append(usage(daemon))
    print_row(
        name,
        *(f"{value:.2f}" for value in np.percentile(times_ms, [50, 99])),
        len(os.listdir(binaries)),
        len(waits) - 1,
        count_needless(program, case, waits),
        *(f"{early}/{late}" for early, late in zip(*usages, strict=True)),
    )


def run_case(program: str, name: str, count: int) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["WARPTUNE_HOME"] = home
        with subprocess.Popen([program, "serve"], stderr=subprocess.PIPE, text=True) as daemon:
            try:
                assert daemon.stderr is not None
                warptune.configure(address=daemon.stderr.readline().split()[-1])
                measure(program, name, count, Path(home), daemon.pid)
            finally:
                daemon.terminate()


def print_row(name: str, *cells: object) -> None:
    print(f"{name:10}", *(f"{cell:>10}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("build", type=Path)
    parser.add_argument("--shapes", type=int, default=10_000)
    parser.add_argument("--case", action="append", choices=CASES, help="repeatable; default: all")
    arguments = parser.parse_args()
    if not 20 <= arguments.shapes <= len(VALUES) // 128:
        parser.error(f"--shapes must be from 20 to {len(VALUES) // 128}")

    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
    print(f"Pairs are after {arguments.shapes // 10} and {arguments.shapes} shapes.")
    calls = ["median ms", "99% ms", "binaries", "waited", "needless"]
    print_row("case", *calls, "client fds", "mappings", "daemon fds", "daemon MB")
    for name in arguments.case or CASES:
        program = str(arguments.build / "bin/warptune")
        process = multiprocessing.Process(target=run_case, args=(program, name, arguments.shapes))
        process.start()
        process.join()
        if process.exitcode != 0:
            raise SystemExit(f"{name} failed")


if __name__ == "__main__":
    main()
