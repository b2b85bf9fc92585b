"""Checks of the package on CUDA. `on_cuda.py CHECK` runs one, and prints its findings as JSON.

Those that start with `driver` need no framework, and so also run on the emulator.
"""

import ctypes
import json
import os
import sys
import timeit
import types
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

import warptune
from warptune._constants import of_immutable
from warptune._frameworks import Adapter

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/emulator"))

from driver_api import Device, Driver  # noqa: E402
from driver_tensors import PlainTensor, StreamTensor, stand_in_for_cupy  # noqa: E402

ROW_SUMS = ROOT / "tests/data/row_sums"
X = np.random.default_rng(0).integers(-3, 4, (24, 40)).astype(np.float32)
W = np.random.default_rng(1).integers(-3, 4, (40, 32)).astype(np.float32)


def open_device(ordinal=0):
    emulated = "WARPTUNE_EMULATE" in os.environ
    library = Path(warptune.__file__).parents[2] / "lib/libwarptune_emulator.so"
    return Device(Driver.hardware(library if emulated else "libcuda.so.1"), ordinal)


def refusal(call):
    try:
        call()
    except (TypeError, ValueError) as error:
        return str(error)
    raise AssertionError("the call was not refused")


def driver_dlpack():
    """On the last GPU, while no context is current."""
    device = open_device(open_device().driver.get("cuDeviceGetCount", kind=ctypes.c_int) - 1)
    gemm = warptune.kernel("gemm", epilogue="relu")
    for offset in (0, 1):
        x, w = PlainTensor(device, X, offset), PlainTensor(device, W)
        device.driver.call("cuCtxSetCurrent", 0)
        assert_array_equal(gemm(x, w).get(), np.maximum(X @ W, 0))
    assert x.streams == [1], "the producer was not told to use the default stream"

    sums = PlainTensor(device, np.zeros(1, np.float32))
    warptune.kernel(ROW_SUMS, deterministic=True)(PlainTensor(device, X[:1]), out=sums)
    assert sums.get() == X[0].sum()
    # The answer comes from the host's copy, so it holds only if the device's elements were read.
    rows, answer = PlainTensor(device, X[:2], 1), X[:2].sum(axis=1)
    assert warptune.kernel(ROW_SUMS).tune(rows, budget=1, reference=lambda x: answer).verified

    assert "framework" in refusal(lambda: gemm(x, StreamTensor(device, W)))
    assert "cpu" in refusal(lambda: gemm(x, W))
    return {"kernel": gemm.prepare(x, w).kernel}


def driver_streams():
    """A launch that the current stream captures has no effect until the graph runs."""
    device, gemm = open_device(), warptune.kernel("gemm")
    driver = device.driver
    sys.modules["cupy"] = cupy = stand_in_for_cupy(device)
    for kind in (StreamTensor, cupy.ndarray):
        x, w, y = kind(device, X), kind(device, W), kind(device, np.zeros((24, 32), np.float32))
        assert_array_equal(gemm(x, w).get(), X @ W)
        with device:
            StreamTensor.current = stream = driver.get("cuStreamCreate", 1)
            graph = ctypes.c_uint64()
            driver.call("cuStreamBeginCapture_v2", stream, 0)
            gemm(x, w, out=y)
            driver.call("cuStreamEndCapture", stream, ctypes.byref(graph))
            assert not y.get().any()
            driver.call(
                "cuGraphLaunch", driver.get("cuGraphInstantiateWithFlags", graph, 0), stream
            )
            driver.call("cuStreamSynchronize", stream)
        StreamTensor.current = 0
        assert_array_equal(y.get(), X @ W)


def driver_constants():
    """What is prepared during a capture is ready at once, and outlasts a change for the graph."""
    device, add = open_device(), warptune.kernel(ROOT / "tests/data/reversed", constant=True)
    driver = device.driver
    Adapter.constant_of = lambda self, tensor: of_immutable(tensor)  # These cannot be watched.
    x, w, y = (StreamTensor(device, row) for row in (X[0], X[1], X[2]))
    scratch = StreamTensor(device, np.zeros(1024, np.uint8))  # as a framework's pool would give
    pool = types.SimpleNamespace(empty=lambda *_, **__: scratch, uint8=np.uint8)
    x.__array_namespace__ = lambda: pool
    with device:
        StreamTensor.current = stream = driver.get("cuStreamCreate", 1)
        graph = ctypes.c_uint64()
        driver.call("cuStreamBeginCapture_v2", stream, 0)
        add(x, w, out=y)
        driver.call("cuStreamEndCapture", stream, ctypes.byref(graph))
        StreamTensor.current = 0
        driver.call("cuMemsetD8_v2", w.address, 0, X[1].nbytes)
        assert_array_equal(add(x, w, out=y).get(), X[0] + X[1, ::-1])

        of_immutable(w).changed()
        assert_array_equal(add(x, w, out=y).get(), X[0])
        driver.call("cuGraphLaunch", driver.get("cuGraphInstantiateWithFlags", graph, 0), stream)
        driver.call("cuStreamSynchronize", stream)
    assert_array_equal(y.get(), X[0] + X[1, ::-1])


