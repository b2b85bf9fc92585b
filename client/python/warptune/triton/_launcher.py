"""Launching a compiled Triton kernel on the emulator."""

from __future__ import annotations

import ctypes
import linecache
import math
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from triton.runtime import _allocation
from triton.runtime.jit import TensorWrapper

from warptune._types import InvalidInput, KernelError
from warptune.triton._emulator import TENSOR_MAP_BYTES, Emulator
from warptune.triton._host_memory import AddressSpace, LaunchMemory
from warptune.triton._parameters import Parameter, pack_scalar, parameters, plan_launch

Hook = Callable[[Any], object] | None


class Launcher:
    """What Triton makes for each compiled kernel, and calls for each launch."""

    def __init__(self, emulator: Emulator, space: AddressSpace, source: Any, metadata: Any) -> None:
        self._emulator = emulator
        self._space = space
        self._source = source
        self._metadata = metadata

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: int,
        function: int,
        packed_metadata: Any,
        launch_metadata: Any,
        enter_hook: Hook,
        exit_hook: Hook,
        *arguments: Any,
    ) -> None:
        launch = plan_launch(self._metadata, (x.__index__(), y.__index__(), z.__index__()))
        if max(launch.grid) >= 2**31:
            raise OverflowError(f"the grid {launch.grid} is too large")
        blocks = math.prod(launch.grid) if min(launch.grid) > 0 else 0
        passed = [
            *parameters(self._source.signature, self._metadata, arguments),
            self._scratch("global_scratch", "_allocator", blocks, stream),
            self._scratch("profile_scratch", "_profile_allocator", blocks, stream),
        ]
        if enter_hook is not None:
            enter_hook(launch_metadata)
        packed = [self._pack(parameter) for parameter in passed]
        if blocks > 0:
            memory = LaunchMemory(self._space)
            try:
                self._emulator.run(function, launch, packed, memory.find)
            except KernelError as finding:
                memory.restore()
                raise type(finding)(self._explain(str(finding), passed, memory.latest)) from None
            except BaseException:
                memory.restore()
                raise
            memory.commit([_storage(parameter.value) for parameter in passed])
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _scratch(self, name: str, allocator_name: str, blocks: int, stream: int) -> Parameter:
        buffer = None
        if size := getattr(self._metadata, f"{name}_size", 0):
            allocator = getattr(_allocation, allocator_name)
            allocate = allocator.get() if hasattr(allocator, "get") else allocator
            with _CpuForCuda():
                buffer = allocate(size * blocks, getattr(self._metadata, f"{name}_align"), stream)
        return Parameter(name, "*i8", buffer)

    def _pack(self, parameter: Parameter) -> bytes:
        if parameter.tensor_map is not None:
            return self._emulator.encode(parameter.tensor_map, self._address(parameter))
        if parameter.type == "nvTmaDesc":  # The caller has encoded it.
            return ctypes.string_at(parameter.value.tma_desc_cpu_ptr(), TENSOR_MAP_BYTES)
        if parameter.type.startswith("*"):
            return pack_scalar("u64", self._address(parameter))
        return pack_scalar(parameter.type, parameter.value)

    def _address(self, pointer: Parameter) -> int:
        value = pointer.value
        if value is None or isinstance(value, int):
            return value or 0
        address: int = value.data_ptr()
        if (storage := _storage(value)) is None:
            return address
        if storage.device.type != "cpu":
            raise InvalidInput(
                f"{pointer.name} is on {storage.device}, and the emulator takes CPU tensors"
            )
        return address and self._space.device_address(storage) + address - storage.data_ptr()

    def _explain(
        self, finding: str, passed: Sequence[Parameter], latest: torch.UntypedStorage | None
    ) -> str:
        """Adds the kernel's line of source, and the arguments whose storage it has left."""
        lines = [finding]
        if function := getattr(getattr(self._source, "fn", None), "fn", None):
            path = function.__code__.co_filename
            if found := re.search(
                rf"(?:^|[\s/]){re.escape(os.path.basename(path))}:(\d+)", finding
            ):
                text = linecache.getline(path, int(found[1]), function.__globals__).strip()
                lines.append(f'  File "{path}", line {found[1]}\n    {text}')
        if latest is not None and "of an allocation" in finding:
            if names := [each.name for each in passed if _storage(each.value) is latest]:
                lines.append(f"  The allocation is the storage of {' and '.join(names)}.")
        return "\n".join(lines)


def _storage(value: Any) -> torch.UntypedStorage | None:
    while isinstance(value, TensorWrapper):
        value = value.base
    return value.untyped_storage() if isinstance(value, torch.Tensor) else None


class _CpuForCuda(TorchFunctionMode):
    """Allocators of scratch memory are written with `device="cuda"`, even in libraries."""

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        if str(keywords.get("device")).startswith("cuda"):
            keywords = {**keywords, "device": "cpu"}
        return function(*arguments, **keywords)
