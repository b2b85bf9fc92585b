"""Keeps what kernels prepare from an unchanging tensor, until it changes after all or is gone."""

from __future__ import annotations

import warnings
import weakref
from typing import Any

from warptune._native import Constant
from warptune._types import Tensor

_by_owner: dict[int, dict[object, Constant]] = {}  # by the id of what owns the memory


def _views_of(owner: object) -> dict[object, Constant]:
    views = _by_owner.get(id(owner))
    if views is None:
        views = _by_owner[id(owner)] = {}
        weakref.finalize(owner, _by_owner.pop, id(owner), None).atexit = False
    return views


def _of_view(views: dict[object, Constant], view: object) -> Constant:
    return views.get(view) or views.setdefault(view, Constant())


def unwatched(remedy: str) -> None:
    warnings.warn(
        "warptune could not tell if this constant tensor changed, so each call prepares it afresh. "
        + remedy,
        RuntimeWarning,
        stacklevel=3,
    )


def of_immutable(tensor: Tensor) -> Constant:
    return _of_view(_views_of(tensor), None)


def of_numpy(array: Any) -> Constant | None:
    """None unless the array that owns its memory is read-only."""
    owner = array
    while hasattr(owner.base, "flags"):
        owner = owner.base
    views = _views_of(owner)
    if owner.flags.writeable or array.flags.writeable or not owner.flags.owndata:
        views.clear()
        return None
    start = array.__array_interface__["data"][0]
    return _of_view(views, (start, array.shape, array.strides, array.dtype))


class TorchWatch:
    """Notices writes by marking a storage as copy-on-write, with nobody to share it.

    Whatever asks for a writable address then clears the mark, and copies nothing. A tensor's
    version counter would not do: it misses writes through `.data`, which is how adapters are merged
    into weights, and tensors that were made in inference mode have none.
    """

    def __init__(self, library: Any) -> None:
        self._is_marked = library._C._is_cow_tensor

    @staticmethod
    def can_watch(tensor: Tensor) -> bool:
        """Not if NumPy, a mapped file or another process has the same memory."""
        storage = tensor.untyped_storage()
        return bool(storage.resizable()) and not (tensor.is_cpu and storage.is_shared())

    @staticmethod
    def mark(tensor: Tensor) -> None:
        tensor.data._lazy_clone()

    def constant_of(self, tensor: Tensor) -> Constant | None:
        views = _views_of(tensor.untyped_storage())
        if not self._is_marked(tensor):
            for constant in tuple(views.values()):
                constant.changed()
            if not self.can_watch(tensor):
                return None
        view = tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype, tensor.is_neg()
        return _of_view(views, view)
