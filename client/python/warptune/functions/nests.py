"""Walking the lists, tuples, dicts and plain objects that hold a call's arrays."""

from __future__ import annotations

import array
import copy
import enum
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

_OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType, enum.Enum)


def is_array(value: Any) -> bool:
    """Of any library. A NumPy scalar is one too."""
    if isinstance(value, bytearray | memoryview | array.array):
        return True
    return not isinstance(value, type) and hasattr(value, "shape") and hasattr(value, "dtype")


def _parts(value: Any) -> Iterable[tuple[Any, Any]] | None:
    """None for a leaf. An object that owns a resource is one, since a copy would release it."""
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, list | tuple):
        return enumerate(value)
    if is_array(value) or isinstance(value, _OPAQUE):
        return None
    if hasattr(type(value), "__del__") or hasattr(type(value), "__enter__"):
        return None
    fields = getattr(value, "__dict__", None)
    if fields is None:
        slots = getattr(value, "__dataclass_fields__", ())
        fields = {name: getattr(value, name) for name in slots}
    return fields.items() or None


def leaves(value: Any, path: str = "", seen: set[int] | None = None) -> Iterator[tuple[str, Any]]:
    """Each with its path from `value`, such as `.layers[0]`."""
    seen = set() if seen is None else seen
    parts = _parts(value)
    if parts is None:
        yield path, value
    elif id(value) not in seen:  # or else it holds itself
        seen.add(id(value))
        step = "[{!r}]" if isinstance(value, dict | list | tuple) else ".{}"
        for key, part in parts:
            yield from leaves(part, path + step.format(key), seen)
        seen.remove(id(value))


def arrays_in(value: Any) -> list[Any]:
    return [leaf for _, leaf in leaves(value) if is_array(leaf)]


def with_arrays(value: Any, replace: Callable[[Any], Any], made: dict[int, Any]) -> Any:
    """A copy with each array replaced. Objects that hold no array are shared with the original."""
    if id(value) in made:
        return made[id(value)]
    if is_array(value):
        return made.setdefault(id(value), replace(value))
    parts = _parts(value)
    is_collection = isinstance(value, dict | list | tuple)
    if parts is None or not (is_collection or any(is_array(leaf) for _, leaf in leaves(value))):
        return value
    if isinstance(value, tuple):
        items = [with_arrays(item, replace, made) for item in value]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return getattr(value, "_make", type(value))(items)
    twin = made[id(value)] = copy.copy(value)
    for key, part in parts:
        if is_collection:
            twin[key] = with_arrays(part, replace, made)
        else:
            object.__setattr__(twin, key, with_arrays(part, replace, made))
    return twin
