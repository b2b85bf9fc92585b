"""The stages of attention."""

import sys
from functools import partial

from kit import require


def attention(kit):
    """Every attention kernel against the reference, with each value of each parameter."""
    emulated = kit.device["emulated"]
    for shape, dtype, options in [
        ("1x8x2x333x1100x128", "bf16", ["causal"]),
        ("2x3x3x520x333x64x200", "f16", ["alibi", "align=top_left"]),
        ("2x28x4x2x5003x128x4000", "bf16", ["causal", "alibi"]),
        ("1x4x2x3x1111x40", "f32", ["causal"]),
        ("1x2x2x300x100x37", "f32", ["causal"]),
    ]:
        problem = ["--dtype", dtype, *(f"--option={option}" for option in options)]
        problem += ["--shape", "1x2x1x9x40x16", "--budget", 1] if emulated else ["--shape", shape]
        yield f"{dtype} {shape}", partial(kit.on_gpu, "check", "attention", *problem)

    # The Hopper kernel's blocks run on into a second job only if there are more jobs than units.
    for shape, dtype, options in [
        ("2x24x6x700x900x128", "bf16", ["causal"]),
        ("5x16x16x600x450x64x300", "f16", ["causal", "alibi"]),
        ("3x16x8x400x333x256", "bf16", []),
    ]:
        if kit.device["arch"] != "sm_90a":
            break
        problem = ["--dtype", dtype, *(f"--option={option}" for option in options)]
        problem += ["--shape", "1x1x1x40x40x64", "--budget", 1] if emulated else ["--shape", shape]
        check = partial(kit.on_gpu, "check", "attention", "--kernel", "hopper", *problem)
        yield f"hopper {dtype} {shape}", check


def bench_attention(kit):
    """Passes if the flash backend ran and ours was right, whatever the ratios."""
    script = kit.bundle / "bench/versus_torch/attention.py"
    flags = ["--device", "cuda", "--tune", 12, "--time", 0.3, "--limit", 180]
    with_package = ["env", f"PYTHONPATH={kit.bundle / 'python'}", sys.executable]
    result = kit.run(*with_package, script, *flags, statuses=(0, 1))
    require(all("ratio" in case for case in result["cases"]), result)
    return result


def attention_speed(kit):
    """Tuned bf16 attention against PyTorch's flash and cuDNN backends."""
    if not kit.device["emulated"]:  # PyTorch does not run on the emulator.
        yield "prefill and decoding", partial(bench_attention, kit)
