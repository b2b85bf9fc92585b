"""What a search has to ask of the array libraries that the program has loaded. It imports none."""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from warptune._client import parse_device
from warptune._messages import Device
from warptune._types import Tensor


def _gpu_torch() -> Any:
    """PyTorch, if it has used a GPU."""
    torch = sys.modules.get("torch")
    return torch if torch is not None and torch.cuda.is_initialized() else None


def _library(array: Tensor) -> str:
    return type(array).__module__.partition(".")[0]


def device_of(arrays: Sequence[Tensor]) -> Device:
    """The first GPU that holds one of them, or else the CPU."""
    for array in arrays:
        if getattr(array, "is_cuda", False):
            return parse_device(array.device)
        if _library(array) == "cupy":
            backend = "hip" if sys.modules["cupy"].cuda.runtime.is_hip else "cuda"
            return parse_device(f"{backend}:{array.device.id}")
        if (
            _library(array) == "jaxlib"
            and (device := min(array.devices(), key=str)).platform == "gpu"
        ):
            backend = "hip" if "rocm" in device.client.platform_version else "cuda"
            return parse_device(f"{backend}:{device.local_hardware_id}")
    return parse_device("cpu")


def wait_for(arrays: Sequence[Tensor]) -> bool:
    """Waits for their devices, or for PyTorch's GPU. Gives whether work could be queued there."""
    if torch := _gpu_torch():
        devices = {one.device for one in arrays if getattr(one, "is_cuda", False)}
        for device in devices or [None]:
            torch.cuda.synchronize(device)
    for array in arrays:
        if _library(array) == "cupy":
            array.device.synchronize()
        elif _library(array) == "jaxlib" and not array.is_deleted():
            array.block_until_ready()
    return torch is not None or any(_library(one) in ("cupy", "jaxlib") for one in arrays)


def is_recording(arrays: Sequence[Tensor]) -> bool:
    """Whether work is being traced or captured, and not run."""
    if (torch := _gpu_torch()) and torch.cuda.is_current_stream_capturing():
        return True
    if (torch := sys.modules.get("torch")) and torch.jit.is_tracing():
        return True
    tracer = getattr(sys.modules.get("jax.core"), "Tracer", ())
    return any(
        isinstance(one, tracer)
        or getattr(one, "is_meta", False)
        or hasattr(one, "fake_mode")
        or (
            _library(one) == "cupy" and sys.modules["cupy"].cuda.get_current_stream().is_capturing()
        )
        for one in arrays
    )


def eagerly(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, which `torch.compile` runs and does not trace."""
    if "torch._dynamo" not in sys.modules:
        return function
    return sys.modules["torch"].compiler.disable(function)  # type: ignore[no-any-return]


@contextlib.contextmanager
def same_random_numbers() -> Iterator[None]:
    """Leaves the global generators as they were, so candidates draw what the real call will."""
    generators: list[tuple[Any, Any]] = [(random.getstate, random.setstate)]
    if numpy := sys.modules.get("numpy"):
        generators.append((numpy.random.get_state, numpy.random.set_state))
    if torch := sys.modules.get("torch"):
        generators.append((torch.get_rng_state, torch.set_rng_state))
    if torch := _gpu_torch():
        generators.append((torch.cuda.get_rng_state, torch.cuda.set_rng_state))
    states = [(restore, save()) for save, restore in generators]
    try:
        yield
    finally:
        for restore, state in states:
            restore(state)
