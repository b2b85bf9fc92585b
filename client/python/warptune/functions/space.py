"""A function's configurations, between Python's values and the service's."""

from __future__ import annotations

import enum
import math
import numbers
import types
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from warptune._messages import Message, to_value, to_values
from warptune._types import InvalidInput, Value
from warptune.functions.version import version_of

Config: TypeAlias = dict[str, Any]


def spell(value: Any) -> Value:
    """A boolean, a number or a text that stands for the value in every process."""
    if isinstance(value, enum.Enum):
        return value.name
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, bool | str):
        return value
    if isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**63:
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, types.FunctionType):  # What is known of it ends when its code changes.
        return f"{value.__name__}#{version_of(value)[:6]}"
    if callable(value) and hasattr(value, "__name__"):
        return f"{getattr(value, '__module__', '')}.{value.__name__}".lstrip(".")
    if isinstance(value, list | tuple):
        return "(" + ", ".join(str(spell(item)) for item in value) + ")"
    if " at 0x" in repr(value):
        raise InvalidInput(f"{value!r} has no name that lasts; list a string, and look it up")
    return repr(value)


class Space:
    """The first value of each parameter is its default, unless there is a list of `configs`."""

    def __init__(
        self,
        parameters: Mapping[str, Iterable[Any]],
        constraints: Sequence[str] = (),
        configs: Sequence[Config] = (),
    ) -> None:
        self._values: dict[str, dict[Value, Any]] = {}
        for name, values in parameters.items():
            if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
                raise InvalidInput(f"space: {name} needs a list of values, not {values!r}")
            spelled = self._values[name] = {}
            for value in values:
                twin = spelled.setdefault(spell(value), value)
                if twin is not value and twin != value:
                    raise InvalidInput(f"space: {name} has two values called {spell(value)}")
        if isinstance(constraints, str) or not all(isinstance(one, str) for one in constraints):
            raise InvalidInput('constraints must be a list of expressions, such as ["block <= N"]')
        self.message: Message = {
            "parameters": [
                {"name": name, "values": [to_value(one) for one in values]}
                for name, values in self._values.items()
            ],
            "constraints": list(constraints),
            "configs": [
                {"values": to_values({name: spell(value) for name, value in config.items()})}
                for config in configs
            ],
        }

    def config(self, spelled: Mapping[str, Value]) -> Config:
        return {name: values[spelled[name]] for name, values in self._values.items()}
