"""The stages of quantised GEMM."""

from functools import partial

from kit import Step


def quantized(kit):
    """Every quantized_gemm kernel against the reference, with each value of each parameter."""
    for shape, small, dtype, options in [
        ("13x1032x4160", "3x17x136", "bf16", ["zeros", "scale_dtype=bf16", "bias"]),
        ("333x520x1096", "33x17x40", "f16", ["zeros", "order", "group_size=32", "epilogue=silu"]),
        ("100x333x777", "1x9x33", "bf16", ["bits=8", "zeros", "group_size=0", "residual"]),
    ]:
        yield kit.check("quantized_gemm", shape, dtype, options, small=small)


def quantized_speed(kit):
    """Tuned int4 and int8 layers against PyTorch's packed kernels, and its product in bf16."""

    def passes(case):
        """A peer ran and ours was right, whatever the ratio."""
        return "ratio" in case

    words = ["int4"] if kit.emulated else []
    bench = partial(kit.versus_torch, "quantized.py", *words, tune_s=5, time_s=0.3, passes=passes)
    yield Step("decoding and prefill", bench)
