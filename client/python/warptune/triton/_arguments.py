"""Private copies of the arguments of a call to a Triton kernel."""

from __future__ import annotations

import copy
import gc
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import torch
from triton.runtime.jit import TensorWrapper

from warptune.functions.comparison import Outputs
from warptune.functions.copies import Copies

Tensors: TypeAlias = dict[str, list[torch.Tensor]]  # by the argument that holds them


def map_tensors(argument: Any, replace: Callable[[torch.Tensor], Any]) -> Any:
    """The argument with each tensor replaced, also in a tuple, a wrapper or a tensor descriptor."""
    if isinstance(argument, torch.Tensor):
        return replace(argument)
    if isinstance(argument, tuple):
        items = [map_tensors(item, replace) for item in argument]
        return getattr(argument, "_make", type(argument))(items)
    if isinstance(argument, TensorWrapper):
        return TensorWrapper(map_tensors(argument.base, replace), argument.dtype)
    if hasattr(argument, "base") and hasattr(argument, "block_shape"):
        descriptor = copy.copy(argument)
        descriptor.base = map_tensors(argument.base, replace)
        descriptor.block_shape = list(argument.block_shape)  # A configuration's hook may edit it.
        return descriptor
    return argument


def tensors_in(argument: Any) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []

    def note(tensor: torch.Tensor) -> torch.Tensor:
        found.append(tensor)
        return tensor

    map_tensors(argument, note)
    return found


def live_storages(device: torch.device) -> Iterator[tuple[torch.UntypedStorage, torch.dtype]]:
    """Those of all the tensors on that device that Python holds."""
    for tensor in gc.get_objects():
        if not issubclass(type(tensor), torch.Tensor):
            continue
        try:
            storage = tensor.untyped_storage()
            if storage.device == device and storage.data_ptr() != 0:
                yield storage, tensor.dtype
        except RuntimeError:
            continue  # A sparse tensor or a wrapper, which has no memory of its own.


def tensors_by_name(arguments: Mapping[str, Any]) -> Tensors:
    return {
        name: [tensor.detach().as_subclass(torch.Tensor) for tensor in tensors_in(argument)]
        for name, argument in arguments.items()
    }


def with_tensors(
    arguments: Mapping[str, Any], originals: Tensors, twins: Tensors
) -> dict[str, Any]:
    """The arguments, with copies in the place of the tensors that `tensors_by_name` gave."""

    def replaced(name: str) -> Any:
        each = map(_with_same_bounds, twins[name], originals[name])
        return map_tensors(arguments[name], lambda _: next(each))

    return {name: replaced(name) for name in arguments}


class ArgumentCopies:
    """They have the views, the alignment, the aliasing and the bounds of the originals."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._arguments = arguments
        self._originals = tensors_by_name(arguments)
        self._copies = Copies(self._originals)
        self._latest: Tensors = {}

    def fresh(self) -> dict[str, Any]:
        """The arguments as they were, by name."""
        self._latest = self._copies.fresh()
        return with_tensors(self._arguments, self._originals, self._latest)

    def outputs(self, others: Mapping[str, Any]) -> Outputs:
        """What the latest copies hold now, and any other tensors that count as outputs."""
        return Outputs.of(self._copies, {**self._latest, **others}, None)


def _with_same_bounds(twin: torch.Tensor, original: torch.Tensor) -> torch.Tensor:
    """A copy's storage has room to spare, in which the emulator would see no stray access."""
    storage = twin.untyped_storage()
    start = (twin.storage_offset() - original.storage_offset()) * twin.element_size()
    stop = start + original.untyped_storage().nbytes()
    if not 0 <= start < stop <= storage.nbytes():  # Only a part of a huge storage is copied.
        return twin
    same = twin.new_empty(0)
    return same.set_(storage[start:stop], original.storage_offset(), twin.shape, twin.stride())
