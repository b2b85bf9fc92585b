"""Kernel Tuner's two entry points, for CUDA and HIP source, on warptune's workers and search.

from warptune.kernel_tuner import tune_kernel
"""

from warptune.kernel_tuner._interface import run_kernel, tune_kernel

__all__ = ["run_kernel", "tune_kernel"]
