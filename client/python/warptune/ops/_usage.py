"""Answers a call that has the wrong form, often PyTorch's, with the right one."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# What stands here for the keywords of PyTorch, NumPy and flash-attention.
_OURS = {
    "input": "x",
    "query": "q",
    "key": "k",
    "value": "v",
    "attn_mask": "mask",
    "is_causal": "causal",
    "softmax_scale": "scale",
    "axis": "dim",
    "keepdims": "keepdim",
}


def explains_its_form(pytorchs: str = "") -> Callable[[Callable[P, R]], Callable[P, R]]:
    """`pytorchs` is its twin in `warptune.torch.functional`. Only a call that fails is examined."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            try:
                return function(*args, **kwargs)
            except (TypeError, AttributeError):
                if not (message := _complaint(function, pytorchs, args, kwargs)):
                    raise
            raise TypeError(message)

        return call

    return decorate


def _complaint(
    function: Callable[..., Any], pytorchs: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> str:
    """Empty if the call has the right form."""
    signature = inspect.signature(function)
    if not (mistake := _mistake(signature, args, kwargs)):
        return ""
    plain = [one.replace(annotation=one.empty) for one in signature.parameters.values()]
    message = f"{mistake}. The form is warptune.{function.__name__}{inspect.Signature(plain)}"
    if pytorchs:
        message += f". For PyTorch's arguments, call warptune.torch.functional.{pytorchs}"
    return message


def _mistake(signature: inspect.Signature, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> str:
    for name in kwargs:
        if name not in signature.parameters and _OURS.get(name) in signature.parameters:
            aligned = name == "is_causal" and "align" in signature.parameters
            return f"for {name}=, write {_OURS[name]}=" + " with align='top_left'" * aligned
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        return str(error)
    for name, value in given.items():
        parameter = signature.parameters[name]
        is_tensor = hasattr(value, "__dlpack__") or hasattr(value, "dtype")
        if parameter.annotation.startswith("Tensor") and not is_tensor:
            if value is not None or parameter.default is not None:
                return f"'{name}' must be a tensor, not {type(value).__name__}"
    return ""
