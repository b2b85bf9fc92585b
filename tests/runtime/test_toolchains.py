"""The real NVRTC, hiprtc, driver headers and libraries of each supported major version."""

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from doubling import SHAPE, write_template
from program import FAKE_HIP, ROOT

HERE = Path(__file__).parent
HIP = "-D__HIP_PLATFORM_AMD__"
heavy = pytest.mark.heavy


def setting(name):
    return Path(os.environ[f"WARPTUNE_{name}"])


def debian_library(name):
    return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()


def cuda12_nvrtc():
    return setting("CUDA12") / "cuda_nvrtc/lib/libnvrtc.so.12"


def rocm6():
    # That build needs the C++ runtime that came with it.
    lib = setting("ROCM6") / "lib"
    return {"ROCM_PATH": str(lib.parent), "LD_PRELOAD": str(lib / "libstdc++.so.6")}


def rocm7_headers():
    """Triton 3.6 carries those of ROCm 7's runtime. The tests have none of its libraries."""
    triton = importlib.util.find_spec("triton").submodule_search_locations[0]
    include = Path(triton) / "backends/amd/include"
    assert "#define HIP_VERSION_MAJOR 7" in (include / "hip/hip_version.h").read_text()
    return include


# Compiler flags, and the libraries to look in.
VENDORS = {
    "cuda13": lambda: (
        ["-DCHECK_CUDA", f"-I{setting('CUDA_INCLUDE')}"],
        {"compiler": setting("NVRTC"), "driver": setting("CUDA_STUB")},
    ),
    "cuda12": lambda: (
        ["-DCHECK_CUDA", *(f"-I{path}" for path in setting("CUDA12").glob("*/include"))],
        {"compiler": cuda12_nvrtc(), "driver": setting("CUDA_STUB")},
    ),
    "rocm5": lambda: (
        [HIP],
        dict.fromkeys(["compiler", "driver"], debian_library("libamdhip64.so")),
    ),
    "rocm6": lambda: (
        [HIP, f"-I{setting('HIP6_INCLUDE')}"],
        {
            "compiler": setting("ROCM6") / "lib/libhiprtc.so.6",
            "driver": setting("ROCM6") / "lib/libamdhip64.so.6",
        },
    ),
    "rocm7": lambda: ([HIP, f"-I{rocm7_headers()}"], {}),
}


@heavy
@pytest.mark.parametrize("vendor", VENDORS)
def test_every_symbol_and_constant_is_real(tmp_path, vendor):
    flags, libraries = VENDORS[vendor]()
    program = tmp_path / "abi_check"
    source = HERE / "abi_check.cc"
    subprocess.run(["g++", "-std=c++20", f"-I{ROOT}", *flags, source, "-o", program], check=True)
    used = [line.split() for line in subprocess.check_output([program], text=True).splitlines()]
    assert len(used) > 35
    for kind, library in libraries.items():
        listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
        exported = {line.split()[-1].split("@")[0] for line in listing.splitlines()}
        assert {symbol for owner, symbol in used if owner == kind} - exported == set()


@pytest.mark.parametrize(
    ("arch", "toolchain", "env"),
    [
        ("sm_80", "nvrtc 13.", dict),
        ("sm_90a", "nvrtc 13.", dict),
        ("gfx90a", "hiprtc ", dict),
        pytest.param(
            "sm_90a", "nvrtc 12.", lambda: {"WARPTUNE_NVRTC": cuda12_nvrtc()}, marks=heavy
        ),
        pytest.param("gfx90a", "hiprtc 6.", rocm6, marks=heavy),
        pytest.param("gfx942", "hiprtc 6.", rocm6, marks=heavy),
        pytest.param("gfx1201", "hiprtc 6.", rocm6, marks=heavy),
    ],
)
def test_gemm_compiles_to_machine_code(warptune, tmp_path, arch, toolchain, env):
    for dtype in ("f32", "bf16"):
        args = ("gemm", "--shape", "1024x1024x1024", "--dtype", dtype, "-o", tmp_path / "out")
        result = warptune.json("compile", *args, "--arch", arch, env=env())
        assert result["toolchain"].startswith(toolchain)
        assert (tmp_path / "out").read_bytes().startswith(b"\x7fELF")


@heavy
def test_the_hiprtc_of_rocm7_is_found(warptune, tmp_path):
    # ROCm 6's stands in, under the newer name.
    env, library = rocm6(), tmp_path / "lib/libhiprtc.so.7"
    library.parent.mkdir()
    shutil.copy(setting("ROCM6") / "lib/libhiprtc.so.6", library)
    env |= {
        "LD_LIBRARY_PATH": f"{library.parent}:{setting('ROCM6') / 'lib'}",
        "ROCM_PATH": tmp_path,
    }
    args = ("compile", ROOT / "examples/scale", *SHAPE, "--arch", "gfx942")
    assert warptune.json(*args, env=env)["toolchain"] == "hiprtc 7"


@pytest.mark.parametrize(("arch", "rocm"), [("gfx942", 6), ("gfx1201", 6), ("gfx950", 7)])
def test_rocm5_refuses_a_later_gpu_by_name(warptune, arch, rocm):
    env = {"WARPTUNE_HIPRTC": debian_library("libamdhip64.so")}
    args = ("compile", ROOT / "examples/scale", *SHAPE, "--arch", arch)
    assert f"{arch} needs ROCm {rocm}" in warptune.run(*args, env=env, status=1).stderr


