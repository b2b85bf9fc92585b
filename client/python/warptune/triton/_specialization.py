"""What Triton compiles a kernel anew for: its arguments' types, alignment and constant values."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

import torch

from warptune.triton._source import is_jit, spell_constant

_LONGEST_TEXT = 100

# The usual cases of `_kind`, as an expression: a warm call cannot afford a call for each argument.
_QUICK_KIND = (
    "((not {0} & 15 if 1 < {0} < 2147483648 else '1' if {0} == 1 else _wt_kind({0}))"
    " if _wt_type({0}) is _wt_int else ({0}.dtype, not {0}.data_ptr() & 15)"
    " if _wt_type({0}) is _wt_tensor else _wt_kind({0}))"
)


def make_identifier(kernel: Any, keys: Collection[str]) -> Callable[..., Hashable]:
    """A function of a call's arguments. Calls pose the same problem if its results are equal."""
    names = [parameter.name for parameter in kernel.params]
    words = [
        one.name if one.is_constexpr or one.name in keys else _QUICK_KIND.format(one.name)
        for one in kernel.params
    ]
    scope: dict[str, Any] = {
        "_wt_kind": _kind,
        "_wt_type": type,
        "_wt_int": int,
        "_wt_tensor": torch.Tensor,
        "_wt_unset": object(),
    }
    signature = "".join(f"{name}=_wt_unset, " for name in names)
    exec(
        f"def identify({signature}*, grid=None, warmup=None, **_wt_options):\n"
        f"    _wt_words = ({''.join(f'{word}, ' for word in words)})\n"
        f"    return (_wt_words, *_wt_options.items()) if _wt_options else _wt_words",
        scope,
    )
    return scope["identify"]  # type: ignore[no-any-return]


def _kind(value: Any) -> Any:
    if value is None or isinstance(value, bool | float):
        return type(value)
    if isinstance(value, int):
        return value == 1, value % 16 == 0, _integer_type(value)
    if isinstance(value, tuple):
        return tuple(map(_kind, value))
    if hasattr(value, "data_ptr"):
        return value.dtype, value.data_ptr() % 16 == 0
    if hasattr(value, "block_shape"):  # A configuration's hook may set that, so it cannot count.
        return "descriptor", value.base.dtype
    return spell_constant(value) if hasattr(value, "value") or is_jit(value) else type(value)


def _integer_type(value: int) -> str:
    return "i32" if -(2**31) <= value < 2**31 else "i64" if value < 2**63 else "u64"


def describe(kernel: Any, arguments: Mapping[str, Any], dtype: str) -> str:
    """Names all that is unusual. Tensors are usually of `dtype`, and all is a multiple of 16."""
    parameters = {parameter.name: parameter for parameter in kernel.params}
    words = []
    for name in [*parameters, *sorted(arguments.keys() - parameters.keys())]:
        if name not in arguments:
            continue
        if name not in parameters or parameters[name].is_constexpr:
            words.append(f"{name}={spell_constant(arguments[name])}")
        else:
            words += _oddities(name, arguments[name], parameters[name], dtype)
    text = " ".join(words)
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{text[: _LONGEST_TEXT - 16]}...{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _oddities(name: str, value: Any, parameter: Any, dtype: str) -> list[str]:
    by_value = not parameter.do_not_specialize
    by_alignment = by_value and not parameter.do_not_specialize_on_alignment
    if isinstance(value, bool | float):
        return []
    if isinstance(value, tuple):
        each = (_oddities(f"{name}[{i}]", item, parameter, dtype) for i, item in enumerate(value))
        return [word for words in each for word in words]
    if isinstance(value, int):
        if value == 1 and by_value:
            return [f"{name}=1"]
        kind, usual, number = _integer_type(value), "i32", value
    elif hasattr(value, "data_ptr"):
        kind, usual, number = dtype_name(value.dtype), dtype, value.data_ptr()
    elif hasattr(value, "block_shape"):
        return [f"{name}:descriptor<{dtype_name(value.base.dtype)}>"]
    else:
        return [f"{name}={spell_constant(value)}"]
    words = [] if kind == usual else [f"{name}:{kind}"]
    return [*words, f"{name}%16"] if by_alignment and number % 16 else words
