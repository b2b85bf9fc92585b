"""Walking and copying the collections and objects that make up a call's arguments."""

from __future__ import annotations

import array
import collections
import copy
import enum
import numbers
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

_COLLECTIONS = (dict, list, tuple, collections.deque)
_CONSTANTS = (
    *(types.NoneType, numbers.Number, str, bytes, enum.Enum),
    *(type, types.ModuleType, types.FunctionType, types.MethodType),
)


def is_array(value: Any) -> bool:
    """Of any library. A NumPy scalar is one too, and so is a table of pandas."""
    if isinstance(value, bytearray | memoryview | array.array):
        return True
    if isinstance(value, type) or not hasattr(value, "shape"):
        return False
    return hasattr(value, "dtype") or hasattr(value, "dtypes")


def _owns_resource(value: Any) -> bool:
    """A copy of such an object would release it."""
    return hasattr(type(value), "__del__") or hasattr(type(value), "__enter__")


def _parts(value: Any) -> Iterable[tuple[Any, Any]] | None:
    """None for a leaf."""
    if isinstance(value, _COLLECTIONS):
        return value.items() if isinstance(value, dict) else enumerate(value)
    if isinstance(value, _CONSTANTS) or is_array(value) or _owns_resource(value):
        return None
    slots = [
        name
        for kind in type(value).__mro__
        if "__slots__" in vars(kind)
        for name, member in vars(kind).items()
        if isinstance(member, types.MemberDescriptorType) and hasattr(value, name)
    ]
    fields = {**getattr(value, "__dict__", {}), **{name: getattr(value, name) for name in slots}}
    return fields.items() or None


def leaves(value: Any, path: str = "", seen: set[int] | None = None) -> Iterator[tuple[str, Any]]:
    """Each with its path from `value`, such as `.layers[0]`. An object is entered only once."""
    seen = set() if seen is None else seen
    parts = _parts(value)
    if parts is None:
        yield path, value
    elif isinstance(value, tuple) or id(value) not in seen:
        seen.add(id(value))
        step = "[{!r}]" if isinstance(value, _COLLECTIONS) else ".{}"
        for key, part in parts:
            yield from leaves(part, path + step.format(key), seen)


def arrays_in(value: Any) -> list[Any]:
    return [leaf for _, leaf in leaves(value) if is_array(leaf)]


def find_iterator(named: dict[str, Any]) -> str | None:
    """The name of the first that is one, or that holds one in a collection."""

    def holds(value: Any) -> bool:
        if isinstance(value, _COLLECTIONS):
            return any(isinstance(part, Iterator) for _, part in _parts(value) or ())
        return isinstance(value, Iterator)

    return next((name for name, value in named.items() if holds(value)), None)


def copy_with(value: Any, copy_array: Callable[[Any], Any], made: dict[int, Any]) -> Any:
    """A deep copy, which shares what cannot be copied: a handle, a lock or an open file."""
    if id(value) in made:
        return made[id(value)]
    if is_array(value):
        return made.setdefault(id(value), copy_array(value))
    parts = _parts(value)
    if parts is None:
        is_shared = isinstance(value, _CONSTANTS) or callable(value) or _owns_resource(value)
        return value if is_shared else made.setdefault(id(value), _try(copy.deepcopy, value))
    if isinstance(value, tuple):
        items = [copy_with(item, copy_array, made) for item in value]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return getattr(value, "_make", type(value))(items)
    twin = made[id(value)] = _try(copy.copy, value)
    if twin is value:  # as a logger's copy is
        return value
    for key, part in parts:
        if isinstance(value, _COLLECTIONS):
            twin[key] = copy_with(part, copy_array, made)
        else:
            object.__setattr__(twin, key, copy_with(part, copy_array, made))
    return twin


def _try(copier: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is object:  # It means something only by its identity.
        return value
    try:
        return copier(value)
    except Exception:
        return value
