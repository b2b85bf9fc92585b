"""Every gemm kernel against the reference: on the emulator, or on this CPU."""

import pytest
from gemm_problem import edited_gemm, problem

TARGETS = {
    "hopper": ["--arch", "sm_90a"],
    **dict.fromkeys(["mma", "skinny_mma", "skinny", "portable"], ["--arch", "sm_80"]),
    **dict.fromkeys(["cpu_packed", "cpu_direct", "cpu_dot"], ["--device", "cpu"]),
}


def check(warptune, kernel, flags, template="gemm", target=None):
    # Three threads divide nothing evenly.
    env = {"WARPTUNE_CPU_THREADS": "3"}
    target = target or TARGETS[kernel]
    result = warptune.json("check", template, *flags, "--kernel", kernel, *target, env=env)
    assert result["failures"] == {}
    assert result["kernels"] == {kernel: result["checked"]}
    return result["checked"]


def cases(*rows):
    """The first row of a kernel is quick enough for every run."""
    return [
        pytest.param(*row, marks=[] if row[0] != before[0] else [pytest.mark.heavy])
        for before, row in zip([[None], *rows], rows, strict=False)
    ]


# For each kernel: every dtype, layout and option that it takes, on ragged shapes with a batch.
@pytest.mark.parametrize(
    ("kernel", "shape", "dtype", "layout", "options"),
    cases(
        ("hopper", "70x136x200x2", "bf16", "nn", "gelu"),
        ("hopper", "70x75x77x2", "f16", "nn", "own"),
        ("hopper", "70x72x272x2", "f8e4m3", "nt", "relu"),
        ("hopper", "33x75x141", "f8e4m3", "nt", "silu"),
        ("hopper", "70x72x77x2", "bf16", "nt", "gelu_tanh"),
        ("mma", "70x136x200x2", "f16", "nn", "gelu"),
        ("mma", "70x75x77x2", "bf16", "nn", "own"),
        ("mma", "17x75x136", "bf16", "nt", "gelu_tanh"),
        ("mma", "9x72x77", "f16", "nt", "silu"),
        ("mma", "33x72x72", "f16", "nt", "relu"),
        ("skinny_mma", "13x75x1064x2", "bf16", "nt", "gelu"),
        ("skinny_mma", "37x72x136", "f16", "nt", "own"),
        ("skinny_mma", "1x9x8", "f16", "nt", "silu"),
        ("skinny_mma", "16x17x40", "bf16", "nt", "gelu_tanh"),
        ("skinny_mma", "17x16x24", "f16", "nt", "relu"),
        ("skinny", "11x75x1027x2", "f32", "nn", "gelu"),
        ("skinny", "3x72x520", "f16", "nt", "own"),
        ("skinny", "2x72x136", "bf16", "nn", "gelu_tanh"),
        ("skinny", "5x13x77x2", "f8e4m3", "nt", "relu"),
        ("skinny", "1x24x36", "f8e4m3", "nn", "silu"),
        ("portable", "70x75x77x2", "f32", "nn", "gelu"),
        ("portable", "70x72x36", "f16", "nt", "own"),
        ("portable", "33x68x19", "bf16", "nt", "gelu_tanh"),
        ("portable", "33x68x20x2", "f8e4m3", "nn", "relu"),
        ("portable", "5x7x9", "f8e4m3", "nt", "silu"),
        ("cpu_packed", "77x301x555x2", "f32", "nn", "gelu"),
        ("cpu_packed", "77x301x555", "f16", "nt", "own"),
        ("cpu_packed", "77x75x19", "bf16", "nn", "gelu_tanh"),
        ("cpu_packed", "13x75x77x2", "f8e4m3", "nt", "relu"),
        ("cpu_packed", "401x13x77", "f32", "nt", "silu"),
        ("cpu_direct", "13x1111x777x2", "f32", "nn", "gelu"),
        ("cpu_direct", "77x75x77", "f16", "nn", "own"),
        ("cpu_direct", "1x301x77", "bf16", "nn", "gelu_tanh"),
        ("cpu_direct", "5x75x77x2", "f8e4m3", "nn", "relu"),
        ("cpu_direct", "77x97x101", "f32", "nn", "silu"),
        ("cpu_dot", "13x301x555x2", "f32", "nt", "gelu"),
        ("cpu_dot", "1x75x77", "f16", "nt", "own"),
        ("cpu_dot", "5x75x77", "bf16", "nt", "gelu_tanh"),
        ("cpu_dot", "2x13x77x2", "f8e4m3", "nt", "relu"),
        ("cpu_dot", "64x5x3", "f32", "nt", "silu"),
    ),
)
def test_ragged_shapes_with_options(warptune, kernel, shape, dtype, layout, options):
    assert check(warptune, kernel, [*problem(shape, dtype, layout, options), "--budget", 1]) == 1


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("kernel", "shape", "dtype", "layout"),
    [
        ("hopper", "128x128x128", "f16", "nt"),
        ("hopper", "1x1x1", "bf16", "nn"),
        ("mma", "128x128x128", "bf16", "nt"),
        ("mma", "1x1x1", "f16", "nn"),
        ("skinny_mma", "16x64x256", "f16", "nt"),
        ("skinny_mma", "1x1x8", "bf16", "nt"),  # The least that it takes.
        ("skinny", "4x64x256", "f32", "nt"),
        ("skinny", "1x1x1", "bf16", "nn"),
        ("portable", "128x128x32", "f32", "nt"),
        ("portable", "1x1x1", "f32", "nn"),
        ("cpu_packed", "192x256x512", "f32", "nn"),
        ("cpu_packed", "1x1x1", "f32", "nn"),
        ("cpu_direct", "64x64x64", "f32", "nn"),
        ("cpu_dot", "1x1x1", "f32", "nt"),
    ],
)
def test_aligned_and_smallest_shapes(warptune, kernel, shape, dtype, layout):
    assert check(warptune, kernel, [*problem(shape, dtype, layout), "--budget", 1]) == 1


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("kernel", "shape", "dtype", "layout"),
    [
        ("hopper", "264x264x520", "bf16", "nn"),
        ("mma", "136x136x520", "f16", "nt"),
        ("skinny_mma", "37x75x520", "bf16", "nt"),
        ("skinny", "7x72x1032", "f32", "nt"),
        ("portable", "133x131x37", "f32", "nn"),
        ("cpu_packed", "401x555x601", "f32", "nt"),
        ("cpu_direct", "13x1111x777", "f32", "nn"),
        ("cpu_dot", "13x75x555", "bf16", "nt"),
    ],
)
def test_each_value_of_each_parameter(warptune, kernel, shape, dtype, layout):
    assert check(warptune, kernel, problem(shape, dtype, layout)) >= 3


