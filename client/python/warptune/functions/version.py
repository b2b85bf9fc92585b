"""Digests of functions' code, which tell when what is known of them no longer holds."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import re
import types
from collections.abc import Iterator
from typing import Any


def version_of(*parts: Any) -> str:
    """Of plain values, and of functions with those of their own module that they use.

    It reads compiled code, so it needs no source file, and no comment or decorator changes it.
    """
    text = "\0".join(_describe(parts, set()))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def _describe(value: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(value, list | tuple):
        yield f"{len(value)} items"
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, dict):
        yield from _describe(sorted(value.items(), key=lambda item: str(item[0])), seen)
    elif isinstance(value, set | frozenset):
        yield from sorted(map(repr, value))
    elif isinstance(value, types.CodeType):
        yield value.co_code.hex()
        yield from _describe((value.co_consts, value.co_names, value.co_varnames), seen)
    elif isinstance(value, functools.partial):
        yield from _describe((value.func, value.args, value.keywords), seen)
    elif (function := _function_in(value)) is None:
        yield re.sub(r" at 0x[0-9a-f]+", "", repr(value))
    elif id(function) not in seen:
        seen.add(id(function))
        yield from _describe((function.__code__, function.__defaults__, _captured(function)), seen)


def _function_in(value: Any) -> types.FunctionType | None:
    """The Python code that a call of it runs, past any decorators."""
    if not callable(value) or isinstance(value, type):
        return None
    inner = inspect.unwrap(value)
    for candidate in (getattr(inner, "__func__", inner), type(inner).__call__):
        if isinstance(candidate, types.FunctionType):
            return candidate
    return None


def _global_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)


def _captured(function: types.FunctionType) -> list[Any]:
    """The functions of its own module that it uses, and the plain values that it closes over."""
    closed = []
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # It is not set yet.
            closed.append(cell.cell_contents)
    used = [*closed, *map(function.__globals__.get, _global_names(function.__code__))]
    helpers = filter(None, map(_function_in, used))
    return [
        *(one for one in closed if isinstance(one, int | float | str)),
        *(one for one in helpers if one.__module__ == function.__module__),
    ]
