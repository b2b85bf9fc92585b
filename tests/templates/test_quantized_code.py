"""What quantized_gemm's kernels compile to: no spills, loads in flight, and no conversions."""

import pytest
from machine_code import NVRTCS, compiled, sampled
from quantized_problem import FORMATS, LONG, problem

pytestmark = pytest.mark.heavy

DECODE, PREFILL = "1x14336x4096", "4096x4096x4096"


def main_loop(code, kernel):
    """Asserts what holds for every configuration."""
    assert not code.spills() and code.warnings() == [], code.config
    [loop] = code.sass(f"quantized_{kernel}").loops("HMMA" if kernel == "mma" else "FFMA")
    return loop


@pytest.mark.parametrize("nvrtc", NVRTCS)
class TestNvidia:
    def test_decoding_has_all_its_codes_in_flight(self, warptune, nvrtc):
        flags = problem(DECODE, "bf16", "gptq")
        code = compiled(warptune, "quantized_gemm", "mma", "sm_90a", flags, nvrtc=nvrtc)
        loop = main_loop(code, "mma")
        assert len(loop.load_batches()) == 1
        assert loop.count(r"LDG.E.NA\S*128") == 2 * code.config["PANELS"]
        assert loop.count("I2F") == 0
        assert code.registers("quantized_mma") <= 128  # Room for 16 warps.

    def test_prefill_copies_through_no_register(self, warptune, nvrtc):
        flags = problem(PREFILL, "f16", "gptq")
        code = compiled(warptune, "quantized_gemm", "mma", "sm_80", flags, nvrtc=nvrtc)
        loop = main_loop(code, "mma")
        assert loop.load_batches() == [] and loop.count(r"LDGSTS\S*128") > 0
        # Each run of activations and of codes is read once, and all the rest is hidden behind HMMA.
        assert (loop.count("HMMA"), loop.count("LDS.128")) == (128, 36)
        assert len(loop) < 6 * 128


@pytest.mark.parametrize(("arch", "shape"), [("sm_75", DECODE), ("gfx90a", PREFILL)])
def test_portable(warptune, arch, shape):
    code = compiled(warptune, "quantized_gemm", "portable", arch, problem(shape, "f16", "gptq"))
    assert not code.spills() and code.warnings() == []
    wide = ["LDG.E.NA.*128", "LDS.*128"] if arch == "sm_75" else ["load_dwordx4", "ds_read_b128"]
    assert code.lacking(*wide) == []


@pytest.mark.long
@pytest.mark.parametrize("nvrtc", NVRTCS if LONG else ["13.0"])
@pytest.mark.parametrize("name", FORMATS if LONG else ["int8_short"])
@pytest.mark.parametrize(
    ("kernel", "shape"), [("mma", "48x4096x4096"), ("portable", "9x4096x4100")]
)
def test_a_sample(warptune, kernel, shape, name, nvrtc):
    flags = problem(shape, "bf16", name)
    for code in sampled(warptune, "quantized_gemm", kernel, "sm_80", flags, nvrtc, count=1):
        main_loop(code, kernel)


@pytest.mark.parametrize(("arch", "shape"), [("x86-64-v3", DECODE), ("x86-64-v4", PREFILL)])
def test_a_cpus_sums_stay_in_registers(warptune, arch, shape):
    code = compiled(warptune, "quantized_gemm", "cpu_panels", arch, problem(shape, "f32", "gptq"))
    assert code.lacking(r"vfmadd\d+ps.*[yz]mm") == []
    assert code.spills_in_loops() == []
