"""Running a user's function of the parameters once for each choice of those that it reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

Function: TypeAlias = Callable[[Any], Any]  # of a dict of the parameters
Choices: TypeAlias = dict[str, int]  # for some parameters, an index among their values


class _Unchosen(BaseException):
    """The function has read a parameter that has no value yet."""


class _Parameters(Mapping[str, Any]):
    def __init__(self, values: Mapping[str, Sequence[Any]], choices: Choices) -> None:
        self._values, self._choices = values, choices

    def __getitem__(self, name: str) -> Any:
        values = self._values[name]
        if name not in self._choices and len(values) > 1:
            raise _Unchosen(name)
        return values[self._choices.get(name, 0)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def copy(self) -> dict[str, Any]:
        return dict(self)


def branches(
    function: Function, values: Mapping[str, Sequence[Any]], choices: Choices
) -> Iterator[tuple[Choices, Any]]:
    """Extends `choices` in each way that settles the function. Gives its result or its error."""
    try:
        outcome = function(_Parameters(values, choices))
    except _Unchosen as unchosen:
        outcome = unchosen
    except Exception as error:
        outcome = error
    if not isinstance(outcome, _Unchosen):
        yield choices, outcome
        return
    (name,) = outcome.args
    for index in range(len(values[name])):
        yield from branches(function, values, choices | {name: index})
