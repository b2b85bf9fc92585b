"""What is the same for every framework's tensors."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from warptune._types import InvalidInput, Tensor

DTYPES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "u16": "uint16",
    "i32": "int32",
    "u32": "uint32",
    "i64": "int64",
    "u64": "uint64",
    "bool": "bool",
}


def dtype_of(tensor: Tensor) -> str:
    """As templates spell it."""
    name = str(getattr(tensor.dtype, "name", tensor.dtype)).removeprefix("torch.")
    for ours, theirs in DTYPES.items():
        if name == theirs:
            return ours
    raise InvalidInput(f"no kernel takes the dtype {name}")


def converted(values: Tensor, dtype: str) -> Tensor:
    """An array of any framework, or a number or a list, in that dtype."""
    name, torch = DTYPES[dtype], sys.modules.get("torch")
    if torch is not None and isinstance(values, torch.Tensor):
        return values.detach().to(getattr(torch, name))
    import numpy

    values = values if hasattr(values, "astype") else numpy.asarray(values)
    if torch is not None and name not in numpy.sctypeDict:  # Only ml_dtypes gives NumPy these.
        return torch.tensor(numpy.asarray(values, "float64")).to(getattr(torch, name))
    return values.astype(name, copy=False)


def is_dense(shape: Sequence[int], strides: Sequence[int]) -> bool:
    expected = 1
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size > 1 and stride != expected:
            return False
        expected *= max(size, 1)
    return True


def as_int32(indices: Tensor) -> Tensor:
    """Kernels clamp their indices, so one that is too large must stay so."""
    if str(getattr(indices, "dtype", "")) not in ("int64", "torch.int64"):
        return indices
    return converted(indices.clip(-(2**31), 2**31 - 1), "i32")
