"""A Triton driver for the emulator. Triton compiles for it just as for the real card."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import torch
import triton
import triton.testing
from triton.backends.nvidia.driver import CudaDriver

from warptune.triton._emulator import Attribute, Emulator, TensorMap
from warptune.triton._host_memory import AddressSpace
from warptune.triton._launcher import Launcher
from warptune.triton._torch_cuda import DeviceInterface

# `do_bench` fills 100 ms of the device's time with rounds of flushing the cache and launching.
# Emulated times do not vary, so a flush takes so long that it settles for the fewest launches, 8.
_CACHE_FLUSH_MS = 100.0

_VERSION = tuple(int(part) for part in triton.__version__.split(".")[:2])


def activate(emulator: Emulator) -> None:
    interface = DeviceInterface(emulator)
    interface.stand_in_for_torch_cuda()
    triton.testing.do_bench_cudagraph = _do_bench_without_graph
    triton.runtime.Autotuner.check_disk_cache = _tune_without_disk_cache
    triton.runtime.driver.set_active(EmulatedDriver(emulator, interface))


class EmulatedDriver(CudaDriver):  # type: ignore[misc]
    def __init__(self, emulator: Emulator, interface: DeviceInterface) -> None:
        # The base class's constructor would link against libcuda.
        self._emulator = emulator
        self._interface = interface
        self.utils = _Utils(emulator)
        self.launcher_cls = functools.partial(Launcher, emulator, AddressSpace())
        self.get_device_capability = interface.get_device_capability
        self.get_current_device = interface.current_device
        self.set_current_device = interface.set_device

    @staticmethod
    def is_active() -> bool:
        return True

    def get_current_stream(self, device: Any = None) -> int:
        return 0

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cpu")

    def get_device_interface(self) -> DeviceInterface:
        return self._interface

    def get_empty_cache_for_benchmark(self) -> torch.Tensor:
        return torch.empty(0, dtype=torch.int)

    def clear_cache(self, cache: torch.Tensor) -> None:
        self._emulator.clock_ms += _CACHE_FLUSH_MS


class _Utils:
    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self.unload_module = emulator.unload

    def load_binary(self, name: str, binary: bytes, shared: int, device: int) -> tuple[int, ...]:
        loaded = self._emulator.load(binary, name, shared)
        return loaded if _VERSION >= (3, 4) else loaded[:-1]

    def get_device_properties(self, device: Any) -> dict[str, int]:
        attributes = self._emulator.attributes
        return {
            "max_shared_mem": attributes[Attribute.MAX_SHARED_BYTES_PER_BLOCK],
            "max_num_regs": attributes[Attribute.REGISTERS_PER_BLOCK],
            "multiprocessor_count": attributes[Attribute.MULTIPROCESSORS],
            "warpSize": attributes[Attribute.WARP_SIZE],
            "sm_clock_rate": attributes[Attribute.CLOCK_KHZ],
            "mem_clock_rate": attributes[Attribute.MEMORY_CLOCK_KHZ],
            "mem_bus_width": attributes[Attribute.MEMORY_BUS_BITS],
        }

    def set_printf_fifo_size(self, size: int) -> None:
        """The emulator prints at once, so it has no queue that could overflow."""

    # Triton 3.3 makes its descriptors through these two, and fixes their swizzle by convention.

    def fill_1d_tma_descriptor(self, data: int, size: int, box: int, item: int, out: int) -> None:
        self._fill(out, data, TensorMap(item // 2, [size], [], [box], swizzle=0))

    def fill_2d_tma_descriptor(
        self, data: int, rows: int, cols: int, box_rows: int, box_cols: int, item: int, out: int
    ) -> None:
        row_bytes = min(box_cols * item, 128)
        box, swizzle = [row_bytes // item, box_rows], (row_bytes // 32).bit_length()
        self._fill(out, data, TensorMap(item // 2, [cols, rows], [cols * item], box, swizzle))

    def _fill(self, out: int, data: int, layout: TensorMap) -> None:
        encoded = self._emulator.encode(layout, data)
        ctypes.memmove(out, encoded, len(encoded))


def _do_bench_without_graph(fn: Any, rep: float = 20, *rest: Any, **named: Any) -> Any:
    """A graph only takes the host's time out of a measurement, and emulated times have none."""
    return triton.testing.do_bench(fn, 0, rep, *rest, **named)


def _tune_without_disk_cache(tuner: Any, key: Any, configs: Any, benchmark: Any) -> bool:
    """Triton would store emulated times under the real card's key, and that card would use them."""
    benchmark()
    return False
