"""What is prepared from a constant is kept. A write behind warptune's back shows that."""

import ctypes
import gc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from program import ROOT

import warptune
from warptune import _constants

REVERSED = ROOT / "tests/data/reversed"
X = np.zeros(5, np.float32)


def frozen(values):
    array = np.array(values, np.float32)
    array.setflags(write=False)
    return array


def test_a_read_only_array_is_prepared_once_for_each_scalar_and_view():
    add, w = warptune.kernel(REVERSED, constant=True), frozen(range(10))
    assert_array_equal(add(X, w[:5]), [4, 3, 2, 1, 0])
    assert_array_equal(add(X, w[5:]), [9, 8, 7, 6, 5])
    assert_array_equal(add(X, w[::2]), [8, 6, 4, 2, 0])
    assert_array_equal(add(X, w[5:], factor=2), [18, 16, 14, 12, 10])

    ctypes.memset(w.ctypes.data, 0, w.nbytes)
    assert_array_equal(add(X + 1, w[:5]), [5, 4, 3, 2, 1])
    assert_array_equal(warptune.kernel(REVERSED)(X, w[:5]), X)


def test_an_array_that_can_change_is_prepared_at_every_call():
    add, w = warptune.kernel(REVERSED, constant=True), frozen(range(5))
    add(X, w)
    w.setflags(write=True)
    view = w[:]
    view.setflags(write=False)
    for value, given in ((1, w), (2, view)):
        w[:] = value
        with pytest.warns(RuntimeWarning, match="setflags"):
            assert_array_equal(add(X, given), X + value)
    w.setflags(write=False)
    assert_array_equal(add(X, w), X + 2)


def test_one_packing_serves_every_number_of_rows_and_goes_with_its_array():
    random, before = np.random.default_rng(0), len(_constants._kept)
    w = frozen(random.standard_normal((130, 70)))
    for rows, epilogue in ((1, "none"), (40, "relu")):
        x = random.standard_normal((rows, 70), np.float32)
        gemm = warptune.kernel("gemm", constant_b=True, epilogue=epilogue)
        assert gemm.prepare(x, w.T).kernel == "cpu_constant"
        expected = np.maximum(x @ w.T, 0 if epilogue == "relu" else -np.inf)
        assert_allclose(gemm(x, w.T), expected, atol=1e-4)
    assert w.nbytes <= _constants.of_numpy(w.T).bytes < 1.2 * w.nbytes
    del w
    gc.collect()
    assert len(_constants._kept) <= before
