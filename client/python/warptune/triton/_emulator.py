"""The emulator's library, as a device that runs kernels on this process's memory."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from warptune import _program
from warptune._types import Error, InvalidInput, KernelError, KernelHang

Dim3 = tuple[int, int, int]

TENSOR_MAP_BYTES = 128

_TIMEOUT = 702  # A CUDA status.
_DEFAULT_SHARED_BYTES = 48 << 10
_MAX_PORTABLE_CLUSTER = 8


class Attribute(IntEnum):
    """CUdevice_attribute."""

    MAX_THREADS_PER_BLOCK = 1
    SHARED_BYTES_PER_BLOCK = 8
    WARP_SIZE = 10
    REGISTERS_PER_BLOCK = 12
    CLOCK_KHZ = 13
    MULTIPROCESSORS = 16
    MEMORY_CLOCK_KHZ = 36
    MEMORY_BUS_BITS = 37
    L2_BYTES = 38
    THREADS_PER_MULTIPROCESSOR = 39
    MAJOR = 75
    MINOR = 76
    SHARED_BYTES_PER_MULTIPROCESSOR = 81
    REGISTERS_PER_MULTIPROCESSOR = 82
    MAX_SHARED_BYTES_PER_BLOCK = 97


class _FunctionAttribute(IntEnum):
    MAX_THREADS = 0
    LOCAL_BYTES = 3
    REGISTERS = 4
    MAX_DYNAMIC_SHARED_BYTES = 8
    LARGE_CLUSTERS = 14


class Loaded(NamedTuple):
    module: int
    function: int
    registers: int
    spilled_words: int
    max_threads: int


class Range(NamedTuple):
    """The host's memory at `data`, which a kernel sees at `address`."""

    address: int
    bytes: int
    data: int


@dataclass(frozen=True)
class Launch:
    grid: Dim3  # In blocks.
    threads: int
    cluster: Dim3
    shared_bytes: int
    overlaps: bool  # It is a programmatic dependent launch.
    cooperative: bool


@dataclass(frozen=True)
class TensorMap:
    """The arguments of cuTensorMapEncodeTiled but the address, innermost dimension first."""

    data_type: int
    sizes: Sequence[int]
    stride_bytes: Sequence[int]  # Of all dimensions but the first.
    box: Sequence[int]
    swizzle: int
    fills_nan: bool = False


_Finder = ctypes.CFUNCTYPE(None, c_uint64, POINTER(c_uint64))


class _HostLaunch(ctypes.Structure):
    """As in emulator/driver/host_api.cc."""

    _fields_ = (
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("cluster", c_uint32 * 3),
        ("dynamic_shared_bytes", c_uint32),
        ("overlaps", c_bool),
        ("cooperative", c_bool),
        ("parameters", POINTER(c_char_p)),
        ("find", _Finder),
        ("max_instructions", c_uint64),
        ("cancelled", POINTER(c_bool)),
    )


