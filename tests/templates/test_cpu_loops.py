"""The CPU kernels that end by folding a vector keep it in a register until then."""

import pytest
from machine_code import compiled

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize(
    ("template", "kernel", "flags"),
    [
        ("gemm", "cpu_dot", "--shape 1x768x768 --option layout=nt"),
        ("gemm", "cpu_dot", "--shape 16x4096x4096 --option layout=nt"),
        ("gemm", "cpu_constant", "--shape 64x768x768 --option constant_b"),
        ("attention", "cpu_decode", "--shape 1x32x8x1x4096x128"),
        ("softmax", "cpu_rows", "--shape 512x4096"),
        ("rmsnorm", "cpu_rows", "--shape 512x4096"),
        ("reduce", "cpu_fold", "--shape 512x4096"),
    ],
)
def test_sums_stay_in_avx512_registers(warptune, template, kernel, flags):
    code = compiled(warptune, template, kernel, "x86-64-v4", [*flags.split(), "--dtype", "f32"])
    assert code.lacking("zmm") == []
    assert code.spills_in_loops() == []


def test_a_maximum_is_one_instruction_and_not_a_chain_of_masks(warptune):
    flags = ["--shape", "32x128256", "--option", "op=max"]
    code = compiled(warptune, "reduce", "cpu_fold", "x86-64-v4", flags)
    assert code.lacking("vmaxps.*zmm", "korw") == ["korw"]
