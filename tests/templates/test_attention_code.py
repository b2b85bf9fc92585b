"""What attention's kernels compile to: no spills, and the instructions they were written for."""

import os

import pytest
from attention_problem import edited_attention, problem
from machine_code import NVRTCS, compiled, sampled

pytestmark = pytest.mark.heavy

PREFILL, DECODE = "2x28x4x4096x4096x128", "8x32x8x1x4096x128"
CHUNK = "1x8x4x256x8192x256"  # Of a prefill. It has too few queries to fill an H100.


def head_size(flags):
    return int(flags[0].split("x")[5])


def check_hopper(code, size):
    sass, keys = code.sass("attention_hopper"), code.config["BLOCK_N"]
    assert all(map(sass.count, ["UTMALDG.4D", "USETMAXREG"]))
    assert sass.count("STG.E.64" if code.config["SPLIT_ROUNDS"] else "STG.E.128")
    # Q K has a product for each 16 of the head, and P V for each 16 keys. Each has one wait.
    assert sass.products_per_wait() == (size + keys) / 16 / 2
    assert not sass.count("BRA.DIV")  # ptxas would keep descriptors out of uniform registers.
    if code.config["OVERLAP"]:  # ptxas can undo it without a word.
        (loop,) = sass.loops("HGMMA")
        scores, values = (
            at for at, each in enumerate(loop) if each.opcode == "WARPGROUP.DEPBAR.LE"
        )
        assert sum(each.opcode == "MUFU.EX2" for each in loop[scores:values]) >= keys // 2


def check_mma(code, size):
    sass = code.sass("attention_mma")
    (loop,) = sass.loops("HMMA")
    assert loop.count("LDSM.16.MT88.4") and loop.count("MUFU.EX2") and sass.count("STG.E.128")
    chunks = code.config["BLOCK_N"] * size // 8 // (32 * code.config["WARPS"])  # Of each thread.
    if code.arch == "sm_75":
        assert loop.count("LDG.E.128") >= 2 * chunks and max(loop.load_batches()) >= chunks
    else:
        assert loop.count(r"LDGSTS\S*128") >= 2 * chunks


def check_split(code, size):
    (loop,) = code.sass("attention_split").loops(r"LDG.E.NA\S*128")
    assert max(loop.load_batches()) >= code.config["LOADS"]


def check_portable(code, size):
    sass = code.sass("attention_portable")
    assert sass.count(r"LDS(\.U)?.128") and max(sass.load_batches()) >= 4


CHECKS = {
    "hopper": check_hopper,
    "mma": check_mma,
    "split_mma": check_mma,
    "split": check_split,
    "portable": check_portable,
}


def check(code, kernel, flags):
    assert code.warnings() == [] and not code.spills(), code.config
    CHECKS[kernel](code, head_size(flags))
    if "split" in kernel:  # The sums and the softmax of four partials.
        assert code.sass("attention_merge").load_batches() == [8]


@pytest.mark.parametrize("nvrtc", NVRTCS)
@pytest.mark.parametrize(
    ("arch", "flags", "kernel"),
    [
        ("sm_90a", (PREFILL, "bf16", "causal"), "hopper"),
        ("sm_90a", ("8x12x12x1536x1536x64", "f16"), "hopper"),
        ("sm_90a", (CHUNK, "bf16", "causal alibi"), "hopper"),
        ("sm_80", (PREFILL, "bf16", "causal"), "mma"),
        ("sm_90a", (DECODE, "bf16", "causal"), "split_mma"),
        ("sm_80", (DECODE, "f32", "causal"), "split"),
        ("sm_80", (PREFILL, "f32", "causal"), "portable"),
    ],
)
def test_nvidia_defaults(warptune, arch, flags, kernel, nvrtc):
    code = compiled(warptune, "attention", kernel, arch, problem(*flags), nvrtc=nvrtc)
    check(code, kernel, flags)
    assert bool(code.config.get("SPLIT_ROUNDS")) == (flags[0] == CHUNK)


@pytest.mark.parametrize("nvrtc", NVRTCS)
@pytest.mark.parametrize(
    ("arch", "flags", "kernel"),
    [
        ("sm_90a", ("1x24x8x512x4096x128", "f16", "causal"), "hopper"),
        ("sm_80", ("2x32x32x4096x4096x96", "f16", "causal alibi"), "mma"),
        ("sm_89", ("8x32x8x8x4096x64", "bf16"), "split_mma"),
        ("sm_90a", (DECODE, "bf16", "alibi"), "split"),
        ("sm_86", ("2x8x8x512x512x80", "f32"), "portable"),
    ],
)
def test_a_sample_of_nvidia_configurations(warptune, arch, flags, kernel, nvrtc):
    for code in sampled(warptune, "attention", kernel, arch, problem(*flags), nvrtc, 1):
        check(code, kernel, flags)


PACKED, PAGED = "8x28x4x8192x8192x128", "8x32x8x{}x256x128x16x4096"
EVERYTHING = "causal alibi lengths softcap lse"
SERVING = [
    ("sm_90a", "attention", (PREFILL, "bf16", "causal softcap lse"), "hopper", "12.8"),
    ("sm_90a", "attention", (PREFILL, "bf16", "mask=bool"), "mma", "12.4"),
    ("sm_80", "packed_attention", (PACKED, "f16", "causal softcap lse"), "mma", "13.0"),
    ("sm_89", "paged_attention", (PAGED.format(4096), "bf16", "query_offsets"), "mma", "12.8"),
    ("sm_90a", "paged_attention", (PAGED.format(8), "bf16", "lse"), "split_mma", "13.0"),
    ("sm_80", "paged_attention", (PAGED.format(8), "f32"), "split", "12.4"),
    ("sm_86", "attention", (PREFILL, "f32", f"mask=additive {EVERYTHING}"), "portable", "12.8"),
]