class Emulator:
    """The first emulated device. Any thread may use it."""

    def __init__(self, architecture: str, max_instructions: int) -> None:
        self.architecture = architecture
        self.max_instructions = max_instructions
        self.clock_ms = 0.0  # The emulated time that all launches so far have taken.

        if not (path := _program.emulator()):
            raise Error("the emulator is missing from this installation; set WARPTUNE_EMULATOR")
        self._library = ctypes.CDLL(path)
        self._call("cuInit", 0)
        self.attributes = {
            which: self._get(c_int, "cuDeviceGetAttribute", which, 0) for which in Attribute
        }
        self.capability = (self.attributes[Attribute.MAJOR], self.attributes[Attribute.MINOR])
        running = "sm_{}{}".format(*self.capability)
        if not architecture.startswith(running):
            raise InvalidInput(f"this process already emulates {running}")
        name = ctypes.create_string_buffer(256)
        self._call("cuDeviceGetName", name, len(name), 0)
        self.name = name.value.decode()
        self.memory_bytes = self._get(c_uint64, "cuDeviceTotalMem_v2", 0)
        self._context = self._get(c_void_p, "cuDevicePrimaryCtxRetain", 0)
        self._unwanted_modules: list[int] = []

    def load(self, binary: bytes, name: str, shared_bytes: int) -> Loaded:
        self._call("cuCtxSetCurrent", c_void_p(self._context))
        while self._unwanted_modules:
            self._call("cuModuleUnload", c_void_p(self._unwanted_modules.pop()))
        module = self._get(c_void_p, "cuModuleLoadData", binary)
        handle = self._get(c_void_p, "cuModuleGetFunction", c_void_p(module), name.encode())
        function = c_void_p(handle)
        if shared_bytes > _DEFAULT_SHARED_BYTES:
            which = _FunctionAttribute.MAX_DYNAMIC_SHARED_BYTES
            self._call("cuFuncSetAttribute", function, which, shared_bytes)

        def attribute(which: _FunctionAttribute) -> int:
            return self._get(c_int, "cuFuncGetAttribute", which, function)

        return Loaded(
            module,
            handle,
            registers=attribute(_FunctionAttribute.REGISTERS),
            spilled_words=attribute(_FunctionAttribute.LOCAL_BYTES) // 4,
            max_threads=attribute(_FunctionAttribute.MAX_THREADS),
        )

    def unload(self, module: int) -> None:
        """It waits for the next load, since the garbage collector may ask during a launch."""
        self._unwanted_modules.append(module)

    def encode(self, layout: TensorMap, address: int) -> bytes:
        rank = len(layout.sizes)
        buffer = ctypes.create_string_buffer(2 * TENSOR_MAP_BYTES)
        aligned = ctypes.addressof(buffer) + -ctypes.addressof(buffer) % TENSOR_MAP_BYTES
        no_interleave = no_l2_promotion = 0
        self._call("cuCtxSetCurrent", c_void_p(self._context))
        self._call(
            "cuTensorMapEncodeTiled",
            c_void_p(aligned),
            layout.data_type,
            rank,
            c_uint64(address),
            (c_uint64 * rank)(*layout.sizes),
            (c_uint64 * rank)(*layout.stride_bytes),
            (c_uint32 * rank)(*layout.box),
            (c_uint32 * rank)(*[1] * rank),
            no_interleave,
            layout.swizzle,
            no_l2_promotion,
            layout.fills_nan,
        )
        return ctypes.string_at(aligned, TENSOR_MAP_BYTES)

    def run(
        self,
        function: int,
        launch: Launch,
        parameters: Sequence[bytes],
        find: Callable[[int], Range | None],
    ) -> None:
        """Runs a kernel, which has ended when this returns or raises.

        `find` gives the memory that an address is in or has strayed from.
        """
        if launch.cluster[0] * launch.cluster[1] * launch.cluster[2] > _MAX_PORTABLE_CLUSTER:
            which = _FunctionAttribute.LARGE_CLUSTERS
            self._call("cuFuncSetAttribute", c_void_p(function), which, 1)
        errors: list[Exception] = []
        cancelled, cycles, ended = c_bool(), c_uint64(), threading.Event()

        def answer(address: int, fields: Any) -> None:
            try:
                fields[0], fields[1], fields[2] = find(address) or (0, 0, 0)
            except Exception as error:
                errors.append(error)

        request = _HostLaunch(
            launch.grid,
            (launch.threads, 1, 1),
            launch.cluster,
            launch.shared_bytes,
            launch.overlaps,
            launch.cooperative,
            (c_char_p * (len(parameters) + 1))(*parameters),
            _Finder(answer),
            self.max_instructions,
            ctypes.pointer(cancelled),
        )

        def work() -> None:
            try:
                handle = c_void_p(function)
                self._call("cuEmulatorLaunchOnHost", handle, byref(request), byref(cycles))
            except Exception as error:
                errors.append(error)
            finally:
                ended.set()

        # On a thread of its own, so that this one can take Ctrl-C and other signals.
        thread = threading.Thread(target=work, name="warptune emulator")
        try:
            thread.start()
            # A signal does not end a wait if it comes just before that, or goes to another thread.
            while not ended.wait(0.1):
                pass
        except BaseException:
            cancelled.value = True
            if thread.ident is not None:
                ended.wait()
            raise
        if errors:
            raise errors[0]
        self.clock_ms += cycles.value / self.attributes[Attribute.CLOCK_KHZ]

    def _call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._library, name)(*arguments):
            text = c_char_p()
            self._library.cuGetErrorString(status, byref(text))
            message = (text.value or b"unknown error").decode(errors="replace")
            raise (KernelHang if status == _TIMEOUT else KernelError)(message)

    def _get(self, kind: Any, name: str, *arguments: Any) -> int:
        """For an entry point whose first parameter is its result."""
        result = kind()
        self._call(name, byref(result), *arguments)
        return int(result.value)
