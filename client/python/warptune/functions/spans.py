"""The memory behind a call's arrays, as stretches of bytes that keep their views and aliasing."""

from __future__ import annotations

import copy
import ctypes
import sys
from collections.abc import Iterable
from typing import Any

from warptune._types import Tensor

ALIGNMENT = 256  # A copy's address leaves the same remainder by this as its original's.

# A kernel may reach past its view, so a tensor's whole storage counts, unless it is far larger.
_SMALL_STORAGE_BYTES = 64 << 20


def _bounds(address: int, shape: Any, strides: Any, itemsize: int) -> tuple[int, int]:
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    low, high = sum(min(one, 0) for one in reaches), sum(max(one, 0) for one in reaches)
    return address + low, address + high + itemsize


class NumPyMemory:
    """How one library's arrays lie in memory. Bytes are its own arrays of uint8."""

    def __init__(self, library: Any) -> None:
        self.library = library

    def address(self, array: Tensor) -> int:
        return int(array.ctypes.data)

    def bounds(self, array: Tensor) -> tuple[int, int]:
        return _bounds(self.address(array), array.shape, array.strides, array.itemsize)

    def owner(self, array: Tensor) -> Any:
        """Arrays can share bytes only if this is equal."""
        return "host"

    def bytes_at(self, array: Tensor, start: int, stop: int) -> Tensor:
        return self.library.frombuffer((ctypes.c_ubyte * (stop - start)).from_address(start), "u1")

    def allocate(self, size: int, like: Tensor) -> Tensor:
        return self.library.empty(size, "u1")

    def view(self, raw: Tensor, offset: int, like: Tensor) -> Tensor:
        view = self.library.ndarray(like.shape, like.dtype, raw, offset, like.strides)
        view.flags.writeable = like.flags.writeable
        return view.view(type(like))


class CuPyMemory(NumPyMemory):
    def address(self, array: Tensor) -> int:
        return int(array.data.ptr)

    def owner(self, array: Tensor) -> Any:
        return "cupy", array.device.id

    def bytes_at(self, array: Tensor, start: int, stop: int) -> Tensor:
        return self.library.ndarray((stop - start,), "u1", array.data + (start - array.data.ptr))

    def allocate(self, size: int, like: Tensor) -> Tensor:
        with like.device:
            return self.library.empty(size, "u1")

    def view(self, raw: Tensor, offset: int, like: Tensor) -> Tensor:
        return self.library.ndarray(like.shape, like.dtype, raw.data + offset, like.strides)


class TorchMemory(NumPyMemory):
    def address(self, array: Tensor) -> int:
        return int(array.data_ptr())

    def bounds(self, array: Tensor) -> tuple[int, int]:
        size, storage = array.element_size(), array.untyped_storage()
        strides = [stride * size for stride in array.stride()]
        start, stop = _bounds(array.data_ptr(), array.shape, strides, size)
        if storage.nbytes() > max(_SMALL_STORAGE_BYTES, 4 * (stop - start)):
            return start, stop
        return storage.data_ptr(), storage.data_ptr() + storage.nbytes()

    def owner(self, array: Tensor) -> Any:
        return array.device, array.untyped_storage().data_ptr()

    def bytes_at(self, array: Tensor, start: int, stop: int) -> Tensor:
        storage = array.untyped_storage()
        return self.allocate(0, array).set_(storage, start - storage.data_ptr(), (stop - start,))

    def allocate(self, size: int, like: Tensor) -> Tensor:
        return self.library.empty(size, dtype=self.library.uint8, device=like.device)

    def view(self, raw: Tensor, offset: int, like: Tensor) -> Tensor:
        # A tensor's offset counts elements, so a misaligned one needs a slice of the storage.
        first, misalignment = divmod(raw.storage_offset() + offset, like.element_size())
        storage = raw.untyped_storage()[misalignment:] if misalignment else raw.untyped_storage()
        view = self.library.empty(0, dtype=like.dtype, device=like.device)
        view.set_(storage, first, like.shape, like.stride())
        if isinstance(like, self.library.nn.Parameter):
            view = self.library.nn.Parameter(view, requires_grad=False)
        if like.is_leaf and like.grad is not None:
            view.grad = like.grad.clone()
        return view.requires_grad_(like.requires_grad and like.is_leaf)


def memory_of(array: Any) -> NumPyMemory | None:
    """None unless the array is plain strided memory, with at least one element."""
    numpy, cupy, torch = (sys.modules.get(name) for name in ("numpy", "cupy", "torch"))
    if numpy is not None and type(array) in (numpy.ndarray, numpy.memmap):
        return NumPyMemory(numpy) if array.size and not array.dtype.hasobject else None
    if cupy is not None and type(array) is cupy.ndarray:
        return CuPyMemory(cupy) if array.size else None
    if torch is not None and type(array) in (torch.Tensor, torch.nn.Parameter):
        odd = array.is_quantized or array.is_nested or array.is_conj() or array.is_neg()
        plain = array.layout == torch.strided and not array.is_meta and not odd
        return TorchMemory(torch) if plain and array.numel() else None
    return None


def snapshot(array: Any) -> Any:
    """A copy of any array's elements."""
    if isinstance(array, memoryview):
        return memoryview(bytearray(array)).cast(array.format, array.shape)  # type: ignore[call-overload]
    if hasattr(array, "detach"):
        return array.detach().clone()
    return array.copy() if hasattr(array, "copy") else copy.copy(array)


class Span:
    """The bytes that some arrays share."""

    def __init__(self, memory: NumPyMemory, start: int, stop: int, array: Tensor) -> None:
        self.memory, self.start, self.stop, self.arrays = memory, start, stop, [array]

    def original(self) -> Tensor:
        return self.memory.bytes_at(self.arrays[0], self.start, self.stop)

    def offset_of(self, array: Tensor) -> int:
        return self.memory.address(array) - self.start

    def copy(self) -> Tensor:
        size = self.stop - self.start
        room = self.memory.allocate(size + ALIGNMENT, self.arrays[0])
        skipped = (self.start - self.memory.address(room)) % ALIGNMENT
        raw = room[skipped : skipped + size]
        raw[...] = self.original()
        return raw


def spans_of(arrays: Iterable[Tensor]) -> list[Span]:
    """Of those that are plain memory. Arrays whose bounds overlap are in one span."""
    owned: dict[Any, list[Span]] = {}
    for array in {id(one): one for one in arrays}.values():
        if memory := memory_of(array):
            span = Span(memory, *memory.bounds(array), array)
            owned.setdefault(memory.owner(array), []).append(span)
    spans: list[Span] = []
    for pieces in owned.values():
        first, *rest = sorted(pieces, key=lambda span: span.start)
        spans.append(first)
        for piece in rest:
            if piece.start < spans[-1].stop:
                spans[-1].stop = max(spans[-1].stop, piece.stop)
                spans[-1].arrays += piece.arrays
            else:
                spans.append(piece)
    return spans
