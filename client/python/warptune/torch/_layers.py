"""The kinds of module that warptune has kernels for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import nn

from warptune._frameworks import Torch
from warptune._open import kernel
from warptune._types import InvalidInput
from warptune.ops.rows import layernorm, rmsnorm, softmax

_adapter = Torch(torch)


def needs_own_code() -> bool:
    """Whether something is at work that knows PyTorch's operators better than warptune's."""
    if torch.is_grad_enabled():
        return True
    return not torch.compiler.is_compiling() and _adapter.is_intercepted()


@dataclass(frozen=True)
class Layer(ABC):
    repeatable: ClassVar[bool] = True  # Calling it twice does no harm.

    @abstractmethod
    def run(self, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        """The module's forward(), on warptune's kernels."""

    def row_shape(self, module: Any) -> tuple[int, ...]:
        """Of the input, without its leading axes."""
        return tuple(module.weight.shape)

    def describe(self, module: Any) -> str:
        shape = "x".join(map(str, self.row_shape(module)))
        return f"{type(module).__name__} {shape}"


@dataclass(frozen=True)
class Linear(Layer):
    layout: str  # of the weight, as gemm names it

    def run(self, module: Any, /, input: torch.Tensor) -> Any:
        return kernel("gemm", layout=self.layout)(input, module.weight, module.bias)

    def row_shape(self, module: Any) -> tuple[int, ...]:
        return (module.weight.shape[self.layout == "nt"],)

    def describe(self, module: Any) -> str:
        outputs = module.weight.shape[self.layout != "nt"]
        return f"{super().describe(module)}->{outputs}{'' if module.bias is None else ' + bias'}"


@dataclass(frozen=True)
class Norm(Layer):
    centred: bool

    def run(self, module: Any, /, input: torch.Tensor) -> Any:
        shape, weight, bias = module.normalized_shape, module.weight, getattr(module, "bias", None)
        if input.shape[-len(shape) :] != shape:
            raise InvalidInput(f"expected an input that ends in {shape}, not {tuple(input.shape)}")
        rows = input if weight is not None or len(shape) == 1 else input.flatten(-len(shape))
        if self.centred:
            result = layernorm(rows, weight, bias, module.eps)
        else:  # Without an eps, PyTorch takes that of the type in which it computes.
            eps = torch.finfo(torch.float32).eps if module.eps is None else module.eps
            result = rmsnorm(rows, weight, eps)
        return result if rows is input else result.view(input.shape)

    def row_shape(self, module: Any) -> tuple[int, ...]:
        return tuple(module.normalized_shape)


@dataclass(frozen=True)
class LlamaNorm(Layer):
    """The RMS norm that many of transformers' models define for themselves."""

    def run(self, module: Any, /, hidden_states: torch.Tensor) -> Any:
        return rmsnorm(hidden_states, module.weight, eps=module.variance_epsilon)


@dataclass(frozen=True)
class Softmax(Layer):
    def run(self, module: Any, /, input: torch.Tensor) -> Any:
        return softmax(input, module.dim)

    def describe(self, module: Any) -> str:
        return f"Softmax over axis {module.dim}"


def layer_of(module: nn.Module) -> Layer | None:
    """A subclass may compute something else, so only the very classes count."""
    kind = type(module)
    if kind is nn.Linear:
        return Linear("nt")
    if kind.__name__ == "Conv1D" and kind.__module__.startswith("transformers."):
        return Linear("nn")
    if kind in (nn.LayerNorm, nn.RMSNorm):
        return Norm(centred=kind is nn.LayerNorm)
    if kind is nn.Softmax and module.dim is not None:
        return Softmax()
    # This one is known only by its looks, which the comparison of results then tests.
    looks = kind.__name__.endswith("RMSNorm") and hasattr(module, "variance_epsilon")
    if looks and isinstance(getattr(module, "weight", None), torch.Tensor):
        return LlamaNorm()
    return None
