"""Scaled dot-product attention."""

from __future__ import annotations

from typing import Literal

from warptune._open import kernel
from warptune._types import InvalidInput, Tensor
from warptune.ops._broadcast import Shape

_NO_WINDOW = 2**30  # No sequence is longer.


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    causal: bool = False,
    align: Literal["bottom_right", "top_left"] = "bottom_right",
    scale: float | None = None,
    window: int | None = None,
    alibi_slopes: Tensor | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """softmax(scale q k^T) v, for [batch, heads, length, head size] as PyTorch takes them.

    `k` and `v` may have another length than `q`, and a divisor of its heads. A query that sees no
    key gives zeros.

        causal        a query sees no key after its position
        align         which positions the queries have, if the lengths differ: the last ones, as in
                      decoding, or with "top_left" the first, as PyTorch's `is_causal` has it
        scale         by default, 1 / sqrt(head size)
        window        a query sees only keys that are less than this far from its position
        alibi_slopes  float32, one for each head: what a logit loses for each key of that distance
    """
    if window is not None and window < 1:
        raise InvalidInput(f"window must be positive, or None for no limit, not {window}")
    shapes = getattr(q, "shape", ()), getattr(k, "shape", ()), getattr(v, "shape", ())
    if shapes[1] != shapes[2] or 0 in shapes[0] or 0 in shapes[1]:
        _check_shapes(*shapes)
    return kernel("attention", causal=bool(causal), align=align)(
        q,
        k,
        v,
        slopes=alibi_slopes,
        scale=scale,
        window=_NO_WINDOW if window is None else min(window, _NO_WINDOW),
        out=out,
    )


def _check_shapes(q: Shape, k: Shape, v: Shape) -> None:
    """The template would repeat a lone key or value, and sets no conditions on an empty result."""
    if k[-2:-1] != v[-2:-1]:
        raise InvalidInput(f"k is {tuple(k)} and v is {tuple(v)}, which differ in KEYS")
    heads, *shared = [shape[-3] if len(shape) > 2 else 1 for shape in (q, k, v)]
    if any([count != heads and (count == 0 or heads % count != 0) for count in shared]):
        raise InvalidInput(f"HEADS % KV_HEADS must be 0: q has {heads} heads, and k and v {shared}")
