"""Kernels in the functions that JAX traces, as calls through XLA's foreign function interface.

A kernel that is given a tracer comes here by itself.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy

from warptune import _native, _tuning
from warptune._kernel import Kernel
from warptune._tensors import DTYPES, dtype_of, is_dense
from warptune._types import InvalidInput, Parameter, Tensor

__all__ = ["TARGET", "register"]

TARGET = "warptune"

for _platform, _handler in _native.xla_handlers().items():
    jax.ffi.register_ffi_target(TARGET, _handler, platform=_platform)


def register(kernel: Kernel) -> str:
    """Lets compiled programs call the kernel, and returns the name by which they do.

    Tracing a call does this too, so it is needed only for a program that another process traced.
    """
    name = f"{kernel.name}_{kernel._digest()[:16]}"
    _native.name_for_xla(kernel, name)
    return name


def call_traced(kernel: Kernel, inputs: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """A kernel's call, of which some tensor is a tracer."""
    values = _values(kernel, inputs, named)
    results = _results(kernel, values)
    if kernel._recipe.wait or kernel._client in _tuning._observed:
        _rehearse(kernel, values)

    call = jax.ffi.ffi_call(TARGET, list(results.values()), vmap_method="sequential")
    attributes = {"kernel": register(kernel), "arguments": _spelled(kernel, values, results)}
    operands = [value for value in values.values() if isinstance(value, jax.Array)]
    launch = _without_derivative(kernel.name, lambda *arrays: call(*arrays, **attributes))
    outputs = _varying_like(operands, launch(*operands))
    return outputs[0] if len(outputs) == 1 else tuple(outputs) or None


def _values(kernel: Kernel, inputs: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    """The arrays and numbers that were passed, by name and in the manifest's order."""
    parameters = {one.name: one for one in kernel.parameters if one.kind != "out"}
    pairs = (*zip(parameters, inputs, strict=False), *named.items())
    given = {name: value for name, value in pairs if value is not None}
    if given.keys() - parameters.keys():
        raise InvalidInput("JAX's arrays are read-only, so take the result instead of passing out=")
    return {name: _value(one, given[name]) for name, one in parameters.items() if name in given}


def _value(parameter: Parameter, value: Any) -> Any:
    if parameter.kind == "inout":
        raise InvalidInput(
            f"'{parameter.name}' is changed in place, and JAX's arrays are read-only"
        )
    if parameter.kind == "in":
        return jnp.asarray(value)
    if isinstance(value, jax.core.Tracer):
        raise TypeError(
            f"'{parameter.name}' is compiled into the call, so it must be a number and not a "
            "traced value; name it in static_argnames"
        )
    return value if isinstance(value, int | float) else numpy.asarray(value).item()


def _results(kernel: Kernel, values: dict[str, Any]) -> dict[str, jax.ShapeDtypeStruct]:
    """The outputs that this call writes."""

    def describe(value: Any) -> Any:
        return (dtype_of(value), value.shape, ()) if isinstance(value, jax.Array) else value

    inferred = kernel._infer([describe(values.get(one.name)) for one in kernel.parameters])
    names = [one.name for one in kernel.parameters if one.kind == "out"]
    results = {}
    for name, output in zip(names, inferred, strict=True):
        if output is not None:
            dtype, shape, strides, _ = output
            if not is_dense(shape, strides):
                raise InvalidInput(f"'{name}' needs the strides {strides}, and JAX has none")
            results[name] = jax.ShapeDtypeStruct(shape, DTYPES[dtype])  # type: ignore[no-untyped-call]
    return results


def _spelled(kernel: Kernel, values: dict[str, Any], results: dict[str, Any]) -> str:
    """As native/xla_call.h reads them."""

    def spell(parameter: Parameter) -> str:
        if parameter.name not in values and parameter.name not in results:
            return ""
        if parameter.kind != "scalar":
            return "*"
        return repr((int if parameter.integer else float)(values[parameter.name]))

    return "".join(f"{spell(one)}," for one in kernel.parameters)


def _rehearse(kernel: Kernel, values: dict[str, Any]) -> None:
    """Tunes or warms up now, on zeros. The compiled program will run where Python cannot see it."""
    with jax.ensure_compile_time_eval():
        concrete = {
            name: jnp.zeros(value.shape, value.dtype) if isinstance(value, jax.Array) else value
            for name, value in values.items()
        }
        kernel._launch((), concrete)


def _without_derivative(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def refuse(*_: object) -> Any:
        raise TypeError(
            f"warptune's {name} has no derivative; give it one with jax.custom_vjp, or pass its "
            "inputs through jax.lax.stop_gradient"
        )

    wrapped = jax.custom_jvp(function)
    wrapped.defjvp(refuse)
    return wrapped


def _varying_like(operands: Sequence[Tensor], outputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """Inside shard_map, JAX would take a foreign call's results to be equal on all devices."""
    types = [getattr(jax.typeof(one), "manual_axis_type", None) for one in operands]
    axes = tuple({axis for one in types if one is not None for axis in one.varying})
    return jax.lax.pcast(outputs, axes, to="varying") if axes else outputs
