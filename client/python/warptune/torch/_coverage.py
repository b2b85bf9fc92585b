"""Which of PyTorch's calls a kernel can take with the same meaning."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn

from warptune._frameworks import Torch

adapter = Torch(torch)

_PLAIN = (torch.Tensor, nn.Parameter)
_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
_LARGEST_HEAD = 512


def is_intercepted() -> bool:
    """Whether something is at work that knows PyTorch's operators better than warptune's."""
    return not torch.compiler.is_compiling() and adapter.is_intercepted()


def is_plain(tensor: Any) -> bool:
    """A subclass may be quantised, or sharded."""
    return type(tensor) in _PLAIN and tensor.layout == torch.strided and not tensor.is_nested


def covers(first: Any, *others: Any) -> bool:
    """Whether these are like tensors with elements, on which only the result is wanted."""
    if not is_plain(first) or first.dtype not in _DTYPES or not (first.is_cpu or first.is_cuda):
        return False
    dtype, device, recording = first.dtype, first.device, torch.is_grad_enabled()
    for one in (first, *others):
        if one is None:
            continue
        if not is_plain(one) or one.dtype != dtype or one.device != device:
            return False
        if one.numel() == 0 or not 0 < one.ndim <= 8 or (recording and one.requires_grad):
            return False
    return not torch.is_autocast_enabled(device.type) and not is_intercepted()


def covers_attention(query: Any, key: Any, value: Any, mask: Any, grouped: bool) -> bool:
    if not covers(query, key, value) or not query.ndim == key.ndim == 4 or key.shape != value.shape:
        return False
    batch, heads, queries, head_size = query.shape
    if (key.shape[0], key.shape[3]) != (batch, head_size) or head_size > _LARGEST_HEAD:
        return False
    if heads % key.shape[1] != 0 if grouped else heads != key.shape[1]:
        return False
    if mask is None:
        return True
    if not is_plain(mask) or mask.device != query.device or not 2 <= mask.ndim <= 4:
        return False
    if mask.dtype != torch.bool and not covers(query, mask):
        return False
    scores = (batch, heads, queries, key.shape[2])[-mask.ndim :]
    return all([size == 1 or size == full for size, full in zip(mask.shape, scores, strict=True)])


def covers_call_of_attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> bool:
    """Takes the arguments of `scaled_dot_product_attention`."""
    if dropout_p != 0 or (is_causal and attn_mask is not None):
        return False
    return covers_attention(query, key, value, attn_mask, enable_gqa)
