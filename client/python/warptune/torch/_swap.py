"""Changes a module's class in place, so its parameters, hooks and state_dict keys all stay."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import nn

from warptune.torch._coverage import is_intercepted
from warptune.torch._layers import Layer


class Range(NamedTuple):
    """Inputs for which a module runs warptune's kernel. None stands for any."""

    dtype: torch.dtype | None
    device: torch.device | None
    least_elements: int
    most_elements: int


def first_tensor(args: Sequence[Any], kwargs: Mapping[str, Any]) -> torch.Tensor | None:
    """None unless it is a plain one."""
    for value in (*args, *kwargs.values()) if kwargs else args:
        if isinstance(value, torch.Tensor):
            plain = type(value) is torch.Tensor and value.layout == torch.strided
            return value if plain and not value.is_nested else None
    return None


def _admits(module: Any, x: torch.Tensor | None) -> bool:
    if x is None or torch.is_grad_enabled() or is_intercepted():
        return False
    elements = x.numel()
    for dtype, device, least, most in module._warptune_ranges:
        if least <= elements <= most and dtype in (x.dtype, None) and device in (x.device, None):
            return not torch.is_autocast_enabled("cpu" if x.is_cpu else "cuda")
    return False


@functools.cache
def _swapped_class(original: Any, layer: Layer, replaced: Callable[..., Any]) -> Any:
    code_of, fits, run = layer.own_code, layer.fits, layer.run

    @functools.wraps(replaced)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        own_code = code_of(original)  # Libraries patch classes.
        if own_code is replaced and _admits(self, first_tensor(args, kwargs)) and fits(self):
            return run(self, *args, **kwargs)
        return own_code(self, *args, **kwargs)

    class Swapped(original):  # type: ignore[misc]
        _warptune_original = original
        _warptune_ranges: tuple[Range, ...] = ()

        def _get_name(self) -> str:
            return f"warptune.{original.__name__}"

        def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
            return _new_swapped, (original, layer), self.__dict__

    setattr(Swapped, layer.method, method)
    Swapped.__name__ = Swapped.__qualname__ = original.__name__
    return Swapped


def _new_swapped(original: Any, layer: Layer) -> Any:
    return object.__new__(_swapped_class(original, layer, layer.own_code(original)))


def original_class(module: nn.Module) -> Any:
    return type(module).__dict__.get("_warptune_original", type(module))


def swap(module: nn.Module, layer: Layer, ranges: Sequence[Range]) -> None:
    original = original_class(module)
    module.__class__ = _swapped_class(original, layer, layer.own_code(original))
    vars(module)["_warptune_ranges"] = tuple(ranges)


def unswap(module: nn.Module) -> None:
    module.__class__ = original_class(module)
    vars(module).pop("_warptune_ranges", None)
