"""A call of a Triton kernel as the daemon's worker takes it: a capture, and launch plans."""

from __future__ import annotations

import base64
import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch

from warptune._capture import Capture
from warptune._messages import Message
from warptune.functions.comparison import Tolerance
from warptune.functions.copies import Copies
from warptune.functions.frameworks import same_random_numbers
from warptune.functions.runner import failure_of
from warptune.functions.spans import Span, spans_of
from warptune.triton._arguments import tensors_in, with_tensors
from warptune.triton._kernel import Call, Kernel, Named
from warptune.triton._parameters import (
    TF32_DATA_TYPE,
    Parameter,
    pack_scalar,
    parameters,
    plan_launch,
)

_DTYPES = {
    torch.float64: "f64",
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float8_e4m3fn: "f8e4m3",
    torch.float8_e5m2: "f8e5m2",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.int8: "i8",
}
_ALIGNMENT = 64  # An address in the worker leaves the same remainder by this as the caller's.
# The host holds several copies of a capture, and beyond this they take longer than they are worth.
_MOST_BYTES = min(2 << 30, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 16)


class CannotCapture(Exception):
    """The candidates have to run in this process."""


@dataclass(frozen=True)
class _Buffer:
    span: Span
    lead: int  # the bytes before the span, which align it
    argument: Message
    input_offset: int
    answer_offset: int | None


