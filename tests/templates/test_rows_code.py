"""What the memory-bound kernels compile to: 16-byte accesses, loads in flight, no spills."""

import re
import shlex

import pytest
from machine_code import NVRTCS, compiled, sampled

pytestmark = pytest.mark.heavy

AFFINE = "--option weight --option bias --option residual"

# Each is its problem's default on Hopper.
PROBLEMS = [
    ("layernorm", "warp", f"--shape 8192x768 --dtype bf16 {AFFINE}"),
    ("rmsnorm", "block", "--shape 8192x8192 --dtype f16 --option weight --option residual"),
    ("softmax", "passes", "--shape 4x1000000 --dtype bf16"),
    ("reduce", "fold", "--shape 8192x8192 --dtype bf16 --option over=all --option op=max"),
    ("reduce", "columns", "--shape 8192x8192 --option over=columns"),
    ("transpose", "portable", "--shape 8192x8192 --dtype bf16"),
    ("fused", "map", "--shape 8192x14336 --dtype bf16"),
    ("fused", "fold", "--shape 8192x4096 --option 'expression=gelu(a) * w[N]' --option reduce=sum"),
]
CLUSTER = ("softmax", "cluster", "--shape 4096x128256 --dtype bf16")
FEW_ROWS = ("rmsnorm", "few_rows", "--shape 16x4096 --dtype bf16 --option weight")
ROTARY = ("rotary", "portable", "--shape 4x32x2048x128x64 --dtype bf16")
# Their operands are of several widths, so their loads are too.
MIXED = [
    ("layernorm", "few_rows", f"--shape 16x16384 --dtype bf16 {AFFINE} --option weight_dtype=f32"),
    (
        "fused",
        "map",
        "--shape 8192x4096 --dtype bf16 --option 'expression=where(keep, sin(a), b)' "
        "--option dtype0=bool --option dtype1=f32",
    ),
]
ENTRIES = {
    **dict.fromkeys(["warp", "block", "cluster", "few_rows"], "normalize_held"),
    "passes": "normalize_measure",
    "fold": "fold_rows",
    "columns": "fold_columns",
    "portable": "transpose_portable",
    "map": "fused_map",
}


def runs_of(config):
    """How many runs of one tensor a thread has at a time."""
    if "ITEMS" in config:
        return config["ITEMS"]
    return config["TILE_M"] * config["TILE_N"] // (config["BLOCK"] * config["VECTOR"])


def first_batch(code, entry):
    assert not code.spills() and code.warnings() == [], code.config
    return code.sass(entry).load_batches()[0]


