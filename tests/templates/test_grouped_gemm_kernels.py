"""gemm's kernels on groups of rows: against the reference, and as machine code."""

import pytest
from gemm_problem import problem
from machine_code import compiled
from test_gemm_check import TARGETS, check
from test_gemm_code import sound_sass

pytestmark = pytest.mark.heavy

DECODE, PREFILL = "8x1536x2048x128", "32768x1536x2048x128"


# The generated offsets end short of an even M, and past an odd one.
@pytest.mark.parametrize(
    ("kernel", "shape", "dtype", "layout", "options"),
    [
        ("mma", "200x75x37x3", "f16", "nn", "gelu"),
        ("mma", "77x136x144x5", "f8e4m3", "nt", "blocks_silu"),
        ("skinny_mma", "70x19x40x37", "bf16", "nt", "own"),  # More experts than lanes.
        ("skinny", "6x13x77x9", "f8e4m3", "nt", "relu"),
        ("portable", "131x75x19x4", "f32", "nn", "gelu"),
        ("cpu_packed", "2400x75x19x2", "f32", "nn", "gelu"),
        ("cpu_packed", "77x901x269x9", "f8e4m3", "nt", "blocks"),
        ("cpu_direct", "120x75x77x7", "f16", "nn", "relu"),
        ("cpu_dot", "131x75x141x5", "bf16", "nt", "silu"),
    ],
)
def test_uneven_experts_and_bad_offsets(warptune, kernel, shape, dtype, layout, options):
    flags = [*problem(shape, dtype, layout, options), "--budget", 1]
    target = TARGETS["hopper" if (kernel, dtype) == ("mma", "f8e4m3") else kernel]
    assert check(warptune, kernel, flags, "grouped_gemm", target) == 1


@pytest.mark.parametrize(
    ("arch", "flags", "kernel", "nvrtc"),
    [
        ("sm_90a", (DECODE, "bf16", "nt"), "skinny_mma", "13.0"),
        ("sm_80", (DECODE, "f32", "nn"), "skinny", "12.8"),
        ("sm_90a", (PREFILL, "bf16", "nt", "silu"), "mma", "12.4"),
        ("sm_80", (PREFILL, "f32", "nn"), "portable", "13.0"),
    ],
)
def test_nvidia_defaults(warptune, arch, flags, kernel, nvrtc):
    code = compiled(warptune, "grouped_gemm", kernel, arch, problem(*flags), nvrtc=nvrtc)
    sound_sass(code, kernel)


@pytest.mark.parametrize(("arch", "kernel"), [("gfx942", "mfma"), ("gfx90a", "portable")])
def test_amd(warptune, arch, kernel):
    flags = [*problem(PREFILL, "bf16", "nt"), "--kernel", kernel]
    code = compiled(warptune, "grouped_gemm", kernel, arch, flags)
    assert not code.spills() and code.warnings() == []
    assert code.lacking("v_mfma" if kernel == "mfma" else "ds_read_b128") == []
