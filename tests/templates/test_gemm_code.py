"""What gemm's kernels compile to: no spills, loads in flight, and the intended instructions."""

import re

import pytest
from gemm_problem import loads_last_the_step, problem
from machine_code import NVRTCS, compiled, sampled
from sass import Sass

pytestmark = pytest.mark.heavy

LARGE, SKINNY = "4096x4096x4096", "8x4096x4096"
WIDE = ["STG.E.128", "LDG.E.128"]


def compile_gemm(warptune, arch, flags, kernel, config="", compiler=None):
    choice = ["--kernel", kernel, "--config", config] if config else []
    return compiled(warptune, "gemm", kernel, arch, [*problem(*flags), *choice], compiler)


def sound_sass(code, kernel):
    """Asserts what holds for every configuration: no spill, no warning, and loads in flight."""
    assert not code.spills() and code.warnings() == [], code.config
    sass = code.sass(f"gemm_{kernel}")
    loops = sass.loops("HMMA" if "mma" in kernel else "FFMA")
    assert loops
    for loop in loops:
        batches = loop.load_batches()
        if kernel.startswith("skinny"):  # Loads past the eighth may wait for registers.
            assert batches[0] >= min(sum(batches), 8), code.config
        elif kernel == "mma" and code.config["ALIGNED"] and code.arch != "sm_75":
            assert batches == [] and loop.count(r"LDGSTS\S*128"), code.config
        else:
            assert len(batches) == 1, code.config
    if (splits := code.config.get("SPLIT_K", 1)) > 1:
        assert code.sass("gemm_reduce").load_batches()[-1] >= splits, code.config
    return sass


def after_products(sass, kernel):
    """The epilogue of a kernel with one loop."""
    [loop] = sass.loops("HMMA" if kernel == "mma" else "FFMA")
    return Sass(sass[next(at for at, each in enumerate(sass) if each is loop[-1]) + 1 :])


@pytest.mark.parametrize("nvrtc", NVRTCS)
class TestNvidia:
    @pytest.mark.parametrize("shape", [SKINNY, "1x14336x4096"])
    def test_decoding_has_all_its_loads_in_flight(self, warptune, shape, nvrtc):
        flags = problem(shape, "bf16", "nt", "gelu")
        code = compiled(warptune, "gemm", "skinny_mma", "sm_90a", flags, nvrtc=nvrtc)
        sass = sound_sass(code, "skinny_mma")
        [loop] = sass.loops("HMMA")
        assert len(sass.load_batches()) == 1  # The bias and the residual are among them.
        assert loop.count(r"LDG.E.NA\S*128") == 8 and loop.count("PRMT") == 0
        assert code.registers("gemm_skinny_mma") <= 128  # Room for 16 warps.

    @pytest.mark.parametrize(
        ("arch", "flags", "kernel", "instructions"),
        [
            ("sm_75", (LARGE, "f16", "nt"), "mma", ["HMMA.1688", "LDSM", *WIDE]),
            ("sm_80", ("4095x4095x4095", "f16", "nn"), "mma", ["HMMA"]),
            (
                "sm_90a",
                ("2x4096x4096", "bf16", "nn"),
                "skinny",
                ["LDG.E.128", "PREEXIT", "ACQBULK"],
            ),
            ("sm_80", (SKINNY, "f32", "nt", "gelu"), "skinny", ["LDG.E.128"]),
            ("sm_80", (LARGE, "f32", "nn"), "portable", ["LDS.128", *WIDE]),
        ],
    )
    def test_defaults(self, warptune, arch, flags, kernel, instructions, nvrtc):
        code = compiled(warptune, "gemm", kernel, arch, problem(*flags), nvrtc=nvrtc)
        sound_sass(code, kernel)
        assert code.lacking(*instructions) == []

    def test_mma_loads_wide_operands_a_trip_ahead(self, warptune, nvrtc):
        flags = problem(LARGE, "bf16", "nt", "gelu")
        code = compiled(warptune, "gemm", "mma", "sm_86", flags, nvrtc=nvrtc)
        epilogue = after_products(sound_sass(code, "mma"), "mma")
        # A thread's 16 runs of C leave in four trips, and share one run of biases.
        assert epilogue.count(r"LDG\.") == epilogue.count(r"LDG\S*128") == 17
        assert epilogue.count("STG") == epilogue.count(r"STG\S*128") == 16
        assert epilogue.before("STG").count(r"LDG\.") >= 9

    def test_portable_loads_wide_operands_before_it_stores(self, warptune, nvrtc):
        flags = problem(LARGE, "f8e4m3", "nt", "gelu")
        code = compiled(warptune, "gemm", "portable", "sm_86", flags, nvrtc=nvrtc)
        epilogue = after_products(sound_sass(code, "portable"), "portable")
        # For 64 outputs: 16 runs of residuals, two each of biases and scales, and the rows' scales.
        assert epilogue.count(r"LDG\S*\.(64|128)") == 20
        assert epilogue.before("STG").count(r"LDG\.") == epilogue.count(r"LDG\.") <= 28

    @pytest.mark.parametrize(
        ("arch", "flags", "kernel"),
        [
            ("sm_80", ("1024x1024x4096", "bf16", "nn", "gelu"), "mma"),
            ("sm_75", ("1023x1023x1023", "f16", "nt", "silu"), "mma"),
            ("sm_90a", ("48x1024x8192", "f16", "nt", "gelu"), "skinny_mma"),
            ("sm_80", ("7x4096x4096", "bf16", "nn", "gelu"), "skinny"),
            ("sm_89", ("4x4095x4095", "f8e4m3", "nt", "relu"), "skinny"),
            ("sm_80", ("1024x1023x1024", "f32", "nt", "gelu"), "portable"),
        ],
    )
    def test_a_sample(self, warptune, arch, flags, kernel, nvrtc):
        for code in sampled(warptune, "gemm", kernel, arch, problem(*flags), nvrtc, count=1):
            sound_sass(code, kernel)