@pytest.mark.parametrize(("arch", "template", "flags", "kernel", "nvrtc"), SERVING)
def test_nvidia_defaults_for_serving(warptune, arch, template, flags, kernel, nvrtc):
    check(compiled(warptune, template, kernel, arch, problem(*flags), nvrtc=nvrtc), kernel, flags)


@pytest.mark.long
@pytest.mark.parametrize(
    ("arch", "template", "flags", "kernel", "nvrtc"),
    SERVING if os.environ.get("WARPTUNE_LONG") else SERVING[4:5],
)
def test_a_sample_of_configurations_for_serving(warptune, arch, template, flags, kernel, nvrtc):
    for code in sampled(warptune, template, kernel, arch, problem(*flags), nvrtc, 1):
        check(code, kernel, flags)


def test_undefined_sums_serialise_wgmma_and_that_shows(warptune, tmp_path):
    template = edited_attention(tmp_path, ("hopper.cu", r"sums_ = \{\}", "sums_"))
    code = compiled(warptune, template, "hopper", "sm_90a", problem(PREFILL, "bf16"), nvrtc="12.8")
    assert "C7515" in code.warnings()[0]
    assert code.sass("attention_hopper").products_per_wait() == 1


@pytest.mark.parametrize(
    ("arch", "flags", "kernel", "nvrtc"),
    [
        ("sm_86", (PREFILL, "bf16", "causal"), "mma", "12.4"),
        ("sm_120", ("2x8x4x4096x4096x256", "bf16"), "mma", "12.8"),
        ("sm_89", ("8x32x8x16x4096x256", "f16"), "split_mma", "13.0"),
        ("sm_86", (PREFILL, "f32"), "portable", "12.8"),
        ("sm_89", ("2x8x4x4096x4096x256", "f32"), "portable", "12.4"),
        ("sm_75", (PREFILL, "f16", "causal"), "mma", "13.0"),
        ("sm_75", (DECODE, "f16", "causal"), "split_mma", "12.4"),
    ],
)
def test_two_default_blocks_fit_a_small_card(warptune, tmp_path, arch, flags, kernel, nvrtc):
    """A multiprocessor has 64 KB on sm_75. The others have 100, and reserve 1 for each block."""
    most = (32 if arch == "sm_75" else 49) * 1024
    fits = f"static_assert(SHARED_BYTES <= {most});\nusing wt::u32;"
    template = edited_attention(tmp_path, ("operands.cuh", "using wt::u32;", fits))
    check(compiled(warptune, template, kernel, arch, problem(*flags), nvrtc=nvrtc), kernel, flags)


@pytest.mark.parametrize("arch", ["gfx90a", "gfx942"])
@pytest.mark.parametrize(
    ("shape", "kernel"),
    [(PREFILL, "portable"), (DECODE, "split"), (PREFILL, "mma"), (DECODE, "split_mma")],
)
def test_amd(warptune, arch, shape, kernel):
    flags = problem(shape, "bf16" if arch == "gfx942" else "f16", "causal")
    mfma = "mma" in kernel  # It has never run on hardware, so it is no default.
    code = compiled(warptune, "attention", kernel, arch, flags + ["--kernel", kernel] * mfma)
    assert not code.spills() and "warning" not in code.log
    assert code.lacking("global_load_dwordx[24]", "v_mfma" * mfma) == []


@pytest.mark.parametrize(
    ("arch", "template", "flags", "kernel"),
    [
        ("gfx90a", "attention", (PREFILL, "f16", f"mask=bool {EVERYTHING}"), "portable"),
        ("gfx90a", "paged_attention", (PAGED.format(8), "f16", "lse"), "split"),
        ("gfx942", "packed_attention", (PACKED, "bf16", "causal"), "mma"),
    ],
)
def test_amd_for_serving(warptune, arch, template, flags, kernel):
    code = compiled(warptune, template, kernel, arch, [*problem(*flags), "--kernel", kernel])
    assert not code.spills() and "warning" not in code.log


@pytest.mark.parametrize(
    ("arch", "compiler", "shape", "kernel", "multiply"),
    [
        ("x86-64-v4", "g++", PREFILL, "cpu_flash", r"vfmadd\d+ps.*zmm"),
        ("x86-64-v4", "g++", DECODE, "cpu_decode", r"vfmadd\d+ps.*zmm"),
        ("x86-64-v3", "clang++-19", PREFILL, "cpu_flash", r"vfmadd\d+ps.*ymm"),
        ("x86-64-v3", "clang++-19", DECODE, "cpu_decode", r"vfmadd\d+ps.*ymm"),
    ],
)
def test_other_cpus(warptune, arch, compiler, shape, kernel, multiply):
    flags = problem(shape, "f16", "causal alibi mask=bool softcap")
    assert compiled(warptune, "attention", kernel, arch, flags, compiler).lacking(multiply) == []
