"""Kernels on NumPy's arrays. Small whole numbers make every result exact."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from program import ROOT

import warptune

SCALE = ROOT / "examples/scale"
ACCUMULATE = ROOT / "tests/data/accumulate"
ROW_SUMS = ROOT / "tests/data/row_sums"


def whole(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def placed_at(offset_bytes, array):
    memory = np.zeros(array.nbytes + 64, np.uint8)
    start = -memory.ctypes.data % 16 + offset_bytes
    placed = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    placed[...] = array
    return placed


def as_field(array):
    records = np.zeros(array.shape, [("value", array.dtype), ("flag", np.uint8)])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "every other": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "column-major": np.asfortranarray,
    "off by an element": lambda array: placed_at(array.itemsize, array),
    "off by a byte": lambda array: placed_at(1, array),
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "field of a record": as_field,
}


def test_gemm_with_an_epilogue():
    x, w, bias = whole(40, 33), whole(33, 50), whole(50)
    y = warptune.kernel("gemm", epilogue="relu")(x, w, bias=bias)
    assert type(y) is np.ndarray
    assert_array_equal(y, np.maximum(x @ w + bias, 0), strict=True)


def test_leading_axes_follow_matmul():
    gemm = warptune.kernel("gemm")
    for x, w in [(whole(2, 3, 7, 33), whole(33, 50)), (whole(2, 40, 33), whole(2, 33, 50))]:
        assert_array_equal(gemm(x, w), x @ w, strict=True)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats(dtype):
    x = whole(100, dtype=dtype)
    assert_array_equal(warptune.kernel(SCALE)(x, 2), x + x, strict=True)


@pytest.mark.parametrize("arrange", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_of_every_operand(arrange):
    gemm = warptune.kernel("gemm")
    x, w = whole(40, 40), whole(40, 40) + np.eye(40, k=1, dtype=np.float32)
    assert_array_equal(gemm(arrange(x), w), x @ w)
    assert_array_equal(gemm(x, arrange(w)), x @ w)
    out = arrange(np.full_like(x, np.nan))
    assert gemm(x, w, out=out) is out
    assert_array_equal(out, x @ w)


def test_a_broadcast_input():
    x, w = np.broadcast_to(whole(33), (40, 33)), whole(33, 50)
    assert_array_equal(warptune.kernel("gemm")(x, w), x @ w)


def test_a_transposed_weight_becomes_the_other_layout():
    x, w = whole(2, 256), whole(64, 256)
    gemm = warptune.kernel("gemm")
    assert gemm.prepare(x, w.T).kernel == "cpu_dot"  # It takes only layout=nt.
    assert_array_equal(gemm(x, w.T), x @ w.T)


def test_empty_tensors():
    gemm = warptune.kernel("gemm")
    assert gemm(whole(0, 33), whole(33, 50)).shape == (0, 50)
    with pytest.raises(warptune.InvalidInput):
        gemm(whole(40, 0), whole(0, 50))


def test_scalars_change_between_calls():
    scale, x = warptune.kernel(SCALE), whole(100)
    for factor in (2, 0.5, np.float32(3), np.int64(-1), True):
        assert_array_equal(scale(x, factor=factor), x * float(factor))


@pytest.mark.parametrize("arrange", [np.copy, LAYOUTS["every other"]])
def test_in_place_arguments_and_several_outputs(arrange):
    total, x = arrange(np.ones(9, np.float32)), whole(9)
    pairs, negative = warptune.kernel(ACCUMULATE, signs=True)(total, x, 3)
    assert_array_equal(total, 1 + 3 * x)
    assert_array_equal(pairs, np.repeat(x, 2), strict=True)
    assert_array_equal(negative, (x < 0).astype(np.int32), strict=True)

    assert warptune.kernel(ACCUMULATE)(total, x, -3).shape == (18,)
    assert_array_equal(total, np.ones(9))
    assert (
        warptune.kernel(ACCUMULATE, signs=True)(total, -x, 0, out=(None, negative))[1] is negative
    )
    assert_array_equal(negative, x > 0)


def test_run_time_strides_a_strided_output_and_a_workspace():
    x = whole(5, 40)[:, :37]
    sums = warptune.kernel(ROW_SUMS, deterministic=True)(x)
    assert sums.strides == (8,)
    assert_array_equal(sums, x.sum(axis=1))


def read_only(array):
    array.flags.writeable = False
    return array


class WithUnits(np.ndarray):
    def __array_ufunc__(self, *arguments, **named):
        return NotImplemented


X, W = whole(40, 40), whole(40, 50)


@pytest.mark.parametrize(
    ("inputs", "named", "error", "message"),
    [
        ((X, W.T), {}, ValueError, "50"),
        ((X, W.astype(np.float16)), {}, ValueError, "f16"),
        ((X.astype(float), W.astype(float)), {}, ValueError, "f64"),
        ((X.astype(np.complex64), W), {}, ValueError, "complex64"),
        ((X.astype(object), W), {}, ValueError, "object"),
        ((X,), {}, ValueError, "'b'"),
        ((X, W), {"bias": whole(40)}, ValueError, "bias"),
        ((X, W), {"out": whole(50, 40)}, ValueError, "'c'"),
        ((X, W), {"out": whole(40, 50, dtype=np.float16)}, ValueError, "f16"),
        ((X, W), {"out": read_only(whole(40, 50))}, ValueError, "read-only"),
        ((X, W), {"out": W}, ValueError, "overlap"),
        ((X.reshape((1,) * 8 + X.shape), W), {}, ValueError, "8 axes"),
        ((X.tolist(), W), {}, TypeError, "not list"),
        ((np.ma.masked_less(X, 0), W), {}, TypeError, "mask"),
        ((X.view(WithUnits), W), {}, TypeError, "own rules"),
        ((X, W), {"a": X}, TypeError, "twice"),
        ((X, W), {"bais": X}, TypeError, "no argument 'bais'"),
        ((X, W), {"out": (X, X)}, TypeError, "outputs"),
        ((X,) * 9, {}, TypeError, "at most 8"),
    ],
)
def test_bad_calls_raise(inputs, named, error, message):
    with pytest.raises(error, match=message):
        warptune.kernel("gemm")(*inputs, **named)


def test_bad_scalars_raise():
    accumulate, x = warptune.kernel(ACCUMULATE), whole(9)
    for factor, error in [(0.5, TypeError), ("3", TypeError), (2**40, ValueError)]:
        with pytest.raises(error):
            accumulate(x.copy(), x, factor)


def test_bad_templates_and_options_raise():
    with pytest.raises(warptune.InvalidInput, match="gemm"):
        warptune.kernel("gemn")
    with pytest.raises(warptune.InvalidInput, match="layout"):
        warptune.kernel("gemm", layuot="nt")


class Exporter:
    """All that DLPack asks for."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__

    def __dlpack__(self, **options):
        raise NotImplementedError

    def __dlpack_device__(self):
        return 1, 0


