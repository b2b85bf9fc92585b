"""Keeps what is prepared from an unchanging tensor, until it changes after all or is gone."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from warptune._native import Constant
from warptune._types import Tensor

Kept = TypeVar("Kept")

# By the id of the memory's owner, and then by the view of that memory and the kind of thing.
_kept: dict[int, dict[object, Any]] = {}


def _kept_for(owner: object) -> dict[object, Any]:
    kept = _kept.get(id(owner))
    if kept is None:
        kept = _kept[id(owner)] = {}
        weakref.finalize(owner, _kept.pop, id(owner), None).atexit = False
    return kept


def _constant(kept: dict[object, Any], view: object) -> Constant:
    constant: Constant = kept.get(view) or kept.setdefault(view, Constant())
    return constant


def _forget(kept: dict[object, Any]) -> None:
    for key, thing in tuple(kept.items()):
        if isinstance(thing, Constant):
            thing.changed()  # It stays, since a captured graph may still read its memory.
        else:
            kept.pop(key, None)


def warn_unwatched(remedy: str) -> None:
    message = "warptune cannot tell when this constant tensor changes, so each call prepares it"
    warnings.warn(f"{message} afresh. {remedy}", RuntimeWarning, stacklevel=3)


def of_immutable(tensor: Tensor) -> Constant:
    return _constant(_kept_for(tensor), None)


def of_numpy(array: Any) -> Constant | None:
    """None unless it is read-only, and so is the array that owns its memory."""
    owner = array
    while hasattr(owner.base, "flags"):
        owner = owner.base
    kept = _kept_for(owner)
    if owner.flags.writeable or array.flags.writeable or not owner.flags.owndata:
        _forget(kept)
        return None
    start = array.__array_interface__["data"][0]
    return _constant(kept, (start, array.shape, array.strides, array.dtype))


class TorchWatch:
    """Notices writes by marking a storage as copy-on-write, with nobody to share it.

    Whatever asks for a writable address then clears the mark, and copies nothing. A tensor's
    version counter would not do: it misses writes through `.data`, which is how adapters are merged
    into weights, and tensors that were made in inference mode have none.
    """

    def __init__(self, library: Any) -> None:
        self._is_marked = library._C._is_cow_tensor

    def can_watch(self, tensor: Tensor) -> bool:
        """Not if NumPy, a mapped file or another process has the same memory."""
        if self._is_marked(tensor):
            return True
        storage = tensor.untyped_storage()
        return bool(storage.resizable()) and not (tensor.is_cpu and storage.is_shared())

    @staticmethod
    def mark(tensor: Tensor) -> None:
        tensor.data._lazy_clone()

    @staticmethod
    def forget(tensor: Tensor) -> None:
        _forget(_kept_for(tensor.untyped_storage()))

    def constant_of(self, tensor: Tensor) -> Constant | None:
        """The caller marks the tensor, once it has its address."""
        kept = self._current(tensor)
        return None if kept is None else _constant(kept, _view_of(tensor))

    def derived(self, tensor: Tensor, make: Callable[..., Kept], *settings: object) -> Kept:
        """`make(tensor, *settings)`, which must not refer to the tensor, as of its last change."""
        kept, key = self._current(tensor), (_view_of(tensor), make, settings)
        if kept is None:
            return make(tensor, *settings)
        if key not in kept:
            kept[key] = make(tensor, *settings)
            self.mark(tensor)
        result: Kept = kept[key]
        return result

    def _current(self, tensor: Tensor) -> dict[object, Any] | None:
        kept = _kept_for(tensor.untyped_storage())
        if self._is_marked(tensor):
            return kept
        _forget(kept)
        return kept if self.can_watch(tensor) else None


def _view_of(tensor: Tensor) -> tuple[object, ...]:
    return tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype, tensor.is_neg()
