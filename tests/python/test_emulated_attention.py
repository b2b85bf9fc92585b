"""warptune.attention on an emulated GPU, where the caller's strides choose the kernel."""

import pytest
from program import ROOT, Program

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
