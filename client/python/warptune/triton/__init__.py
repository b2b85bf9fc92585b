"""warptune for Triton: kernels that run on the emulator, with no GPU."""

from warptune.triton._emulation import emulate, emulated_architecture
from warptune.triton._emulator import KernelError, KernelHang

__all__ = ["KernelError", "KernelHang", "emulate", "emulated_architecture"]
