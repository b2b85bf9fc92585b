"""An anchor is a kernel from a source known to work on hardware, with NumPy's answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from driver_api import Array, Device, Launch


@dataclass(frozen=True)
class Trial:
    launch: Launch
    output: Array  # One of the launch's arguments.
    expected: Array
    tolerance: float = 0  # Of the largest expected magnitude. Zero demands equality.

    def run(self, device: Device) -> Array:
        device.run(self.launch)
        return self.output

    def agrees(self, actual: Array, wanted: Array) -> bool:
        if self.tolerance == 0:
            return np.array_equal(actual, wanted)
        error = np.abs(actual.astype(np.float64) - wanted).max()
        return bool(error <= self.tolerance * np.abs(self.expected).max())


@dataclass(frozen=True)
class Anchor:
    name: str
    architecture: int
    prepare: Callable[[], Trial]  # Gives the same inputs every time.
    # Patterns that its PTX must match, lest a new compiler quietly stop exercising them.
    uses: tuple[str, ...] = ()
