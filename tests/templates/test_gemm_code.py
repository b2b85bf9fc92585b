"""What gemm's kernels compile to: no spills, and the instructions that they were written for."""

import os
import re
import subprocess

import pytest
from gemm_problem import problem

pytestmark = pytest.mark.heavy

LARGE, SKINNY = "4096x4096x4096", "8x4096x4096"
WIDE = ["STG.E.128", "LDG.E.128"]
HOPPER = ["UTMALDG", "UTMASTG", "STSM", "USETMAXREG"]


def compile_gemm(warptune, folder, arch, flags, kernel, config, env=None):
    """With no `config`, it also checks that the kernel is the problem's default."""
    choice = ["--kernel", kernel, "--config", config] if config else []
    binary = folder / "binary"
    result = warptune.json(
        "compile", "gemm", *flags, "--arch", arch, *choice, "-o", binary, env=env
    )
    assert result["kernel"] == kernel
    return binary, result["log"]


def assert_has(command, instructions):
    listing = subprocess.check_output(command, text=True)
    assert [each for each in instructions if not re.search(each, listing)] == []
    return listing


@pytest.mark.parametrize(
    ("arch", "flags", "kernel", "config", "instructions"),
    [
        ("sm_90a", (LARGE, "bf16", "nn"), "hopper", "", ["HGMMA.64x256x16", "MULTICAST", *HOPPER]),
        ("sm_90a", (LARGE, "f8e4m3", "nt"), "hopper", "", ["QGMMA", *HOPPER]),
        ("sm_90a", (LARGE, "f16", "nt", "gelu"), "hopper", "BLOCK_M=256,BLOCK_N=128", ["HGMMA"]),
        (
            "sm_90a",
            (LARGE, "bf16", "nt", "gelu_tanh"),
            "hopper",
            "BLOCK_N=128,PINGPONG=1",
            ["MUFU.TANH"],
        ),
        ("sm_90a", (LARGE, "f8e4m3", "nt", "gelu"), "hopper", "BLOCK_N=192,STAGES=4", ["QGMMA"]),
        ("sm_90a", ("4095x4095x4095", "bf16", "nn", "relu"), "hopper", "", ["HGMMA"]),
        ("sm_80", (LARGE, "f16", "nn"), "mma", "", ["HMMA", "LDSM", r"LDGSTS\S*128", "STG.E.128"]),
        (
            "sm_80",
            (LARGE, "bf16", "nt", "gelu"),
            "mma",
            "BLOCK_M=256,WARPS_M=4,BLOCK_K=64,STAGES=3",
            ["HMMA"],
        ),
        ("sm_80", ("4095x4095x4095", "f16", "nn"), "mma", "", ["HMMA"]),
        ("sm_90a", (SKINNY, "bf16", "nt"), "skinny_mma", "", ["HMMA", r"LDG.E.NA\S*128"]),
        (
            "sm_90a",
            ("64x4096x4096", "f16", "nt"),
            "skinny_mma",
            "BLOCK_M=64,BLOCK_N=32,WARPS=4,SLABS=2",
            ["HMMA"],
        ),
        ("sm_80", (SKINNY, "f32", "nn"), "skinny", "", WIDE),
        ("sm_80", (SKINNY, "bf16", "nn", "gelu"), "skinny", "BLOCK_M=8,SLICES=16", ["LDG.E.128"]),
        ("sm_80", (LARGE, "f32", "nn", "gelu"), "portable", "", ["LDS.128", *WIDE]),
    ],
)
def test_nvidia(warptune, tmp_path, arch, flags, kernel, config, instructions):
    binary, log = compile_gemm(warptune, tmp_path, arch, problem(*flags), kernel, config)
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", log)) == {"0"}
    # ptxas says so when it serialises wgmma, or ignores setmaxnreg.
    assert "Performance Loss" not in log and "warning" not in log
    assert_has([os.environ["WARPTUNE_NVDISASM"], "-c", binary], instructions)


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
def test_amd(warptune, tmp_path, arch, flags, kernel, config, instructions):
    env = {"WARPTUNE_HIPRTC": "libamdhip64.so.5"}
    if arch == "gfx942":  # It needs ROCm 6, whose build needs the C++ runtime that came with it.
        rocm = os.environ["WARPTUNE_ROCM6"]
        env = {"WARPTUNE_HIPRTC": f"{rocm}/lib/libhiprtc.so.6", "ROCM_PATH": rocm}
        env["LD_PRELOAD"] = f"{rocm}/lib/libstdc++.so.6"
    binary, _ = compile_gemm(warptune, tmp_path, arch, problem(*flags), kernel, config, env)
    notes = subprocess.check_output(["llvm-readelf-19", "--notes", binary], text=True)
    assert set(re.findall(r"(?:private_segment_fixed_size|spill_count): +(\d+)", notes)) == {"0"}
    assert_has(["llvm-objdump-19", "-d", binary], [*instructions, "global_load_dwordx[24]"])


@pytest.mark.parametrize(
    ("arch", "dtype", "multiply"),
    [
        ("x86-64-v3", "f32", r"vfmadd\d+ps.*ymm"),
        ("x86-64-v4", "f16", r"vfmadd\d+ps.*zmm"),
        ("armv8-a", "bf16", r"fmla\s+v\d+\.4s"),
    ],
)
def test_cpu(warptune, tmp_path, arch, dtype, multiply):
    env = {"WARPTUNE_CXX": "aarch64-linux-gnu-g++"} if arch == "armv8-a" else None
    flags = problem("768x768x768", dtype, "nn")
    binary, _ = compile_gemm(warptune, tmp_path, arch, flags, "cpu_packed", "", env)
    listing = assert_has(["llvm-objdump-19", "-d", binary], [multiply])
    # A spilled sum would be multiplied into from the stack.
    assert not re.search(r"vfmadd.*%r[sb]p\)", listing)
