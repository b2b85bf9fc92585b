"""The emulator against code that it shares no author with."""

import re

import pytest
from anchor import Anchor
from compare_hardware import compare
from cub_anchors import cub_anchors
from driver_api import Device, Driver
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


def test_the_hardware_comparison_notices_a_disagreement(driver: Driver) -> None:
    trials = iter([hopper_gemm((8, 8, 64)), hopper_gemm((8, 8, 64), "WRONG_SWIZZLE")])
    result = compare(Anchor("", 90, lambda: next(trials)), {"hardware": driver, "emulator": driver})
    assert result["problems"] == ["emulator differs from NumPy", "emulator differs from hardware"]
