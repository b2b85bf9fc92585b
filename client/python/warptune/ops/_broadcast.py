"""Fits NumPy's broadcasting, of any rank, to the four axes of the `fused` template."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from warptune._types import InvalidInput

Shape: TypeAlias = tuple[int, ...]

AXES = "KLMN"


class _Axis(NamedTuple):
    size: int
    spanned: tuple[bool, ...]  # by each tensor


class View(NamedTuple):
    """How one tensor is passed."""

    subscripts: str  # such as "[K][N]"
    shape: Shape
    # If the axes are too many, the first few become one, along which every tensor is repeated. The
    # tensor is then first given the shape `source`, and those axes of it the sizes `repeated`.
    source: Shape
    repeated: Shape


def broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    rank = max([len(shape) for shape in shapes])
    result = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            if size != 1 and result[axis] != 1 and size != result[axis]:
                raise InvalidInput(f"the shapes {', '.join(map(str, shapes))} do not broadcast")
            if size != 1:
                result[axis] = size
    return tuple(result)


def views_of(shapes: Sequence[Shape], result: Shape, reduces: bool) -> list[View]:
    axes = _merged_axes(shapes, result, reduces)
    # A tensor of one element needs an axis, since a variable without any is a number.
    lone = tuple(not any([axis.spanned[i] for axis in axes]) for i in range(len(shapes)))
    if any(lone):
        axes.insert(0, _Axis(1, lone))
    # Equal shapes keep their leading axes of 1, which spares a decoded token's call its reshapes.
    spare = len(result) - len(axes)
    alike = all([shape == result for shape in shapes])
    if alike and len(result) <= len(AXES) and spare > 0 and math.prod(result[:spare]) == 1:
        axes = [_Axis(1, (True,) * len(shapes))] * spare + axes
    folded = len(axes) - len(AXES) + 1 if len(axes) > len(AXES) else 0
    repeated = tuple(axis.size for axis in axes[:folded])

    views = []
    for i in range(len(shapes)):
        source = tuple(axis.size if axis.spanned[i] else 1 for axis in axes)
        shape = (math.prod(repeated), *source[folded:]) if folded else source
        spans = [True] * bool(folded) + [axis.spanned[i] for axis in axes[folded:]]
        names = [name for name, on in zip(AXES[-len(spans) :], spans, strict=True) if on]
        whole = all([axis.spanned[i] or axis.size == 1 for axis in axes[folded:]])
        views.append(View("" if whole else f"[{']['.join(names)}]", shape, source, repeated))
    return views


def _merged_axes(shapes: Sequence[Shape], result: Shape, reduces: bool) -> list[_Axis]:
    """Neighbours that the same tensors span are one axis, and an axis of 1 is none."""
    padded = [(1,) * (len(result) - len(shape)) + shape for shape in shapes]
    axes: list[_Axis] = []
    for index, size in enumerate(result):
        # Under torch.compile, only a branch turns a comparison of symbols into a plain bool.
        spanned = tuple(True if shape[index] == size else False for shape in padded)  # noqa: SIM210
        # Good rows stay rows, so that the problem is the one that `warptune tune` would be given.
        good_row = size >= 256 and size % 8 == 0 and len(axes) < len(AXES) - 1
        apart = index == len(result) - 1 and (reduces or good_row)
        if axes and axes[-1].spanned == spanned and not apart:
            axes[-1] = _Axis(axes[-1].size * size, spanned)
        elif size != 1 or apart:
            axes.append(_Axis(size, spanned))
    return axes or [_Axis(1, (True,) * len(shapes))]
