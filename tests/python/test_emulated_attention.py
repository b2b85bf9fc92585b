"""Attention on an emulated GPU, with strides and contents that generated inputs do not have."""

import numpy as np
import pytest
from program import ROOT, Program

import warptune

PRELUDE = """
import ctypes
import numpy as np
import warptune
from on_cuda import PlainTensor, open_device

device, random = open_device(), np.random.default_rng(0)

def strided(values, keys, head_size):
    tensor = PlainTensor(device, values)
    view = tensor.managed.tensor
    tensor.shape = (*values.shape[:2], keys, head_size)
    view.shape = (ctypes.c_int64 * 4)(*tensor.shape)
    view.strides = (ctypes.c_int64 * 4)(*(step // values.itemsize for step in values.strides))
    return tensor
"""

DECODE = """
for keys, row_stride in [(5, 32), (400, 32), (400, 33)]:
    q = random.standard_normal((1, 4, 1, 32)).astype(np.float16)
    cache = random.standard_normal((1, 1, 410, row_stride)).astype(np.float16)
    out = PlainTensor(device, np.zeros_like(q))
    operands = PlainTensor(device, q), *[strided(cache, keys, 32)] * 2
    warptune.attention(*operands, out=out)
    seen = cache[..., :keys, :32].astype(float)
    weights = np.exp(q @ seen.swapaxes(-1, -2) / 32**0.5)
    want = weights @ seen / weights.sum(-1, keepdims=True)
    np.testing.assert_allclose(out.get(), want, atol=2e-3)
    print(warptune.kernel("attention").prepare(*operands, out=out).kernel)
"""

PREFILL = """
q = random.standard_normal((1, 64, 70, 64)).astype(np.float16)
cache = random.standard_normal((1, 2, 40, 64)).astype(np.float16)
for heads, flat_axis in [(1, 0), (1, 1), (2, 1)]:
    kv = strided(cache[:, :heads], 40, 64)
    kv.managed.tensor.strides[flat_axis] = 0
    out = PlainTensor(device, np.zeros_like(q))
    operands = PlainTensor(device, q), kv, kv
    warptune.attention(*operands, out=out)
    seen = cache[:, :1].astype(float)
    weights = np.exp(q @ seen.swapaxes(-1, -2) / 8)
    want = weights @ seen / weights.sum(-1, keepdims=True)
    np.testing.assert_allclose(out.get(), want, atol=2e-3)
    print(warptune.kernel("attention").prepare(*operands, out=out).kernel)
"""


def kernels_chosen(python, folder, script):
    emulated = {"WARPTUNE_EMULATE": "sm_90a"}
    program = Program(folder)
    try:
        path = f"import sys; sys.path.insert(0, {str(ROOT / 'tests/python')!r})"
        address = program.serve(env=emulated).address
        return python(path + PRELUDE + script, WARPTUNE_ADDRESS=address, **emulated).split()
    finally:
        program.close()


@pytest.mark.heavy
def test_a_growing_cache_and_unaligned_rows(python, tmp_path):
    assert kernels_chosen(python, tmp_path, DECODE) == ["split_mma", "split_mma", "portable"]


@pytest.mark.heavy
def test_tma_takes_a_stride_of_0_only_on_an_axis_of_size_1(python, tmp_path):
    assert kernels_chosen(python, tmp_path, PREFILL) == ["hopper", "hopper", "mma"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("dtype", "queries"), [("float16", 3), ("float32", 3), ("float32", 35)], ids=str
)
def test_nan_past_a_length_stays_out_of_mma_split_and_portable(dtype, queries):
    random, lengths = np.random.default_rng(0), np.array([37, 5], np.int32)
    q = random.standard_normal((2, queries, 1, 16)).astype(dtype)
    cache = random.standard_normal((2, 48, 1, 16)).astype(dtype)
    want = np.empty(q.shape)
    for i, length in enumerate(lengths):
        cache[i, length:] = np.nan
        seen = cache[i, :length, 0].astype(float)
        weights = np.exp(q[i, :, 0] @ seen.T / 4)
        want[i, :, 0] = weights @ seen / weights.sum(-1, keepdims=True)

    kv = cache.swapaxes(1, 2)
    got = warptune.kernel("attention").emulate(q.swapaxes(1, 2), kv, kv, lengths=lengths)
    np.testing.assert_allclose(got.swapaxes(1, 2), want, atol=2e-3)

    pages, table = cache.reshape(12, 8, 1, 16), np.arange(12, dtype=np.int32).reshape(2, 6)
    got = warptune.kernel("paged_attention").emulate(
        q.reshape(-1, 1, 16), pages, pages, table, lengths
    )
    np.testing.assert_allclose(got.reshape(q.shape), want, atol=2e-3)
