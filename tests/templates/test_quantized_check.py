"""Every quantized_gemm kernel against the reference: on the emulator, or on this CPU."""

import pytest
from quantized_problem import FORMATS, LONG, problem

TARGETS = {
    "cpu_panels": ["--device", "cpu"],
    **dict.fromkeys(["mma", "portable"], ["--arch", "sm_80"]),
}


def check(warptune, kernel, flags):
    # Three threads divide nothing evenly.
    env = {"WARPTUNE_CPU_THREADS": "3"}
    command = ["check", "quantized_gemm", *flags, "--kernel", kernel, *TARGETS[kernel]]
    result = warptune.json(*command, env=env)
    assert result["failures"] == {}
    assert result["kernels"] == {kernel: result["checked"]}
    return result["checked"]


def heavy(*row):
    return pytest.param(*row, marks=pytest.mark.heavy)


# K ends within a group, and often within a word of codes.
@pytest.mark.parametrize(
    ("kernel", "shape", "dtype", "name"),
    [
        ("cpu_panels", "1x331x1102", "f32", "gptq"),
        heavy("cpu_panels", "211x75x330", "bf16", "act_order"),
        heavy("cpu_panels", "13x201x555", "f16", "int8_zeros"),
        heavy("cpu_panels", "29x75x333", "bf16", "int8"),
        ("mma", "3x35x1160", "bf16", "gptq"),
        heavy("mma", "35x75x394", "f16", "act_order"),
        heavy("mma", "17x19x264", "f16", "int8"),
        heavy("mma", "33x21x301", "bf16", "int8_zeros"),
        ("portable", "1x35x1120", "f32", "int4"),
        heavy("portable", "17x21x141", "bf16", "int8_short"),
    ],
)
def test_ragged_shapes_in_each_format(warptune, kernel, shape, dtype, name):
    assert check(warptune, kernel, [*problem(shape, dtype, name), "--budget", 1]) == 1


@pytest.mark.heavy
@pytest.mark.parametrize("kernel", TARGETS)
def test_buffers_that_are_not_aligned(warptune, kernel):
    flags = [*problem("2x8x32", "f16", "gptq"), "--alignment", 2, "--budget", 1]
    assert check(warptune, kernel, flags) == 1


@pytest.mark.heavy
@pytest.mark.long
@pytest.mark.parametrize("name", FORMATS if LONG else ["gptq"])
@pytest.mark.parametrize(
    ("kernel", "shape", "dtype"),
    [("cpu_panels", "107x203x330", "bf16"), ("mma", "35x35x520", "f16")]
    + LONG * [("mma", "18x35x1160", "bf16"), ("portable", "9x35x320", "f32")],
)
def test_each_value_of_each_parameter(warptune, kernel, shape, dtype, name):
    assert check(warptune, kernel, problem(shape, dtype, name)) >= 3
