"""The single modules that warptune has kernels for."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import nn

from warptune._open import kernel
from warptune._types import InvalidInput
from warptune.ops.rows import layernorm, rmsnorm, softmax
from warptune.torch._coverage import adapter

_PLAIN_PARAMETERS = (nn.Parameter, torch.Tensor, type(None))

# Whether a change of a weight would be noticed, so that a packed copy can be kept.
can_keep = adapter.writes.can_watch


@dataclass(frozen=True)
class Layer(ABC):
    """A way to run a kind of module."""

    method: ClassVar[str] = "forward"  # The one that it stands in for.
    repeatable: ClassVar[bool] = True  # Calling it twice does no harm.

    @abstractmethod
    def run(self, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        """The module's method, on warptune's kernels."""

    def own_code(self, kind: Any) -> Callable[..., Any]:
        """That method, as a module of this class has it."""
        forward: Callable[..., Any] = kind.forward
        return forward

    def fits(self, module: Any) -> bool:
        """Asked at every call, since a module can be changed at any time."""
        for parameter in module._parameters.values():
            if type(parameter) not in _PLAIN_PARAMETERS:  # It may be quantised, or sharded.
                return False
        return True

    def is_what_it_seems(self, module: Any) -> bool:
        """For what an example might not expose."""
        return True

    def plainer(self) -> Layer | None:
        """What to try if no kernel takes this one."""
        return None

    def row_shape(self, module: Any) -> tuple[int, ...]:
        """Of the input, without its leading axes."""
        return tuple(module.weight.shape)

    def describe(self, module: Any) -> str:
        shape = "x".join(map(str, self.row_shape(module)))
        return f"{type(module).__name__} {shape}"


@dataclass(frozen=True)
class Linear(Layer):
    layout: str  # of the weight, as gemm names it
    packed: bool = False

    def run(self, module: Any, /, input: torch.Tensor) -> Any:
        if self.packed:
            gemm = kernel("gemm", layout=self.layout, constant_b=True)
        else:  # An older snapshot does not know that option.
            gemm = kernel("gemm", layout=self.layout)
        parameters = module._parameters  # As attributes, each would take a microsecond.
        return gemm(input, parameters["weight"], parameters["bias"])

    def run_fused(self, module: Any, input: torch.Tensor, epilogue: str, other: Any) -> Any:
        gemm = kernel("gemm", layout=self.layout, constant_b=self.packed, epilogue=epilogue)
        return gemm(input, module._parameters["weight"], module._parameters["bias"], other)

    def fits(self, module: Any) -> bool:
        """Not once a parameter is computed from others, as by pruning or a weight norm."""
        weight, bias = module._parameters.get("weight", ()), module._parameters.get("bias", ())
        if type(weight) not in _PLAIN_PARAMETERS or type(bias) not in _PLAIN_PARAMETERS:
            return False
        return not self.packed or torch.compiler.is_compiling() or can_keep(weight)

    def plainer(self) -> Layer | None:
        return Linear(self.layout) if self.packed else None

    def row_shape(self, module: Any) -> tuple[int, ...]:
        return (module.weight.shape[self.layout == "nt"],)

    def describe(self, module: Any) -> str:
        outputs = module.weight.shape[self.layout != "nt"]
        return f"{super().describe(module)}->{outputs}{'' if module.bias is None else ' + bias'}"


def norm(
    x: torch.Tensor,
    shape: Sequence[int],
    weight: torch.Tensor | None,
    bias: torch.Tensor | None,
    eps: float | None,
    centred: bool,
) -> torch.Tensor:
    """Over the last axes of `x`, which have that shape."""
    tells_axes = len(shape) == 1 or weight is not None or bias is not None
    rows = x if tells_axes else x.flatten(-len(shape))
    # Without an eps, PyTorch takes that of the type in which it computes.
    eps = torch.finfo(torch.float32).eps if eps is None else eps
    result: torch.Tensor = (
        layernorm(rows, weight, bias, eps) if centred else rmsnorm(rows, weight, eps)
    )
    return result if rows is x else result.view(x.shape)


@dataclass(frozen=True)
class Norm(Layer):
    centred: bool

    def run(self, module: Any, /, input: torch.Tensor) -> Any:
        shape, bias = module.normalized_shape, module.bias if self.centred else None
        if input.shape[-len(shape) :] != shape:
            raise InvalidInput(f"expected an input that ends in {shape}, not {tuple(input.shape)}")
        return norm(input, shape, module.weight, bias, module.eps, self.centred)

    def row_shape(self, module: Any) -> tuple[int, ...]:
        return tuple(module.normalized_shape)


@dataclass(frozen=True)
class LlamaNorm(Layer):
    """The RMS norm that many of transformers' models define for themselves."""

    def run(self, module: Any, /, hidden_states: torch.Tensor) -> Any:
        return rmsnorm(hidden_states, module.weight, eps=module.variance_epsilon)

    def is_what_it_seems(self, module: Any) -> bool:
        """Tries other weights, rows so small that eps decides, and a row with an outlier."""
        random, eps = torch.Generator().manual_seed(0), module.variance_epsilon
        weight, *rows = torch.randn(4, module.weight.numel(), generator=random, device="cpu")
        x = torch.stack([rows[0] * eps**0.5, rows[1], rows[2] * 1e3])
        x[1, 0] = 1e3
        twin = copy.copy(module)
        vars(twin)["_parameters"] = {**module._parameters, "weight": weight}
        try:
            got = getattr(module, "_warptune_original", type(module)).forward(twin, x)
        except Exception:  # It needs something else of the module's, then.
            return False
        return torch.allclose(got, nn.functional.rms_norm(x, weight.shape, weight, eps), atol=1e-4)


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
