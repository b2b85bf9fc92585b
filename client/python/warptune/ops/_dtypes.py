"""Operands of several dtypes. Whatever is not known here is left for the template to refuse."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from warptune._types import Tensor

_FLOATS = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}
_OTHERS = {"bool": "bool", "int32": "i32", "int64": "i64"}


def is_wider(tensor: Tensor, other: Tensor) -> bool:
    """Whether its elements have more bytes. Every call asks, and a dtype's name is slow."""
    try:
        return tensor.dtype.itemsize > other.dtype.itemsize  # type: ignore[no-any-return]
    except AttributeError:  # DLPack does not promise it.
        return False


def other_than_promoted(dtypes: Sequence[Any], ranks: Sequence[int]) -> list[str | None]:
    """Each tensor's dtype as templates spell it, or None where that is the result's.

    The result's is the one to which PyTorch promotes them, but it is always a float.
    """
    names = [str(getattr(dtype, "name", dtype)).split(".")[-1] for dtype in dtypes]
    floats = [(name, rank) for name, rank in zip(names, ranks, strict=True) if name not in _OTHERS]
    # A tensor with no axes counts only if there is no other float.
    deciding = {name for name, rank in floats if rank > 0} or {name for name, _ in floats}
    result = next(iter(deciding)) if len(deciding) == 1 else "float32"
    return [None if name == result else _FLOATS.get(name, _OTHERS.get(name)) for name in names]
