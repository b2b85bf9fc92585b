"""Softmax, the norms, reductions and transposition, for tensors of any rank."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, Literal

from warptune._kernel import Kernel
from warptune._open import kernel
from warptune._types import InvalidInput, Tensor
from warptune.ops._dtypes import is_wider
from warptune.ops._usage import explains_its_form


@explains_its_form("softmax")
def softmax(x: Tensor, dim: int = -1) -> Tensor:
    """As `torch.softmax`. Along any axis but the last, it costs two transpositions more."""
    if dim == -1:
        return kernel("softmax")(x)
    axis, shape = _axis(x, dim), x.shape
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    if axis >= x.ndim - 1:
        return kernel("softmax")(x)
    rows = transpose(x.reshape(outer, shape[axis], inner))
    return transpose(kernel("softmax")(rows)).reshape(shape)


@explains_its_form("rms_norm")
def rmsnorm(
    x: Tensor, weight: Tensor | None = None, eps: float = 1e-6, *, residual: Tensor | None = None
) -> Any:
    """As `torch.nn.functional.rms_norm`, over the last axis or as many as `weight` has.

    With a `residual`, it normalises `x + residual`, and returns the result and that sum. The
    weight has the dtype of `x`, or is float32. The result has that of `x`.
    """
    if weight is not None and weight.ndim > 1:
        return _over_several_axes("rmsnorm", x, residual, eps, {"weight": weight})
    return _norm("rmsnorm", x, weight)(x, weight=weight, residual=residual, eps=eps)


@explains_its_form("layer_norm")
def layernorm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    residual: Tensor | None = None,
) -> Any:
    """As `torch.nn.functional.layer_norm`, over the last axis or as many as `weight` has.

    With a `residual`, it normalises `x + residual`, and returns the result and that sum. The
    weight and the bias have the dtype of `x`, or are both float32. The result has that of `x`.
    """
    if (weight is not None and weight.ndim > 1) or (bias is not None and bias.ndim > 1):
        return _over_several_axes("layernorm", x, residual, eps, {"weight": weight, "bias": bias})
    norm = _norm("layernorm", x, bias if weight is None else weight)
    return norm(x, weight=weight, bias=bias, residual=residual, eps=eps)


@explains_its_form()
def transpose(x: Tensor) -> Tensor:
    """Swaps the last two axes, as `x.mT.contiguous()`."""
    if x.ndim < 2:
        raise InvalidInput(f"transpose needs two axes or more, not the shape {tuple(x.shape)}")
    return kernel("transpose")(x)


@explains_its_form()
def reduce(
    x: Tensor,
    op: Literal["sum", "mean", "max", "min"] = "sum",
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
) -> Tensor:
    """As `torch.sum`, `mean`, `amax` or `amin`. Without `dim`, it reduces every axis."""
    shape = x.shape
    # A large x pushes the interpreter out of the caches, so the usual call is kept short.
    if dim == -1 and len(shape) == 2 and shape[1] > 0:
        y = kernel("reduce", op=op, over="rows")(x)
        return y if keepdim else y.reshape(shape[0])
    axes = _axes(x, dim)
    kept = [1 if i in axes else size for i, size in enumerate(shape) if keepdim or i not in axes]
    if 0 in [shape[axis] for axis in axes]:
        if op not in ("sum", "mean"):
            raise InvalidInput(f"the {op} of no elements is undefined: the shape is {tuple(shape)}")
        return getattr(x, op)(tuple(axes)).reshape(kept)

    if len(axes) == len(shape):
        return kernel("reduce", op=op, over="all")(x.reshape(-1, *shape[-1:])).reshape(kept)
    # Axes that lie apart are moved to the end, so that a sum is still rounded only once.
    sizes = list(shape)
    while axes[-1] - axes[0] >= len(axes):
        first = axes[0]
        x = transpose(
            x.reshape(math.prod(sizes[:first]), sizes[first], math.prod(sizes[first + 1 :]))
        )
        sizes.append(sizes.pop(first))
        axes = [axis - 1 for axis in axes[1:]] + [len(sizes) - 1]

    first, last = axes[0], axes[-1] + 1
    outer, length, inner = (math.prod(s) for s in (sizes[:first], sizes[first:last], sizes[last:]))
    if inner == 1:
        return kernel("reduce", op=op, over="rows")(x.reshape(outer, length)).reshape(kept)
    return kernel("reduce", op=op, over="columns")(x.reshape(outer, length, inner)).reshape(kept)


def _axis(x: Tensor, dim: int) -> int:
    rank = max(x.ndim, 1)  # As in PyTorch, a lone number counts as having one axis.
    if not -rank <= operator.index(dim) < rank:
        raise InvalidInput(f"dim {dim} is out of range for the shape {tuple(x.shape)}")
    return dim % int(rank)


def _axes(x: Tensor, dim: int | Sequence[int] | None) -> list[int]:
    """In ascending order. As in PyTorch, naming none means all."""
    dims = () if dim is None else dim if isinstance(dim, Sequence) else (dim,)
    axes = sorted(_axis(x, one) for one in dims)
    if len(set(axes)) < len(axes):
        raise InvalidInput(f"dim names an axis twice: {dim}")
    return axes if axes and x.ndim > 0 else list(range(x.ndim))


def _norm(template: str, x: Tensor, weight: Tensor | None) -> Kernel:
    if weight is not None and is_wider(weight, x):
        return kernel(template, weight_dtype="f32")
    return kernel(template)


def _over_several_axes(
    template: str, x: Tensor, residual: Tensor | None, eps: float, affine: dict[str, Tensor | None]
) -> Any:
    given = {name: tensor for name, tensor in affine.items() if tensor is not None}
    shape, rank = tuple(x.shape), max(tensor.ndim for tensor in given.values())
    for name, tensor in given.items():
        if tuple(tensor.shape) != shape[-rank:]:
            raise InvalidInput(f"{name} is {tuple(tensor.shape)}, which is not the end of {shape}")
    rows = (*shape[:-rank], math.prod(shape[-rank:]))
    flat = {name: tensor.reshape(rows[-1]) for name, tensor in given.items()}
    norm = _norm(template, x, next(iter(given.values())))
    if residual is None:
        return norm(x.reshape(rows), eps=eps, **flat).reshape(shape)
    if tuple(residual.shape) != shape:
        raise InvalidInput(f"residual is {tuple(residual.shape)}, and x is {shape}")
    y, summed = norm(x.reshape(rows), residual=residual.reshape(rows), eps=eps, **flat)
    return y.reshape(shape), summed.reshape(shape)
