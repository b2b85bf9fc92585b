"""Addresses that a kernel gets as integers, as a grouped matrix product does its operands'."""

from __future__ import annotations

import bisect
from typing import Any

import torch

from warptune.triton._arguments import Tensors, live_storages, with_tensors
from warptune.triton._fallback import Unsupported
from warptune.triton._kernel import Call, Named

_POINTEES = "the memory behind a pointer"
_LARGEST_TABLE = 1 << 16


def reads_addresses(compiled: Any) -> bool:
    """Whether the kernel makes a pointer of an integer, or may for all that can be told."""
    code = compiled.asm.get("ttir") or compiled.asm.get("ttgir") or "tt.int_to_ptr"
    if "reinterpret_tensor_descriptor" in code:
        raise Unsupported("it takes a tensor descriptor that is already encoded")
    return "tt.int_to_ptr" in code


class Reach:
    """All tensors that a call can reach: its arguments, and with `follow` those they point into."""

    def __init__(self, call: Call, *, follow: bool) -> None:
        self._call = call
        self.tensors: Tensors = {**call.tensors, _POINTEES: []}
        self._places: dict[int, tuple[int, int]] = {}  # by address: which pointee, and how far in
        self._tables: list[tuple[str, int, list[int]]] = []  # which tensor, and what it holds
        if follow and (arguments := [one for some in call.tensors.values() for one in some]):
            self._follow(arguments[0].device)

    def arguments(self, twins: Tensors) -> Named:
        """The call's, on copies of `tensors`. The addresses among them lead into the copies."""
        named = with_tensors(self._call.named, self._call.tensors, twins)
        if not self._places:
            return named
        starts = [twin.data_ptr() for twin in twins[_POINTEES]]
        moved = {old: starts[index] + offset for old, (index, offset) in self._places.items()}
        for name, index, numbers in self._tables:
            table = twins[name][index].view(torch.int64)
            new = [moved.get(number, number) for number in numbers]
            table.copy_(torch.tensor(new, dtype=torch.int64).view(table.shape))
        return {
            name: moved.get(one, one) if type(one) is int else one for name, one in named.items()
        }

    def _follow(self, device: torch.device) -> None:
        live = {storage.data_ptr(): (dtype, storage) for storage, dtype in live_storages(device)}
        starts = sorted(live)
        pointees, indices = self.tensors[_POINTEES], dict[int, int]()

        def note(number: int) -> bool:
            start = starts[max(bisect.bisect_right(starts, number) - 1, 0)] if starts else None
            if start is None or not 0 <= number - start < live[start][1].nbytes():
                return False
            if indices.setdefault(start, len(pointees)) == len(pointees):
                dtype, storage = live[start]
                pointees.append(torch.empty(0, dtype=dtype, device=device).set_(storage))
            self._places[number] = indices[start], number - start
            return True

        for number in self._call.named.values():
            if type(number) is int:
                note(number)
        # The pointees come last, and their list grows meanwhile, since one may be a table too.
        for name, tensors in self.tensors.items():
            for index, tensor in enumerate(tensors):
                if tensor.dtype in (torch.int64, torch.uint64) and tensor.numel() <= _LARGEST_TABLE:
                    numbers = tensor.view(torch.int64).flatten().tolist()
                    if sum(map(note, numbers)):
                        self._tables.append((name, index, numbers))
