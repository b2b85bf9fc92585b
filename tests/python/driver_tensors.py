"""Tensors in a CUDA driver's memory, through ctypes, for where no framework can reach the GPU."""

import contextlib
import ctypes
import types
from ctypes import CFUNCTYPE, POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p

import numpy as np

CUDA = 2
_TENSOR_NAME, _API_NAME = b"dltensor_versioned", b"dlpack_exchange_api"  # Capsules only borrow.
_CODES = {"i": 0, "u": 1, "f": 2, "b": 6}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", c_int32 * 2),
        ("manager_deleter_flags", c_uint64 * 3),
        ("tensor", DLTensor),
    )


Borrow = CFUNCTYPE(ctypes.c_int, ctypes.py_object, POINTER(DLTensor))
CurrentStream = CFUNCTYPE(ctypes.c_int, c_int32, c_int32, POINTER(c_void_p))


class ExchangeApi(ctypes.Structure):
    _fields_ = (
        ("version", c_int32 * 2),
        ("older_and_unused", c_void_p * 4),
        ("borrow", Borrow),
        ("current_stream", CurrentStream),
    )


def capsule(structure, name):
    new = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)
    return new(("PyCapsule_New", ctypes.pythonapi))(ctypes.addressof(structure), name, None)


class PlainTensor:
    """It speaks DLPack and the array API. `offset` leaves that many elements free before it."""

    def __init__(self, device, values, offset=0):
        self.device, self.shape, self.dtype = device, values.shape, values.dtype
        with device:
            memory = device.upload(np.concatenate([np.zeros(offset, values.dtype), values.ravel()]))
            device.driver.get("cuDevicePrimaryCtxRetain", device.ordinal)  # The memory stays.
        self.address = memory + offset * values.itemsize
        self.streams = []
        self.managed = VersionedTensor((1, 0))
        self.managed.tensor = DLTensor(
            data=memory,
            device=(CUDA, device.ordinal),
            ndim=values.ndim,
            code=_CODES[values.dtype.kind],
            bits=8 * values.itemsize,
            lanes=1,
            shape=(c_int64 * values.ndim)(*values.shape),
            byte_offset=offset * values.itemsize,
        )

    def get(self):
        with self.device:
            return self.device.download(self.address, np.empty(self.shape, self.dtype))

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams.append(stream)
        return capsule(self.managed, _TENSOR_NAME)

    def __dlpack_device__(self):
        return CUDA, self.device.ordinal

    def __array_namespace__(self):
        def empty(shape, dtype, device):
            return type(self)(device, np.full(shape, 99, dtype))

        return types.SimpleNamespace(empty=empty, float32=np.float32, uint8=np.uint8)


class StreamTensor(PlainTensor):
    """It has DLPack's table of C functions and a current stream, as PyTorch's tensors do."""

    current = 0

    @Borrow
    def _borrow(tensor, borrowed):
        borrowed[0] = tensor.managed.tensor
        return 0

    @CurrentStream
    def _current_stream(device_type, ordinal, stream):
        stream[0] = StreamTensor.current
        return 0

    _api = ExchangeApi((1, 3), borrow=_borrow, current_stream=_current_stream)
    __dlpack_c_exchange_api__ = capsule(_api, _API_NAME)


def stand_in_for_cupy(device):
    """As much of CuPy as warptune uses."""

    class ndarray(PlainTensor):
        def flipped(self):
            """`self[::-1]`, of a matrix. CuPy divides strides in bytes as unsigned numbers."""
            view, size = ndarray(device, self.get()), self.dtype.itemsize
            rows, columns = self.shape
            view.managed.tensor.byte_offset = (rows - 1) * columns * size
            view.managed.tensor.strides = (c_int64 * 2)((2**64 - columns * size) // size, 1)
            view.copy = lambda order: ndarray(device, self.get()[::-1])
            return view

    device.id = device.ordinal
    return types.SimpleNamespace(
        ndarray=ndarray,
        dtype=np.dtype,
        empty=lambda shape, dtype: ndarray(device, np.full(shape, 99, dtype)),
        cuda=types.SimpleNamespace(
            Device=lambda ordinal: contextlib.nullcontext(),
            get_current_stream=lambda: types.SimpleNamespace(ptr=StreamTensor.current),
        ),
    )