class CapturedCall:
    """Lays out the capture, but copies nothing until `fill`, since most calls need no search."""

    def __init__(
        self,
        kernel: Kernel,
        call: Call,
        capture: Capture,
        reference: Callable[..., Any] | None,
        tolerance: Tolerance,
    ) -> None:
        self._kernel, self._call, self._capture, self._reference = kernel, call, capture, reference
        self._is_filled = False
        names = {
            id(tensor): name if len(some) == 1 else f"{name}.{index}"
            for name, some in call.tensors.items()
            for index, tensor in enumerate(some)
        }
        spans = spans_of(tensor for some in call.tensors.values() for tensor in some)
        if not 0 < sum(span.stop - span.start for span in spans) <= _MOST_BYTES:
            raise CannotCapture
        self._buffers = [self._add(span, names[id(span.arrays[0])], tolerance) for span in spans]

    def _add(self, span: Span, name: str, tolerance: Tolerance) -> _Buffer:
        # The worker compares all of a buffer as one type: exactly, unless that is a float.
        dtypes = {tensor.dtype for tensor in span.arrays}
        dtype = span.arrays[0].dtype
        is_float = any(one.is_floating_point for one in dtypes)
        lead = span.start % _ALIGNMENT
        size = lead + span.stop - span.start
        is_whole = all((lead + span.offset_of(one)) % dtype.itemsize == 0 for one in span.arrays)
        if len(dtypes) > 1 or dtype not in _DTYPES or not is_whole or size % dtype.itemsize:
            if is_float:
                raise CannotCapture
            dtype = torch.uint8
        buffer = _Buffer(
            span,
            lead,
            _argument(name, "INOUT", _DTYPES.get(dtype, "u8"), dims=[size // dtype.itemsize]),
            self._capture.reserve(size),
            None if self._reference is None else self._capture.reserve(size),
        )
        self._capture.add(
            name,
            input_offset=buffer.input_offset,
            answer_offset=buffer.answer_offset,
            relative_tolerance=tolerance.relative if is_float else None,
            absolute_tolerance=tolerance.absolute,
        )
        return buffer

    def fill(self) -> None:
        """Writes the inputs, and the reference's outputs. Only its first call does anything."""
        if self._is_filled:
            return
        self._is_filled = True
        call = self._call
        changed = {
            name: tensors
            for name, tensors in call.tensors.items()
            if self._reference is not None or name in call.tuner.reset_to_zero
        }
        identities = {id(tensor) for tensors in changed.values() for tensor in tensors}
        copied = [one for one in self._buffers if identities & set(map(id, one.span.arrays))]
        # With all that shares their spans, so that the copies are of those very spans.
        copies = Copies((changed, [one.span.arrays for one in copied]))
        twins, _ = copies.fresh()
        call.zero(twins)
        for buffer in self._buffers:
            span, is_copied = buffer.span, any(one is buffer for one in copied)
            elements = copies.bytes_of(span.arrays[0]) if is_copied else span.original()
            self._capture.write(buffer.input_offset + buffer.lead, elements)
        if self._reference is not None:
            with same_random_numbers():
                call.run_reference(self._reference, with_tensors(call.named, call.tensors, twins))
        for buffer in self._buffers:
            if buffer.answer_offset is not None:
                elements = copies.bytes_of(buffer.span.arrays[0])
                self._capture.write(buffer.answer_offset + buffer.lead, elements)

    def program(self, compiled: Any, bound: Named) -> Message:
        """As a part of what is told of a build."""
        metadata = compiled.metadata
        try:
            launch = plan_launch(metadata, self._kernel.grid(bound))
        except Exception as error:  # The grid is the user's function.
            return failure_of(error)
        if launch.cooperative:
            raise CannotCapture
        arguments = [buffer.argument for buffer in self._buffers]
        passed = []
        values = list(self._kernel.arguments(bound).values())
        for parameter in parameters(compiled.src.signature, metadata, values):
            arguments.append(self._lower(parameter, arguments))
            passed.append(len(arguments) - 1)
        for name in ("global_scratch", "profile_scratch"):
            size = getattr(metadata, f"{name}_size", 0) * math.prod(launch.grid)
            arguments.append(_argument(name, "WORKSPACE", "u8", dims=[size], absent=not size))
            passed.append(len(arguments) - 1)
        # A release may pass fewer pointers to scratch memory, but any other difference is unknown.
        if not 0 <= len(passed) - _count_parameters(compiled) <= 2:
            raise CannotCapture
        step = {
            "entry": metadata.name,
            "grid": _constants(launch.grid),
            "block": _constants([launch.threads]),
            "cluster": _constants(launch.cluster),
            "shared_bytes": _constants([launch.shared_bytes])[0],
            "arguments": passed,
        }
        plan = {
            "build_key": compiled.hash,
            "arguments": arguments,
            "steps": [step],
            "alignment": 16,
        }
        return {"program": {"plan": plan, "code": base64.b64encode(compiled.kernel).decode()}}

    def _lower(self, parameter: Parameter, arguments: list[Message]) -> Message:
        """One argument of the plan. It may add others to `arguments`, which it refers to."""
        name, kind, value, tensor_map = parameter
        if tensor_map is not None:
            (tensor,) = tensors_in(value)
            rounds = tensor_map.data_type == TF32_DATA_TYPE
            if tensor.dtype not in _DTYPES or tensor_map.fills_nan or rounds:
                raise CannotCapture
            strides = [1, *(stride // tensor.itemsize for stride in tensor_map.stride_bytes)]
            layout = {"dims": tensor_map.sizes[::-1], "strides": strides[::-1]}
            view = self._view(tensor)
            arguments.append(_argument(name, "VIEW", _DTYPES[tensor.dtype], view=view, **layout))
            recipe = {
                "buffer": len(arguments) - 1,
                "box": _constants(tensor_map.box[::-1]),
                "swizzle_bytes": tensor_map.swizzle and 16 << tensor_map.swizzle,
            }
            return _argument(name, "TENSOR_MAP", "u8", tensor_map=recipe)
        if kind.startswith("*"):
            tensors = tensors_in(value)
            if len(tensors) != 1:
                raise CannotCapture
            if tensors[0].numel():
                return _argument(name, "VIEW", "u8", view=self._view(tensors[0]))
            kind, value = "i64", 0
        bits = int.from_bytes(pack_scalar(kind, value), "little", signed=True)
        return _argument(name, "SCALAR", "i64", value=_constants([bits])[0])

    def _view(self, tensor: torch.Tensor) -> Message:
        address = tensor.data_ptr()
        for index, buffer in enumerate(self._buffers):
            if buffer.span.start <= address < buffer.span.stop:
                return {"buffer": index, "offset_bytes": buffer.lead + address - buffer.span.start}
        raise CannotCapture  # A heuristic or a configuration has brought it.


def _constants(numbers: Iterable[int]) -> list[Message]:
    return [{"value": {"int_value": str(number)}} for number in numbers]


def _argument(name: str, kind: str, dtype: str, **fields: Any) -> Message:
    sizes = {key: _constants(fields[key]) for key in fields.keys() & {"dims", "strides"}}
    return {"name": name, "kind": kind, "dtype": dtype, **fields, **sizes}


def _count_parameters(compiled: Any) -> int:
    entry = re.search(r"\.entry\s[^(]*\(([^)]*)\)", compiled.asm.get("ptx", ""))
    if entry is None:
        raise CannotCapture
    return entry[1].count(".param")