class OldExporter(Exporter):
    def __init__(self, array):
        self.__dlpack__ = lambda stream: array.__dlpack__()


@pytest.mark.parametrize("wrap", [Exporter, OldExporter])
def test_any_dlpack_tensor(wrap):
    x, y = whole(100), whole(100)
    references = sys.getrefcount(x)
    warptune.kernel(SCALE)(wrap(x), 2, out=wrap(y))
    assert_array_equal(y, 2 * x)
    assert sys.getrefcount(x) == references
    with pytest.raises(warptune.InvalidInput, match="pass out="):
        warptune.kernel(SCALE)(wrap(x), 2)


def test_dlpack_read_only_flag():
    x = read_only(whole(100))
    assert_array_equal(warptune.kernel(SCALE)(Exporter(x), 2, out=whole(100)), 2 * x)
    with pytest.raises(warptune.InvalidInput, match="read-only"):
        warptune.kernel(SCALE)(whole(100), 2, out=Exporter(x))


def test_calls_leak_no_references():
    gemm, x, w, out = warptune.kernel("gemm"), whole(40, 80)[:, ::2], whole(40, 50), whole(40, 50)
    before = [sys.getrefcount(one) for one in (gemm, x, w, out)]
    for _ in range(10):
        gemm(x, w, out=out)
        with pytest.raises(ValueError):
            gemm(w, x)
    assert [sys.getrefcount(one) for one in (gemm, x, w, out)] == before
    result = gemm(x, w)
    assert sys.getrefcount(result) == 2


def test_threads_share_a_kernel():
    gemm, w = warptune.kernel("gemm"), whole(140, 150)

    def multiply(rows):
        x = whole(rows, 140)
        expected = x @ w
        return all(np.array_equal(gemm(x, w), expected) for _ in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(multiply, [40, 41, 42, 43] * 2))


def test_a_kernel_can_be_copied_and_pickled():
    gemm = warptune.kernel("gemm", epilogue="relu")
    for twin in (copy.deepcopy(gemm), pickle.loads(pickle.dumps(gemm))):
        assert_array_equal(twin(X, W, whole(50)), np.maximum(X @ W + whole(50), 0))
