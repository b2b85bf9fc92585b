"""Tuning a kernel on the arguments of a real call, and running that call on the emulator."""

from __future__ import annotations

import dataclasses
import json
import math
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

from warptune import _native
from warptune._capture import Capture, host_bytes, run_once, tune_on
from warptune._client import emulating_client
from warptune._messages import Device, Message, tuned_of
from warptune._tensors import DTYPES, converted, is_dense
from warptune._tuning import Search
from warptune._types import InvalidInput, Parameter, Tensor, Tuned
from warptune.functions.spans import snapshot

Layout: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]]  # sizes and strides

_FALLBACK = "it was tuned on generated inputs, since "  # as the client library's note starts


@dataclasses.dataclass
class _Buffer:
    name: str
    kind: str
    dtype: str
    given: Layout  # as the caller has it
    planned: Layout  # as the template has it, which may be with its axes in another order
    input_offset: int | None

    def reordered(self, elements: Any, source: Layout, target: Layout) -> Any:
        if is_dense(*source) and is_dense(*target):
            return elements
        return _native.reorder(bytes(elements), self.dtype, source, target)


class RealCall:
    """A call's inputs, copied into a capture."""

    def __init__(
        self,
        kernel: _native.Kernel,
        inputs: tuple[Any, ...],
        named: dict[str, Any],
        capture: Capture,
        *,
        for_its_device: bool,
    ) -> None:
        self._kernel, self._inputs, self._named, self._capture = kernel, inputs, named, capture
        self._buffers: list[_Buffer] = []
        query, device = kernel._capture(inputs, named, self._receive, for_its_device)
        self._query: Message = json.loads(query)
        self._device: Device = device
        self._written = [buffer for buffer in self._buffers if buffer.kind != "in"]

        parameters = [Parameter(*fields) for fields in kernel._parameters]
        self._input_names = [one.name for one in parameters if one.kind != "out"]
        self._arguments = dict(zip(self._input_names, inputs, strict=False)) | named
        if "out" not in self._input_names:
            out = self._arguments.pop("out", None)
            outputs = [one.name for one in parameters if one.kind == "out"]
            given = zip(outputs, out if isinstance(out, tuple) else (out,), strict=False)
            self._arguments |= {name: tensor for name, tensor in given if tensor is not None}

    def _receive(
        self, parameter: tuple[Any, ...], dtype: str, given: Layout, planned: Layout, elements: Any
    ) -> None:
        offset = None if elements is None else self._capture.append(elements)
        self._buffers.append(_Buffer(parameter[0], parameter[1], dtype, given, planned, offset))

    def tune(self, search: Search, reference: Callable[..., Any] | None) -> Tuned:
        client = self._kernel._client
        if reference is None and (name := self._infinite_scalar()):
            tuned = search.run(client, self._kernel._problem(self._inputs, self._named))
            tuned = dataclasses.replace(tuned, notes=(f"{_FALLBACK}'{name}' is not finite",))
        else:
            self._require_finite_scalars()
            answers = {} if reference is None else self._answers(reference)
            for buffer in self._buffers:
                offsets = buffer.input_offset, answers.get(buffer.name)
                self._capture.add(buffer.name, input_offset=offsets[0], answer_offset=offsets[1])
            request = {**search.message(), "query": self._query}
            tuned = tuned_of(tune_on(self._capture, request, self._device, client))
        if tuned.notes and tuned.notes[-1].startswith(_FALLBACK):
            warnings.warn(f"{self._kernel.name}: {tuned.notes[-1]}", stacklevel=3)
        return tuned

    def _infinite_scalar(self) -> str | None:
        scalars = self._query["scalars"].items()
        values = {name: float(value.get("float_value", 0)) for name, value in scalars}
        return next((name for name, value in values.items() if not math.isfinite(value)), None)

    def _require_finite_scalars(self) -> None:
        if name := self._infinite_scalar():
            raise InvalidInput(f"'{name}' must be finite here")

    def _answers(self, reference: Callable[..., Any]) -> dict[str, int]:
        """Runs it on copies, and gives the offset of what each written buffer should hold."""
        tensors = {buffer.name for buffer in self._buffers}
        copies = {
            name: snapshot(value) if name in tensors else value
            for name, value in self._arguments.items()
            if name in self._input_names
        }
        by_position = self._input_names[: len(self._inputs)]
        by_name = {name: value for name, value in copies.items() if name not in by_position}
        returned = reference(*map(copies.get, by_position), **by_name)
        results = (
            () if returned is None else returned if isinstance(returned, tuple) else (returned,)
        )

        outputs = [buffer.name for buffer in self._written if buffer.kind == "out"]
        names = outputs if len(results) == len(outputs) else [one.name for one in self._written]
        if len(results) != len(names):
            wanted = ", ".join(outputs) or "None"
            raise InvalidInput(f"the reference must return {wanted}, and not {len(results)} values")
        answers = copies | dict(zip(names, results, strict=True))
        return {one.name: self._append_answer(one, answers[one.name]) for one in self._written}

    def _append_answer(self, buffer: _Buffer, answer: Tensor) -> int:
        answer = converted(answer, buffer.dtype)
        if tuple(answer.shape) != buffer.given[0]:
            raise InvalidInput(
                f"the reference gives '{buffer.name}' the shape {list(answer.shape)}, "
                f"and the kernel gives it {list(buffer.given[0])}"
            )
        elements = buffer.reordered(host_bytes(answer), buffer.given, buffer.planned)
        return self._capture.append(elements)

    def emulate(self, architecture: str, timeout_s: float | None) -> Any:
        import numpy

        self._require_finite_scalars()
        arrays = {buffer.name: self._target(buffer, numpy) for buffer in self._written}
        offsets = {name: self._capture.reserve(array.nbytes) for name, array in arrays.items()}
        for buffer in self._buffers:
            self._capture.add(
                buffer.name,
                input_offset=buffer.input_offset,
                output_offset=offsets.get(buffer.name),
                unchecked=True,
            )
        query = self._query | {"device": "cuda:0"}
        request = {**Search(timeout_s=timeout_s).message(), "query": query}
        run_once(self._capture, request, emulating_client(architecture))

        for buffer in self._written:
            array = arrays[buffer.name]
            left = self._capture.read(offsets[buffer.name], array.nbytes)
            elements = buffer.reordered(left, buffer.planned, buffer.given)
            array[...] = numpy.frombuffer(elements, DTYPES[buffer.dtype]).reshape(array.shape)
        results = tuple(arrays[buffer.name] for buffer in self._written if buffer.kind == "out")
        return results[0] if len(results) == 1 else results or None

    def _target(self, buffer: _Buffer, numpy: Any) -> Tensor:
        array = self._arguments.get(buffer.name)
        if array is None:
            return numpy.empty(buffer.given[0], DTYPES[buffer.dtype])
        if not isinstance(array, numpy.ndarray):
            raise TypeError(f"'{buffer.name}' must be a NumPy array, for the emulator to write it")
        return array
