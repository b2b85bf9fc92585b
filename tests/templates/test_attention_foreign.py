"""Runs attention's kernels for targets that the host may lack: NEON, 16 lanes and AMD wavefronts.

Every case also needs 64-bit indices, and is causal, with a window, ALiBi, a mask, lengths, a soft
cap and the log-sum-exp.
"""

import pytest
from foreign import AMD, CPU, HOST, TEMPLATES, output_of

pytestmark = pytest.mark.heavy

HEAD_SIZE = 32
SPLIT = {"SPLITS": 2, "PARTIAL_FLOATS": HEAD_SIZE + 4}


def run_standalone(folder, compiler, source, dtype, queries, macros, runner=()):
    macros = {
        "SOURCE": f'"{TEMPLATES}/attention/{source}.cu"',
        "REFERENCE": f'"{TEMPLATES}/attention/reference.cu"',
        "ENTRY": f"attention_{source}",
        "ELEMENT": dtype,
        "OPTION_CAUSAL": 1,
        "OPTION_ALIBI": 1,
        "OPTION_ALIGN_TOP_LEFT": 0,
        "OPTION_MASK_BOOL": 1,
        "OPTION_MASK_ADDITIVE": 0,
        "OPTION_LENGTHS": 1,
        "OPTION_SOFTCAP": 1,
        "OPTION_LSE": 1,
        "SHAPE_HEADS": 3,
        "SHAPE_KV_HEADS": 1,
        "SHAPE_HEAD_SIZE": HEAD_SIZE,
        "QUERIES": queries,
        "KEYS": 75,
        "WINDOW": 60,
        "SPLITS": 1,
        **macros,
    }
    output = output_of("attention", folder, compiler, macros, runner)
    assert output == f"0 of {2 * 3 * queries * (HEAD_SIZE + 1)} wrong\n"


@pytest.mark.parametrize(("source", "queries"), [("cpu_flash", 29), ("cpu_decode", 2)])
@pytest.mark.parametrize(("lanes", "dtype"), [(4, "f16"), (16, "f32")])
def test_neon_under_qemu_and_sixteen_lanes_on_the_host(tmp_path, source, queries, lanes, dtype):
    macros = CPU | {"LANES": lanes, "SCRATCH_BYTES": 1 << 20, **SPLIT}
    macros |= {"TILE": 12, "VECTORS": 2, "STRIPS": 2, "ROWS": 4, "COLUMNS": 4, "PREFETCH": 1}
    macros |= {"BLOCK_M": 4 * lanes, "BLOCK_N": 48}
    arm = lanes == 4
    compiler = ["aarch64-linux-gnu-g++", "-static"] if arm else HOST
    run_standalone(tmp_path, compiler, source, dtype, queries, macros, ["qemu-aarch64"] * arm)


MMA = {"WARP_ROWS": 16, "BLOCK_N": 32, "STAGES": 2, "HOLD_QUERIES": 1}


@pytest.mark.parametrize(
    ("source", "dtype", "queries", "macros"),
    [
        ("mma", "bf16", 7, MMA | SPLIT | {"SPLITS": 1, "WARPS": 2, "BLOCK_M": 32, "THREADS": 128}),
        ("mma", "f16", 1, MMA | SPLIT | {"WARPS": 1, "BLOCK_M": 16, "THREADS": 64}),
        ("split", "f32", 1, SPLIT | {"BLOCK_M": 2, "LOADS": 2, "THREADS": 128}),
        (
            "portable",
            "f32",
            7,
            {"BLOCK_M": 16, "BLOCK_N": 32, "TEAM_ROWS": 2, "THREADS": 128},
        ),
    ],
)
def test_on_a_model_of_wavefronts_and_mfma(tmp_path, source, dtype, queries, macros):
    amd = AMD | {"ALIGNED": 1}
    amd["SHARED_BYTES"] = "sizeof(Shared)"  # Only the manifest needs to know it.
    run_standalone(tmp_path, HOST, source, dtype, queries, amd | macros)