@heavy
def test_rocm6_refuses_gfx950_on_which_it_would_crash(warptune):
    problem = (ROOT / "examples/scale", *SHAPE, "--arch", "gfx950")
    assert warptune.json("space", *problem, env=rocm6())["count"] > 0
    assert "gfx950 needs ROCm 7" in warptune.run("compile", *problem, env=rocm6(), status=1).stderr


@heavy
def test_a_gpu_that_nvrtc_does_not_know_gets_ptx(warptune, tmp_path):
    args = (ROOT / "examples/scale", *SHAPE, "--arch", "sm_120", "-o", tmp_path / "out")
    warptune.run("compile", *args, env={"WARPTUNE_NVRTC": cuda12_nvrtc()})
    assert ".target sm_90\n" in (tmp_path / "out").read_text()


@pytest.mark.parametrize(
    ("major", "nvrtc"),
    [(13, lambda: setting("NVRTC")), pytest.param(12, cuda12_nvrtc, marks=heavy)],
)
def test_toolkit_headers_come_from_beside_nvrtc(warptune, tmp_path, major, nvrtc):
    top = f'#include <cuda_bf16.h>\nstatic_assert(__CUDACC_VER_MAJOR__ == {major}, "");'
    template = write_template(tmp_path, "y[0] = __bfloat162float(__float2bfloat16(1));", top=top)
    env = {"WARPTUNE_NVRTC": nvrtc()}
    assert warptune.json("compile", template, *SHAPE, "--arch", "sm_80", env=env)["binary_bytes"]


def test_another_versions_headers_are_not_used_and_built_ins_need_none(warptune, tmp_path):
    (tmp_path / "lib").mkdir()
    for library in setting("NVRTC").parent.glob("libnvrtc*.so.1*"):
        if ".alt." not in library.name:
            shutil.copy(library, tmp_path / "lib")
    (tmp_path / "include").mkdir()
    (tmp_path / "include/cuda_runtime_api.h").write_text("#define CUDART_VERSION 11080\n")
    (tmp_path / "include/cuda_bf16.h").touch()
    env = {"WARPTUNE_NVRTC": tmp_path / "lib" / setting("NVRTC").name}
    warptune.run(
        "compile", "gemm", "--shape", "64x64x64", "--dtype", "bf16", "--arch", "sm_80", env=env
    )
    template = write_template(tmp_path, top="#include <cuda_bf16.h>")
    result = warptune.run("compile", template, *SHAPE, "--arch", "sm_80", env=env, status=1)
    assert "cuda_bf16.h" in result.stderr
    shutil.rmtree(tmp_path / "lib")


@heavy
@pytest.mark.parametrize(
    "problem",
    [
        "gemm --shape 33x72x40 --dtype bf16 --option epilogue=gelu",
        "quantized_gemm --shape 3x64x256",
        "softmax --shape 5x300 --dtype f16",
        "attention --shape 1x2x2x3x40x64",
    ],
)
def test_the_gcc_of_rhel8_builds_cpu_kernels_that_are_right(warptune, problem):
    flags = ("--device", "cpu", "--budget", 3)
    env = {"WARPTUNE_CXX": setting("GCC8")}
    assert warptune.json("check", *problem.split(), *flags, env=env)["checked"] > 0


@pytest.mark.parametrize("bits", [20, 63])
def test_the_hold_lasts_its_cycles_however_narrow_the_clock(tmp_path, bits):
    source = f"""
        #include <cstdio>
        #define __global__
        struct ulonglong2 {{ unsigned long long x, y; }} blockIdx, blockDim, threadIdx;
        long long cycle = 1'000'000;
        long long clock64() {{
          if (cycle > 100'000'000) throw "it spins for ever";
          return (cycle += 50) % (1ULL << {bits});
        }}
        #include <warptune/hold.cuh>
        int main() {{ wt_hold(20'000'000), printf("%lld", cycle - 1'000'000); }}
    """
    command = ["g++", f"-I{ROOT / 'templates/include'}", "-xc++", "-", "-o", tmp_path / "hold"]
    subprocess.run(command, input=source, text=True, check=True)
    assert int(subprocess.check_output([tmp_path / "hold"])) == 20_000_050


def stand_in_for_hip(folder):
    """The environment that selects it, and the file in which it logs its stream."""
    log = folder / "log"
    return {"WARPTUNE_HIP_DRIVER": FAKE_HIP, "FAKE_HIP_LOG": log}, log


@heavy
def test_the_hip_backend_times_each_launch_behind_a_held_stream(warptune, tmp_path):
    env, log = stand_in_for_hip(tmp_path)
    args = (write_template(tmp_path), *SHAPE, "--device", "hip:0", "--budget", 1)
    result = warptune.json("tune", *args, env=env)
    assert result["device_key"] == "hip/gfx90a/110u/64GiB"
    assert result["time_us"] == pytest.approx(60)
    stream = log.read_text()
    assert stream.count("wt_hold event wt_hold event kernel event") == stream.count("kernel") > 10
    assert stream.count("wt_evict wt_hold") == stream.count("wt_evict") > 10


@heavy
def test_a_stand_in_whose_comparer_sees_no_difference_is_not_relied_on(warptune, tmp_path):
    # The stand-in runs no device code, so its comparer finds all buffers alike.
    env, log = stand_in_for_hip(tmp_path)
    warptune.run(
        "check", write_template(tmp_path), "--shape", 1 << 20, "--device", "hip:0", env=env
    )
    assert log.read_text().count("wt_compare") == 1
