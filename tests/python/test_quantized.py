"""quantize() and quantized_linear() on NumPy's arrays."""

import warnings

import numpy as np
import pytest

import warptune
from warptune.ops.quantized import QuantizedWeight, quantize, quantized_linear


def draw(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(("k", "group_size"), [(576, 128), (64, 32), (30, 128), (330, None)])
def test_no_weight_moves_by_more_than_half_a_step(k, group_size, bits, symmetric):
    weight = draw(7, k) * np.float32(10) ** np.arange(-3, 4, dtype=np.float32)[:, None]
    weight[1], weight[2], weight[3, ::3] = 0, abs(weight[2]), 0
    quantized = quantize(weight, bits, group_size, symmetric)
    assert quantized.shape == (7, k) and quantized.codes.nbytes == 7 * k * bits // 8
    assert (quantized.zeros is None) == symmetric
    restored = quantized.dequantize()
    assert (restored[weight == 0] == 0).all()
    for start in range(0, k, group_size or k):
        group = np.s_[:, start : start + (group_size or k)]
        low, high = weight[group].min(1).clip(max=0), weight[group].max(1).clip(min=0)
        step = (2 * np.maximum(-low, high) if symmetric else high - low) / (2**bits - 1)
        assert (abs(restored - weight)[group].max(1) <= 0.5001 * step).all()


def test_the_layout_is_as_documented():
    weight = QuantizedWeight(
        codes=np.array([[0x21, 0xF0]], np.uint8),
        scales=np.array([[0.5]], np.float16),
        zeros=np.array([[2]], np.uint8),
        order=np.array([2, 0, 3, 1], np.int32),
        bits=4,
        group_size=None,
    )
    assert weight.dequantize().tolist() == [[0, 6.5, -0.5, -1]]
    assert weight._replace(zeros=None, order=None).dequantize().tolist() == [[-3.5, -3, -4, 3.5]]


@pytest.fixture(scope="module")
def layer():
    return quantize(draw(75, 576))


def test_products_are_as_exact_as_in_f32(layer):
    """A few huge activations, as language models have, must not cost the rest their digits."""
    x = draw(2, 2, 576) * np.array([1e-20, 1, 1e20, 1], np.float32).reshape(2, 2, 1)
    x[0, 1, 100], x[1, 1] = 3000, abs(x[1, 1]) + 1.9999
    matrix = layer.dequantize().astype(np.float64)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # as when each call has to pack the weight
        got = quantized_linear(x, layer)
    assert got.shape == (2, 2, 75) and got.dtype == np.float32
    sizes = np.linalg.norm(x.astype(np.float64), axis=-1, keepdims=True)
    assert (abs(got - x @ matrix.T) < 4e-6 * sizes).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_reaches_its_own_row(layer, bad):
    x = draw(4, 576)
    x[1, 575], x[2] = bad, 0
    got = quantized_linear(x, layer)
    assert not np.isfinite(got[1]).any() and (got[2] == 0).all()
    np.testing.assert_allclose(got[::3], x[::3] @ layer.dequantize().T, atol=1e-4)


def test_epilogue_bias_residual_and_out():
    weight = quantize(draw(33, 101).astype(np.float16), bits=8, group_size=None, symmetric=True)
    x, bias, residual, out = draw(101), draw(33), draw(33, seed=1), np.empty(33, np.float32)
    assert quantized_linear(x, weight, bias, epilogue="relu", residual=residual, out=out) is out
    wanted = np.maximum(weight.dequantize() @ x + bias, 0) + residual
    np.testing.assert_allclose(out, wanted, atol=1e-4)


REFUSED = {
    "bits must be 4 or 8": (draw(4, 64), {"bits": 3}),
    "group_size must be one of": (draw(4, 96), {"group_size": 48}),
    "K must be even": (draw(4, 33), {}),
    r"matrix of floats, not \(64,\)": (draw(64), {}),
    r"matrix of floats, not \(4, 0\)": (draw(4, 0), {}),
    "of int8": (np.ones((4, 64), np.int8), {}),
    "NaN or an infinity": (np.array([[1, np.nan]]), {}),
    "an infinity": (np.array([[1, -np.inf]]), {"symmetric": True}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_quantised_is_refused(message):
    weight, options = REFUSED[message]
    with pytest.raises(warptune.InvalidInput, match=message):
        quantize(weight, **options)


def test_operands_that_do_not_go_together_are_refused(layer):
    with pytest.raises(warptune.InvalidInput, match="'codes' is"):
        quantized_linear(draw(1, 512), layer)
    with pytest.raises(warptune.InvalidInput, match="'scales' is"):
        quantized_linear(draw(1, 576), layer._replace(group_size=64))
    with pytest.raises(TypeError, match="expected a QuantizedWeight"):
        quantized_linear(draw(1, 576), draw(75, 576))
