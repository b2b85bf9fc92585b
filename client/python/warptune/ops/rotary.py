"""Rotary position embedding."""

from __future__ import annotations

from warptune._open import kernel
from warptune._types import InvalidInput, Tensor
from warptune.ops._broadcast import Shape
from warptune.ops._dtypes import is_wider
from warptune.ops._usage import explains_its_form


@explains_its_form()
def rotary(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor | None = None,
    *,
    interleaved: bool = False,
    per_pair: bool = False,
    heads_first: bool = True,
) -> Tensor:
    """`x * cos + rotate_half(x) * sin`, as transformers' `apply_rotary_pos_emb` for one tensor.

    `x` is [batch, heads, tokens, head size], and the tables are [batch, tokens, width]. The batch
    may be left out. If the width is less than the head size, the rest of each head is copied. The
    tables have the dtype of `x`, or are float32.

        positions    [batch, tokens], int64 or int32: each token's row of tables that are
                     [rows, width]. One that is outside them counts as the nearest row
        interleaved  neighbours form the pairs, as in GPT-J, and not the two halves of the width
        per_pair     the tables have one entry for both elements of a pair, so they are half as wide
        heads_first  if false, `x` and the result are [batch, tokens, heads, head size]
    """
    _check_shapes(x.shape, cos.shape, sin.shape, positions, per_pair, heads_first)
    narrow_positions = positions is not None and getattr(positions.dtype, "itemsize", 8) == 4
    turn = kernel(
        "rotary",
        interleaved=bool(interleaved),
        per_pair=bool(per_pair),
        table_dtype="f32" if is_wider(cos, x) else "same",
        position_dtype="i32" if narrow_positions else "i64",
    )
    if heads_first:
        return turn(x, cos, sin, positions)
    return turn(x.swapaxes(-3, -2), cos, sin, positions).swapaxes(-3, -2)


def _check_shapes(
    x: Shape, cos: Shape, sin: Shape, positions: Tensor | None, per_pair: bool, heads_first: bool
) -> None:
    """The template would repeat a lone token, even of `x`, and so hide a mistake."""
    if len(x) not in (3, 4):
        raise InvalidInput(f"x is {tuple(x)}, and needs heads, tokens and perhaps a batch")
    if cos != sin or len(cos) < 2 or (positions is not None and len(cos) > 2):
        wanted = "[tokens, width], perhaps with a batch" if positions is None else "[rows, width]"
        raise InvalidInput(f"cos is {tuple(cos)} and sin is {tuple(sin)}; both must be {wanted}")
    width = 2 * cos[-1] if per_pair else cos[-1]
    if width % 2 != 0 or not 0 < width <= x[-1]:
        raise InvalidInput(f"the tables turn {width} elements, which must be pairs among {x[-1]}")

    given = cos[:-1] if positions is None else positions.shape
    tokens = x[-2] if heads_first else x[-3]
    batch_fits = len(given) == 2 and len(x) == 4 and (given[0] == 1 or given[0] == x[0])
    if not (len(given) == 1 or batch_fits) or given[-1] != tokens:
        what = "the tables' rows" if positions is None else "the positions"
        raise InvalidInput(f"{what} are {tuple(given)}, and x has the tokens {(*x[:-3], tokens)}")
