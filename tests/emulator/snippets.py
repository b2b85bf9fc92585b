"""Runs a few lines of CUDA, or one PTX instruction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytest
from driver_api import Array, CudaError, Device, Launch
from nvrtc_api import compile_source

PTX_HEADER = ".version 8.4\n.target sm_90a\n.address_size 64\n"


def run(
    device: Device,
    body: str,
    *arguments: Any,
    parameters: str = "int* out",
    before: str = "",
    bounds: str = "",
    **launch: Any,
) -> None:
    """The body's lines count from 1 in kernel.cu, and `t` is the thread's index."""
    source = f"""#include "ptx.cuh"
        {before}
        extern "C" __global__ void {bounds} kernel({parameters}) {{ const int t = threadIdx.x;
        #line 1
        {body.strip()} }}"""
    image = compile_source(source, architecture=device.architecture)
    device.run(Launch(image, "kernel", arguments, **launch))


def output(device: Device, body: str, count: int = 32, **options: Any) -> list[int]:
    """What the body leaves in `out`, which starts as zeros."""
    out = np.zeros(count, np.int32)
    run(device, body, out, **options)
    return list(out.tolist())


def finding(device: Device, status: int, body: str, *arguments: Any, **options: Any) -> str:
    with pytest.raises(CudaError) as caught:
        run(device, body, *(arguments or [np.zeros(32, np.int32)]), **options)
    assert caught.value.status == status, caught.value.text
    return caught.value.text


def evaluate(device: Device, code: str, result: Any, *inputs: Array | Sequence[int]) -> Array:
    """Runs `code` once for each element. It computes d from a, b, c and e, and may use p and q.

    A bare opcode takes the registers in that order. Lists of integers are 32 bits wide.
    """
    arrays = [
        np.ascontiguousarray(x) if isinstance(x, np.ndarray) else np.array(x).astype(np.uint32)
        for x in inputs
    ]
    out = np.zeros(len(arrays[0]), result)
    names = ["d", *"abce"[: len(arrays)]]
    if " " not in code:
        code += " " + ", ".join(names)
    lines = [".reg .pred p, q; .reg .b32 i; .reg .b64 at; mov.u32 i, %ctaid.x;"]
    lines += ["mad.lo.u32 i, i, 32, %tid.x;", f"setp.ge.u32 p, i, {len(out)}; @p ret;"]
    accesses = []
    for name, array in zip(names, [out, *arrays], strict=True):
        bits = 8 * array.itemsize
        lines.append(f".reg .b{max(bits, 16)} {name};")
        access = f"st.global.b{bits} [at], d" if name == "d" else f"ld.global.b{bits} {name}, [at]"
        accesses.append(
            f"ld.param.u64 at, [{name}_]; mad.wide.u32 at, i, {bits // 8}, at; {access};"
        )
    body = "\n".join([*lines, *accesses[1:], code + ";", accesses[0]])
    parameters = ", ".join(f".param .u64 {name}_" for name in names)
    text = f"{PTX_HEADER}.visible .entry kernel({parameters}) {{\n{body}\n}}"
    device.run(Launch(text.encode(), "kernel", [out, *arrays], grid=(-(-len(out) // 32),)))
    return out
