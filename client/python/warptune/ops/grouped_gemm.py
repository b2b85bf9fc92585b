"""The matrix products of a mixture of experts."""

from __future__ import annotations

from warptune._open import kernel
from warptune._tensors import as_int32
from warptune._types import InvalidInput, Tensor
from warptune.ops._usage import explains_its_form


@explains_its_form()
def grouped_gemm(
    a: Tensor,
    b: Tensor,
    offsets: Tensor,
    *,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    epilogue: str = "none",
    scale_a: Tensor | None = None,
    scale_b: Tensor | None = None,
    block_scale_a: Tensor | None = None,
    block_scale_b: Tensor | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Multiplies the rows `a[offsets[e - 1]:offsets[e]]` by `b[e]`, as `torch._grouped_mm` does.

    `a` is [M, K], and `b` is [experts, K, N], or a transposed view of [experts, N, K]. `offsets` is
    int32, and only the device reads it. Rows past the last offset come out as zeros.

    The other arguments are those of the `gemm` template, with a row of `bias` for each expert.
    """
    shapes = [tuple(one.shape) for one in (a, b, offsets) if hasattr(one, "shape")]
    if len(shapes) == 3 and [len(shape) for shape in shapes] != [2, 3, 1]:
        raise InvalidInput(
            f"a, b and offsets must be [M, K], [EXPERTS, K, N] and [EXPERTS], not {shapes}"
        )
    offsets = as_int32(offsets)
    return kernel("grouped_gemm", epilogue=epilogue)(
        a, b, offsets, bias, residual, scale_a, scale_b, block_scale_a, block_scale_b, out=out
    )
