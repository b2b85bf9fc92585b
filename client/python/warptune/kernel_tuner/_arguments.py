"""A list of arguments and their answers, as a manifest's arguments and a capture."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from warptune._capture import Capture, host_bytes
from warptune._tensors import DTYPES, converted
from warptune._types import InvalidInput, Tensor, Value

_ELEMENTS = {theirs: ours for ours, theirs in DTYPES.items()}
_COMPLEX_PARTS = {"complex64": "f32", "complex128": "f64"}
_RELATIVE_TOLERANCE = 1e-5  # numpy.allclose's, with which Kernel Tuner compares


def _is_torch(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def _on_host(array: Tensor) -> Tensor:
    if _is_torch(array):
        return array.detach().cpu()
    array = np.asarray(array.get() if type(array).__module__.startswith("cupy") else array)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


class Array:
    """A kernel gets its bytes as they lie in memory, in row-major or in column-major order."""

    def __init__(self, name: str, array: Tensor, *, constant: bool = False) -> None:
        self.name, self.array, self.constant = name, _on_host(array), constant
        self._fortran = isinstance(self.array, np.ndarray) and self.array.flags.fnc
        self._type = str(self.array.dtype).removeprefix("torch.")
        self.dtype = _ELEMENTS.get(self._type) or _COMPLEX_PARTS.get(self._type, "u8")
        parts = 2 if self._type in _COMPLEX_PARTS else 1
        self._numeric = self._type in _ELEMENTS or parts == 2
        self.length = parts * math.prod(self.array.shape) if self._numeric else self.array.nbytes
        self.answer: Tensor | None = None
        self.output_offset: int | None = None

    def set_answer(self, answer: Tensor) -> None:
        position = f"answer[{self.name.removeprefix('arg')}]"
        answer = _on_host(answer)
        if not self._numeric:
            raise TypeError(f"{position} is for an array of {self._type}; compare it with verify=")
        if (size := math.prod(answer.shape)) != (wanted := math.prod(self.array.shape)):
            raise InvalidInput(f"{position} has {size} elements, and its argument has {wanted}")
        answer = answer.reshape(self.array.shape)
        if self._type in _COMPLEX_PARTS:
            self.answer = np.asarray(answer).astype(self._type)
            return
        self.answer = converted(answer, self.dtype)
        if not self._is_float() and not (self.answer == answer).all():
            raise InvalidInput(f"{position} has numbers that {self._type} cannot hold")

    def _is_float(self) -> bool:
        return self.dtype.startswith(("f", "bf"))

    def table(self, atol: float) -> dict[str, Any]:
        dims = [f"{self.name}_size" if self.length else 0]
        table: dict[str, Any] = {"name": self.name, "dtype": self.dtype, "dims": dims}
        if self.constant:
            return table | {"kind": "in", "constant": True, "dims": [self.length]}
        # Nothing tells which arrays the kernel writes.
        table |= {"kind": "inout", "may_be_constant": True}
        if self.answer is not None and (self._is_float() or atol >= 1):
            relative = _RELATIVE_TOLERANCE if self._is_float() else 0
            table["tolerance"] = {"absolute": atol, "relative": relative}
        return table

    def add_to(self, capture: Capture, *, fetched: bool) -> None:
        def append(array: Tensor) -> int:
            return capture.append(host_bytes(np.asarray(array).T if self._fortran else array))

        self.output_offset = capture.reserve(self.array.nbytes) if fetched else None
        capture.add(
            self.name,
            input_offset=append(self.array),
            answer_offset=None if self.answer is None else append(self.answer),
            output_offset=self.output_offset,
            unchecked=self.answer is None,
        )

    def fetch(self, capture: Capture) -> Tensor | None:
        """What the last run has left in it, if that was asked for."""
        if self.output_offset is None:
            return None
        data, like = capture.read(self.output_offset, self.array.nbytes), self.array
        if _is_torch(like):
            flat = sys.modules["torch"].frombuffer(data, dtype=like.dtype) if data else like.clone()
            return flat.reshape(like.shape)
        return np.frombuffer(data, like.dtype).reshape(
            like.shape, order="F" if self._fortran else "C"
        )


class Arguments:
    def __init__(self, arguments: Sequence[Any], constants: Mapping[str, Any] | None) -> None:
        if not isinstance(arguments, list | tuple):
            raise TypeError("arguments must be a list")
        self.given = list(arguments)
        self.names = [f"arg{index}" for index in range(len(arguments))]
        self.arrays: dict[int, Array] = {}  # by position
        self.scalars: dict[str, Value] = {}
        self._others: list[dict[str, Any]] = []  # the tables of scalars and structs
        for index, (name, value) in enumerate(zip(self.names, arguments, strict=True)):
            if isinstance(value, np.generic):
                self._add_scalar(name, value)
            elif hasattr(value, "shape") and hasattr(value, "dtype"):
                self.arrays[index] = Array(name, value)
            else:
                raise TypeError(
                    f"arguments[{index}] is a {type(value).__name__}; pass an array, or a NumPy "
                    "scalar such as numpy.int32(1), whose type tells its size"
                )
        if not self.arrays:
            raise InvalidInput("none of the arguments is an array")
        self._constants = [
            Array(name, one, constant=True) for name, one in (constants or {}).items()
        ]

    def _add_scalar(self, name: str, value: np.generic) -> None:
        dtype = _ELEMENTS.get(value.dtype.name)
        if dtype is None:  # a struct, whose members do not matter
            width = math.gcd(value.nbytes, 8)
            members = [f"{name}_{offset}" for offset in range(0, value.nbytes, width)]
            words = np.frombuffer(value.tobytes(), f"i{width}")
            for member, word in zip(members, words, strict=True):
                self._add_scalar(member, word)
            self._others.append({"name": name, "kind": "struct", "members": members})
            return
        if dtype == "u64":  # Expressions have only signed integers.
            value, dtype = value.astype(np.int64), "i64"
        number = value.item()
        if isinstance(number, float) and not math.isfinite(number):
            if dtype == "f64" or math.isnan(number):
                raise InvalidInput(f"{name} is {number}; pass it in an array, or a finite number")
            number = math.copysign(sys.float_info.max, number)  # which rounds to it
        self.scalars[name] = number
        self._others.append({"name": name, "kind": "scalar", "type": dtype, "example": 0})

    def checked(self, answer: Sequence[Any] | None) -> list[Array]:
        """The arrays for which the list has an answer; without a list, all."""
        if answer is None:
            return list(self.arrays.values())
        if not isinstance(answer, list | tuple) or len(answer) != len(self.given):
            raise TypeError("answer must have an array or None for each of the arguments")
        return [array for index, array in self.arrays.items() if answer[index] is not None]

    def set_answers(self, answer: Sequence[Any]) -> None:
        checked = self.checked(answer)
        for index, array in self.arrays.items():
            if array in checked:
                array.set_answer(answer[index])

    def shape(self) -> dict[str, int]:
        return {f"{one.name}_size": one.length for one in self.arrays.values() if one.length}

    def tables(self, atol: float) -> list[dict[str, Any]]:
        return [one.table(atol) for one in [*self.arrays.values(), *self._constants]] + self._others

    def add_to(self, capture: Capture, fetched: Sequence[Array]) -> None:
        for array in [*self.arrays.values(), *self._constants]:
            array.add_to(capture, fetched=array in fetched)

    def outputs(self, capture: Capture, otherwise: Callable[[Any], Any]) -> list[Any]:
        """For each argument: what the last run has left in an array, or else `otherwise` of it."""
        return [
            self.arrays[index].fetch(capture) if index in self.arrays else otherwise(value)
            for index, value in enumerate(self.given)
        ]
