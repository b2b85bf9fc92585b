"""What attention's kernels compile to: no spills, and the instructions they were written for."""

import re

import pytest
from attention_problem import problem
from machine_code import compiled

pytestmark = pytest.mark.heavy

PREFILL, DECODE = "2x28x4x4096x4096x128", "8x32x8x1x4096x128"
MMA = ["HMMA", "LDSM.16.MT88.4", r"LDGSTS\S*128", "MUFU.EX2", "STG.E.128"]
HOPPER = ["HGMMA", "UTMALDG.4D", "USETMAXREG", "MUFU.EX2", "STG.E.128"]


@pytest.mark.parametrize(
    ("arch", "flags", "kernel", "instructions"),
    [
        ("sm_90a", (PREFILL, "bf16", "causal"), "hopper", HOPPER),
        ("sm_90a", ("8x12x12x1024x1024x64", "f16"), "hopper", HOPPER),
        ("sm_90a", ("2x8x4x4096x4096x256", "bf16", "causal alibi"), "hopper", HOPPER),
        ("sm_80", (PREFILL, "bf16", "causal"), "mma", MMA),
        ("sm_80", ("2x32x32x4096x4096x128", "f16", "causal alibi"), "mma", MMA),
        ("sm_90a", ("8x12x12x1024x1024x96", "f16"), "mma", MMA),
        ("sm_90a", (DECODE, "bf16", "causal"), "split_mma", MMA),
        ("sm_80", (DECODE, "f32", "causal"), "split", [r"LDG.E.NA\S*128"]),
        ("sm_80", (PREFILL, "f32", "causal"), "portable", ["LDS.128", "LDG.E.128"]),
    ],
)
def test_nvidia(warptune, arch, flags, kernel, instructions):
    code = compiled(warptune, "attention", kernel, arch, problem(*flags))
    assert not code.spills() and "warning" not in code.log and "serialized" not in code.log
    assert code.lacking(*instructions) == []


@pytest.mark.parametrize("shape", [PREFILL, "16x16x16x768x768x64"])
def test_hopper_makes_weights_while_it_multiplies_values(warptune, shape):
    """ptxas undoes the overlap, or loses the uniform registers, without a word."""
    listing = compiled(warptune, "attention", "hopper", "sm_90a", problem(shape, "bf16")).listing()
    overlapped = re.search(r"DEPBAR.LE gsb0, 0x1(.*?)DEPBAR.LE gsb0, 0x0", listing, re.DOTALL)
    assert overlapped[1].count("MUFU.EX2") >= 64
    assert "BRA.DIV" not in listing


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
    ("arch", "compiler", "shape", "kernel", "multiply"),
    [
        ("x86-64-v4", "g++", PREFILL, "cpu_flash", r"vfmadd\d+ps.*zmm"),
        ("x86-64-v4", "g++", DECODE, "cpu_decode", r"vfmadd\d+ps.*zmm"),
        ("x86-64-v3", "clang++-19", PREFILL, "cpu_flash", r"vfmadd\d+ps.*ymm"),
        ("x86-64-v3", "clang++-19", DECODE, "cpu_decode", r"vfmadd\d+ps.*ymm"),
    ],
)
def test_other_cpus(warptune, arch, compiler, shape, kernel, multiply):
    flags = problem(shape, "f16", "causal alibi")
    assert compiled(warptune, "attention", kernel, arch, flags, compiler).lacking(multiply) == []
