"""How Triton's NVIDIA backend turns a call into the parameters and the grid of a CUDA launch."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from warptune._types import InvalidInput
from warptune.triton._emulator import Dim3, Launch, TensorMap

_FLOAT_FORMATS = {"fp16": "e", "fp32": "f", "f32": "f", "fp64": "d"}
# Triton numbers these types as `tensormap.replace` does, and the driver has another order.
_DRIVER_DATA_TYPES = {8: 10, 9: 8, 10: 9}
TF32_DATA_TYPE = 11


class Parameter(NamedTuple):
    """One parameter of a compiled kernel. A tuple or a tensor descriptor gives several."""

    name: str  # Of the argument.
    type: str  # As Triton spells it: "*fp16", "i32" or "nvTmaDesc".
    value: Any
    tensor_map: TensorMap | None = None  # If so, the parameter is this map of the tensor `value`.


def parameters(
    signature: Mapping[Any, Any], metadata: Any, arguments: Sequence[Any]
) -> Iterator[Parameter]:
    """All but the pointers to scratch memory, which come last."""
    lowered = iter(getattr(metadata, "tensordesc_meta", None) or ())

    def flatten(name: str, kind: Any, value: Any) -> Iterator[Parameter]:
        if isinstance(kind, tuple):
            for index, (its_kind, item) in enumerate(zip(kind, value, strict=True)):
                yield from flatten(f"{name}[{index}]", its_kind, item)
        elif kind.startswith("tensordesc"):
            yield from _descriptor_parameters(name, kind, value, next(lowered, None))
        elif kind != "constexpr":
            yield Parameter(name, kind, value)

    if len(arguments) != len(signature):
        raise TypeError(f"the kernel takes {len(signature)} arguments, not {len(arguments)}")
    for (name, kind), value in zip(signature.items(), arguments, strict=True):
        yield from flatten(str(name), kind, value)


def pack_scalar(kind: str, value: Any) -> bytes:
    """Little-endian, so a parameter that is narrower takes the first bytes."""
    if kind == "bf16":
        return pack_scalar("fp32", value)[2:]
    if kind not in _FLOAT_FORMATS:
        return (value.__index__() % 2**64).to_bytes(8, "little")  # type: ignore[no-any-return]
    try:
        return struct.pack(_FLOAT_FORMATS[kind], value)
    except OverflowError:
        return pack_scalar(kind, value * float("inf"))


def plan_launch(metadata: Any, programs: Dim3) -> Launch:
    """Each program of Triton's grid is a cluster of `num_ctas` blocks."""
    x, y, z = getattr(metadata, "cluster_dims", None) or (metadata.num_ctas, 1, 1)
    return Launch(
        grid=(programs[0] * x, programs[1] * y, programs[2] * z),
        threads=32 * metadata.num_warps,
        cluster=(x, y, z),
        shared_bytes=metadata.shared,
        overlaps=bool(getattr(metadata, "launch_pdl", False)),
        cooperative=bool(metadata.launch_cooperative_grid),
    )


def _descriptor_parameters(
    name: str, kind: str, descriptor: Any, lowered: Mapping[str, Any] | None
) -> Iterator[Parameter]:
    fills_nan = getattr(descriptor, "padding", "zero") == "nan"
    rounds = getattr(descriptor, "round_f32_to_tf32", False)
    if lowered is None:  # The GPU has no TMA, so the kernel works from the parts.
        element = kind.partition("<")[2].partition("[")[0]
        yield Parameter(name, f"*{element}", descriptor.base)
        for number in (*descriptor.shape, *descriptor.strides):
            yield Parameter(name, "i64", number)
        for field, flag in (("padding", fills_nan), ("round_f32_to_tf32", rounds)):
            if hasattr(descriptor, field):  # Each came with some release of Triton.
                yield Parameter(name, "i1", flag)
    elif lowered.get("is_im2col") or lowered["fp4_padded"]:
        raise InvalidInput(f"{name}: im2col and padded fp4 descriptors are not supported")
    else:
        data_type = _DRIVER_DATA_TYPES.get(lowered["elem_type"], lowered["elem_type"])
        tensor_map = TensorMap(
            data_type=TF32_DATA_TYPE if rounds else data_type,
            sizes=descriptor.shape[::-1],
            stride_bytes=[lowered["elem_size"] * step for step in descriptor.strides[-2::-1]],
            box=lowered["block_size"][::-1],
            swizzle=lowered["swizzle"],
            fills_nan=fills_nan,
        )
        yield Parameter(name, "nvTmaDesc", descriptor.base, tensor_map)
    yield from (Parameter(name, "i32", size) for size in descriptor.shape)
    yield from (Parameter(name, "i64", stride) for stride in descriptor.strides)
