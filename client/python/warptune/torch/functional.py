"""PyTorch's functions on warptune's kernels, with the same signatures, defaults and meaning.

A call that no kernel covers goes to PyTorch: one that needs a gradient, for instance, or dropout,
or float64. So does a wrong one, which therefore raises what PyTorch raises.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as theirs

from warptune._open import kernel
from warptune.ops import rows
from warptune.ops.attention import attention
from warptune.torch._coverage import covers, covers_call_of_attention
from warptune.torch._layers import norm

__all__ = ["layer_norm", "linear", "matmul", "rms_norm", "scaled_dot_product_attention", "softmax"]


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `torch.nn.functional.linear`."""
    if not (
        covers(input, weight, bias)
        and weight.ndim == 2
        and input.shape[-1] == weight.shape[1]
        and (bias is None or bias.shape == weight.shape[:1])
    ):
        return theirs.linear(input, weight, bias)
    product: Tensor = kernel("gemm", layout="nt")(_as_rows(input), weight, bias)
    return product if input.ndim > 1 else product.squeeze(0)


def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """As `torch.matmul`."""
    if not (
        out is None
        and other is not None
        and covers(input, other)
        and input.shape[-1] == other.shape[-min(other.ndim, 2)]
        and (other.ndim <= 2 or input.shape[:-2] == other.shape[:-2])
    ):
        return torch.matmul(input, other, out=out)
    if other.ndim == 1:
        product: Tensor = kernel("gemm", layout="nt")(_as_rows(input), other.unsqueeze(0))
    else:
        product = kernel("gemm")(_as_rows(input), other)
    if input.ndim == 1:
        product = product.squeeze(0)
    return product if other.ndim > 1 else product.squeeze(-1)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """As `torch.nn.functional.scaled_dot_product_attention`."""
    arguments = query, key, value, attn_mask, dropout_p, is_causal
    if not covers_call_of_attention(*arguments, enable_gqa=enable_gqa):
        return theirs.scaled_dot_product_attention(*arguments, scale=scale, enable_gqa=enable_gqa)
    result: Tensor = attention(
        query, key, value, mask=attn_mask, causal=is_causal, align="top_left", scale=scale
    )
    return result


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: torch.dtype | None = None
) -> Tensor:
    """As `torch.nn.functional.softmax`."""
    if dim is None or not covers(input) or not -input.ndim <= dim < input.ndim:
        return theirs.softmax(input, dim, _stacklevel + 1, dtype)
    if dtype is not None and dtype != input.dtype:
        return softmax(input.to(dtype), dim)
    result: Tensor = rows.softmax(input, dim)
    return result


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """As `torch.nn.functional.rms_norm`."""
    shape: Any = normalized_shape
    if not covers(input, weight) or not _normalizes(shape, input, weight):
        return theirs.rms_norm(input, shape, weight, eps)
    return norm(input, shape, weight, None, eps, centred=False)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """As `torch.nn.functional.layer_norm`."""
    shape: Any = normalized_shape
    if not covers(input, weight, bias) or not _normalizes(shape, input, weight, bias):
        return theirs.layer_norm(input, shape, weight, bias, eps)
    return norm(input, shape, weight, bias, eps, centred=True)


def _as_rows(tensor: Tensor) -> Tensor:
    return tensor if tensor.ndim > 1 else tensor.unsqueeze(0)


def _normalizes(shape: object, input: Tensor, *parameters: Tensor | None) -> bool:
    if not isinstance(shape, tuple | list) or not shape:
        return False
    shapes = [input.shape[-len(shape) :]] + [one.shape for one in parameters if one is not None]
    return all([tuple(one) == tuple(shape) for one in shapes])
