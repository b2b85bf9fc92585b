"""gemm's fp8 and its long batches, by NumPy's account."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn
from numpy.testing import assert_array_equal

import warptune

random = np.random.default_rng(0)


def test_a_batch_above_65535():
    a, b = (random.integers(-3, 4, (70001, *ends)).astype(np.float32) for ends in [(2, 3), (3, 1)])
    assert_array_equal(warptune.kernel("gemm")(a, b), a @ b)


def test_every_fp8_code_has_its_value():
    codes = np.arange(256, dtype=np.uint8).view(float8_e4m3fn)[None]
    one, scales = np.ones((1, 1), float8_e4m3fn), np.ones(256, np.float32)
    c = warptune.kernel("gemm")(one, codes, scale_a=scales[:1], scale_b=scales)
    assert_array_equal(c.astype(np.float32), codes.astype(np.float32))


def test_block_scales_as_a_checkpoint_has_them():
    """Weights and their scales are N x K. Powers of two keep every sum exact."""
    m, n, k = 3, 130, 300
    x, w = (random.integers(-3, 4, (rows, k)).astype(np.float32) for rows in (m, n))
    of_x, of_w = (np.float32(2.0 ** random.integers(-2, 3, (rows, 3))) for rows in (m, 2))
    fp8 = x.astype(float8_e4m3fn), w.astype(float8_e4m3fn).T
    c = warptune.kernel("gemm")(*fp8, block_scale_a=of_x, block_scale_b=of_w.T)

    x *= of_x.repeat(128, 1)[:, :k]
    w *= of_w.repeat(128, 0).repeat(128, 1)[:n, :k]
    assert_array_equal(c.astype(np.float32), (x @ w.T).astype(bfloat16).astype(np.float32))


def test_block_scales_are_only_for_fp8():
    x, scale = np.ones((2, 2), np.float32), np.ones((2, 1), np.float32)
    with pytest.raises(warptune.InvalidInput, match="f8e4m3"):
        warptune.kernel("gemm")(x, x, block_scale_a=scale, block_scale_b=scale[:1])
