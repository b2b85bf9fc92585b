"""Turning emulation on."""

from __future__ import annotations

import os

from warptune._client import EMULATED_ARCHITECTURES
from warptune._open import reconnect
from warptune._types import InvalidInput
from warptune.triton._emulator import Emulator

ARCHITECTURES = EMULATED_ARCHITECTURES
MAX_INSTRUCTIONS = 50_000_000

_emulator: Emulator | None = None


def emulate(architecture: str = "sm_90a", *, max_instructions: int | None = None) -> None:
    """Runs this process's Triton kernels on an emulated GPU from now on, on CPU tensors.

    Call it before importing a library that asks about the GPU. A kernel hangs, and raises
    `KernelHang`, if its warps execute `max_instructions` while none of its blocks ends.
    """
    global _emulator
    if architecture not in ARCHITECTURES:
        raise InvalidInput(f"'{architecture}' is not emulated; choose {', '.join(ARCHITECTURES)}")
    if max_instructions is not None and not 0 < max_instructions < 2**64:
        raise InvalidInput(f"max_instructions must be positive, not {max_instructions}")
    if _emulator is None:
        _emulator = _start(architecture)
    elif _emulator.architecture != architecture:
        raise InvalidInput(f"this process already emulates {_emulator.architecture}")
    if max_instructions is not None:
        _emulator.max_instructions = max_instructions


def emulated_architecture() -> str | None:
    """What `emulate` was given, or None if it has not been called."""
    return None if _emulator is None else _emulator.architecture


def _start(architecture: str) -> Emulator:
    from warptune.triton._driver import activate

    # The emulator reads this, and so does a client: its daemon then has the same device as cuda:0.
    if os.environ.get("WARPTUNE_EMULATE", "").split(",")[0] != architecture:
        os.environ["WARPTUNE_EMULATE"] = architecture
        reconnect()
    # Only a binary with line information carries its PTX.
    os.environ.pop("TRITON_DISABLE_LINE_INFO", None)
    emulator = Emulator(architecture, MAX_INSTRUCTIONS)
    activate(emulator)
    return emulator
