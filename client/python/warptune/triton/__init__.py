"""warptune for Triton: its autotuner's replacement, and an emulator that needs no GPU."""

from warptune.triton._autotune import autotune, patch
from warptune.triton._emulation import emulate, emulated_architecture
from warptune.triton._emulator import KernelError, KernelHang

__all__ = ["KernelError", "KernelHang", "autotune", "emulate", "emulated_architecture", "patch"]