@pytest.mark.parametrize(
    ("arch", "options", "nvrtc"),
    [("sm_89", "gelu", "12.4"), ("sm_89", "blocks", "13.0"), ("sm_120", "blocks_silu", "12.8")],
)
def test_fp8_runs_on_tensor_cores(warptune, arch, options, nvrtc):
    flags = problem(LARGE, "f8e4m3", "nt", options)
    code = compiled(warptune, "gemm", "mma", arch, flags, nvrtc=nvrtc)
    assert not code.spills() and code.warnings() == []
    [loop] = code.sass("gemm_mma").loops(r"QMMA.16832.F32.E4M3")
    assert loop.count(r"LDGSTS\S*128") and loads_last_the_step(loop)


@pytest.mark.parametrize(
    ("arch", "flags", "kernel", "config", "instructions"),
    [
        ("gfx90a", (LARGE, "bf16", "nn"), "mfma", "BLOCK_K=32", ["v_mfma_f32_16x16x16bf16"]),
        ("gfx942", (LARGE, "f16", "nt", "gelu"), "mfma", "BLOCK_M=256,WARPS_M=4", ["v_mfma"]),
        ("gfx942", (SKINNY, "bf16", "nt"), "skinny_mma", "SLABS=8", ["v_mfma"]),
        ("gfx90a", (SKINNY, "f32", "nn"), "skinny", "", []),
        # MFMA has never run on hardware, so it is no default.
        ("gfx90a", (LARGE, "f16", "nn"), "portable", "", ["ds_read_b128"]),
    ],
)
def test_amd(warptune, arch, flags, kernel, config, instructions):
    code = compile_gemm(warptune, arch, flags, kernel, config)
    assert not code.spills() and code.warnings() == []
    assert code.lacking(*instructions, "global_load_dwordx[24]") == []


def test_block_scales_on_amd(warptune):
    code = compile_gemm(warptune, "gfx90a", (LARGE, "f8e4m3", "nt", "blocks"), "portable")
    assert not code.spills() and code.warnings() == []


@pytest.mark.parametrize(
    ("arch", "dtype", "multiply"),
    [
        ("x86-64-v3", "f32", r"vfmadd\d+ps.*ymm"),
        ("x86-64-v4", "f16", r"vfmadd\d+ps.*zmm"),
        ("armv8-a", "bf16", r"fmla\s+v\d+\.4s"),
    ],
)
def test_cpu(warptune, arch, dtype, multiply):
    compiler = "aarch64-linux-gnu-g++" if arch == "armv8-a" else None
    code = compile_gemm(warptune, arch, ("768x768x768", dtype, "nn"), "cpu_packed", "", compiler)
    assert code.lacking(multiply) == []
    # A spilled sum would be multiplied into from the stack.
    assert not re.search(r"vfmadd.*%r[sb]p\)", code.listing())
