"""What `torch.cuda` would say of the emulated device, for the libraries that ask."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from warptune.triton._emulator import Attribute, Emulator

_CYCLES_PER_EVENT = 100  # As in the emulator's own events. So no measured time is zero.

# `is_available` is not among them: a program that it says yes to makes tensors on "cuda".
_FUNCTIONS = (
    "current_device",
    "current_stream",
    "default_stream",
    "device_count",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "is_bf16_supported",
    "is_current_stream_capturing",
    "set_device",
    "synchronize",
)


class DeviceInterface:
    """Has the names of `torch.cuda`. There is one device, whichever is asked for."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self.Event = type("Event", (_Event,), {"emulator": emulator})

    def stand_in_for_torch_cuda(self) -> None:
        for name in _FUNCTIONS:
            setattr(
                torch.cuda, name, _outside_torch(getattr(self, name), getattr(torch.cuda, name))
            )
        for name, stand_in in (("Event", self.Event), ("device", self.device)):
            setattr(torch.cuda, name, stand_in)

    class device(torch.cuda.device):
        def __init__(self, device: Any) -> None:
            self.idx = self.prev_idx = -1  # To PyTorch, this means that there is nothing to do.

    def current_device(self) -> int:
        return 0

    def current_stream(self, device: Any = None) -> _Stream:
        return _Stream()

    default_stream = current_stream

    def device_count(self) -> int:
        return 1

    def get_device_capability(self, device: Any = None) -> tuple[int, int]:
        return self._emulator.capability

    def get_device_name(self, device: Any = None) -> str:
        return self._emulator.name

    def get_device_properties(self, device: Any = None) -> SimpleNamespace:
        attributes = self._emulator.attributes
        return SimpleNamespace(
            name=self._emulator.name,
            major=attributes[Attribute.MAJOR],
            minor=attributes[Attribute.MINOR],
            total_memory=self._emulator.memory_bytes,
            multi_processor_count=attributes[Attribute.MULTIPROCESSORS],
            warp_size=attributes[Attribute.WARP_SIZE],
            max_threads_per_block=attributes[Attribute.MAX_THREADS_PER_BLOCK],
            max_threads_per_multi_processor=attributes[Attribute.THREADS_PER_MULTIPROCESSOR],
            regs_per_multiprocessor=attributes[Attribute.REGISTERS_PER_MULTIPROCESSOR],
            shared_memory_per_block=attributes[Attribute.SHARED_BYTES_PER_BLOCK],
            shared_memory_per_block_optin=attributes[Attribute.MAX_SHARED_BYTES_PER_BLOCK],
            shared_memory_per_multiprocessor=attributes[Attribute.SHARED_BYTES_PER_MULTIPROCESSOR],
            L2_cache_size=attributes[Attribute.L2_BYTES],
            clock_rate=attributes[Attribute.CLOCK_KHZ],
            memory_clock_rate=attributes[Attribute.MEMORY_CLOCK_KHZ],
            memory_bus_width=attributes[Attribute.MEMORY_BUS_BITS],
            is_integrated=0,
            is_multi_gpu_board=0,
        )

    def is_bf16_supported(self, including_emulation: bool = True) -> bool:
        return including_emulation or self._emulator.capability >= (8, 0)

    def is_current_stream_capturing(self) -> bool:
        return False

    def set_device(self, device: Any) -> None:
        """There is no other to choose."""

    def synchronize(self, device: Any = None) -> None:
        """A launch has ended when it returns."""


class _Event(torch.Event):
    """Reads the emulator's clock, which only Triton's launches move."""

    emulator: Emulator
    _time_ms: float | None = None

    def __new__(cls, *flags: bool, **named_flags: bool) -> _Event:
        return super().__new__(cls, device="cpu")

    def __init__(self, *flags: bool, **named_flags: bool) -> None:
        pass

    def record(self, stream: Any = None) -> None:
        self.emulator.clock_ms += _CYCLES_PER_EVENT / self.emulator.attributes[Attribute.CLOCK_KHZ]
        self._time_ms = self.emulator.clock_ms

    def elapsed_time(self, end_event: Any) -> float:
        if self._time_ms is None or end_event._time_ms is None:
            raise RuntimeError("both events must have been recorded")
        return float(end_event._time_ms - self._time_ms)

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass

    def wait(self, stream: Any = None) -> None:
        pass


class _Stream:
    cuda_stream = 0

    def synchronize(self) -> None:
        pass


def _outside_torch(answer: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch itself gets the true answer, or it would go on to start CUDA."""

    @functools.wraps(original)
    def ask(*arguments: Any, **keywords: Any) -> Any:
        asker = sys._getframe(1).f_globals.get("__name__", "")
        function = original if asker.partition(".")[0] == "torch" else answer
        return function(*arguments, **keywords)

    return ask
