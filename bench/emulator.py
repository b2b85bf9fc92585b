#!/usr/bin/env python3
"""How long the emulator takes over a 256-cubed tensor-core GEMM, with all of its checks on.

A run loads the module, copies the data both ways and launches. Compiling is not counted. Prints one
JSON object, and exits with 1 if a result is wrong or a median is over the limit.
"""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "emulator"))

from anchor import Trial
from driver_api import Device, Driver
from small_gemms import ampere_gemm, hopper_gemm

SHAPE = (256, 256, 256)
LIMIT_S = 2.0
RUNS = 5


def median_time_s(target: str, prepare: Callable[[tuple[int, ...]], Trial]) -> float:
    times_s = []
    with Device(Driver.emulator(target)) as device:
        for _ in range(RUNS):
            trial = prepare(SHAPE)
            start_s = time.perf_counter()
            result = trial.run(device)
            times_s.append(time.perf_counter() - start_s)
            if not trial.agrees(result, trial.expected):
                sys.exit(f"the {target} GEMM gave a wrong answer")
    return round(statistics.median(times_s), 3)


def main() -> int:
    times_s = {
        "mma_sync_s": median_time_s("sm_80", ampere_gemm),
        "wgmma_s": median_time_s("sm_90a", hopper_gemm),
    }
    print(json.dumps({"shape": SHAPE, "limit_s": LIMIT_S, **times_s}))
    return 0 if max(times_s.values()) < LIMIT_S else 1


if __name__ == "__main__":
    sys.exit(main())
