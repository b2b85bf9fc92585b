"""What `python -m warptune.triton` does to a process before the program starts."""

from __future__ import annotations

import functools
import multiprocessing.spawn
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warptune.triton._autotune import patch
from warptune.triton._check_report import append
from warptune.triton._emulation import emulate


@dataclass(frozen=True)
class Mode:
    architecture: str | None
    max_instructions: int | None
    check_report: Path | None  # With one, configurations are checked and not tuned.
    rtol: float | None
    atol: float | None

    def enter(self) -> None:
        if self.architecture is not None:
            emulate(self.architecture, max_instructions=self.max_instructions)
        if self.check_report is not None:
            from warptune.functions.comparison import Tolerance
            from warptune.triton._check import check_autotuners

            report = functools.partial(append, self.check_report)
            check_autotuners(Tolerance(self.rtol, self.atol), report)
        else:
            patch()
        self._pass_on()

    def _pass_on(self) -> None:
        """A child of `multiprocessing` unpickles this data before it imports the program."""
        usual = multiprocessing.spawn.get_preparation_data

        def get_preparation_data(name: str) -> dict[str, Any]:
            return {**usual(name), "warptune": _EntersWhenUnpickled(self)}

        multiprocessing.spawn.get_preparation_data = get_preparation_data


@dataclass(frozen=True)
class _EntersWhenUnpickled:
    mode: Mode

    def __reduce__(self) -> tuple[Any, ...]:
        return Mode.enter, (self.mode,)
