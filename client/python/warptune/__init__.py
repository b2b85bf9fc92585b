"""Tuned kernels for the tensors of PyTorch, NumPy, CuPy and JAX.

y = warptune.kernel("gemm", epilogue="gelu")(x, w)
"""

import importlib
from typing import TYPE_CHECKING

from warptune import _native
from warptune._client import save_snapshot
from warptune._kernel import Kernel
from warptune._open import configure, kernel
from warptune._results import results
from warptune._template import template
from warptune._tuning import best_kernels, lookup, tune, tuning
from warptune._types import (
    Choice,
    Error,
    InvalidInput,
    KernelError,
    KernelHang,
    Parameter,
    Trial,
    Tuned,
    Unavailable,
)
from warptune.functions.autotune import autotune
from warptune.functions.moe_configs import save_moe_configs
from warptune.ops.attention import attention, packed_attention, paged_attention
from warptune.ops.fused import Fused, fused
from warptune.ops.grouped_gemm import grouped_gemm
from warptune.ops.quantized import QuantizedWeight, quantize, quantized_linear
from warptune.ops.rotary import rotary
from warptune.ops.rows import layernorm, reduce, rmsnorm, softmax, transpose

__all__ = [
    "Choice",
    "Error",
    "Fused",
    "InvalidInput",
    "Kernel",
    "KernelError",
    "KernelHang",
    "Parameter",
    "QuantizedWeight",
    "Trial",
    "Tuned",
    "Unavailable",
    "attention",
    "autotune",
    "best_kernels",
    "configure",
    "fused",
    "grouped_gemm",
    "kernel",
    "layernorm",
    "lookup",
    "packed_attention",
    "paged_attention",
    "quantize",
    "quantized_linear",
    "reduce",
    "results",
    "rmsnorm",
    "rotary",
    "save_moe_configs",
    "save_snapshot",
    "softmax",
    "template",
    "transpose",
    "tune",
    "tuning",
]
__version__ = _native.version

if not TYPE_CHECKING:  # Or any misspelled name would pass the type checker.

    def __getattr__(name):
        if name in ("jax", "torch", "triton"):  # They import a framework, which is slow.
            return importlib.import_module(f"warptune.{name}")
        pytorchs = ("linear", "matmul", "scaled_dot_product_attention", "rms_norm", "layer_norm")
        hint = f"; PyTorch's form is warptune.torch.functional.{name}" if name in pytorchs else ""
        hint = '; write warptune.kernel("gemm")' if name == "gemm" else hint
        raise AttributeError(f"module 'warptune' has no attribute '{name}'{hint}")
