"""What gemm's Hopper kernel compiles to."""

import pytest
from gemm_problem import loads_last_the_step, problem
from machine_code import NVRTCS, compiled, sampled

pytestmark = pytest.mark.heavy

LARGE, SHALLOW = "4096x4096x4096", "8192x8192x256"
HOPPER = ["UTMALDG", "UTMASTG", "STSM", "USETMAXREG"]


def assert_unhindered(code):
    assert code.warnings() == [] and not code.spills(), code.config
    (products,) = code.sass("gemm_hopper").loops("[HQ]GMMA")
    assert products.products_per_wait() >= 4, code.config


@pytest.mark.parametrize("nvrtc", NVRTCS)
@pytest.mark.parametrize(
    ("flags", "config", "instructions"),
    [
        ((LARGE, "bf16", "nt"), {"BLOCK_N": 256}, ["HGMMA.64x256x16", "MULTICAST", *HOPPER]),
        ((LARGE, "f16", "nn", "gelu"), {"PINGPONG": False}, ["HGMMA", *HOPPER]),
        ((LARGE, "f8e4m3", "nt"), {}, ["QGMMA", *HOPPER]),
        ((SHALLOW, "bf16", "nt", "gelu"), {"PINGPONG": True}, ["HGMMA", *HOPPER]),
        (("1025x4096x4096", "bf16", "nt"), {"BLOCK_N": 160}, ["HGMMA.64x160x16"]),
        (("128x512x16384", "bf16", "nt", "relu"), {"SPLIT_K": 8}, ["HGMMA", "PREEXIT", "ACQBULK"]),
        (("4095x4095x4095", "bf16", "nn", "relu"), {"PAD": True}, ["HGMMA", "PREEXIT", "ACQBULK"]),
    ],
)
def test_defaults(warptune, flags, config, instructions, nvrtc):
    code = compiled(warptune, "gemm", "hopper", "sm_90a", problem(*flags), nvrtc=nvrtc)
    assert config.items() <= code.config.items()
    assert_unhindered(code)
    assert code.lacking(*instructions) == []


def test_block_scales_arrive_behind_the_products(warptune):
    code = compiled(warptune, "gemm", "hopper", "sm_90a", problem(LARGE, "f8e4m3", "nt", "blocks"))
    assert_unhindered(code)
    (products,) = code.sass("gemm_hopper").loops("QGMMA")
    assert products.count(r"LDG\.") == 3 and loads_last_the_step(products)


@pytest.mark.parametrize("nvrtc", NVRTCS)
def test_ping_pong_with_a_plain_epilogue(warptune, nvrtc):
    flags = [*problem(LARGE, "bf16", "nt"), "--config", "BLOCK_N=128,PINGPONG=true"]
    assert_unhindered(compiled(warptune, "gemm", "hopper", "sm_90a", flags, nvrtc=nvrtc))


@pytest.mark.parametrize("nvrtc", NVRTCS)
@pytest.mark.parametrize(
    "flags",
    [
        (LARGE, "bf16", "nt"),
        ("700x1001x2048", "f16", "nn", "own"),
        ("1024x2048x4096", "f8e4m3", "nt", "gelu"),
    ],
)
def test_a_sample_of_configurations(warptune, flags, nvrtc):
    for code in sampled(warptune, "gemm", "hopper", "sm_90a", problem(*flags), nvrtc, 2):
        assert_unhindered(code)


@pytest.mark.parametrize("nvrtc", NVRTCS)
@pytest.mark.parametrize("dtype", ["bf16", "f8e4m3"])
def test_the_epilogues_operands_arrive_behind_the_products(warptune, dtype, nvrtc):
    flags = problem(LARGE, dtype, "nt", "gelu")
    sass = compiled(warptune, "gemm", "hopper", "sm_90a", flags, nvrtc=nvrtc).sass("gemm_hopper")
    loads = [at for at, each in enumerate(sass) if each.opcode.startswith("LDG.")]
    last_product = max(at for at, each in enumerate(sass) if "GMMA" in each.opcode)
    assert len(loads) <= 20 and loads[-1] < last_product
    busy = {sass[at].sets for at in loads}
    assert not any(each.awaits & busy for each in sass[loads[0] : last_product])
