"""Private copies of a call's arguments, on which candidates run."""

from __future__ import annotations

from typing import Any

from warptune.functions.nests import arrays_in, copy_with
from warptune.functions.spans import snapshot, spans_of


class Copies:
    """They have the strides, the alignment and the aliasing of the originals.

    `arguments` is any nest of collections and objects.
    """

    def __init__(self, arguments: Any) -> None:
        self._arguments = arguments
        self._spans = [(span, span.copy()) for span in spans_of(arrays_in(arguments))]
        self._places = {
            id(array): index for index, (span, _) in enumerate(self._spans) for array in span.arrays
        }
        self._originals: dict[int, tuple[Any, Any]] = {}  # by the id of a copy, with that copy
        self._written: set[int] = set()  # the spans that the last inspected run changed
        self._ever_written: set[int] = set()

    def fresh(self, *, quickly: bool = False) -> Any:
        """The arguments as they were. `quickly` restores only what some run was seen to change."""
        for index, (span, raw) in enumerate(self._spans):
            if not quickly or index in self._ever_written:
                raw[...] = span.original()
        self._originals.clear()
        return copy_with(self._arguments, self._copy_of, {})

    def inspect(self) -> None:
        """Finds out what a run has changed, once the device has finished it."""
        self._written = {
            index
            for index, (span, raw) in enumerate(self._spans)
            if bool((raw != span.original()).any())
        }
        self._ever_written |= self._written

    def bytes_of(self, array: Any) -> Any:
        """The copy of the whole span in which one of the original arrays lies."""
        return self._spans[self._places[id(array)]][1]

    def original_of(self, array: Any) -> Any:
        """Of one of the arrays that `fresh` gave last; None for any other."""
        return self._originals.get(id(array), (None, None))[0]

    def keep(self, array: Any) -> Any:
        """An inspected array's present elements, safe from later runs. It may be the original."""
        original = self.original_of(array)
        if hasattr(array, "is_deleted") and array.is_deleted():  # JAX has taken it as a donation.
            return original
        place = self._places.get(id(original))
        return original if place is not None and place not in self._written else snapshot(array)

    def _copy_of(self, array: Any) -> Any:
        if id(array) in self._places:
            span, raw = self._spans[self._places[id(array)]]
            twin = span.memory.view(raw, span.offset_of(array), array)
        else:
            twin = snapshot(array)
        self._originals[id(twin)] = array, twin
        return twin
