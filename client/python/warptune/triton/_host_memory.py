"""CPU tensors as the memory of an emulated GPU.

A kernel works on the tensors' own bytes, and reaches them at two kinds of address. A tensor that
is an argument has a *device address*, far from any other's, so that no stray access lands in a
neighbour. A number from `data_ptr()`, as in a table of pointers, is a *host address*, and is valid
if it lies in the storage of any live tensor.
"""

from __future__ import annotations

import ctypes
import itertools
import threading
from collections.abc import Collection
from contextvars import ContextVar
from weakref import WeakKeyDictionary, WeakValueDictionary

import torch
from torch import UntypedStorage

from warptune.triton._arguments import live_storages
from warptune.triton._emulator import Range

# Each storage has a slot of device addresses for as long as it lives, and starts in its middle.
_FIRST_SLOT_ADDRESS = 1 << 62
_SLOT_BYTES = 1 << 37
_SLOTS = 1 << 24
# PyTorch aligns a storage to this on a CPU, and more strictly on a GPU.
_HOST_ALIGNMENT = 64
_CPU = torch.device("cpu")


class AddressSpace:
    """Where storages are. It keeps none of them alive, and any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._slots: WeakKeyDictionary[UntypedStorage, int] = WeakKeyDictionary()
        self._storages: WeakValueDictionary[int, UntypedStorage] = WeakValueDictionary()
        self._next_slots = (count % _SLOTS for count in itertools.count())

    def device_address(self, storage: UntypedStorage) -> int:
        middle = _FIRST_SLOT_ADDRESS + self._slot(storage) * _SLOT_BYTES + _SLOT_BYTES // 2
        return middle + storage.data_ptr() % _HOST_ALIGNMENT

    def find(self, address: int) -> tuple[UntypedStorage, int] | None:
        """The storage that an address belongs to, and where it starts in addresses of that kind."""
        with self._lock:
            if address >= _FIRST_SLOT_ADDRESS:
                storage = self._storages.get((address - _FIRST_SLOT_ADDRESS) // _SLOT_BYTES)
                return None if storage is None else (storage, self.device_address(storage))
            if (storage := self._holder(address)) is None:
                for live, _ in live_storages(_CPU):
                    self._slot(live)
                storage = self._holder(address)
            return None if storage is None else (storage, storage.data_ptr())

    def _slot(self, storage: UntypedStorage) -> int:
        with self._lock:
            if (slot := self._slots.get(storage)) is None:
                slot = next(slot for slot in self._next_slots if slot not in self._storages)
                self._slots[storage], self._storages[slot] = slot, storage
            return slot

    def _holder(self, host_address: int) -> UntypedStorage | None:
        holders = (s for s in self._slots if 0 <= host_address - s.data_ptr() < s.nbytes())
        return max(holders, key=UntypedStorage.nbytes, default=None)


class LaunchMemory:
    """The memory that one launch has touched, and what it held before."""

    def __init__(self, space: AddressSpace) -> None:
        self._space = space
        self._saved: dict[UntypedStorage, bytes] = {}
        self.latest: UntypedStorage | None = None  # What the kernel last asked for.

    def find(self, address: int) -> Range | None:
        self.latest, start = self._space.find(address) or (None, 0)
        if (storage := self.latest) is None or storage.nbytes() == 0:
            return None
        if storage not in self._saved:
            self._saved[storage] = bytes(_view(storage))
        return Range(start, storage.nbytes(), storage.data_ptr())

    def restore(self) -> None:
        _restore(self._saved)

    def commit(self, arguments: Collection[UntypedStorage | None]) -> None:
        """The launch has ended well. It was given these storages."""
        if (watcher := _watcher.get()) is not None:
            for storage, saved in self._saved.items():
                if storage not in arguments:
                    watcher.saved.setdefault(storage, saved)


class IndirectWrites:
    """Undoes, at the end of a `with` block, what its launches wrote through pointers in memory.

    No copy of the arguments protects such memory. This works on the emulator alone.
    """

    def __init__(self) -> None:
        self.saved: dict[UntypedStorage, bytes] = {}

    def __enter__(self) -> IndirectWrites:
        self._token = _watcher.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watcher.reset(self._token)
        _restore(self.saved)

    def tensors(self) -> dict[int, torch.Tensor]:
        """Each storage that has changed, as a flat tensor, by its address."""
        changed = [each for each, saved in self.saved.items() if bytes(_view(each)) != saved]
        dtypes = dict(live_storages(_CPU)) if changed else {}
        return {
            each.data_ptr(): torch.empty(0, dtype=dtypes.get(each, torch.uint8)).set_(each)
            for each in changed
        }


_watcher: ContextVar[IndirectWrites | None] = ContextVar("watcher", default=None)


def _restore(contents: dict[UntypedStorage, bytes]) -> None:
    # Storages may overlap, so the earliest copy has the last word. Some are read-only.
    for storage, saved in reversed(contents.items()):
        if bytes(view := _view(storage)) != saved:
            view[:] = saved


def _view(storage: UntypedStorage) -> memoryview:
    array = (ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr())
    return memoryview(array).cast("B")
