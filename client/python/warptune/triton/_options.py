"""What a user can ask of tuning besides that which Triton's decorator takes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from warptune._tuning import Search
from warptune._types import InvalidInput
from warptune.functions.comparison import Tolerance


@dataclass(frozen=True)
class Options:
    search: Search = field(default_factory=Search)
    tolerance: Tolerance = field(default_factory=Tolerance)
    verify: bool = True
    reference: Callable[..., Any] | None = None
    space: Mapping[str, Iterable[Any]] | None = None
    constraints: Sequence[str] = ()
    versions: Any = ()
    name: str | None = None
    is_patched: bool = False  # The kernel was written for Triton's tuner.

    def __post_init__(self) -> None:
        self.search.limits()
        if not all(one is None or one >= 0 for one in self.tolerance):
            raise InvalidInput("rtol and atol cannot be negative")

    @property
    def standard(self) -> str:
        if not self.verify:
            return "NOTHING"
        return "MAJORITY" if self.reference is None else "REFERENCE"
