#!/usr/bin/env python3
"""Lets a daemon tune its misses beside noisy neighbours, and then times its winners without them.

Each winner races its default again, in several copies of the home, and the median ratio counts.
Run it on an otherwise quiet machine. It needs protoc and Python's protobuf, as the tests do.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path += [str(ROOT / "tests"), str(ROOT / "tests/fleet")]
from facts import read_export  # noqa: E402

# Each is in a bucket of its own. They range from too small for a second thread to well worth it.
SHAPES = ["8x1024", "32x1024", "64x2048", "256x1024", "1024x1024"]
TEMPLATES = ["transpose", "softmax", "rmsnorm", "reduce"]
TOLERANCE = 1.05
REMEASUREMENTS = 3


class Home:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder

    def start(self, *args: object, **popen: Any) -> "subprocess.Popen[str]":
        env = os.environ | {"WARPTUNE_HOME": str(self.folder)}
        return subprocess.Popen([self.program, *map(str, args)], env=env, text=True, **popen)

    def ask(self, *args: object) -> Any:
        process = self.start(*args, "--json", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate()
        if process.returncode != 0:
            sys.exit(errors + output)
        return json.loads(output)

    def last_races(self) -> dict[str, Any]:
        self.ask("export", self.folder / "winners.wt", "--winners")
        return {
            "{} {M}x{N}".format(about.template_name, **about.problem.shape): fact.race
            for about, fact in read_export(self.folder / "winners.wt")
            if fact.HasField("race")
        }


def tune_beside_neighbours(home: Home, neighbours: int, limit_s: float) -> None:
    for shape in SHAPES:
        for template in TEMPLATES:
            home.ask("lookup", template, "--shape", shape, "--dtype", "f32", "--device", "cpu")
    noise = [sys.executable, str(ROOT / "tests/faults/noise.py")]
    started = [
        subprocess.Popen([*noise, str(seed)], stdin=subprocess.PIPE, text=True)
        for seed in range(neighbours)
    ]
    started.append(home.start("serve", "--misses", "always", stderr=subprocess.DEVNULL))
    try:
        deadline = time.monotonic() + limit_s
        while time.monotonic() < deadline and home.ask("misses")["misses"]:
            time.sleep(5)
    finally:
        for process in started:
            process.terminate()
            process.wait()


def over_default(winner: Any, race: Any) -> float:
    (own,) = [entrant for entrant in race.entrants if entrant.candidate == winner]
    (default,) = [entrant for entrant in race.entrants if entrant.is_default]
    return float(own.timing.median_us / default.timing.median_us)


def changes(winner: Any, race: Any) -> str:
    (default,) = [entrant.candidate for entrant in race.entrants if entrant.is_default]
    if winner.kernel != default.kernel:
        return str(winner.kernel)
    return ",".join(sorted(n for n in winner.config if winner.config[n] != default.config[n]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--neighbours", type=int, default=2)
    parser.add_argument("--time", type=float, default=220, help="seconds of tuning, at most")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        home = Home(args.build / "bin/warptune", Path(scratch, "home"))
        tune_beside_neighbours(home, args.neighbours, args.time)
        winners = {name: race.entrants[0].candidate for name, race in home.last_races().items()}
        if not winners:
            sys.exit("nothing was tuned in that time")
        again = []
        for index in range(REMEASUREMENTS):
            copy = Home(home.program, Path(scratch, f"copy{index}"))
            shutil.copytree(home.folder, copy.folder)
            copy.ask("retune", "--device", "cpu")
            again.append(copy.last_races())

    ratios = []
    print(f"{'PROBLEM':22}{'TIME / DEFAULT':16}DIFFERS FROM THE DEFAULT IN")
    for name, winner in sorted(winners.items()):
        ratios.append(median(over_default(winner, races[name]) for races in again))
        print(f"{name:22}{ratios[-1]:<16.3f}{changes(winner, again[0][name]) or '-'}")
    behind = sum(ratio > TOLERANCE for ratio in ratios)
    print(f"{behind} of {len(ratios)} winners are over {TOLERANCE - 1:.0%} behind the default")
    print(f"geometric mean of time / default: {geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main()