@pytest.mark.parametrize(
    ("kernel", "shape", "layout", "options", "budget"),
    cases(
        ("mma", "70x136x200x2", "nn", "gelu", 1),
        ("mma", "136x136x136", "nt", "plain", 4),
        ("mma", "33x75x77", "nt", "silu", 1),
        ("skinny_mma", "13x75x1064x2", "nt", "gelu", 1),
    ),
)
def test_tensor_cores_of_sm_75(warptune, kernel, shape, layout, options, budget):
    flags = [*problem(shape, "f16", layout, options), "--budget", budget]
    assert check(warptune, kernel, flags, target=["--arch", "sm_75"]) == budget


# The emulated H100 runs the same mma.sync as sm_89 and sm_120.
@pytest.mark.heavy
@pytest.mark.parametrize(
    ("kernel", "shape", "layout", "options"),
    [
        ("mma", "70x75x144x2", "nt", "gelu"),
        ("mma", "37x136x272x2", "nt", "blocks_silu"),
        ("mma", "5x24x2064", "nt", "blocks"),  # K is split.
        ("hopper", "70x136x269x2", "nt", "blocks_silu"),
        ("portable", "33x131x133x2", "nn", "blocks_silu"),
        ("cpu_packed", "13x301x555x2", "nn", "blocks"),
        ("cpu_dot", "5x301x269x2", "nt", "blocks_silu"),
    ],
)
def test_fp8_on_tensor_cores_and_with_block_scales(warptune, kernel, shape, layout, options):
    flags = [*problem(shape, "f8e4m3", layout, options), "--budget", 1]
    target = TARGETS["hopper" if kernel == "mma" else kernel]
    assert check(warptune, kernel, flags, target=target) == 1


@pytest.mark.heavy
@pytest.mark.parametrize("kernel", ["mma", "skinny_mma", "skinny", "portable"])
def test_a_batch_that_is_longer_than_the_grid(warptune, tmp_path, kernel):
    """The emulator would take minutes over the real length. Three layers of three overshoot 7."""
    template = edited_gemm(tmp_path, "common.toml", "(BATCH, 65535)", "(BATCH, 3)")
    flags = [*problem("3x9x8x7", "f16", "nt"), "--budget", 1]
    assert check(warptune, kernel, flags, template) == 1


@pytest.mark.heavy
@pytest.mark.parametrize("kernel", ["hopper", "mma", "skinny", "portable"])
def test_buffers_that_are_not_aligned(warptune, kernel):
    flags = [*problem("8x72x72", "f16", "nn", "gelu"), "--alignment", 2, "--budget", 1]
    assert check(warptune, kernel, flags) == 1


def test_one_dropped_product_shows_in_bf16(warptune, tmp_path):
    drop, call = "if (depths.begin == 0) strip[0] = 0; ", "cpu::Prefetcher next_a("
    template = edited_gemm(tmp_path, "cpu_packed.cu", call, drop + call)
    flags = [*problem("32x32x4096", "bf16", "nn"), "--kernel", "cpu_packed", "--budget", 1]
    result = warptune.json("check", template, *flags, "--device", "cpu", status=1)
    assert result["failures"] == {"wrong_result": 1}


@pytest.mark.parametrize(
    ("kernel", "shape", "layout"),
    [
        ("mma", "17x19x4104x2", "nt"),
        ("skinny", "3x24x4100x2", "nn"),
        ("skinny_mma", "5x19x8200x2", "nt"),
    ],
)
def test_a_split_whose_second_launch_overlaps_the_first(warptune, kernel, shape, layout):
    flags = problem(shape, "bf16", layout, "gelu")
    default = warptune.json("compile", "gemm", *flags, "--kernel", kernel, "--arch", "sm_90a")
    assert default["config"]["SPLIT_K"] > 1
    assert check(warptune, kernel, [*flags, "--budget", 1], target=["--arch", "sm_90a"]) == 1
