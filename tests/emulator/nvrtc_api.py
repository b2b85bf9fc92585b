"""NVRTC through ctypes."""

from __future__ import annotations

import ctypes
import functools
import os
from pathlib import Path

KERNELS = Path(__file__).resolve().parent / "kernels"


@functools.cache
def _library() -> ctypes.CDLL:
    if path := os.environ.get("WARPTUNE_NVRTC"):
        # NVRTC loads its built-ins by name, and finds them once they are in the process.
        for builtins in Path(path).parent.glob("libnvrtc-builtins.so.*"):
            ctypes.CDLL(str(builtins))
        return ctypes.CDLL(path)
    for name in ("libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"):
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    raise OSError("NVRTC was not found: set WARPTUNE_NVRTC to the path of libnvrtc.so")


def _output(program: ctypes.c_void_p, kind: str) -> bytes:
    size = ctypes.c_size_t()
    getattr(_library(), f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    getattr(_library(), f"nvrtcGet{kind}")(program, buffer)
    return buffer.raw


def target(architecture: int) -> str:
    return "sm_90a" if architecture == 90 else f"sm_{architecture}"


@functools.cache
def compile_source(
    source: str,
    *options: str,
    architecture: int = 90,
    name: str = "kernel.cu",
    output: str = "CUBIN",
    line_info: bool = True,
) -> bytes:
    """`output` is CUBIN or PTX."""
    include = Path(os.environ.get("WARPTUNE_CUDA_INCLUDE", "/usr/local/cuda/include"))
    flags = [f"-arch={target(architecture)}", "-std=c++17", *options]
    flags += [f"-I{folder}" for folder in (KERNELS, include, include / "cccl")]
    flags += ["-lineinfo"] * line_info
    program = ctypes.c_void_p()
    _library().nvrtcCreateProgram(
        ctypes.byref(program), source.encode(), name.encode(), 0, None, None
    )
    try:
        encoded = (ctypes.c_char_p * len(flags))(*(flag.encode() for flag in flags))
        if _library().nvrtcCompileProgram(program, len(flags), encoded):
            raise ValueError(_output(program, "ProgramLog").decode())
        return _output(program, output)
    finally:
        _library().nvrtcDestroyProgram(ctypes.byref(program))


def compile_file(name: str, *options: str, architecture: int = 90, output: str = "CUBIN") -> bytes:
    source = (KERNELS / name).read_text()
    return compile_source(source, *options, architecture=architecture, name=name, output=output)
