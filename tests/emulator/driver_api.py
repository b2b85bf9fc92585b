"""The CUDA driver API through ctypes. The same code drives the emulator and a real libcuda."""

from __future__ import annotations

import ctypes
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

INVALID_VALUE = 1
OUT_OF_MEMORY = 2
NOT_INITIALIZED = 3
INVALID_CONTEXT = 201
NO_BINARY_FOR_GPU = 209
INVALID_PTX = 218
INVALID_HANDLE = 400
NOT_FOUND = 500
NOT_READY = 600
ILLEGAL_ADDRESS = 700
OUT_OF_RESOURCES = 701
DEADLOCK = 702
ASSERT = 710
ILLEGAL_INSTRUCTION = 715
MISALIGNED_ADDRESS = 716
LAUNCH_FAILED = 719
NOT_SUPPORTED = 801
INVALID_CLUSTER_SIZE = 912

_MAX_DYNAMIC_SHARED = 8
_CLUSTER_DIMENSION = 4
_TENSOR_TYPES = {"uint8": 0, "uint16": 1, "uint32": 2, "int32": 3, "float16": 6, "float32": 7}


def emulator_path() -> Path:
    build = os.environ.get("WARPTUNE_BUILD", Path(__file__).resolve().parents[2] / "build")
    return Path(build) / "lib" / "libwarptune_emulator.so"


class CudaError(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(f"{status}: {text}")
        self.status = status
        self.text = text


class Driver:
    """A driver library. Python integers are passed as 64 bits, which suits every parameter."""

    def __init__(self, library: str | Path) -> None:
        self.library = ctypes.CDLL(str(library))

    @classmethod
    def unstarted_emulator(cls, path: Path | None = None) -> Driver:
        """A private copy, because a driver reads its environment once in a process."""
        with tempfile.TemporaryDirectory() as folder:
            name = Path(folder) / "emulator.so"
            return cls(shutil.copy(path or emulator_path(), name))

    @classmethod
    def emulator(cls, devices: str, path: Path | None = None, **settings: object) -> Driver:
        """`seed=3` stands for WARPTUNE_EMULATE_SEED=3."""
        driver = cls.unstarted_emulator(path)
        environment = {f"WARPTUNE_EMULATE_{k.upper()}": str(v) for k, v in settings.items()}
        with mock.patch.dict(os.environ, environment, WARPTUNE_EMULATE=devices):
            driver.call("cuInit", 0)
        return driver

    @classmethod
    def hardware(cls, library: str | Path = "libcuda.so.1") -> Driver:
        driver = cls(library)
        driver.call("cuInit", 0)
        return driver

    def status(self, name: str, *arguments: object) -> int:
        wide = [ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments]
        return int(getattr(self.library, name)(*wide))

    def call(self, name: str, *arguments: object) -> None:
        if status := self.status(name, *arguments):
            text = ctypes.c_char_p()
            self.status("cuGetErrorString", status, ctypes.byref(text))
            raise CudaError(status, (text.value or b"").decode(errors="replace"))

    def get(self, name: str, *arguments: object, kind: Any = ctypes.c_uint64) -> Any:
        """Calls a function whose first parameter receives its result."""
        result = kind()
        self.call(name, ctypes.byref(result), *arguments)
        return result.value


@dataclass(frozen=True)
class TensorMap:
    """A kernel argument that describes `array`. `box` is outermost first, like a shape."""

    array: Array
    box: Sequence[int]
    swizzle_bytes: int = 0
    shape: Sequence[int] | None = None  # To describe less, or more, than the array.
    steps: Sequence[int] | None = None
    fill_nan: bool = False


@dataclass(frozen=True)
class Launch:
    """Arrays go to exact-size buffers and come back in place. NumPy scalars go by value."""

    image: bytes
    kernel: str
    arguments: Sequence[Array | np.generic | TensorMap]
    grid: Sequence[int] = (1,)
    block: Sequence[int] = (32,)
    shared_bytes: int = 0
    cluster: Sequence[int] | None = None


class _LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_uint64), ("value", ctypes.c_uint32 * 16))


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("dimensions", ctypes.c_uint32 * 6),
        ("shared_bytes", ctypes.c_uint32),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(_LaunchAttribute)),
        ("attribute_count", ctypes.c_uint32),
    )


