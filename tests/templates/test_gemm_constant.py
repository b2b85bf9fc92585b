"""The kernel that packs B once, against the reference."""

import pytest
from gemm_problem import problem


@pytest.mark.parametrize(
    ("shape", "dtype", "layout", "options"),
    [
        ("77x301x555x2", "f32", "nt", "gelu"),
        pytest.param("101x75x1101", "f16", "nn", "own", marks=pytest.mark.heavy),
        pytest.param("13x75x2177", "bf16", "nt", "silu", marks=pytest.mark.heavy),
        pytest.param("1x1x1", "f32", "nn", "plain", marks=pytest.mark.heavy),
    ],
)
def test_it_is_right_on_ragged_shapes(warptune, shape, dtype, layout, options):
    flags = [*problem(shape, dtype, layout, options), "--option", "constant_b", "--budget", 5]
    target = ("--kernel", "cpu_constant", "--device", "cpu")
    result = warptune.json("check", "gemm", *flags, *target, env={"WARPTUNE_CPU_THREADS": "3"})
    assert result["failures"] == {} and result["checked"] == 5
