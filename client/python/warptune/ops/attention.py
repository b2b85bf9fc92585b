"""Scaled dot-product attention, on padded batches, packed sequences and paged caches."""

from __future__ import annotations

from typing import Any, Literal

from warptune._open import kernel
from warptune._tensors import as_int32
from warptune._types import InvalidInput, Tensor
from warptune.ops._broadcast import Shape
from warptune.ops._usage import explains_its_form

_NO_WINDOW = 2**30  # No sequence is longer.
_LARGEST_CAP = 1e30  # Kernels divide by it in f32.


@explains_its_form("scaled_dot_product_attention")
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
    mask: Tensor | None = None,
    lengths: Tensor | None = None,
    softcap: float | None = None,
    return_lse: bool = False,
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
        mask          broadcast to [batch, heads, queries, keys]: booleans, true where a query may
                      see a key, or numbers of q's dtype to add to the logits
        lengths       integers, one for each sequence: how many of its keys count. The rest are
                      never read, and the queries' positions follow that number
        softcap       each scaled product x becomes softcap * tanh(x / softcap)
        return_lse    also return each query's log of the sum of exp(logit), in float32
    """
    shapes = _shape(q), _shape(k), _shape(v)
    if shapes[1] != shapes[2] or 0 in shapes[0] or 0 in shapes[1]:
        _check_shapes(*shapes)
    options = {} if mask is None else _mask_options(mask, *shapes[:2])
    if return_lse:
        options["lse"] = True
    return kernel("attention", causal=bool(causal), align=align, **options)(
        q,
        k,
        v,
        slopes=alibi_slopes,
        scale=scale,
        window=_checked_window(window),
        mask=mask,
        lengths=None if lengths is None else as_int32(lengths),
        cap=None if softcap is None else _checked_cap(softcap),
        out=out,
    )


@explains_its_form()
def packed_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    query_offsets: Tensor,
    key_offsets: Tensor | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    window: int | None = None,
    alibi_slopes: Tensor | None = None,
    softcap: float | None = None,
    return_lse: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Attention within sequences that lie end to end, in tensors of [tokens, heads, head size].

    Sequence `i` has the queries from `query_offsets[i]` up to `query_offsets[i + 1]`, and its keys
    likewise. Without `key_offsets`, they are the same tokens. A sequence's last query is level with
    its last key, and a query that is in no sequence gives zeros. The log-sum-exp is
    [heads, tokens]. The other arguments are those of `attention()`.
    """
    _check_layout(q, k, v, ("tokens", "heads", "head size"))
    if key_offsets is None and _shape(q)[:1] != _shape(k)[:1]:
        raise InvalidInput(f"q has {q.shape[0]} tokens and k has {k.shape[0]}, so give key_offsets")
    query_offsets = as_int32(query_offsets)
    return kernel("packed_attention", causal=bool(causal), lse=bool(return_lse))(
        q,
        k,
        v,
        query_offsets,
        query_offsets if key_offsets is None else as_int32(key_offsets),
        slopes=alibi_slopes,
        scale=scale,
        window=_checked_window(window),
        cap=None if softcap is None else _checked_cap(softcap),
        out=out,
    )


@explains_its_form()
def paged_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    page_table: Tensor,
    lengths: Tensor,
    query_offsets: Tensor | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    window: int | None = None,
    alibi_slopes: Tensor | None = None,
    softcap: float | None = None,
    return_lse: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Attention over caches `k` and `v` of [pages, page size, heads, head size].

    Sequence `i` has `lengths[i]` keys, which fill the pages `page_table[i]` in order. The page size
    is a power of two. `q` is [tokens, heads, head size], and holds the last tokens of each sequence
    in turn: equally many, such as one in decoding, or else as `query_offsets` says. That and the
    other arguments are as in `packed_attention()`.
    """
    _check_layout(q, k, v, ("pages", "page size", "heads", "head size"))
    return kernel("paged_attention", causal=bool(causal), lse=bool(return_lse))(
        q,
        k,
        v,
        as_int32(page_table),
        as_int32(lengths),
        query_offsets=None if query_offsets is None else as_int32(query_offsets),
        slopes=alibi_slopes,
        scale=scale,
        window=_checked_window(window),
        cap=None if softcap is None else _checked_cap(softcap),
        out=out,
    )


def _shape(tensor: Tensor) -> Shape:
    return getattr(tensor, "shape", ())


def _checked_window(window: int | None) -> int:
    if window is not None and window < 1:
        raise InvalidInput(f"window must be positive, or None for no limit, not {window}")
    return _NO_WINDOW if window is None else min(window, _NO_WINDOW)


def _checked_cap(softcap: float) -> float:
    if not 0 < softcap <= _LARGEST_CAP:
        raise InvalidInput(
            f"softcap must be positive and finite, or None for no cap, not {softcap}"
        )
    return softcap


def _mask_options(mask: Tensor, q: Shape, k: Shape) -> dict[str, Any]:
    """The template would repeat a lone head, query or key to suit the mask."""
    heads, queries, _ = (1, 1, 1, *q)[-3:]
    logits, own = (heads, queries, (1, 1, *k)[-2]), (1, 1, 1, *_shape(mask))[-3:]
    if any([size != 1 and size != wanted for size, wanted in zip(own, logits, strict=True)]):
        raise InvalidInput(
            f"mask is {tuple(mask.shape)}, which does not broadcast to the heads, queries and keys "
            f"{logits}"
        )
    dtype = str(getattr(mask, "dtype", ""))
    if "int" in dtype:
        raise InvalidInput(f"mask must be boolean, or additive in q's dtype, not {mask.dtype}")
    options: dict[str, Any] = {"mask": "bool" if dtype.endswith("bool") else "additive"}
    if own[0] != 1:
        options["mask_per_head"] = True
    return options


def _check_layout(q: Tensor, k: Tensor, v: Tensor, key_axes: tuple[str, ...]) -> None:
    """The template would take other ranks and sizes for broadcasts."""
    if len(_shape(q)) != 3:
        raise InvalidInput(f"q must be [tokens, heads, head size], not {tuple(_shape(q))}")
    if len(_shape(k)) != len(key_axes) or _shape(k) != _shape(v):
        raise InvalidInput(
            f"k and v must both be [{', '.join(key_axes)}], not {tuple(_shape(k))} and "
            f"{tuple(_shape(v))}"
        )


def _check_shapes(q: Shape, k: Shape, v: Shape) -> None:
    """The template would repeat a lone key or value, and sets no conditions on an empty result."""
    if k[-2:-1] != v[-2:-1]:
        raise InvalidInput(f"k is {tuple(k)} and v is {tuple(v)}, which differ in KEYS")
    heads, *shared = [shape[-3] if len(shape) > 2 else 1 for shape in (q, k, v)]
    if any([count != heads and (count == 0 or heads % count != 0) for count in shared]):
        raise InvalidInput(f"HEADS % KV_HEADS must be 0: q has {heads} heads, and k and v {shared}")
