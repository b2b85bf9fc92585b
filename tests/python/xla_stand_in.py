"""As much of XLA's runtime as calls a handler, for where JAX cannot reach the GPU.

Every field of its structs takes eight bytes, so each is an array of words.
"""

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_uint64, c_void_p

from warptune import _native

_F32, _STRING, _EXECUTE = 11, 4, 3
_CONTEXT = 0xC0FFEE
_Function = CFUNCTYPE(c_void_p, POINTER(c_uint64))


class Failure(Exception):
    """Its arguments are the status's code and message."""


class Runtime:
    """For a GPU, it takes a `device` of driver_api."""

    def __init__(self, platform, device=None, stream=0):
        pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))
        capsule = _native.xla_handlers()[platform]
        self.handler = CFUNCTYPE(c_void_p, c_void_p)(address(capsule, None))
        self.device, self.stream = device, stream
        self.has_memory = True
        self.allocated, self.freed, self._statuses, self._kept = [], [], [], []
        table = [0] * 24
        functions = {6: self._create_status, 10: self._stream, 15: self._allocate}
        for place, function in (functions | {16: self._free, 23: self._ordinal}).items():
            self._kept.append(_Function(function))
            table[place] = ctypes.cast(self._kept[-1], c_void_p).value
        self._api = self._words(8 * len(table), *table[1:])

    def call(self, *description):
        if status := self.handler(self.frame(*description)):
            raise Failure(*self._statuses[status - 1])

    def frame(self, kernel, arguments, operands, results):
        """Each buffer is the address and the shape of some float32."""
        texts = [self._text(text) for text in ("arguments", "kernel", arguments, kernel)]
        types = self._words(_STRING << 32 | _STRING)
        attributes = 0, 0, 2, types, self._words(*texts[:2]), self._words(*texts[2:])
        buffers = *self._buffers(operands), *self._buffers(results)
        return self._words(0, 0, self._api, _CONTEXT, _EXECUTE, *buffers, *attributes)

    def _words(self, *words):
        self._kept.append((c_uint64 * len(words))(*words))
        return ctypes.addressof(self._kept[-1])

    def _text(self, text):
        self._kept.append(ctypes.create_string_buffer(text.encode() + b"junk"))
        return self._words(ctypes.addressof(self._kept[-1]), len(text))

    def _buffers(self, buffers):
        each = [
            self._words(0, 0, _F32, address, len(shape), self._words(*shape))
            for address, shape in buffers
        ]
        return 0, 0, len(each), 0, self._words(*each)

    def _status(self, code, message):
        self._statuses.append((code, message))
        return len(self._statuses)

    def _create_status(self, words):
        return self._status(words[3] % 2**32, ctypes.string_at(words[2]).decode())

    def _stream(self, words):
        words[3] = self.stream if words[2] == _CONTEXT else 0

    def _ordinal(self, words):
        words[3] = self.device.ordinal if words[2] == _CONTEXT else 99

    def _allocate(self, words):
        size, alignment = words[3], words[4]
        if not self.has_memory or alignment > 16:
            return self._status(8, "no such memory")
        # It is aligned no better than was asked, and ends where the allocation does.
        words[5] = self.device.driver.get("cuMemAlloc_v2", size + 16) + 16
        self.allocated.append((size, words[5]))
        return None

    def _free(self, words):
        self.freed.append((words[3], words[4]))
