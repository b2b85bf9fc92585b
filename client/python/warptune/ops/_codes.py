"""Small unsigned integers packed into bytes, in PyTorch's tensors or NumPy's."""

from __future__ import annotations

import sys
from typing import Any

from warptune._types import Tensor


def library_of(tensor: Tensor) -> Any:
    """`torch` or `numpy`. They spell most operations alike."""
    for name, kind in (("torch", "Tensor"), ("numpy", "ndarray")):
        library = sys.modules.get(name)
        if library is not None and isinstance(tensor, getattr(library, kind)):
            return library
    raise TypeError(f"expected a tensor of PyTorch or NumPy, not {type(tensor).__name__}")


def constant_copy(tensor: Tensor) -> Tensor:
    """A dense copy that the client can watch, so that kernels pack it only once."""
    library = library_of(tensor)
    if library.__name__ == "torch":
        return tensor.detach().clone(memory_format=library.contiguous_format)
    copy = library.array(tensor, order="C")
    copy.setflags(write=False)
    return copy


def pack(codes: Tensor, bits: int) -> Tensor:
    """A matrix of uint8 codes as bytes. Of two that share one, the first has the low bits."""
    return codes if bits == 8 else codes[:, 0::2] | codes[:, 1::2] << 4


def unpack(packed: Tensor, bits: int) -> Tensor:
    """The codes in a matrix of integers of any width, each one's from its low bits up."""
    library, rows = library_of(packed), packed.shape[0]
    octets = constant_copy(packed).reshape(-1).view(library.uint8)
    if bits == 4:
        octets = library.stack([octets & 15, octets >> 4], -1)
    return octets.reshape(rows, -1)
