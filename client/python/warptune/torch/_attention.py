"""Attention, which is a function, so the module that calls it is swapped."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

from warptune.ops.attention import attention
from warptune.torch import functional
from warptune.torch._coverage import covers_attention, covers_call_of_attention
from warptune.torch._layers import Layer

# What transformers may pass to an attention function that would change its result.
_UNCOVERED = ("position_bias", "softcap", "s_aux", "head_mask", "cache")


@dataclass(frozen=True)
class RegisteredAttention(Layer):
    """Of a module that takes the function for "sdpa" from transformers' registry.

    The model's configuration stays as it is, so it builds the same masks and is saved the same.
    """

    method: ClassVar[str] = "_warptune_attend"

    def run(
        self,
        module: Any,
        /,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        attention_mask: torch.Tensor | None,
        dropout: float = 0.0,
        scaling: float | None = None,
        is_causal: bool | None = None,
        **others: Any,
    ) -> Any:
        if not _covers_call(query, key, value, attention_mask, dropout, **others):
            settings = {"dropout": dropout, "scaling": scaling, "is_causal": is_causal}
            return _registered(module, query, key, value, attention_mask, **settings, **others)
        if is_causal is None:
            is_causal = getattr(module, "is_causal", True)
        causal = bool(is_causal and attention_mask is None and query.shape[2] > 1)
        result = attention(
            query, key, value, mask=attention_mask, causal=causal, align="top_left", scale=scaling
        )
        return result.transpose(1, 2).contiguous(), None

    def own_code(self, kind: Any) -> Callable[..., Any]:
        _enter_registry()
        return _registered

    def fits(self, module: Any) -> bool:
        return True

    def describe(self, module: Any) -> str:
        return f"{type(module).__name__}, for its attention"


def _covers_call(
    query: Any,
    key: Any,
    value: Any,
    attention_mask: Any,
    dropout: float = 0,
    *_: Any,
    **others: Any,
) -> bool:
    if dropout != 0 or others.get("output_attentions"):
        return False
    if any([others.get(name) is not None for name in _UNCOVERED]):
        return False
    return covers_attention(query, key, value, attention_mask, grouped=True)


_replaced: list[Callable[..., Any]] = []  # transformers' own function, once ours has its place


def _registered(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
    return _replaced[0](module, *args, **kwargs)


def _attend(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
    own = getattr(module, RegisteredAttention.method, None)
    return _registered(module, *args, **kwargs) if own is None else own(*args, **kwargs)


def _enter_registry() -> None:
    """Ours passes every call on, except those of swapped modules."""
    if not _replaced:
        registry = importlib.import_module("transformers").AttentionInterface
        _replaced.append(registry()["sdpa"])
        registry.register("sdpa", _attend)


class _Redirect(TorchFunctionMode):
    """Gives calls of PyTorch's attention to `take`."""

    def __init__(self, take: Callable[..., Any]) -> None:
        super().__init__()
        self.take = take

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return (self.take if func is scaled_dot_product_attention else func)(*args, **kwargs or {})


@dataclass(frozen=True)
class CalledAttention(Layer):
    """Of any other module that calls PyTorch's. Watching for that slows its other operations."""

    repeatable: ClassVar[bool] = False  # It may append to a cache of keys.

    def run(self, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        with _Redirect(functional.scaled_dot_product_attention):
            return module._warptune_original.forward(module, *args, **kwargs)

    def describe(self, module: Any) -> str:
        return f"{type(module).__name__}, with its attention"


def attention_layers(
    modules: Mapping[str, nn.Module], workload: Callable[[], object]
) -> dict[str, Layer]:
    """Runs the workload, and names the modules that themselves call for attention."""
    running: list[str] = []
    found: dict[str, Layer] = {}

    def enter(name: str, *_: object) -> None:
        running.append(name)

    def leave(*_: object) -> None:
        running.pop()

    def through_registry(name: str, *args: Any, **kwargs: Any) -> Any:
        if _covers_call(*args, **kwargs):
            found[name] = RegisteredAttention()
        return _registered(modules[name], *args, **kwargs)

    def directly(*args: Any, **kwargs: Any) -> Any:
        if running and covers_call_of_attention(*args, **kwargs):
            found.setdefault(running[-1], CalledAttention())
        return scaled_dot_product_attention(*args, **kwargs)

    has_registry = hasattr(sys.modules.get("transformers.modeling_utils"), "AttentionInterface")
    if has_registry:
        _enter_registry()
    with contextlib.ExitStack() as stack:
        for name, module in modules.items():
            stack.enter_context(module.register_forward_pre_hook(functools.partial(enter, name)))
            stack.enter_context(module.register_forward_hook(leave, always_call=True))
            if has_registry:
                vars(module)[RegisteredAttention.method] = functools.partial(through_registry, name)
                stack.callback(vars(module).pop, RegisteredAttention.method)
        stack.enter_context(_Redirect(directly))
        workload()
    return found
