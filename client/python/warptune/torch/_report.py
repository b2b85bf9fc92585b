"""What `accelerate()` measured, and what it made of that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

_LEAST_SHOWN_SHARE = 0.01


@dataclass
class Measurement:
    """Layers of one kind and size, on inputs of one size."""

    layer: str
    shape: tuple[int, ...] | None  # of the input; None if they were never called
    modules: list[str] = field(default_factory=list)
    torch_us: float = 0  # for one call
    warptune_us: float = 0
    swapped: bool = False
    obstacle: str = ""  # why they could not be measured
    undone: bool = False  # They won, but the whole example did not.

    @property
    def input(self) -> str:
        return "x".join(map(str, self.shape or ()))

    @property
    def reason(self) -> str:
        """Why they were kept; empty if they were swapped."""
        if self.swapped or self.obstacle:
            return self.obstacle
        if self.undone:
            return "the whole example was no faster"
        if not self.warptune_us:
            return "the example does not call it every time"
        return "PyTorch is faster" if self.torch_us < self.warptune_us else "the gain is too small"


@dataclass
class Unhandled:
    """Modules of one class for which warptune has no kernel."""

    layer: str
    count: int
    share: float  # of the example's time, before any swap


@dataclass
class Report:
    """Print it for a table."""

    measurements: list[Measurement] = field(default_factory=list)
    before_us: float = 0  # for the whole example, if there was one and a layer won
    after_us: float = 0
    confirmed: bool = (
        False  # Two measurements of it found a gain, and these are the lesser's times.
    )
    unhandled: list[Unhandled] = field(default_factory=list)

    @property
    def swapped(self) -> list[str]:
        """The names of the modules that now run warptune's kernels."""
        names = (name for one in self.measurements if one.swapped for name in one.modules)
        return list(dict.fromkeys(names))

    def __str__(self) -> str:
        rows = [("layer", "count", "input", "torch", "warptune", "outcome")]
        for one in self.measurements:
            times = [f"{time:.1f} us" if time else "" for time in (one.torch_us, one.warptune_us)]
            outcome = "swapped" if one.swapped else f"kept: {one.reason}"
            rows.append((one.layer, str(len(one.modules)), one.input, times[0], times[1], outcome))
        lines = _table(rows)
        if shown := [one for one in self.unhandled if one.share >= _LEAST_SHOWN_SHARE]:
            shares = [(one.layer, str(one.count), f"{one.share:.0%}") for one in shown]
            lines += ["", *_table([("no kernel for", "count", "share of the time"), *shares])]
        if self.before_us:
            lines += ["", self._verdict()]
        return "\n".join(lines)

    def _verdict(self) -> str:
        before_ms, after_ms = self.before_us / 1e3, self.after_us / 1e3
        times = f"The example took {before_ms:.2f} ms, and {after_ms:.2f} ms with the swaps"
        if self.confirmed:
            return f"{times}: {before_ms / after_ms:.2f}x, the lesser gain of two measurements."
        return f"{times}. That is no clear gain{'' if self.swapped else ', so they were undone'}."


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
