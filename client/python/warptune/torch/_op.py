"""Templates as `torch.library` custom operators."""

from __future__ import annotations

import functools
import itertools
import re
import threading
from collections.abc import Sequence
from typing import Any

import torch
from torch._library.autograd import make_autograd_impl
from torch._library.custom_ops import CustomOpDef
from torch.autograd import forward_ad

from warptune._client import default_client
from warptune._kernel import Kernel, open_kernel
from warptune._tensors import DTYPES, dtype_of, is_dense
from warptune._types import InvalidInput, Parameter, Template

_operators: dict[str, CustomOpDef] = {}  # by name; PyTorch keeps them for good too
_library = torch.library.Library("warptune", "FRAGMENT")
_lock = threading.Lock()
_PADDING = torch.bool  # No template has it.


def op(template: Template, /, **options: Any) -> CustomOpDef:
    """The template as a custom operator. It takes the arguments of `warptune.kernel()`.

    The operator takes the template's inputs and scalars, and returns its outputs: a list, if some
    are optional. A backward pass through it raises, unless you `register_autograd()` on it.
    """
    return _operators[_define(template, options)]


def traced_kernel(template: Template, options: dict[str, Any]) -> Any:
    """What `warptune.kernel()` returns while torch.compile or torch.export traces it."""
    return functools.partial(_call_traced, getattr(torch.ops.warptune, _define(template, options)))


