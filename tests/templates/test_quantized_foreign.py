"""Runs each method of quantized_gemm's CPU kernel, whichever instructions the host has."""

import subprocess

import pytest
from foreign import CPU, HOST, TEMPLATES, output_of

pytestmark = pytest.mark.heavy


def run_standalone(folder, compiler, method, bits, lanes, vectors, unpack, runner=()):
    dtype = "bf16" if method == "pairs" else "f32"
    options = {"BITS": bits, "GROUP_SIZE": 64, "ZEROS": 1, "EPILOGUE_NONE": 1}
    options |= dict.fromkeys(["ORDER", "BIAS", "RESIDUAL"], 0)
    macros = {
        **CPU,
        "ELEMENT": dtype,
        **{f"DTYPE_{name.upper()}": int(name == dtype) for name in ("f32", "bf16", "f8e4m3")},
        **{f"OPTION_{name}": value for name, value in options.items()},
        "METHOD_limbs": int(method == "limbs"),
        "PAIRS": int(method == "pairs"),
        "UNPACK": int(unpack),
        "LANES": lanes,
        "VECTORS": vectors,
        "ROWS": 2 if method == "limbs" else 6,
        "BLOCK_M": 24,
        "CHUNK_DEPTH": 64,
        "HEADER_BYTES": 2 * lanes * vectors + 4 * lanes,
        "AHEAD_BYTES": 1024,
    }
    command = [*compiler, f"-I{TEMPLATES}"]
    assert output_of("quantized", folder, command, macros, runner) == "0 wrong\n"


@pytest.mark.parametrize(
    ("arch", "method", "bits", "instruction"),
    [
        ("armv8.6-a", "limbs", 8, "usdot"),
        ("armv8.2-a+dotprod", "limbs", 4, "sdot"),
        ("armv8.6-a", "pairs", 4, "bfdot"),
    ],
)
def test_neon_under_qemu(tmp_path, arch, method, bits, instruction):
    compiler = ["aarch64-linux-gnu-g++", "-static", f"-march={arch}"]
    qemu = ["qemu-aarch64", "-cpu", "max"]
    run_standalone(tmp_path, compiler, method, bits, 4, 4, method == "pairs", qemu)
    code = subprocess.check_output(["aarch64-linux-gnu-objdump", "-d", tmp_path / "kernel"])
    assert f"\t{instruction}\t".encode() in code


@pytest.mark.parametrize(
    ("method", "bits", "unpack"), [("floats", 4, False), ("floats", 8, True), ("limbs", 4, False)]
)
def test_avx2(tmp_path, method, bits, unpack):
    run_standalone(tmp_path, [*HOST, "-march=x86-64-v3"], method, bits, 8, 2, unpack)


def test_sixteen_lanes_lowered_to_the_host(tmp_path):
    run_standalone(tmp_path, HOST, "limbs", 8, 16, 4, False)
