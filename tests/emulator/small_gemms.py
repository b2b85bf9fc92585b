"""Launches of the two tensor-core GEMMs in kernels/. A `bug` is one of their macros."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from anchor import Trial
from driver_api import Array, Launch, TensorMap
from nvrtc_api import compile_file


def _problem(m: int, n: int, k: int) -> tuple[Array, Array, Array, Array]:
    random = np.random.default_rng(0)
    a, b = (random.integers(-4, 5, (rows, k)).astype(np.float16) for rows in (m, n))
    return a, b, np.full((m, n), np.nan, np.float32), a.astype(float) @ b.T


def ampere_gemm(shape: Sequence[int], bug: str = "NONE", output: str = "CUBIN") -> Trial:
    m, n, k = shape
    a, b, c, expected = _problem(m, n, k)
    image = compile_file("ampere_gemm.cu", f"-D{bug}", architecture=80, output=output)
    arguments = (a, b, c, np.int32(m), np.int32(n), np.int32(k))
    return Trial(Launch(image, "gemm", arguments, (-(-m // 64), -(-n // 64)), (128,)), c, expected)


def hopper_gemm(shape: Sequence[int], bug: str = "NONE", output: str = "CUBIN") -> Trial:
    m, n, k = shape
    a, b, c, expected = _problem(m, n, k)
    image = compile_file("hopper_gemm.cu", f"-D{bug}", output=output)
    maps = (TensorMap(a, (64, 64), 128), TensorMap(b, (16, 64), 128), TensorMap(c, (64, 16)))
    grid = (-(-m // 64), -(-n // 16))
    return Trial(Launch(image, "gemm", (*maps, np.int32(k)), grid, (160,)), c, expected)
