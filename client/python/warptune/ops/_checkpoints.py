"""Reads the tensors that GPTQ's and AWQ's checkpoints have for a linear layer."""

from __future__ import annotations

from typing import NamedTuple

from warptune._tensors import converted, dtype_of
from warptune._types import InvalidInput, Tensor
from warptune.ops._codes import library_of, unpack

# What each format has subtracted from the zero points that it stores.
_GPTQ_OFFSETS = {"gptq": 1, "gptq_v2": 0}
# Where AWQ puts each of eight consecutive columns, among a word's nibbles.
_AWQ_NIBBLES = [0, 4, 1, 5, 2, 6, 3, 7]


class Layer(NamedTuple):
    """With a code in each byte, and a row for each output."""

    codes: Tensor
    scales: Tensor
    zeros: Tensor
    order: Tensor | None = None


def read_gptq(
    qweight: Tensor,
    qzeros: Tensor,
    scales: Tensor,
    g_idx: Tensor | None,
    bits: int,
    group_size: int | None,
    checkpoint_format: str,
) -> Layer:
    if checkpoint_format not in _GPTQ_OFFSETS:
        raise InvalidInput(f"checkpoint_format must be gptq or gptq_v2, not {checkpoint_format!r}")
    _check_words(qweight=qweight, qzeros=qzeros)
    codes, zeros = unpack(qweight.T, bits), unpack(qzeros, bits).T
    _check_groups(codes, scales, zeros, bits, group_size)
    # A zero point of 0 is stored as all ones in the older format, so the sum has to wrap.
    zeros = (zeros + _GPTQ_OFFSETS[checkpoint_format]) & (2**bits - 1)
    order = None if g_idx is None else _order_by_group(g_idx, codes.shape[1], group_size)
    return Layer(codes if order is None else codes[:, order], scales.T, zeros, order)


def read_awq(qweight: Tensor, qzeros: Tensor, scales: Tensor, group_size: int | None) -> Layer:
    def by_output(words: Tensor) -> Tensor:
        return unpack(words, 4).reshape(-1, 8)[:, _AWQ_NIBBLES].reshape(words.shape[0], -1).T

    _check_words(qweight=qweight, qzeros=qzeros)
    codes, zeros = by_output(qweight), by_output(qzeros)
    _check_groups(codes, scales, zeros, 4, group_size)
    return Layer(codes, scales.T, zeros)


def _check_words(**tensors: Tensor) -> None:
    for name, tensor in tensors.items():
        library_of(tensor)
        if dtype_of(tensor) != "i32" or tensor.ndim != 2 or 0 in tensor.shape:
            raise InvalidInput(
                f"{name} must be a matrix of int32, not {tuple(tensor.shape)} of {tensor.dtype}"
            )


def _check_groups(
    codes: Tensor, scales: Tensor, zeros: Tensor, bits: int, group_size: int | None
) -> None:
    n, k = codes.shape
    wanted = (-(-k // (group_size or k)), n)
    for name, shape in (("scales", scales.shape), ("qzeros", zeros.T.shape)):
        if tuple(shape) != wanted:
            raise InvalidInput(
                f"with {bits} bits and a group size of {group_size}, qweight has {n} outputs and "
                f"{k} inputs, so {name} must hold {wanted} numbers, not {tuple(shape)}"
            )


def _order_by_group(g_idx: Tensor, k: int, group_size: int | None) -> Tensor | None:
    """The inputs in an order that makes each group consecutive. None if they are so already."""
    if tuple(g_idx.shape) != (k,):
        raise InvalidInput(f"g_idx must have the shape ({k},), not {tuple(g_idx.shape)}")
    groups, wanted = g_idx.tolist(), [depth // (group_size or k) for depth in range(k)]
    if groups == wanted:
        return None
    if sorted(groups) != wanted:
        raise InvalidInput(
            f"g_idx must put {group_size or k} inputs in each group; it does not if an act-order "
            "layer has been split along its inputs"
        )
    return converted(library_of(g_idx).argsort(g_idx, stable=True), "i32")
