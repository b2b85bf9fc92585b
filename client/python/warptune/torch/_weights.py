"""Puts a model's weights where kernels can read them, and keep packed copies of them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from warptune.torch._coverage import adapter, is_plain
from warptune.torch._layers import Layer, Linear, can_keep, layer_of


def move_into_memory(model: nn.Module, modules: Iterable[nn.Module]) -> None:
    """Copies those modules' parameters out of a mapped checkpoint, once.

    There they lie at any address, so a call might have to copy them each time. Each keeps its
    identity and its values, and those that shared their elements still do.
    """

    def place(parameter: torch.Tensor) -> tuple[object, ...]:
        return parameter.data_ptr(), parameter.shape, parameter.stride(), parameter.dtype

    def is_mapped(one: torch.Tensor) -> bool:
        return is_plain(one) and one.is_cpu and not can_keep(one) and not one.is_shared()

    owned = (one for module in modules for one in module.parameters(recurse=False))
    wanted = {place(one) for one in owned if is_mapped(one)}
    copies: dict[object, torch.Tensor] = {}
    for parameter in filter(is_mapped, model.parameters()):
        if (old := place(parameter)) in wanted:
            with torch.inference_mode(parameter.is_inference()):
                if old not in copies:
                    copies[old] = parameter.detach().clone()
                parameter.data = copies[old]


def with_packing(module: Any, layer: Layer) -> Layer:
    """Only CPU kernels gain from packed weights."""
    if not isinstance(layer, Linear) or not is_plain(module.weight):
        return layer
    return Linear(layer.layout, packed=module.weight.is_cpu and can_keep(module.weight))


def free_copies(module: Any) -> None:
    if isinstance(layer_of(module), Linear) and is_plain(module.weight):
        adapter.writes.forget(module.weight)
