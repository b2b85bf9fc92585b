"""Runs a model's linear layers on quantised copies of their weights."""

from __future__ import annotations

import operator
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from warptune._progress import Progress
from warptune.ops.quantized import QuantizedWeight, quantize, quantized_linear
from warptune.torch._contest import Site
from warptune.torch._coverage import adapter, covers
from warptune.torch._layers import Layer, Linear, can_keep
from warptune.torch._report import Measurement
from warptune.torch._swap import Range

BITS = {"int8": 8, "int4": 4}


@dataclass(frozen=True)
class QuantizedLinear(Layer):
    """The module keeps its own weight, and the copy follows any change of that."""

    layout: str
    bits: int

    def run(self, module: Any, /, input: torch.Tensor) -> Any:
        weight_of = _untraced_weight_of if torch.compiler.is_compiling() else _weight_of
        return quantized_linear(input, weight_of(module, self.layout, self.bits), module.bias)

    def fits(self, module: Any) -> bool:
        if not Layer.fits(self, module) or not covers(module.weight):
            return False
        return torch.compiler.is_compiling() or can_keep(module.weight)


def _weight_of(module: Any, layout: str, bits: int) -> QuantizedWeight:
    return adapter.writes.derived(module.weight, _quantized, layout, bits)


_untraced_weight_of = torch.compiler.disable(_weight_of)


def _quantized(weight: torch.Tensor, layout: str, bits: int) -> QuantizedWeight:
    return quantize(weight.detach() if layout == "nt" else weight.detach().T, bits=bits)


def quantize_layers(
    model: nn.Module, sites: Sequence[Site], bits: int, progress: Progress
) -> tuple[list[tuple[nn.Module, Layer, list[Range]]], list[Measurement]]:
    """The swaps, for all inputs, and their rows of the report.

    A language model's output layer is left out, since its errors go straight into the logits. So
    is a layer whose rows would not be whole bytes.
    """
    models = (one for one in model.modules() if hasattr(one, "get_output_embeddings"))
    outputs = {operator.methodcaller("get_output_embeddings")(one) for one in models}
    swaps: list[tuple[nn.Module, Layer, list[Range]]] = []
    rows: dict[str, Measurement] = {}
    for name, module, layer, description in sites:
        weight: Any = getattr(module, "weight", None)
        if not isinstance(layer, Linear) or module in outputs:
            continue
        if not covers(weight) or not can_keep(weight) or layer.row_shape(module)[0] * bits % 8:
            continue
        if description not in rows:
            progress.say(f"quantising {description}")
            rows[description] = Measurement(f"{description}, in int{bits}", None, swapped=True)
        rows[description].modules.append(name)
        _weight_of(module, layer.layout, bits)
        inputs = Range(None, None, 1, sys.maxsize)
        swaps.append((module, QuantizedLinear(layer.layout, bits), [inputs]))
    return swaps, list(rows.values())
