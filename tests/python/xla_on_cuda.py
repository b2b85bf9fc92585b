"""Checks of XLA's custom call on CUDA, which are run as those of on_cuda.py are."""

import ctypes
import json
import os
import sys

import numpy as np
from driver_tensors import PlainTensor
from numpy.testing import assert_array_equal, assert_raises
from on_cuda import ROW_SUMS, W, X, open_device
from xla_stand_in import Failure, Runtime

import warptune
from warptune import _native


def driver_xla():
    """On the last GPU, with a workspace. Only a launch on XLA's stream ends up in the graph."""
    device = open_device(open_device().driver.get("cuDeviceGetCount", kind=ctypes.c_int) - 1)
    driver = device.driver
    _native.name_for_xla(warptune.kernel(ROW_SUMS, deterministic=True), "sums")
    x, sums = PlainTensor(device, X[:1]), PlainTensor(device, np.zeros(1, np.float32))
    call = "sums", "*,*,,", [(x.address, x.shape)], [(sums.address, sums.shape)]
    with device:
        xla = Runtime("CUDA", device, stream := driver.get("cuStreamCreate", 1))
        xla.has_memory = False
        with assert_raises(Failure) as refused:
            xla.call(*call)
        assert refused.exception.args == (8, "no such memory")

        xla.has_memory, graph = True, ctypes.c_uint64()
        driver.call("cuStreamBeginCapture_v2", stream, 2)  # In this mode, XLA may allocate.
        xla.call(*call)
        driver.call("cuStreamEndCapture", stream, ctypes.byref(graph))
        assert len(xla.allocated) == 1 and xla.freed == xla.allocated
        assert sums.get() == 0
        driver.call("cuGraphLaunch", driver.get("cuGraphInstantiateWithFlags", graph, 0), stream)
        driver.call("cuStreamSynchronize", stream)
    assert sums.get() == X[0].sum() != 0


def jax_jit():
    """Between XLA's own kernels, in a loop, and with a workspace."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    gemm, row_sums = warptune.kernel("gemm"), warptune.kernel(ROW_SUMS, deterministic=True)
    for gpu in jax.devices("gpu"):
        x, w = jax.device_put((X, W), gpu)
        product = jax.jit(lambda x, w: gemm(2 * x, w) + 1)
        for _ in range(3):
            assert_array_equal(product(x, w), 2 * X @ W + 1)
        assert product(x, w).devices() == {gpu}
        sums = jax.jit(jax.vmap(lambda row: row_sums(row[None])[0]))(x)
        assert_array_equal(sums, X.sum(axis=1))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]() or {}))
