"""Operands of several dtypes. Whatever is not known here is left for the template to refuse."""

from __future__ import annotations

from warptune._types import Tensor


def is_wider(tensor: Tensor, other: Tensor) -> bool:
    """Whether its elements have more bytes. Every call asks, and names of dtypes are slow to get."""
    try:
        return tensor.dtype.itemsize > other.dtype.itemsize  # type: ignore[no-any-return]
    except AttributeError:  # DLPack does not promise it.
        return False
