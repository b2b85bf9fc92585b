"""Spells quantized_gemm problems for the command line."""

import os

LONG = bool(os.environ.get("WARPTUNE_LONG"))

# Between them, these set every option to every kind of value.
FORMATS = {
    "gptq": ["zeros", "scale_dtype=f16"],
    "act_order": ["zeros", "order", "group_size=32", "scale_dtype=f16", "bias", "epilogue=silu"],
    "int4": ["group_size=64", "residual", "epilogue=gelu"],
    "int8": ["bits=8", "group_size=0", "scale_dtype=bf16", "bias"],
    "int8_zeros": ["bits=8", "group_size=256", "zeros", "bias", "residual", "epilogue=relu"],
    "int8_short": ["bits=8", "group_size=32", "zeros", "order"],
}


def problem(shape, dtype, name):
    return ["--shape", shape, "--dtype", dtype, *(f"--option={one}" for one in FORMATS[name])]
