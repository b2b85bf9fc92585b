"""The values and errors of the public interface."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from warptune._display import format_time, listed, search_curve, table

Tensor: TypeAlias = Any
"""A tensor of PyTorch, NumPy, CuPy or JAX, or anything else with `__dlpack__`."""

Template: TypeAlias = str | os.PathLike[str]
"""A built-in name, or the path of a template's folder or manifest."""

Value: TypeAlias = bool | int | float | str


class Error(Exception):
    """What warptune raises when it cannot go on."""


class InvalidInput(Error, ValueError):
    """The call has to change."""


class Unavailable(Error):
    """The same call may succeed later: no daemon answers, for instance."""


class KernelError(Error, RuntimeError):
    """A kernel does not compile or has made a mistake, or the emulator cannot run it."""


class KernelHang(KernelError):
    """A kernel is deadlocked, or has run past its limit."""


@dataclass(frozen=True)
class Choice:
    """The kernel and the configuration that serve a problem."""

    match: Literal["exact", "nearest", "sibling", "default", "reference"]
    kernel: str
    config: dict[str, Any]
    verified: bool  # checked against the reference on this very problem
    time_us: float  # 0 if it was not measured on this problem
    evidence: Literal["none", "problem", "class", "vouched", "reference"]  # a launch never has none
    predicted: bool  # a model chose it, in place of what `match` describes

    def _repr_html_(self) -> str:
        return table([("match", self.match + ", predicted" * self.predicted), *self._rows()])

    def _rows(self) -> list[tuple[str, str]]:
        return [
            ("kernel", self.kernel),
            ("config", listed(self.config)),
            ("time", format_time(self.time_us) if self.time_us else "not measured"),
            ("verified", "yes" if self.verified else "no"),
        ]


class Trial(NamedTuple):
    """One configuration that a search tried. It has either a time or a failure."""

    kernel: str
    config: dict[str, Any]
    time_us: float | None
    failure: str | None  # its kind, such as "wrong_result"


@dataclass(frozen=True)
class Tuned(Choice):
    """The winner of a search."""

    default_time_us: float
    evaluated: int
    failures: dict[str, int]  # by kind
    notes: tuple[str, ...] = ()  # on how it was found, from a kernel's own tune()
    trials: tuple[Trial, ...] = field(default=(), repr=False, compare=False)  # the oldest first

    def _repr_html_(self) -> str:
        rows = self._rows()
        if self.default_time_us > 0 and self.time_us > 0:
            gain, default = self.default_time_us / self.time_us, format_time(self.default_time_us)
            rows.append(("gain", f"{gain:.2f}x over the default, at {default}"))
        rows.append(("tried", f"{self.evaluated} new"))
        rows.append(("failures", listed(self.failures, "{1} {0}") or "none"))
        rows += [("note", note) for note in self.notes]
        return f"<div>{table(rows)}{search_curve(self.trials)}</div>"

    def _with_configs(self, convert: Callable[[dict[str, Any]], dict[str, Any]]) -> Tuned:
        trials = tuple(trial._replace(config=convert(trial.config)) for trial in self.trials)
        return replace(self, config=convert(self.config), trials=trials)


class Parameter(NamedTuple):
    """One of the arguments that a template takes from its caller."""

    name: str
    kind: Literal["in", "out", "inout", "scalar"]
    optional: bool
    integer: bool  # of a scalar
