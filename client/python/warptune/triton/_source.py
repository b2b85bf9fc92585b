"""What can be told of a Triton kernel from its text."""

from __future__ import annotations

import ast
import inspect
import types
from typing import Any

import triton.language as tl

from warptune.functions.space import spell
from warptune.functions.version import version_of


def is_jit(value: Any) -> bool:
    """Whether Triton compiles it: a kernel, or a function that kernels call."""
    return hasattr(type(value), "cache_key") and inspect.isfunction(getattr(value, "fn", None))


def spell_constant(value: Any) -> Any:
    """As `spell`, for whatever a kernel takes at compile time."""
    if isinstance(value, tl.constexpr):
        value = value.value
    if is_jit(value):
        return f"{value.__name__}#{Source(value).digest[:6]}"
    if isinstance(value, list | tuple):
        return spell([spell_constant(item) for item in value])
    if isinstance(value, str) and not value.isprintable():
        return repr(value)
    if not callable(value) and " at 0x" in repr(value):
        return type(value).__name__
    return spell(value)


class Source:
    """A kernel, with the functions and constants that it uses.

    Triton's own key covers the same, but also the line on which each function starts. So it changes
    whenever the list of configurations above a kernel grows.
    """

    def __init__(self, kernel: Any) -> None:
        self.words: set[str] = set()  # its names and attributes, such as `dot`
        self._texts: list[str] = []
        self._seen: set[int] = set()
        self._add(kernel)
        self.digest = version_of(self._texts)

    def _add(self, value: Any) -> None:
        if isinstance(value, tl.constexpr | tl.dtype | int | float | str):
            self._texts.append(str(spell_constant(value)))
        elif not (is_jit(value) or isinstance(value, type)) or id(value) in self._seen:
            return
        elif not value.__module__.startswith("triton."):  # Its release stands for its own.
            self._seen.add(id(value))
            if is_jit(value):
                return self._add_function(value)
            for member in filter(is_jit, vars(value).values()):
                self._add(member)

    def _add_function(self, function: Any) -> None:
        tree = ast.parse(function.src)
        flags = ("noinline", "debug", "do_not_specialize", "do_not_specialize_on_alignment")
        self._texts += [ast.unparse(tree), *(str(getattr(function, f, None)) for f in flags)]
        # Their text may be an expression, whose value was taken when the function was defined.
        self._texts += [str(spell_constant(one)) for one in function.fn.__defaults__ or ()]
        scope = {**function.fn.__globals__, **inspect.getclosurevars(function.fn).nonlocals}
        for local in (*function.fn.__code__.co_varnames, *function.fn.__code__.co_cellvars):
            scope.pop(local, None)

        def value_of(node: ast.AST) -> Any:
            if isinstance(node, ast.Name):
                self.words.add(node.id)
                return scope.get(node.id)
            if isinstance(node, ast.Attribute):
                self.words.add(node.attr)
                if isinstance(owner := value_of(node.value), types.ModuleType | type):
                    return getattr(owner, node.attr, None)
            return None

        for node in ast.walk(tree):
            self._add(value_of(node))
