"""warptune.grouped_gemm, by NumPy's account."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from program import ROOT, Program

import warptune
from warptune.ops.grouped_gemm import grouped_gemm

M, N, K, EXPERTS = 60, 21, 130, 4
random = np.random.default_rng(0)
A, W, BIAS = (
    random.integers(-3, 4, shape).astype(np.float32)
    for shape in [(M, K), (EXPERTS, N, K), (EXPERTS, N)]
)
B = W.swapaxes(1, 2)


def products(ends, bias=0 * BIAS):
    c = np.zeros((M, N), np.float32)
    for expert, (begin, end) in enumerate(zip([0, *ends], ends, strict=False)):
        c[begin:end] = A[begin:end] @ B[expert] + bias[expert]
    return c


@pytest.mark.parametrize(
    ("offsets", "ends"),
    [
        ([15, 30, 45, 60], None),
        ([0, 59, 59, 60], None),
        ([1, 2, 2, 7], None),
        ([0, 0, 0, 0], None),
        ([-5, 20, 10, 30], [0, 20, 20, 30]),
        ([-(2**31), 9, 2**31 - 1, 12], [0, 9, 60, 60]),
    ],
)
def test_each_expert_takes_its_rows_and_the_rest_are_zeros(offsets, ends):
    out = np.full((M, N), np.nan, np.float32)
    grouped_gemm(A, B, np.int32(offsets), bias=BIAS, out=out)
    assert_array_equal(out, products(ends or offsets, BIAS))


def test_an_epilogue_gates_with_the_residual():
    offsets = [3, 3, 40, 60]
    gate = products(offsets)[::-1].copy()
    gated = grouped_gemm(
        A, B.copy(), np.int32(offsets), residual=gate, epilogue="relu(residual) * acc"
    )
    assert_array_equal(gated, np.maximum(gate, 0) * products(offsets))


def test_no_rows():
    assert grouped_gemm(A[:0], B, np.zeros(EXPERTS, np.int32)).shape == (0, N)


@pytest.mark.parametrize(
    ("b", "offsets", "message"),
    [
        (B, np.int16([1, 2, 3, 4]), "'offsets' is i16, and must be i32"),
        (B, np.int32([0, 1, 2, 3, 4]), "EXPERTS=4"),
        (B[0], np.int32([4]), r"\[EXPERTS, K, N\]"),
        (W, np.int32([1, 2, 3, 4]), "K=130"),
    ],
)
def test_refusals(b, offsets, message):
    with pytest.raises(warptune.InvalidInput, match=message):
        grouped_gemm(A, b, offsets)


GRAPH = """
import ctypes
import numpy as np
from on_cuda import StreamTensor, open_device
from warptune.ops.grouped_gemm import grouped_gemm

device = open_device()
call, get = device.driver.call, device.driver.get
ones, scales = np.ones((6, 8), np.float32), np.float32([1, 2, 3])[:, None, None]
values = ones, scales * np.ones((8, 8), np.float32), np.int32([2, 4, 6]), 0 * ones
a, b, offsets, c = (StreamTensor(device, one) for one in values)
grouped_gemm(a, b, offsets, out=c)
print(*c.get()[:, 0])
with device:
    StreamTensor.current = stream = get("cuStreamCreate", 1)
    graph = ctypes.c_uint64()
    call("cuStreamBeginCapture_v2", stream, 0)
    grouped_gemm(a, b, offsets, out=c)
    call("cuStreamEndCapture", stream, ctypes.byref(graph))
    others = np.int32([0, 1, 5])
    call("cuMemcpyHtoD_v2", offsets.address, others.ctypes.data, others.nbytes)
    call("cuGraphLaunch", get("cuGraphInstantiateWithFlags", graph, 0), stream)
    call("cuStreamSynchronize", stream)
print(*c.get()[:, 0])
"""


def test_a_graph_follows_new_offsets(python, tmp_path):
    emulated = {"WARPTUNE_EMULATE": "sm_80"}
    program = Program(tmp_path)
    try:
        path = f"import sys; sys.path.insert(0, {str(ROOT / 'tests/python')!r})"
        address = program.serve(env=emulated).address
        sums = python(path + GRAPH, WARPTUNE_ADDRESS=address, **emulated).split()
    finally:
        program.close()
    assert [float(one) / 8 for one in sums] == [1, 1, 2, 2, 3, 3] + [2, 3, 3, 3, 3, 0]
