"""Linear layers whose weights have 4 or 8 bits."""

from __future__ import annotations

from typing import Literal, NamedTuple

from warptune._open import kernel
from warptune._tensors import converted, dtype_of
from warptune._types import InvalidInput, Tensor
from warptune.ops._checkpoints import Layer, read_awq, read_gptq
from warptune.ops._codes import constant_copy, library_of, pack, unpack
from warptune.ops._usage import explains_its_form

_GROUP_SIZES = (32, 64, 128, 256, 512, 1024)
_SCALE_DTYPES = ("f32", "f16", "bf16")


class QuantizedWeight(NamedTuple):
    """An [N, K] matrix whose elements are `(code - zero point) * scale`.

    Along a row, each `group_size` codes share a scale and a zero point. The last may be short.
    """

    codes: Tensor  # uint8 [N, K * bits / 8]; of two in a byte, the first has the low bits
    scales: Tensor  # float32, float16 or bfloat16 [N, groups]
    zeros: Tensor | None  # uint8 [N, groups]; None if all are 2 ** (bits - 1)
    order: Tensor | None  # int32 [K]: the column that each of a row's codes is for, if not its own
    bits: int
    group_size: int | None  # None makes each row one group

    @property
    def shape(self) -> tuple[int, int]:
        return self.codes.shape[0], self.codes.shape[1] * 8 // self.bits

    def dequantize(self) -> Tensor:
        """The [N, K] matrix, in float32."""
        levels = _in_groups(converted(unpack(self.codes, self.bits), "f32"), self.group_size)
        middle = 2 ** (self.bits - 1)
        levels -= middle if self.zeros is None else (self.zeros & (2 * middle - 1))[..., None]
        levels *= converted(self.scales, "f32")[..., None]
        n, k = self.shape
        matrix = levels.reshape(n, -1)[:, :k]
        return matrix if self.order is None else matrix[:, self.order.argsort()]

    @classmethod
    def from_gptq(
        cls,
        qweight: Tensor,
        qzeros: Tensor,
        scales: Tensor,
        g_idx: Tensor | None = None,
        *,
        bits: int,
        group_size: int | None,
        checkpoint_format: Literal["gptq", "gptq_v2"] = "gptq",
    ) -> QuantizedWeight:
        """From a layer's tensors in a GPTQ checkpoint, and these keys of its configuration."""
        size = _checked_format(bits, group_size)
        layer = read_gptq(qweight, qzeros, scales, g_idx, bits, size, checkpoint_format)
        return _assembled(layer, bits, size)

    @classmethod
    def from_awq(
        cls, qweight: Tensor, qzeros: Tensor, scales: Tensor, *, group_size: int | None
    ) -> QuantizedWeight:
        """From a layer's tensors in a 4-bit AWQ checkpoint whose `version` is "gemm"."""
        size = _checked_format(4, group_size)
        return _assembled(read_awq(qweight, qzeros, scales, size), 4, size)


def quantize(
    weight: Tensor, bits: int = 4, group_size: int | None = 128, symmetric: bool = False
) -> QuantizedWeight:
    """Rounds an [N, K] weight of PyTorch or NumPy to the nearest of 2 ** bits levels.

    Each group's levels are evenly spaced over its range, and one of them is zero. With `symmetric`,
    that range is centred on zero, and no zero points are stored. Scales have the weight's dtype.
    """
    library, group_size = library_of(weight), _checked_format(bits, group_size)
    dtype = dtype_of(weight)
    if dtype not in (*_SCALE_DTYPES, "f64") or weight.ndim != 2 or 0 in weight.shape:
        raise InvalidInput(
            f"a weight must be a matrix of floats, not {tuple(weight.shape)} of {weight.dtype}"
        )
    n, k = weight.shape
    groups, last = _in_groups(converted(weight, "f32"), group_size), 2**bits - 1
    below, above = -library.amin(groups, -1).clip(max=0), library.amax(groups, -1).clip(min=0)
    steps = library.maximum(below, above) / (last / 2) if symmetric else below / last + above / last
    if not library.isfinite(steps).all():
        raise InvalidInput("a weight that has a NaN or an infinity cannot be quantised")

    # Codes are chosen for the scales as they are stored. A group of zeros has the scale 0.
    scales = converted(steps, "f32" if dtype == "f64" else dtype)
    steps = library.where(scales == 0, 1, converted(scales, "f32"))
    zeros = library.full_like(steps, 2 ** (bits - 1)) if symmetric else below / steps
    zeros = zeros.round().clip(0, last)
    codes = ((groups / steps[..., None]).round() + zeros[..., None]).clip(0, last)
    layer = Layer(converted(codes, "u8").reshape(n, -1)[:, :k], scales, converted(zeros, "u8"))
    return _assembled(layer, bits, group_size)


@explains_its_form()
def quantized_linear(
    x: Tensor,
    weight: QuantizedWeight,
    bias: Tensor | None = None,
    *,
    epilogue: str = "none",
    residual: Tensor | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """As `torch.nn.functional.linear` of `weight.dequantize()`. The result has the dtype of `x`.

    `epilogue` and `residual` are those of the `gemm` template.
    """
    if not isinstance(weight, QuantizedWeight):
        raise TypeError(f"expected a QuantizedWeight, not {type(weight).__name__}; see quantize()")
    codes, scales, zeros, order, bits, group_size = weight
    return kernel(
        "quantized_gemm",
        bits=bits,
        group_size=group_size or 0,
        scale_dtype=dtype_of(scales),
        epilogue=epilogue,
    )(x, codes, scales, zeros, order, bias, residual, out=out)


def _checked_format(bits: int, group_size: int | None) -> int | None:
    """Returns the group size. Checkpoints write -1 for a whole row."""
    if bits not in (4, 8):
        raise InvalidInput(f"bits must be 4 or 8, not {bits!r}")
    if group_size not in (*_GROUP_SIZES, None, -1):
        raise InvalidInput(
            f"group_size must be one of {_GROUP_SIZES}, or None for whole rows, not {group_size!r}"
        )
    return None if group_size == -1 else group_size


def _in_groups(matrix: Tensor, group_size: int | None) -> Tensor:
    """[N, groups, group_size], with zeros at the end of a short group."""
    library, (n, k) = library_of(matrix), matrix.shape
    size = min(group_size or k, k)
    if k % size:
        matrix = library.concatenate([matrix, library.zeros_like(matrix[:, : -k % size])], 1)
    return matrix.reshape(n, -1, size)


def _assembled(layer: Layer, bits: int, group_size: int | None) -> QuantizedWeight:
    if layer.codes.shape[1] * bits % 8:
        raise InvalidInput(f"with 4 bits, K must be even, not {layer.codes.shape[1]}")
    if dtype_of(layer.scales) not in _SCALE_DTYPES:
        raise InvalidInput(f"scales must be float32, float16 or bfloat16, not {layer.scales.dtype}")
    symmetric = bool((layer.zeros == 2 ** (bits - 1)).all())
    return QuantizedWeight(
        constant_copy(pack(layer.codes, bits)),
        constant_copy(layer.scales),
        None if symmetric else constant_copy(layer.zeros),
        None if layer.order is None else constant_copy(layer.order),
        bits,
        group_size,
    )