def call_as_operator(kernel: Kernel, inputs: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """A kernel's call, in a form that tracers, transforms, modes and tensor subclasses can see."""
    if not hasattr(kernel, "_operator"):
        kernel._operator = _operators[_register(kernel)]
    parameters = [one for one in kernel.parameters if one.kind != "out"]
    given = {name: value for name, value in named.items() if value is not None}
    arguments = []
    for parameter, value in itertools.zip_longest(parameters, inputs):
        value = given.pop(parameter.name, value)
        if parameter.kind == "scalar" and isinstance(value, torch.Tensor):
            raise TypeError(
                f"'{parameter.name}' must be a number here: PyTorch would lose track of a tensor"
            )
        arguments.append(value)
    return _as_a_kernel_returns(kernel._operator(*arguments), given.get("out"))


def _call_traced(operator: Any, /, *inputs: Any, out: Any = None, **named: Any) -> Any:
    return _as_a_kernel_returns(operator(*inputs, **named), out)


def _as_a_kernel_returns(results: Any, out: Any) -> Any:
    results = [results] if isinstance(results, torch.Tensor) else list(results or ())
    results = [result for result in results if result.dtype != _PADDING]
    for index, target in enumerate(out if isinstance(out, tuple) else (out,)):
        if target is not None:
            results[index] = _copied(results[index], target)
    return results[0] if len(results) == 1 else tuple(results) or None


def _copied(result: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    if target.shape != result.shape or target.dtype != result.dtype:
        raise InvalidInput("out= must have the shape and the dtype of the output")
    return target.copy_(result)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _define(template: Template, options: dict[str, Any]) -> str:
    return _register(open_kernel(template, **options))


def _register(kernel: Kernel) -> str:
    """Returns the operator's name, which is the same in every process, for Inductor's cache."""
    name = re.sub(r"\W|^(?=\d)", "_", kernel.name, flags=re.ASCII) + "_" + kernel._digest()[:12]
    with _lock:
        if name not in _operators:
            _operators[name] = _Operator(kernel).register(name)
    return name


class _Operator:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.inputs = [one for one in kernel.parameters if one.kind != "out"]
        parameters = zip(kernel.parameters, kernel._dormant, strict=True)
        self.outputs = [one for one, dormant in parameters if one.kind == "out" and not dormant]
        self.mutated = [one.name for one in self.inputs if one.kind == "inout"]
        self.returns_list = any(one.optional for one in self.outputs) and not self.mutated

    @property
    def kernel(self) -> Kernel:
        """An operator outlives `warptune.configure()`, so it follows it."""
        if self._kernel._client is not default_client():
            self._kernel = self._kernel._recipe.open()
        return self._kernel

    def register(self, name: str) -> CustomOpDef:
        operator = torch.library.custom_op(
            f"warptune::{name}", self.run, mutates_args=self.mutated, schema=self.schema()
        )
        operator.register_fake(self.fake)
        autograd = _autograd_kernel(operator, in_place=bool(self.mutated))
        for key in ("AutogradCPU", "AutogradCUDA"):
            _library.impl(name, autograd, key, with_keyset=True)
        return operator

    def schema(self) -> str:
        declarations, defaulted = [], False
        for index, parameter in enumerate(self.inputs):
            defaulted |= parameter.optional  # What follows a default must have one.
            kind = _schema_type(parameter, index)
            declarations.append(
                f"{kind}? {parameter.name}=None" if defaulted else f"{kind} {parameter.name}"
            )
        returns = ["Tensor[]"] if self.returns_list else ["Tensor"] * len(self.outputs)
        returned = returns[0] if len(returns) == 1 else f"({', '.join(returns)})"
        return f"({', '.join(declarations)}) -> {returned}"

    def run(self, *arguments: Any) -> Any:
        results = self.kernel._launch(arguments, {})
        return self.pack([results] if isinstance(results, torch.Tensor) else list(results or ()))

    def fake(self, *arguments: Any) -> Any:
        tensors = [one for one in arguments if isinstance(one, torch.Tensor)]
        if len(devices := {one.device for one in tensors}) != 1:
            raise InvalidInput(f"the tensors must be on one device, not on {devices}")
        given = iter(arguments)
        values = [
            None if one.kind == "out" else next(given, None) for one in self.kernel.parameters
        ]
        outputs = self.kernel._infer([_describe(value) for value in values])
        return self.pack([_fake_output(values, tensors[0].device, *one) for one in outputs if one])

    def pack(self, results: list[torch.Tensor]) -> Any:
        if self.returns_list:
            return results
        # PyTorch cannot compile an in-place operator that returns a list, so its tuple is padded.
        results += [torch.empty(0, dtype=_PADDING) for _ in self.outputs[len(results) :]]
        return results[0] if len(results) == 1 else tuple(results) or None


def _schema_type(parameter: Parameter, index: int) -> str:
    if parameter.kind == "scalar":
        return "SymInt" if parameter.integer else "float"
    return f"Tensor(a{index}!)" if parameter.kind == "inout" else "Tensor"


def _autograd_kernel(operator: CustomOpDef, in_place: bool) -> Any:
    """PyTorch's own, except that it raises where that would drop a derivative in silence."""
    name, usual = operator._qualname, make_autograd_impl(operator._opoverload, operator)

    def autograd(keys: Any, *arguments: Any) -> Any:
        tensors = [one for one in arguments if isinstance(one, torch.Tensor)]
        if forward_ad._current_level >= 0 and any(map(_has_tangent, tensors)):
            raise RuntimeError(f"{name} has no derivative for forward-mode autograd")
        # A tensor that is changed in place gets no node in the graph, which could raise later.
        if in_place and torch.is_grad_enabled() and any(one.requires_grad for one in tensors):
            raise RuntimeError(f"{name} works in place, and has no backward")
        return usual(keys, *arguments)

    return autograd


def _has_tangent(tensor: torch.Tensor) -> bool:
    return forward_ad.unpack_dual(tensor).tangent is not None


def _example(number: Any) -> Any:
    """A symbol's present value. Unlike int(), this does not tie the graph to it."""
    if not isinstance(number, torch.SymInt | torch.SymFloat):
        return number
    return number.node.hint if number.node.has_hint() else int(number)


def _describe(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return _example(value)
    return dtype_of(value), tuple(map(_example, value.shape)), tuple(map(_example, value.stride()))


def _fake_output(
    values: Sequence[Any],
    device: torch.device,
    dtype: str,
    shape: Sequence[int],
    strides: Sequence[int],
    sources: Sequence[tuple[int, int] | None],
) -> torch.Tensor:
    element = getattr(torch, DTYPES[dtype])
    order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
    if all(sources) and is_dense([shape[i] for i in order], [strides[i] for i in order]):
        sizes = [values[source[0]].shape[source[1]] for source in sources if source]
        return torch.empty_permuted(sizes, order, dtype=element, device=device)
    # The output follows from the template's formulas, so the graph holds for these sizes only.
    for value in values:
        for number in (*value.shape, *value.stride()) if torch.is_tensor(value) else (value,):
            if isinstance(number, torch.SymInt):
                int(number)
    return torch.empty_strided(shape, strides, dtype=element, device=device)
