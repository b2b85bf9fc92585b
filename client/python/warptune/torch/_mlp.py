"""Modules that put an activation, and perhaps a gate, on a linear layer's product."""

from __future__ import annotations

import copy
import operator
from dataclasses import dataclass
from typing import Any

import torch
import torch.fx
from torch import nn
from torch.nn.modules import module as all_modules

from warptune.torch._layers import Layer, Linear
from warptune.torch._swap import original_class

_BY_FUNCTION = {nn.functional.silu: "silu", nn.functional.relu: "relu", torch.relu: "relu"}
_BY_CLASS = {nn.SiLU: "silu", nn.ReLU: "relu"}
_OF_TRANSFORMERS = {
    "SiLUActivation": "silu",
    "GELUActivation": "gelu",
    "NewGELUActivation": "gelu_tanh",
    "GELUTanh": "gelu_tanh",
}
_GELU = {"none": "gelu", "tanh": "gelu_tanh"}
_NAMES_OF_FUNCTIONS = {"torch", "nn", "functional", "F", "silu", "relu", "gelu"}
_MOST_CHILDREN = 6


@dataclass(frozen=True)
class Mlp(Layer):
    """`rest(activation(first(x)) * up(x))`, where the names are those of its children.

    The first product's epilogue does the activation and the multiplication. The other children are
    called as usual, so their hooks run and their own swaps apply.
    """

    first: str
    linear: Linear
    activation: str
    up: str | None
    rest: tuple[str, ...]
    skipped: tuple[tuple[str, type], ...]  # The children that are not called, and their classes.

    def run(self, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        (x,), children = (*args, *kwargs.values()), module._modules
        first = children[self.first]
        if self.up is None:
            y = self.linear.run_fused(first, x, self.activation, None)
        else:
            total = "acc" if first._parameters["bias"] is None else "acc + bias"
            epilogue = f"{self.activation}({total}) * residual"
            y = self.linear.run_fused(first, x, epilogue, children[self.up](x))
        for name in self.rest:
            y = children[name](y)
        return y

    def fits(self, module: Any) -> bool:
        """A skipped child may have got a hook since, or have been wrapped in an adapter."""
        children = module._modules
        if module.training or all_modules._global_forward_hooks:
            return False
        if all_modules._global_forward_pre_hooks:
            return False
        if len(children) != len(self.skipped) + len(self.rest) + (self.up is not None):
            return False
        for name, kind in self.skipped:
            child = children.get(name)
            if child is None or original_class(child) is not kind or "forward" in child.__dict__:
                return False
            if child._forward_hooks or child._forward_pre_hooks:
                return False
            if kind is nn.GELU and _GELU.get(child.approximate) != self.activation:
                return False
        return self.linear.fits(children[self.first])

    def describe(self, module: Any) -> str:
        first = module._modules[self.first]
        inputs, outputs = first.weight.shape[:: -1 if self.linear.layout == "nt" else 1]
        gate = "" if self.up is None else " gate"
        return f"{type(module).__name__} {inputs}->{outputs}, fusing its {self.activation}{gate}"


class _ChildTracer(torch.fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return True


def _depends_only_on_children(module: nn.Module) -> bool:
    """A trace shows neither side effects nor a branch on a setting, but both would need a name."""
    forward = type(module).forward
    code = getattr(forward, "__code__", None)
    if code is None or code.co_argcount != 2 or code.co_kwonlyargcount or code.co_freevars:
        return False
    names = set(code.co_names) - module._modules.keys()
    return forward is nn.Sequential.forward or names <= _NAMES_OF_FUNCTIONS


def mlp_of(module: nn.Module, linears: dict[nn.Module, Linear]) -> Mlp | None:
    """Reads the module's code and not its names, so any further step in it rules it out."""
    children = dict(module.named_children())
    if len(children) > _MOST_CHILDREN or not any(child in linears for child in children.values()):
        return None
    if not _depends_only_on_children(module):
        return None
    try:
        x, *nodes, output = _ChildTracer().trace(copy.copy(module)).nodes
    except Exception:  # Code that cannot be traced fails in any way.
        return None

    def argument_of(node: Any) -> Any:
        """None unless it is a call with one positional argument."""
        return node.args[0] if len(getattr(node, "args", ())) == 1 else None

    def is_child(node: Any) -> bool:
        is_call = argument_of(node) is not None and node.op == "call_module" and not node.kwargs
        return is_call and node.target in children

    def is_product(node: Any) -> bool:
        return is_child(node) and argument_of(node) is x and children[node.target] in linears

    def is_activated(node: Any) -> bool:
        return is_product(argument_of(node)) and _activation(node, children) is not None

    # From the output backwards, through the calls of children, to an activation or a gate.
    node, rest, up = argument_of(output), list[str](), None
    while is_child(node) and not is_activated(node):
        rest.insert(0, node.target)
        node = argument_of(node)
    if getattr(node, "target", None) is operator.mul:
        node, gated = sorted(node.args, key=is_product)
        if not is_product(gated):
            return None
        up = gated.target
    if not is_activated(node) or len(nodes) != 2 + len(rest) + (2 if up else 0):
        return None
    first = argument_of(node).target
    skipped = [first, node.target] if node.op == "call_module" else [first]
    if sorted(filter(None, [*skipped, up, *rest])) != sorted(children):
        return None
    classes = tuple((name, original_class(children[name])) for name in skipped)
    activation = str(_activation(node, children))
    return Mlp(first, linears[children[first]], activation, up, tuple(rest), classes)


def _activation(node: Any, children: dict[str, nn.Module]) -> str | None:
    if node.op == "call_function":
        if node.target is nn.functional.gelu:
            return _GELU.get(node.kwargs.get("approximate", "none"))
        return _BY_FUNCTION.get(node.target)
    child = children.get(node.target) if node.op == "call_module" else None
    kind: Any = type(child)
    if isinstance(child, nn.GELU) and kind is nn.GELU:
        return _GELU.get(child.approximate)
    if kind.__module__ == "transformers.activations":
        return _OF_TRANSFORMERS.get(kind.__name__)
    return _BY_CLASS.get(kind)
