"""The stages of GEMM."""

from functools import partial

from kit import Step, require

# A candidate may not build or not fit. Any of these is a fault of its kernel.
FAULTS = {"wrong_result", "incomplete_output", "out_of_bounds", "crash", "timeout"}


def bench_gemm(kit, cases, tune_s, peers):
    """Passes if ours and each of `peers` ran every case and was right, whatever the ratios."""
    flags, env = ["--device", kit.device["id"], "--tune", tune_s], None
    flags += ["--budget", 1, "--time", 0] if kit.emulated else ["--time", 1]
    if kit.emulated:  # The real cuBLAS cannot reach the emulator's memory.
        env = {"CUDA_HOME": "", "WARPTUNE_NVIDIA_WHEELS": f"{kit.bundle}/lib/stand_in"}
        env["WARPTUNE_NVRTC"] = kit.backend["compiler"]
    wanted = {"warptune", *(peers if kit.device["backend"] == "cuda" else ())}

    def passes(case):
        ran = case.get("time_us", {}).keys()
        return wanted <= ran and case["tuned"] and "failed_peers" not in case

    return kit.benchmark(kit.bundle / "bin/bench_gemm", *cases, *flags, passes=passes, env=env)


def gemm(kit):
    """Every GEMM kernel against the reference, with each value of each parameter."""
    for shape, small, dtype, layout in [
        ("512x768x1024", "128x136x128", "bf16", "nt"),
        ("333x520x264", "77x72x40", "f16", "nn"),
        ("13x1032x2056", "13x72x136", "bf16", "nt"),
        ("200x272x528", "72x80x144", "f8e4m3", "nt"),
        ("100x111x77", "20x21x17", "f32", "nn"),
        ("1x1x1", "1x1x1", "f16", "nn"),
    ]:
        yield kit.check("gemm", shape, dtype, [f"layout={layout}"], small=small)

    # More tiles than multiprocessors, and a ragged last wave.
    kernel = "hopper" if kit.device["arch"] == "sm_90a" else None
    for shape, dtype, options in [
        ("1025x4096x4096", "bf16", ["layout=nt"]),
        ("2200x2824x1096", "f16", ["bias", "residual", "epilogue=gelu"]),
    ]:
        yield kit.check("gemm", shape, dtype, options, small="129x136x200", kernel=kernel)


def gemm_variants(kit):
    """Block scales, fp8 through mma.sync, and a batch that is longer than the grid's z."""
    yield kit.check(
        "gemm", "333x520x1040", "f8e4m3", ["layout=nt", "block_scales"], small="9x24x144"
    )
    yield kit.check("gemm", "3x8x16x70001", "f16", ["layout=nt"], small="3x8x16x2")


def grouped_gemm(kit):
    """Every grouped kernel against the reference, with each value of each parameter."""
    for shape, dtype, options in [
        ("3000x520x264x9", "bf16", ["bias", "epilogue=silu"]),
        ("131x520x1032x70", "f16", ["layout=nt"]),
        ("700x264x528x5", "f8e4m3", ["layout=nt", "block_scales"]),
    ]:
        yield kit.check("grouped_gemm", shape, dtype, options, small="12x16x16x3")


def grouped_gemm_speed(kit):
    """Tuned bf16 against the faster of torch._grouped_mm and a loop of matmuls."""

    def passes(case):
        """PyTorch ran and ours was right, whatever the ratio."""
        return "ratio" in case

    words = ["Mixtral-8x7B tokens=1"] if kit.emulated else ["Qwen3", "Mixtral"]
    bench = partial(
        kit.versus_torch, "grouped_gemm.py", *words, tune_s=8, time_s=0.3, passes=passes
    )
    yield Step("decoding and prefill", bench)


def main_job(kit):
    """The command that a user runs first, and then its winner beside cuBLAS."""
    shape, budget = ("256x256x128", ["--budget", 2]) if kit.emulated else ("4096x4096x4096", [])
    problem = ["gemm", "--shape", shape, "--dtype", "bf16", "--option", "layout=nt"]

    def tune():
        result = kit.warptune("tune", *problem, *budget)
        if kit.device["arch"] == "sm_90a" and not kit.emulated:  # Emulated times rank nothing.
            require(result["kernel"].startswith("hopper"), result)
        require(not FAULTS & result["failures"].keys(), result)
        return result

    def time_winner():
        # An earlier call's trials may be missing: an export never has emulated ones.
        if kit.warptune("lookup", *problem)["match"] != "exact":
            tune()
        return bench_gemm(kit, [f"{shape}:nt"], 0, ["cuBLAS"])

    yield Step(f"tune bf16 {shape} nt", tune, limit_s=120)
    yield Step("its winner beside cuBLAS", time_winner, limit_s=120)


def gemm_speed(kit):
    """Tuned bf16 GEMM against cuBLAS, and skinny shapes against copy bandwidth."""
    cases = ["8x72x64:nt", "65x72x40"] if kit.emulated else ["gpu"]
    yield Step("squares, projections, ragged", partial(bench_gemm, kit, cases, 5, ["cuBLAS"]))


def gemm_fused(kit):
    """The same with bias and GELU, against cuBLASLt's epilogue and torch.compile."""
    cases = ["65x72x40:nt:fused"] if kit.emulated else ["gpu-fused"]
    bench = partial(bench_gemm, kit, cases, 15, ["cuBLASLt", "torch.compile"])
    yield Step("bias and GELU", bench, limit_s=120)
