"""Built-in kernels are vouched for, so clients never check them at a new shape. This does."""

import shlex

import pytest

pytestmark = pytest.mark.heavy

TARGETS = {"cpu": "--device cpu", "sm_80": "--arch sm_80", "sm_90a": "--arch sm_90a"}
EVERYWHERE, WITHOUT_HOPPER = list(TARGETS), ["cpu", "sm_80"]
PROBLEMS = [
    ("gemm --shape 128x128x64 --dtype bf16 --option bias --option layout=nt", EVERYWHERE),
    ("gemm --shape 8x64x128 --dtype f32 --option residual", WITHOUT_HOPPER),
    ("gemm --shape 12x128x64 --dtype bf16 --option constant_b", ["cpu"]),
    ("grouped_gemm --shape 128x64x64x4 --dtype bf16 --option layout=nt", WITHOUT_HOPPER),
    ("attention --shape 1x1x1x64x64x64x64 --dtype f16 --option causal", EVERYWHERE),
    ("packed_attention --shape 2x2x1x40x64x16x64 --dtype f16 --option causal", WITHOUT_HOPPER),
    (
        "paged_attention --shape 2x2x1x4x4x16x16x8x64 --dtype f16 --option query_offsets",
        WITHOUT_HOPPER,
    ),
    (
        "quantized_gemm --shape 8x64x256 --dtype bf16 --option zeros --option group_size=64",
        WITHOUT_HOPPER,
    ),
    ("softmax --shape 5x331 --dtype bf16", WITHOUT_HOPPER),
    ("rmsnorm --shape 5x331 --dtype f16 --option weight", WITHOUT_HOPPER),
    ("layernorm --shape 5x331 --dtype f32 --option residual", WITHOUT_HOPPER),
    ("rotary --shape 2x3x5x32x8x9 --dtype f16 --option positions", WITHOUT_HOPPER),
    ("reduce --shape 64x64x2 --dtype f32 --option over=columns", WITHOUT_HOPPER),
    ("transpose --shape 64x64 --dtype bf16", WITHOUT_HOPPER),
    ("fused --shape 5x331 --dtype f16 --option 'expression=a * w[N]'", WITHOUT_HOPPER),
]


@pytest.mark.parametrize(
    ("problem", "target"), [(problem, one) for problem, targets in PROBLEMS for one in targets]
)
def test_the_first_defaults_are_right_at_ragged_neighbours(warptune, problem, target):
    flags = shlex.split(f"{problem} {TARGETS[target]} --budget 2 --neighbours 8")
    result = warptune.json("check", *flags)
    assert result["failures"] == {} and len(result["neighbours"]) >= 4
