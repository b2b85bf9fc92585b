#!/usr/bin/env python3
"""Tunes an OpenCL kernel through PyOpenCL. With PoCL, it needs no GPU."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

import warptune

SOURCE = """
kernel void transpose(global float* out, global const float* in, int rows, int columns) {
  local float tile[TILE][TILE + 1];
  const int x = get_local_id(0), left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
  for (int y = get_local_id(1); y < TILE; y += ROWS) {
    if (top + y < rows && left + x < columns) tile[y][x] = in[(top + y) * columns + left + x];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int y = get_local_id(1); y < TILE; y += ROWS) {
    if (left + y < columns && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
  }
}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)


@functools.cache
def build(tile: int, rows: int) -> cl.Kernel:
    program = cl.Program(context, SOURCE).build([f"-DTILE={tile}", f"-DROWS={rows}"])
    return cl.Kernel(program, "transpose")


def on_the_device(run: Callable[[], Any]) -> float:
    """The kernel's own time, without that of the launch."""
    event = run().events[-1]
    event.wait()
    return float(event.profile.end - event.profile.start) * 1e-9


@warptune.autotune(
    space={"tile": [16, 32], "rows": [4, 16, 32]},
    constraints=["rows <= tile"],
    key=lambda a: {"M": a.shape[0], "N": a.shape[1], "opencl_device": queue.device.name},
    reference=lambda a: a.get().T,
    measure=on_the_device,
    versions=[SOURCE, queue.device.driver_version],
)
def transpose(a: Any, *, tile: int, rows: int) -> Any:
    m, n = a.shape
    out: Any = cl_array.empty(queue, (n, m), np.float32)
    threads = -(-n // tile) * tile, -(-m // tile) * rows
    arguments = out.data, a.data, np.int32(m), np.int32(n)
    out.add_event(build(tile, rows)(queue, threads, (tile, rows), *arguments, wait_for=a.events))
    return out


def main() -> None:
    matrix = np.random.default_rng(0).random((300, 500), np.float32)
    a = cl_array.to_device(queue, matrix)
    np.testing.assert_array_equal(transpose(a).get(), matrix.T)
    choice = transpose.lookup(a)
    print(f"{queue.device.name}: {choice.config}, {choice.time_us:.0f} us")


if __name__ == "__main__":
    main()
