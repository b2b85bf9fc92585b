"""The emulator against code that it shares no author with."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from anchor import Anchor
from compare_hardware import compare
from cub_anchors import cub_anchors
from driver_api import Device, Driver, emulator_path
from small_gemms import hopper_gemm
from triton_anchors import TRITON_ANCHORS


def check(driver: Driver, anchor: Anchor) -> None:
    trial = anchor.prepare()
    ptx = trial.launch.image.replace(b"\0", b"\n")
    unused = [pattern for pattern in anchor.uses if not re.search(pattern.encode(), ptx)]
    assert not unused
    with Device(driver, [90, 80].index(anchor.architecture)) as device:
        assert trial.agrees(trial.run(device), trial.expected)


@pytest.mark.heavy
@pytest.mark.parametrize("anchor", TRITON_ANCHORS, ids=lambda anchor: anchor.name)
def test_triton(driver: Driver, anchor: Anchor) -> None:
    check(driver, anchor)


@pytest.mark.parametrize("anchor", cub_anchors(), ids=lambda anchor: anchor.name)
def test_cub(driver: Driver, anchor: Anchor) -> None:
    check(driver, anchor)


def test_the_hardware_comparison_runs_with_the_emulator_on_both_sides() -> None:
    script, library = Path(__file__).with_name("compare_hardware.py"), emulator_path()
    options = [f"--emulator={library}", f"--driver={library}", "--only=_gemm"]
    report = json.loads(subprocess.check_output([sys.executable, script, *options]))
    assert (report["compared"], report["identical"], report["mismatches"]) == (2, 2, {})


def test_the_hardware_comparison_notices_a_disagreement(driver: Driver) -> None:
    trials = iter([hopper_gemm((8, 8, 64)), hopper_gemm((8, 8, 64), "WRONG_SWIZZLE")])
    result = compare(Anchor("", 90, lambda: next(trials)), {"hardware": driver, "emulator": driver})
    assert result["problems"] == ["emulator differs from NumPy", "emulator differs from hardware"]
