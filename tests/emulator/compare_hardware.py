#!/usr/bin/env python3
"""Runs every anchor kernel on a GPU and on the emulator, and compares both with NumPy.

Prints one JSON object, and exits with 1 on any disagreement. Needs NumPy, Triton and NVRTC.
"""

from __future__ import annotations

import argparse
import functools
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from anchor import Anchor
from cub_anchors import cub_anchors
from driver_api import CudaError, Device, Driver
from nvrtc_api import target
from small_gemms import ampere_gemm, hopper_gemm
from triton_anchors import TRITON_ANCHORS


def anchors_for(architecture: int) -> list[Anchor]:
    """PTX for sm_80 runs on Hopper too."""
    shape = (70, 20, 320)
    every = [
        *TRITON_ANCHORS,
        *cub_anchors(architecture),
        Anchor("ampere_gemm", 80, functools.partial(ampere_gemm, shape, output="PTX")),
        Anchor("hopper_gemm", 90, functools.partial(hopper_gemm, shape)),
    ]
    return [anchor for anchor in every if anchor.architecture <= architecture]


def compare(anchor: Anchor, drivers: dict[str, Driver]) -> dict[str, Any]:
    outputs, problems = {}, []
    for side, driver in drivers.items():
        trial = anchor.prepare()
        try:
            with Device(driver) as device:
                outputs[side] = trial.run(device)
        except CudaError as error:
            problems.append(f"{side}: {error}")
            continue
        if not trial.agrees(outputs[side], trial.expected):
            problems.append(f"{side} differs from NumPy")
    both = len(outputs) == len(drivers)
    if both and not trial.agrees(outputs["emulator"], outputs["hardware"]):
        problems.append("emulator differs from hardware")
    identical = both and np.array_equal(outputs["emulator"], outputs["hardware"])
    return {"name": anchor.name, "identical": identical, "problems": problems}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--emulator", type=Path, required=True, help="libwarptune_emulator.so")
    parser.add_argument("--driver", default="libcuda.so.1", help="the driver to compare it with")
    parser.add_argument("--only", default="", help="run the anchors whose names contain this")
    options = parser.parse_args()
    try:
        hardware = Driver.hardware(options.driver)
        name, architecture = Device(hardware).name, Device(hardware).architecture
        emulator = Driver.emulator(target(architecture), options.emulator)
    except (OSError, CudaError) as error:
        print(json.dumps({"error": str(error)}))
        return 2

    # Retained throughout, because making a real context takes longer than all the kernels.
    with Device(hardware):
        results = [
            compare(anchor, {"hardware": hardware, "emulator": emulator})
            for anchor in anchors_for(architecture)
            if options.only in anchor.name
        ]
    mismatches = {result["name"]: result["problems"] for result in results if result["problems"]}
    identical = sum(result["identical"] for result in results)
    report = {"device": name, "compared": len(results), "identical": identical}
    print(json.dumps(report | {"mismatches": mismatches}))
    return 1 if mismatches or not results else 0


if __name__ == "__main__":
    sys.exit(main())
