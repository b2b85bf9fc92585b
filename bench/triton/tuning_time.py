#!/usr/bin/env python3
"""How long tuned_matmul.py waits for `triton.autotune`, and for `warptune.triton.autotune`.

    PYTHONPATH=build/python python bench/triton/tuning_time.py                    # on a GPU
    PYTHONPATH=build/python python bench/triton/tuning_time.py --emulate sm_90a

Every run is a new process with an empty cache of Triton's, so all that it needs is compiled. The
time is that of the calls, and includes starting the daemon. It prints one JSON object.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PARTS = ("triton", "warptune", "again", "second_node", "winners")


class Bench:
    def __init__(self, folder: Path, emulate: str | None, sizes: list[str]) -> None:
        self.folder, self.emulate = folder, emulate
        self.flags = sizes + (["--emulate", emulate] if emulate else [])
        elsewhere = ("WARPTUNE_ADDRESS", "WARPTUNE_SNAPSHOT", "WARPTUNE_CONFIG")
        self.env = {name: value for name, value in os.environ.items() if name not in elsewhere}
        self.env |= {"TRITON_PRINT_AUTOTUNING": "1", "WARPTUNE_EXIT_WHEN_IDLE": "2s"}

    def python(self, *arguments: Any, home: str, cache: str | None = None) -> str:
        env = self.env | {"WARPTUNE_HOME": str(self.folder / home)}
        if cache is not None:
            env["TRITON_CACHE_DIR"] = str(self.folder / cache)
        return subprocess.check_output([sys.executable, *map(str, arguments)], env=env, text=True)

    def run(self, tuner: str, *, home: str, cache: str) -> dict[str, Any]:
        output = self.python(HERE / "tuned_matmul.py", tuner, *self.flags, home=home, cache=cache)
        result = json.loads(output.splitlines()[-1])
        tried = re.findall(r"warptune tried (\d+) ", output)
        figures = {
            "seconds": round(sum(result["seconds"]), 2),
            "first_key_seconds": round(result["seconds"][0], 2),
            "compiles": len(list((self.folder / cache).glob("*/matmul.ttir"))),
            "timed_candidates": output.count("Autotuning kernel") + sum(map(int, tried)),
            "distinct_winners": len({json.dumps(one) for one in result["winners"]}),
        }
        print(f"{cache}: {figures}", file=sys.stderr)
        return figures | {"winners": result["winners"]}

    def second_node(self) -> dict[str, Any]:
        """It has the first node's export. No export holds results of an emulated device."""
        first = "first"
        if self.emulate:
            self.env |= self._driver_that_passes_for_real()
            first = "stand-in"
            self.run("warptune", home=first, cache="warptune")
        self.python("-m", "warptune", "export", self.folder / "results.wt.gz", home=first)
        self.python("-m", "warptune", "import", self.folder / "results.wt.gz", home="second")
        return self.run("warptune", home="second", cache="second_node")

    def race(self, *lists: Any) -> list[list[float]]:
        arguments = "race", *self.flags, "--winners", json.dumps(lists)
        output = self.python(HERE / "tuned_matmul.py", *arguments, home="first", cache="triton")
        return json.loads(output)  # type: ignore[no-any-return]

    def _driver_that_passes_for_real(self) -> dict[str, str]:
        sys.path[:0] = [str(HERE.parents[1] / "tests" / part) for part in ("", "tuner")]
        from odd_drivers import odd_driver

        (path,) = odd_driver(self.folder, "PASSES_FOR_REAL").values()
        return {"WARPTUNE_EMULATOR": path}


def measure(bench: Bench, parts: list[str]) -> dict[str, Any]:
    runs = {"warptune": bench.run("warptune", home="first", cache="warptune")}
    summary: dict[str, Any] = {"emulated": bool(bench.emulate)}
    if "again" in parts:
        runs["again"] = bench.run("warptune", home="first", cache="again")
    if "triton" in parts:
        runs["triton"] = bench.run("triton", home="first", cache="triton")
        summary["times_less"] = round(runs["triton"]["seconds"] / runs["warptune"]["seconds"], 2)
    if {"triton", "winners"} <= set(parts):
        # On the emulator these are counts of instructions: they judge the search, and no kernel.
        times = bench.race(runs["triton"]["winners"], runs["warptune"]["winners"])
        ratios = [theirs / ours for theirs, ours in times]
        summary["tritons_winners_over_ours"] = {
            "geometric_mean": round(statistics.geometric_mean(ratios), 3),
            "lowest": round(min(ratios), 3),
        }
    if "second_node" in parts:
        runs["second_node"] = bench.second_node()
    for run in runs.values():
        del run["winners"]
    return summary | runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--emulate", metavar="ARCHITECTURE")
    parser.add_argument("--configs", type=int, choices=range(2, 101), metavar="2..100", default=100)
    parser.add_argument("--keys", type=int, choices=range(1, 11), metavar="1..10", default=10)
    parser.add_argument("--quick", action="store_true", help="only 25 configurations and 3 keys")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="only these")
    options = parser.parse_args()
    configs, keys = (25, 3) if options.quick else (options.configs, options.keys)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        bench = Bench(Path(folder), options.emulate, [f"--configs={configs}", f"--keys={keys}"])
        print(json.dumps(measure(bench, options.parts), indent=2))


if __name__ == "__main__":
    main()
