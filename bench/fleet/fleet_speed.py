#!/usr/bin/env python3
"""Measures one real hub under many simulated nodes, over loopback. See docs/benchmarks.md."""

import argparse
import json
import os
import re
import resource
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
SCALE = [ROOT / "examples/scale", "--device", "cpu", "--shape"]


class Outcome(NamedTuple):
    report: Any
    seconds: float
    peak_mb: float


class Bench:
    def __init__(self, build: Path, folder: Path) -> None:
        self.bin, self.folder = build / "bin", folder
        self.token = folder / "token"
        self.token.write_text(secrets.token_hex(16))
        self.access = ["--upstream-plaintext", "--upstream-token-file", self.token]

    def start(self, home: str, *args: object, **popen: Any) -> "subprocess.Popen[str]":
        env = os.environ | {"WARPTUNE_HOME": str(self.folder / home), "WARPTUNE_MISSES": "off"}
        return subprocess.Popen(
            [self.bin / "warptune", *map(str, args)], env=env, text=True, **popen
        )

    def run(self, home: str, *args: object) -> Outcome:
        start = time.monotonic()
        process = self.start(
            home, *args, "--json", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        assert process.stdout
        report = json.load(process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, report
        return Outcome(report, time.monotonic() - start, usage.ru_maxrss / 1024)

    @contextmanager
    def serve(self, home: str, *flags: object, ready: str) -> Iterator[tuple[int, str]]:
        with self.start(home, "serve", *flags, stderr=subprocess.PIPE) as daemon:
            try:
                assert daemon.stderr
                found = next(filter(None, (re.search(ready, line) for line in daemon.stderr)))
                yield daemon.pid, found[0]
            finally:
                daemon.terminate()

    @contextmanager
    def hub(self) -> Iterator[tuple[int, str]]:
        flags = ["--listen", "127.0.0.1:0", "--allow-plaintext", "--access-tune-tokens", self.token]
        with self.serve("hub", *flags, ready=r"127\.0\.0\.1:\d+") as hub:
            yield hub

    def simulate(self, address: str, nodes: int, facts: int) -> Any:
        env = os.environ | {"WARPTUNE_PLAINTEXT": "1", "WARPTUNE_TOKEN_FILE": str(self.token)}
        with tempfile.TemporaryDirectory(dir=self.folder) as homes:
            command = [str(self.bin / "bench_fleet_nodes"), address, homes, str(nodes), str(facts)]
            return json.loads(subprocess.check_output(command, env=env))


def peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure_bulk(bench: Bench, nodes: int, facts: int) -> float:
    """Returns the microseconds that a fact takes, up and down."""
    with bench.hub() as (pid, address):
        push = bench.simulate(address, nodes, facts)
        pull = bench.run("mirror", "sync", "--upstream", address, *bench.access, "--everything")
        hub_mb = peak_mb(pid)
    export = bench.run("hub", "export", bench.folder / "all.wt")
    load = bench.run("copy", "import", bench.folder / "all.wt")
    assert push["pushed"] == pull.report["pulled"] == load.report["added"] == facts
    total_s: float = push["seconds"] + pull.seconds
    print(
        f"{facts:>9} facts: {nodes} nodes push in {push['seconds']:.1f} s, one pulls all in "
        f"{pull.seconds:.1f} s, {total_s:.1f} s in all, {total_s / facts * 1e6:.1f} us a fact\n"
        f"{'':16} peak memory: hub {hub_mb:.0f} MB, puller {pull.peak_mb:.0f} MB\n"
        f"{'':16} export {export.seconds:.1f} s in {export.peak_mb:.0f} MB, import "
        f"{load.seconds:.1f} s in {load.peak_mb:.0f} MB, of a file of "
        f"{(bench.folder / 'all.wt').stat().st_size / 2**20:.0f} MB"
    )
    return total_s / facts * 1e6


def measure_spread(bench: Bench, nodes: int) -> None:
    with bench.hub() as (_, address):
        times = bench.simulate(address, nodes, 0)["seconds"]
        print(f"a winner is on all {nodes} nodes in {summary(times)}")

        flags = ["--upstream", address, *bench.access]
        times = []
        with bench.serve("a", *flags, ready="in step"), bench.serve("b", *flags, ready="in step"):
            for size in range(4096, 4101):
                bench.run("a", "tune", *SCALE, f"N={size}", "--budget", 2)
                start = time.monotonic()
                while bench.run("b", "lookup", *SCALE, f"N={size}").report["match"] != "exact":
                    assert time.monotonic() < start + 60
                times.append(time.monotonic() - start)
        print(f"after daemon A tunes, daemon B answers exact in {summary(times)}")


def summary(times: list[float]) -> str:
    return f"{median(times):.2f} s (median of {len(times)}), at worst {max(times):.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="with the benchmarks")
    parser.add_argument("--nodes", type=int, default=200)
    parser.add_argument("--facts", type=int, nargs="+", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    if any(facts <= 0 or facts % arguments.nodes for facts in arguments.facts):
        parser.error("--facts must be multiples of --nodes")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    costs = []
    for facts in arguments.facts:
        with tempfile.TemporaryDirectory() as folder:
            costs.append(measure_bulk(Bench(arguments.build, Path(folder)), arguments.nodes, facts))
    print(f"a fact costs {costs[-1] / costs[0]:.2f} times as much in the last run as in the first")
    with tempfile.TemporaryDirectory() as folder:
        measure_spread(Bench(arguments.build, Path(folder)), arguments.nodes)


if __name__ == "__main__":
    main()
