"""Kernels for the user's own expressions."""

from __future__ import annotations

import re
import sys
from typing import Any, Literal, NamedTuple, TypeAlias

from warptune._open import kernel
from warptune._types import InvalidInput, Tensor
from warptune.ops._broadcast import Shape, View, broadcast_shape, views_of
from warptune.ops._dtypes import other_than_promoted

# A word that is no keyword, is not called, and is no part of a number. The daemon does the parsing.
_NAME = re.compile(r"(?<![\w.])(?!(?:if|else|and|or|not|True|False)\b)[A-Za-z_]\w*\b(?!\s*\()")
_VARIABLES = [f"x{slot}" for slot in range(8)]
_KEPT_LAYOUTS = 256

_Form: TypeAlias = tuple[Shape, Any] | None  # A tensor's shape and dtype. None for a number.


class _Layout(NamedTuple):
    """All that follows from the shapes and dtypes of a call."""

    options: dict[str, str]  # the template's; its expression has subscripts
    arguments: list[tuple[str, View | None]]  # the template's name for each operand
    shape: Shape  # of the result


class Fused:
    """An expression as a function, which `fused()` makes. Threads may share it."""

    def __init__(self, expression: str, reduce: str | None) -> None:
        self.expression, self.reduce = expression, reduce
        self.names = tuple(dict.fromkeys(_NAME.findall(expression)))
        if "[" in expression:
            raise InvalidInput(f"{expression!r} needs no subscripts: the tensors' shapes broadcast")
        if not 1 <= len(self.names) <= len(_VARIABLES):
            count = len(self.names)
            raise InvalidInput(f"{expression!r} has {count} names, and needs from 1 to 8")
        free = iter([variable for variable in _VARIABLES if variable not in self.names])
        self._slots = [(name if name in _VARIABLES else next(free))[1] for name in self.names]
        self._pieces = re.split(f"({_NAME.pattern})", expression)  # Every second one is a name.
        self._layouts: dict[tuple[_Form, ...], _Layout] = {}

    def __call__(self, /, *operands: Tensor | float, **named: Tensor | float) -> Tensor:
        values: Any = self._bind(operands, named) if named else operands
        if len(values) != len(self.names):
            raise TypeError(f"{self!r} takes {len(self.names)} operands, not {len(values)}")
        layout = self._layout(tuple([_form_of(value) for value in values]))
        arguments = {
            name: value if view is None or value.shape == view.shape else _viewed(value, view)
            for value, (name, view) in zip(values, layout.arguments, strict=True)
        }
        result = kernel("fused", **layout.options)(**arguments)
        return result if result.shape == layout.shape else result.reshape(layout.shape)

    def __repr__(self) -> str:
        return f"<warptune.fused({', '.join(self.names)}): {self.expression}>"

    def _bind(self, operands: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        rest = self.names[len(operands) :]
        if sorted(named) != sorted(rest):
            raise TypeError(f"{self!r} needs {list(rest)} by name, and got {list(named)}")
        return [*operands, *(named[name] for name in rest)]

    def _layout(self, forms: tuple[_Form, ...]) -> _Layout:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_compiling():  # Sizes may be symbols.
            return self._lay_out(forms)
        if torch is not None and torch._C._is_tracing():
            # The trace would keep this way of broadcasting, whatever the later shapes.
            raise TypeError(f"torch.jit.trace cannot follow {self!r}; use torch.export")
        try:
            layout = self._layouts.get(forms)
        except TypeError:  # They are symbols.
            return self._lay_out(forms)
        if layout is None:
            if len(self._layouts) >= _KEPT_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[forms] = self._lay_out(forms)
        return layout

    def _lay_out(self, forms: tuple[_Form, ...]) -> _Layout:
        shapes = [tuple(form[0]) for form in forms if form is not None]
        if not shapes:
            raise TypeError(f"{self!r} needs a tensor, and got only numbers")
        result = broadcast_shape(shapes)
        views = views_of(shapes, result, self.reduce is not None)
        dtypes = other_than_promoted(
            [form[1] for form in forms if form is not None], [len(shape) for shape in shapes]
        )
        options, spelled = {"reduce": self.reduce or "none"}, {}
        arguments: list[tuple[str, View | None]] = []
        for name, slot, form in zip(self.names, self._slots, forms, strict=True):
            view, dtype = (None, None) if form is None else (views.pop(0), dtypes.pop(0))
            spelled[name] = name + ("[0]" if view is None else view.subscripts)
            arguments.append((("s" if view is None else "x") + slot, view))
            if dtype is not None:
                options["dtype" + slot] = dtype
        pieces = [spelled[one] if i % 2 else one for i, one in enumerate(self._pieces)]
        options["expression"] = "".join(pieces)
        return _Layout(options, arguments, result[:-1] if self.reduce else result)


def fused(expression: str, reduce: Literal["sum", "mean", "max", "min"] | None = None) -> Fused:
    """Makes one kernel of an expression, with an optional reduction along the last axis.

        swiglu = warptune.fused("silu(gate) * up")
        y = swiglu(gate, up)

    Pass the operands by name, or in the order in which the text first names them. Each is a number
    or a tensor. Tensors broadcast as in NumPy, and may be masks or have different dtypes. The
    result has the float dtype to which PyTorch promotes them.
    """
    if reduce not in (None, "sum", "mean", "max", "min"):
        raise InvalidInput(f"reduce must be 'sum', 'mean', 'max', 'min' or None, not {reduce!r}")
    return Fused(expression, reduce)


def _form_of(value: Any) -> _Form:
    if isinstance(value, (int, float)):
        return None
    try:
        return value.shape, getattr(value, "dtype", None)
    except AttributeError:
        raise TypeError(f"expected a tensor or a number, not {type(value).__name__}") from None


def _viewed(tensor: Tensor, view: View) -> Tensor:
    if view.repeated:
        tensor = tensor.reshape(view.source)
        for axis, size in enumerate(view.repeated):
            if view.source[axis] != size:  # Indexing is how all frameworks can repeat.
                tensor = tensor[(slice(None),) * axis + ([0] * size,)]
    return tensor.reshape(view.shape)