@pytest.mark.parametrize("nvrtc", NVRTCS)
class TestNvidia:
    @pytest.mark.parametrize(("template", "kernel", "flags"), [*PROBLEMS, CLUSTER])
    def test_defaults(self, warptune, template, kernel, flags, nvrtc):
        code = compiled(warptune, template, kernel, "sm_90a", shlex.split(flags), nvrtc=nvrtc)
        assert first_batch(code, ENTRIES[kernel]) >= runs_of(code.config)
        if code.config.get("STEPS") == 2:
            assert first_batch(code, "fold_parts") >= 4
        listing = code.listing()
        assert re.search(r"LDG\S*\.128", listing)
        if kernel in ("warp", "block", "cluster", "portable", "map"):  # They touch only whole runs.
            assert [op for op in re.findall(r"(?:LDG|STG)\S*", listing) if ".128" not in op] == []

    def test_rotary_loads_all_its_heads_at_once(self, warptune, nvrtc):
        template, kernel, flags = ROTARY
        code = compiled(warptune, template, kernel, "sm_90a", shlex.split(flags), nvrtc=nvrtc)
        assert first_batch(code, "rotary_portable") >= 2 * runs_of(code.config) == 8
        assert [
            op for op in re.findall(r"(?:LDG|STG)\S*", code.listing()) if ".128" not in op
        ] == []

    @pytest.mark.parametrize(("template", "kernel", "flags"), MIXED)
    def test_mixed_dtypes(self, warptune, template, kernel, flags, nvrtc):
        code = compiled(warptune, template, kernel, "sm_90a", shlex.split(flags), nvrtc=nvrtc)
        assert first_batch(code, ENTRIES[kernel]) >= 3 * runs_of(code.config)

    def test_a_ragged_row_loads_its_whole_runs_first(self, warptune, nvrtc):
        flags = ["--shape", "4096x8001", "--dtype", "bf16"]
        sass = compiled(warptune, "softmax", "block", "sm_80", flags, nvrtc=nvrtc).sass(
            ENTRIES["block"]
        )
        assert sass.before("LDG.E.U16").count(r"LDG\S*128") == sass.count(r"LDG\S*128") == 4

    def test_few_rows_load_their_weights_with_them(self, warptune, nvrtc):
        template, kernel, flags = FEW_ROWS
        code = compiled(warptune, template, kernel, "sm_90a", shlex.split(flags), nvrtc=nvrtc)
        assert first_batch(code, ENTRIES[kernel]) == 2 * runs_of(code.config)

    @pytest.mark.parametrize(("template", "kernel", "flags"), [*PROBLEMS[:-1], CLUSTER, FEW_ROWS])
    def test_a_sample(self, warptune, template, kernel, flags, nvrtc):
        for code in sampled(warptune, template, kernel, "sm_90a", shlex.split(flags), nvrtc, 1):
            assert first_batch(code, ENTRIES[kernel]) >= min(runs_of(code.config), 3), code.config


@pytest.mark.parametrize("arch", ["gfx90a", "gfx942"])
@pytest.mark.parametrize(("template", "kernel", "flags"), [*PROBLEMS, FEW_ROWS, ROTARY, *MIXED])
def test_amd(warptune, template, kernel, flags, arch):
    if kernel == "warp":  # Half of a wavefront would do for the other.
        flags = flags.replace("x768", "x1536")
    code = compiled(warptune, template, kernel, arch, shlex.split(flags))
    assert not code.spills()
    assert code.lacking("global_load_dwordx4") == []


@pytest.mark.parametrize(
    ("arch", "compiler", "dtype", "instruction"),
    [
        ("x86-64-v4", "g++", "f16", r"vfmadd\d+ps.*zmm"),
        ("x86-64-v3", "clang++-19", "bf16", r"vfmadd\d+ps.*ymm"),
        ("armv8-a", "aarch64-linux-gnu-g++", "bf16", r"fmla\s+v\d+\.4s"),
    ],
)
@pytest.mark.parametrize(("template", "kernel"), [("softmax", "cpu_rows"), ("fused", "cpu_map")])
def test_other_cpus(warptune, template, kernel, arch, compiler, dtype, instruction):
    flags = ["--shape", "8192x4096", "--dtype", dtype]
    assert compiled(warptune, template, kernel, arch, flags, compiler).lacking(instruction) == []


@pytest.mark.parametrize(
    ("arch", "compiler", "instruction"),
    [
        ("x86-64-v3", "clang++-19", r"v(shufps|unpcklps).*ymm"),
        ("armv8-a", "aarch64-linux-gnu-g++", r"(uzp|zip)1\s+v\d+\.4s"),
    ],
)
@pytest.mark.parametrize(
    ("template", "kernel", "flags"),
    [
        ("rotary", "cpu_heads", "--shape 1x32x512x128x64 --option interleaved"),
        ("transpose", "cpu_direct", "--shape 512x64x48 --kernel cpu_direct"),
    ],
)
def test_other_cpus_permute_whole_vectors(
    warptune, template, kernel, flags, arch, compiler, instruction
):
    code = compiled(warptune, template, kernel, arch, flags.split(), compiler)
    assert code.lacking(instruction) == []
