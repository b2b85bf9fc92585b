#!/usr/bin/env python3
"""Scores predictions, searches and a sweep on recorded Triton kernels, and prints a Markdown table.

SHAPES is a folder with matmul__GPU, square1024__A100, square4096__A100 and moe__H100, as .csv.gz.
"""

import argparse
import gzip
import json
import os
import random
import statistics
import subprocess
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
UNITS = {"A100": 108, "H100": 132}
TESTED = 300


def is_published(sizes: tuple[int, ...]) -> bool:
    """The model's settings were chosen on the other half of the shapes."""
    m, n, k = sizes
    return (31 * m + 17 * n + 7 * k) % 101 % 2 == 1


class Matmuls:
    """One GPU's recorded products, from which files of some shapes are made."""

    def __init__(self, path: Path, scratch: Path) -> None:
        self.path, self._scratch = path, scratch
        self._header, *lines = gzip.decompress(path.read_bytes()).decode().splitlines()
        self._rows: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for line in lines:
            self._rows[tuple(map(int, line.split(",")[:3]))].append(line)

    def split(self, seed: int, trained: int) -> list[Any]:
        """The arguments that replay some shapes with others as their prior."""
        shapes = sorted(filter(is_published, self._rows))
        random.Random(seed).shuffle(shapes)
        test, train = self._write(shapes[-TESTED:]), self._write(shapes[:trained])
        return [test, "--prior", train]

    def _write(self, shapes: list[tuple[int, ...]]) -> Path:
        path = self._scratch / f"{len(list(self._scratch.iterdir()))}.csv"
        rows = (row for shape in shapes for row in self._rows[shape])
        path.write_text("\n".join([self._header, *rows]) + "\n")
        return path


def cases(folder: Path, scratch: Path, splits: int, seeds: int) -> dict[str, list[list[Any]]]:
    """The replays whose scores each row averages."""
    matmuls = {gpu: Matmuls(folder / f"matmul__{gpu}.csv.gz", scratch) for gpu in UNITS}

    def from_shapes(gpu: str, trained: int, *flags: Any) -> list[list[Any]]:
        split = matmuls[gpu].split
        return [[*split(seed, trained), "--units", UNITS[gpu], *flags] for seed in range(splits)]

    rows = {}
    for gpu in UNITS:
        rows[f"{gpu}: no trial, from 20 shapes"] = from_shapes(gpu, 20, "--budget", 1)
        rows[f"{gpu}: no trial, from 200 shapes"] = from_shapes(gpu, 200, "--budget", 1)
        rows[f"{gpu}: three trials, from 200 shapes"] = from_shapes(gpu, 200, "--budget", 3)
        rows[f"{gpu}: until it stops, from 200 shapes"] = from_shapes(gpu, 200)
    units = "--prior-units", UNITS["H100"], "--prior-units", UNITS["A100"]
    rows["H100: no trial, from 20 shapes and all of the A100's"] = from_shapes(
        "H100", 20, "--budget", 1, "--prior", matmuls["A100"].path, *units
    )
    for size in (1024, 4096):
        for budget in (25, 50):
            flags = "--units", UNITS["A100"], "--budget", budget, "--seeds", seeds
            rows[f"square{size}: {budget} trials"] = [
                [folder / f"square{size}__A100.csv.gz", *flags]
            ]
    rows["moe: 200 trials in all"] = [
        [folder / "moe__H100.csv.gz", "--sweep", 200, "--seeds", seeds]
    ]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path, metavar="SHAPES")
    parser.add_argument("--warptune", type=Path, default=ROOT / "build/bin/warptune")
    parser.add_argument("--splits", type=int, default=8, help="of the shapes, to average")
    parser.add_argument("--seeds", type=int, default=100, help="of searches, to average")
    args = parser.parse_args()

    def replay(arguments: list[Any]) -> Any:
        command = [args.warptune, "replay", *map(str, arguments), "--seed", "1000", "--json"]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    fields = "mean_fraction", "p10_fraction", "evaluated"
    print("| Case | " + " | ".join(fields) + " | models not in use |\n" + "|---" * 5 + "|")
    threads = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(threads) as pool:
        rows = cases(args.shapes, Path(scratch), args.splits, args.seeds)
        for name, runs in {name: pool.map(replay, some) for name, some in rows.items()}.items():
            results = list(runs)
            means = (statistics.mean(result[field] for result in results) for field in fields)
            unused = sum(not result["model"]["in_use"] for result in results if result["model"])
            print(
                f"| {name} | " + " | ".join(f"{x:.4g}" for x in means) + f" | {unused} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
