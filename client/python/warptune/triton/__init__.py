"""warptune for Triton: its autotuner's replacement, and an emulator that needs no GPU."""

from warptune._types import KernelError, KernelHang
from warptune.triton._autotune import autotune, patch
from warptune.triton._emulation import emulate, emulated_architecture

__all__ = ["KernelError", "KernelHang", "autotune", "emulate", "emulated_architecture", "patch"]
