"""Runs gemm's kernels for targets that the host may lack: NEON, 16 lanes and AMD wavefronts."""

import subprocess

import pytest
from foreign import AMD, CPU, HOST, TEMPLATES, output_of

pytestmark = pytest.mark.heavy

ARM = ["aarch64-linux-gnu-g++", "-static", "-march=armv8.6-a"]


def run_standalone(folder, compiler, kernel, dtype, layout, shape, macros, runner=()):
    m, n, k = shape
    macros = {
        "SOURCE": f'"{TEMPLATES}/gemm/{kernel}.cu"',
        "ENTRY": f"gemm_{kernel}",
        "EXTRA_ARGUMENTS": "",
        "ELEMENT": dtype,
        **{f"DTYPE_{name.upper()}": int(name == dtype) for name in ("f32", "bf16", "f8e4m3")},
        "OPTION_LAYOUT_NT": int(layout == "nt"),
        "OPTION_BIAS": 0,
        "OPTION_RESIDUAL": 0,
        "OPTION_BLOCK_SCALES": 0,
        "OPTION_EPILOGUE_NONE": 1,
        "option_epilogue(acc, bias, residual)": "(acc)",
        "SHAPE_M": m,
        "SHAPE_N": n,
        "SHAPE_K": k,
        **macros,
    }
    assert output_of("gemm", folder, compiler, macros, runner) == f"0 of {m * n} wrong\n"


ON_CPU = CPU | {"GRID_X": 2, "PREFETCH_B": 1, "AHEAD_BYTES": 128, "BLOCK_K": 64, "BLOCK_N": 32}
CPU_CASES = [
    ("cpu_packed", "f32", "nn", 0),
    ("cpu_packed", "f16", "nt", 0),
    ("cpu_packed", "bf16", "nn", 1),
    ("cpu_packed", "bf16", "nt", 1),
    ("cpu_direct", "bf16", "nn", 0),
    ("cpu_dot", "bf16", "nt", 1),
]


@pytest.mark.parametrize(("kernel", "dtype", "layout", "pairs"), CPU_CASES)
def test_neon_and_bfdot_under_qemu(tmp_path, kernel, dtype, layout, pairs):
    macros = ON_CPU | {"LANES": 4, "ROWS": 6, "VECTORS": 4, "COLUMNS": 4, "PAIRS": pairs}
    qemu = ["qemu-aarch64", "-cpu", "max"]
    run_standalone(tmp_path, ARM, kernel, dtype, layout, (21, 75, 139), macros, qemu)
    code = subprocess.check_output(["aarch64-linux-gnu-objdump", "-d", tmp_path / "kernel"])
    assert (b"\tbfdot\t" in code) == bool(pairs)


@pytest.mark.parametrize(("kernel", "dtype", "layout", "pairs"), CPU_CASES)
def test_sixteen_lanes_lowered_to_the_host(tmp_path, kernel, dtype, layout, pairs):
    macros = ON_CPU | {"LANES": 16, "ROWS": 4, "VECTORS": 2, "COLUMNS": 2, "PAIRS": pairs}
    run_standalone(tmp_path, HOST, kernel, dtype, layout, (21, 75, 139), macros)


ON_AMD = AMD | {"THREADS": 256, "SPLIT_K": 1, "BAND": 8}


@pytest.mark.parametrize(
    ("dtype", "layout", "aligned"),
    [("f16", "nn", 1), ("bf16", "nt", 1), ("bf16", "nn", 0), ("f16", "nt", 0)],
)
def test_mfma_kernel_on_a_model_of_the_instruction(tmp_path, dtype, layout, aligned):
    tile = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32, "WARPS_M": 2, "WARPS_N": 2, "STAGES": 2}
    launch = {"GRID_X": 4, "SHARED_BYTES": 16384, "EXTRA_ARGUMENTS": ",nullptr"}
    shape = (70, 72, 104) if aligned else (70, 75, 101)
    macros = ON_AMD | tile | launch | {"ALIGNED": aligned}
    run_standalone(tmp_path, HOST, "mma", dtype, layout, shape, macros)


def test_wavefronts_of_64_find_their_experts(tmp_path):
    offsets = [0] * 3 + [35] * 63 + [2, 38, 38]  # Some lanes have two experts.
    macros = ON_AMD | {"BLOCK_M": 32, "BLOCK_N": 32, "WARPS": 1, "SLABS": 2, "THREADS": 64}
    macros |= {"SOURCE": f'"{TEMPLATES}/grouped_gemm/skinny_mma.cu"', "GRID_X": 5}
    macros |= {"OFFSETS": ",".join(map(str, offsets)), "EXTRA_ARGUMENTS": ",nullptr"}
    run_standalone(tmp_path, HOST, "skinny_mma", "bf16", "nt", (41, 19, 40), macros)


def test_skinny_mfma_kernel_on_a_model_of_the_instruction(tmp_path):
    macros = ON_AMD | {"BLOCK_M": 32, "BLOCK_N": 32, "WARPS": 4, "SLABS": 2, "GRID_X": 3}
    macros["EXTRA_ARGUMENTS"] = ",nullptr"
    run_standalone(tmp_path, HOST, "skinny_mma", "bf16", "nt", (19, 75, 328), macros)
