#!/usr/bin/env python3
"""Scores the search on recorded spaces, cold and warm, and prints Markdown tables.

SPACES is a folder of KERNEL__GPU.csv files. A space's priors are the same kernel's other GPUs.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
MODES = {
    "cold": ["--budget", "200"],
    "warm": ["--budget", "100"],
    "cold-batch": ["--budget", "100", "--batch", "8"],
    "cold-stop": [],
    "warm-stop": [],
}


def replay(args: argparse.Namespace, mode: str, space: Path) -> Any:
    command = [args.warptune, "replay", space, "--seeds", str(args.seeds), "--json", *MODES[mode]]
    if mode.startswith("warm"):
        command += ["--prior-budget", "100"]
        for other in sorted(space.parent.glob(space.name.split("__")[0] + "__*.csv")):
            command += ["--prior", other] if other != space else []
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def report(mode: str, results: dict[str, Any]) -> None:
    budgets = list(next(iter(results.values()))["mean_fraction_after"]) if MODES[mode] else []
    rows = {
        name: [result["mean_fraction_after"][budget] for budget in budgets]
        + [result["mean_fraction"], result["evaluated"], result["suggest_us"] / 1000]
        for name, result in results.items()
    }
    rows["mean"] = [statistics.mean(column) for column in zip(*rows.values(), strict=True)]
    headings = [mode, *budgets, "at the end", "trials", "ms a suggestion"]
    print("| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")
    for name, row in rows.items():
        print(f"| {name} | " + " | ".join(f"{value:.4g}" for value in row) + " |")
    error = math.hypot(*(result["standard_error"] for result in results.values())) / len(results)
    print(f"\nThe mean at the end has a standard error of {error:.3f}.\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spaces", type=Path, metavar="SPACES")
    parser.add_argument("--warptune", type=Path, default=ROOT / "build/bin/warptune")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--mode", action="append", choices=MODES, help="default: all")
    args = parser.parse_args()
    spaces = sorted(args.spaces.glob("*__*.csv"))
    if not spaces:
        parser.error(f"{args.spaces} has no KERNEL__GPU.csv")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for mode in args.mode or MODES:
            runs = {space.stem: pool.submit(replay, args, mode, space) for space in spaces}
            report(mode, {name: run.result() for name, run in runs.items()})


if __name__ == "__main__":
    main()
