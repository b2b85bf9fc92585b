"""Long formulas, masks, mixed dtypes and means, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warptune


def draw(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def test_a_sum_of_200_terms_is_added_from_the_left():
    # Small terms are lost beside the large ones, so any other order gives other bits.
    terms = {"a": draw(33) * 1e4, "b": draw(2, 33), "c": draw(3, 2, 33) / 100}
    text = "a" + "".join(f" {'+-'[i % 7 > 3]} {'bca'[i % 3]}" for i in range(199))
    assert_array_equal(warptune.fused(text)(**terms), eval(text, {}, terms), strict=True)


@pytest.mark.parametrize("axis", [None, 1, 2])
def test_a_mean_is_divided_before_it_is_rounded(axis):
    x = 5000 + 500 * draw(2, 37, 65, dtype=np.float16)  # Every sum would overflow.
    want = x.mean(axis, dtype=float).astype(np.float16)
    assert_allclose(warptune.reduce(x, "mean", axis), want, rtol=2**-10, strict=True)


def test_the_mean_of_a_formula_along_a_long_row():
    x = draw(3, 40_001)
    assert_allclose(warptune.fused("x * x", "mean")(x), np.mean(x * x, -1, float), rtol=1e-6)


def test_what_a_mask_hides_does_not_reach_the_result():
    x, keep = draw(2, 3, 77, dtype=np.float16), draw(2, 1, 77) > 0
    x = np.where(keep, x, np.nan)
    masked = warptune.fused("where(keep, x, fill)")
    assert_array_equal(masked(keep, x, -np.inf), np.where(keep, x, -np.inf), strict=True)


def test_masks_alone_give_f32():
    a, b = draw(5, 77) > 0, draw(77) > 0
    want = (a & ~b).sum(-1, np.float32)
    assert_array_equal(warptune.fused("a and not b", "sum")(a, b), want, strict=True)


def test_integers_keep_their_high_bits():
    steps, rates = (
        np.array([[0], [-7], [2**20 + 1], [2**40]]),
        2 ** -np.arange(33, dtype=np.float32),
    )
    got = warptune.fused("sin(step * rate)")(steps, rates)
    assert got.dtype == np.float32
    assert_allclose(got, np.sin(steps * rates.astype(float)), rtol=3e-7)


def test_a_dtype_option_at_its_default_is_no_part_of_the_problem():
    x = draw(1, 1, 512)
    with warptune.tuning(budget=1):
        assert warptune.fused("a - b")(x, x[::-1]).shape == x.shape
    found = warptune.lookup("fused", {"N": 512}, expression="a - b", dtype0="same")
    assert found.match == "exact"
