"""A call's real arguments, in a file that the daemon's workers read."""

from __future__ import annotations

import base64
import ctypes
import os
import secrets
import sys
import tempfile
from collections.abc import Callable
from typing import Any, BinaryIO, NoReturn

from warptune import _native
from warptune._messages import Device, Message, send_tune
from warptune._types import Error, KernelError, KernelHang, Tensor

_TOKEN_BYTES = 16


class Unreadable(TypeError):
    """An array whose elements cannot be brought to the host."""


def host_bytes(array: Tensor) -> memoryview:
    """Its elements in row-major order, as this host spells them. It waits for the device."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if isinstance(array, bytes | bytearray | memoryview):
        return memoryview(array).cast("B")
    if torch is not None and isinstance(array, torch.Tensor):
        dense = array.detach().resolve_conj().resolve_neg().contiguous().cpu()
        if dense._is_zerotensor() or not dense.numel():
            return memoryview(bytes(dense.nbytes))
        memory: Any = (ctypes.c_ubyte * dense.nbytes).from_address(dense.data_ptr())
        memory.owner = dense
        return memoryview(memory).cast("B")

    import numpy

    if cupy is not None and isinstance(array, cupy.ndarray):
        array = array.get()
    elif not hasattr(array, "__array__"):
        try:
            array = numpy.from_dlpack(array)
        except (AttributeError, BufferError, RuntimeError, TypeError) as error:
            raise Unreadable(
                f"warptune cannot copy a {type(array).__name__} to the host"
            ) from error
    array = numpy.asarray(array)
    if array.dtype.hasobject:
        raise Unreadable("an array of Python objects has no elements that a kernel could read")
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return numpy.ascontiguousarray(array).reshape(-1).view(numpy.uint8).data


def _nameless_file() -> BinaryIO:
    if hasattr(os, "memfd_create"):  # Some builds of Python lack it.
        return open(os.memfd_create("warptune-capture"), "r+b")
    return tempfile.TemporaryFile()


class Capture:
    """A context manager. The file has no name, so it is gone even if the process is killed.

    Only a process of the same user, on the same host, can open it.
    """

    def __init__(self) -> None:
        self._token = secrets.token_bytes(_TOKEN_BYTES)
        self._buffers: list[Message] = []
        self._file = _nameless_file()
        os.fchmod(self._file.fileno(), 0o600)
        self.append(self._token)
        self._size = 0  # when it was sent

    def __enter__(self) -> Capture:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._file.truncate(0)  # A worker or a forked child may still have it open.

    def append(self, array: Tensor) -> int:
        """Copies an array of NumPy, PyTorch, CuPy or JAX, or bytes. Gives their offset."""
        elements = host_bytes(array)
        offset = self._file.seek(0, os.SEEK_END)
        self._file.write(elements)
        self._file.flush()
        return offset

    def reserve(self, size: int) -> int:
        """Makes room for so many bytes, which start as zeros. Gives their offset."""
        offset = self._file.seek(0, os.SEEK_END)
        self._file.truncate(offset + size)
        return offset

    def write(self, offset: int, array: Tensor) -> None:
        """Copies an array into room that has been reserved."""
        self._file.seek(offset)
        self._file.write(host_bytes(array))
        self._file.flush()

    def read(self, offset: int, size: int) -> bytearray:
        """The bytes that are there now, such as the outputs that a worker has left."""
        data = bytearray(size)
        done = 0
        while done < size:
            count = os.preadv(self._file.fileno(), [memoryview(data)[done:]], offset + done)
            if not count:
                raise EOFError("the capture ends before those bytes")
            done += count
        return data

    def add(self, name: str, **fields: float | bool | None) -> None:
        """Lists a buffer, with those fields of `Capture.Buffer` that are not None."""
        given = {key: value for key, value in fields.items() if value is not None}
        self._buffers.append({"name": name, **given})

    def reveal(self, text: str) -> str:
        """Puts back into failures' messages what the daemon has kept out of its facts and logs."""
        end = self._file.seek(0, os.SEEK_END)
        pieces = self.read(self._size, end - self._size).decode(errors="replace").split("\0")
        for concealed, whole in dict(zip(pieces[::2], pieces[1::2], strict=False)).items():
            text = text.replace(concealed, whole)
        return text

    def message(self) -> Message:
        self._size = self._file.seek(0, os.SEEK_END)
        return {
            "path": f"/proc/{os.readlink('/proc/self')}/fd/{self._file.fileno()}",
            "token": base64.b64encode(self._token).decode(),
            "buffers": self._buffers,
        }


def tune_on(
    capture: Capture,
    request: Message,
    device: Device,
    client: _native.Client,
    judge: Callable[[Message], Message] = lambda ask: {},
) -> Message:
    """Tunes a template, and gives the job. If no configuration passes, it raises KernelError."""
    try:
        return send_tune({**request, "capture": capture.message()}, device, judge, client)
    except Error as error:
        if not str(error).startswith("none of the "):
            raise
        raise KernelError(capture.reveal(str(error))) from None


class _HasRun(BaseException):
    pass


def run_once(capture: Capture, request: Message, client: _native.Client) -> None:
    """Has a worker run a template's default configuration, and leave its outputs in the capture."""

    def stop(ask: Message) -> NoReturn:
        raise _HasRun

    # A job that ends before its first trial stores nothing, so this problem never has a history.
    query = request["query"] | {"tag": "a single run"}
    request = request | {"query": query, "budget": 1, "strategy": "exhaustive"}
    try:
        tune_on(capture, request, None, client, stop)
    except _HasRun:
        return
    except KernelError as error:
        cause = str(error).partition("\n")[2].strip()
        raise (KernelHang if cause.split(": ")[1] == "timeout" else KernelError)(cause) from None