def driver_negative_strides():
    """Attention takes any stride, so it would follow a huge one."""
    device = open_device()
    sys.modules["cupy"] = cupy = stand_in_for_cupy(device)
    for dtype in (np.float32, np.float16):
        q, k = (cupy.ndarray(device, np.zeros_like(X, dtype)) for _ in range(2))
        v = cupy.ndarray(device, X.astype(dtype)).flipped()
        assert_array_equal(warptune.attention(q, k, v, window=1).get(), X[::-1])


def torch_operands(dtype="bfloat16", shape=(512, 256, 384)):
    """Their product is exact."""
    import torch

    m, k, n = shape
    x, w = torch.randint(-1, 2, (m, k)), torch.randint(-1, 2, (n, k))
    return torch, *(one.to("cuda", getattr(torch, dtype)) for one in (x, w.T))


def torch_eager():
    gemm = warptune.kernel("gemm")
    for dtype in ("float32", "float16", "bfloat16"):
        torch, x, w = torch_operands(dtype)
        assert torch.equal(gemm(x, w), x @ w)
        assert torch.equal(gemm(x[:, 1:], w[1:]), x[:, 1:] @ w[1:])
    assert "cpu" in refusal(lambda: gemm(x, w.cpu()))

    _, x, w = torch_operands(shape=(16, 16, 16))
    y = gemm(x, w)
    calls = {"out=": lambda: gemm(x, w, out=y), "new": lambda: gemm(x, w), "torch": lambda: x @ w}
    return {
        f"{name} us": min(timeit.repeat(one, number=500)) / 500e-6 for name, one in calls.items()
    }


def torch_side_stream():
    """The input is written late on the side stream, so a launch elsewhere would read zeros."""
    torch, x, w = torch_operands()
    for gemm in (warptune.kernel("gemm"), warptune.torch.op("gemm")):
        late = torch.zeros_like(x)
        gemm(late, w)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(200_000_000)
            y = gemm(late.copy_(x), w)
        torch.cuda.synchronize()
        assert torch.equal(y, x @ w)


def torch_graph():
    """With a workspace, and with a shape that is first met during the capture."""
    torch, x, w = torch_operands()
    gemm, row_sums = warptune.kernel("gemm"), warptune.kernel(ROW_SUMS, deterministic=True)
    gemm(x, w), row_sums(x[:, :37])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y, sums, fewer = gemm(x, w), row_sums(x[:, :37]), gemm(x[:500], w)
    for _ in range(2):
        x.copy_(torch_operands()[1])
        graph.replay()
        assert torch.equal(y, x @ w) and torch.equal(fewer, y[:500])
        assert torch.equal(sums, x[:, :37].float().sum(1))


def torch_compile():
    torch, x, w = torch_operands()
    gemm = warptune.torch.op("gemm", epilogue="relu")
    torch.library.opcheck(gemm, (x, w))
    for mode in ("default", "reduce-overhead"):
        compiled = torch.compile(lambda x, w: gemm(-x, w) * 2, fullgraph=True, mode=mode)
        for _ in range(3):
            assert torch.equal(compiled(x, w), (-x @ w).relu() * 2)


def torch_accelerate():
    import torch
    from torch import nn

    model = nn.Sequential(nn.LayerNorm(4096), nn.Linear(4096, 4096), nn.RMSNorm(4096))
    model.to("cuda", torch.bfloat16)
    x = torch.randn(8, 4096, device="cuda", dtype=torch.bfloat16)
    with torch.no_grad():
        expected = model(x)
        warptune.torch.accelerate(model, x, time_s=5)
        torch.testing.assert_close(model(x), expected, rtol=2**-5, atol=2**-5)
    return {"report": str(warptune.torch.report(model)).splitlines()}


def cupy_arrays():
    import cupy

    gemm = warptune.kernel("gemm")
    with cupy.cuda.Stream(non_blocking=True):
        x, w = cupy.asarray(X), cupy.asarray(W)
        assert_array_equal(gemm(x, w).get(), X @ W)
        assert_array_equal(gemm(x[::-1], w).get(), X[::-1] @ W)
        assert_array_equal(warptune.kernel(ROW_SUMS)(x).get(), X.sum(axis=1))


def jax_arrays():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    x, w = jax.device_put((X, W), jax.devices("gpu")[0])
    y = warptune.kernel("gemm")(2 * x, w)
    assert y.devices() == x.devices()
    assert_array_equal(y + 1, 2 * X @ W + 1)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]() or {}))