def _three(dimensions: Sequence[int]) -> tuple[int, ...]:
    return (*dimensions, 1, 1)[:3]


def aligned_bytes(size: int, alignment: int = 64) -> Array:
    storage = np.zeros(size + alignment, np.uint8)
    return storage[-storage.ctypes.data % alignment :][:size]


class Device:
    """A device's primary context, current inside `with`. Leaving frees all that was made in it."""

    def __init__(self, driver: Driver, ordinal: int = 0) -> None:
        self.driver = driver
        self.ordinal = ordinal

    def __enter__(self) -> Device:
        self.driver.call(
            "cuCtxSetCurrent", self.driver.get("cuDevicePrimaryCtxRetain", self.ordinal)
        )
        return self

    def __exit__(self, *_: object) -> None:
        self.driver.call("cuDevicePrimaryCtxRelease_v2", self.ordinal)

    def attribute(self, attribute: int) -> int:
        return int(
            self.driver.get("cuDeviceGetAttribute", attribute, self.ordinal, kind=ctypes.c_int)
        )

    @property
    def name(self) -> str:
        name = ctypes.create_string_buffer(256)
        self.driver.call("cuDeviceGetName", name, len(name), self.ordinal)
        return name.value.decode()

    @property
    def architecture(self) -> int:
        return self.attribute(75) * 10 + self.attribute(76)

    def upload(self, array: Array) -> int:
        assert array.flags.c_contiguous
        address = int(self.driver.get("cuMemAlloc_v2", array.nbytes))
        self.driver.call("cuMemcpyHtoD_v2", address, array.ctypes.data, array.nbytes)
        return address

    def download(self, address: int, array: Array) -> Array:
        self.driver.call("cuMemcpyDtoH_v2", array.ctypes.data, address, array.nbytes)
        return array

    def function(self, image: bytes, kernel: str) -> int:
        module = self.driver.get("cuModuleLoadData", image)
        return int(self.driver.get("cuModuleGetFunction", module, kernel.encode()))

    def encode(self, tensor: TensorMap, address: int) -> Array:
        def innermost_first(values: Sequence[int], kind: type) -> Any:
            return np.array(values[::-1], kind).ctypes

        array, encoded = tensor.array, aligned_bytes(128)
        self.driver.call(
            "cuTensorMapEncodeTiled",
            *(encoded.ctypes.data, _TENSOR_TYPES[array.dtype.name], array.ndim, address),
            innermost_first(tensor.shape or array.shape, np.uint64),
            innermost_first(array.strides[:-1], np.uint64),
            innermost_first(tensor.box, np.uint32),
            innermost_first(tensor.steps or [1] * array.ndim, np.uint32),
            *(0, [0, 32, 64, 128].index(tensor.swizzle_bytes), 0, int(tensor.fill_nan)),
        )
        return encoded

    def run(self, launch: Launch) -> None:
        buffers: dict[int, tuple[int, Array]] = {}

        def address_of(array: Array) -> int:
            if id(array) not in buffers:
                buffers[id(array)] = (self.upload(array), array)
            return buffers[id(array)][0]

        def pack(argument: Array | np.generic | TensorMap) -> Array:
            if isinstance(argument, TensorMap):
                return self.encode(argument, address_of(argument.array))
            if isinstance(argument, np.ndarray):
                return np.array(address_of(argument), np.uint64)
            return np.array(argument)

        values = [pack(argument) for argument in launch.arguments]
        pointers = np.array([value.ctypes.data for value in values], np.uint64)
        function = self.function(launch.image, launch.kernel)
        if launch.shared_bytes:
            self.driver.call(
                "cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED, launch.shared_bytes
            )
        config = _LaunchConfig((*_three(launch.grid), *_three(launch.block)), launch.shared_bytes)
        if launch.cluster:
            attribute = _LaunchAttribute(_CLUSTER_DIMENSION, _three(launch.cluster))
            config.attributes, config.attribute_count = ctypes.pointer(attribute), 1
        self.driver.call("cuLaunchKernelEx", ctypes.byref(config), function, pointers.ctypes, None)
        self.driver.call("cuCtxSynchronize")
        for address, array in buffers.values():
            self.download(address, array)
            self.driver.call("cuMemFree_v2", address)
