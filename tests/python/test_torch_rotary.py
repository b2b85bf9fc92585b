"""warptune.rotary against the models of transformers."""

import math

import pytest
import torch
from torch.testing import assert_close
from transformers.models.cohere import modeling_cohere as cohere
from transformers.models.gpt_neox import modeling_gpt_neox as neox
from transformers.models.gptj import modeling_gptj as gptj
from transformers.models.llama import modeling_llama as llama

from warptune.ops.rotary import rotary

pytestmark = pytest.mark.heavy


def draw(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed + math.prod(shape)))


def tables(*shape):
    """No two entries are alike, though a model's are, so that reading the wrong one shows."""
    angles = 9 * draw(*shape)
    return angles.cos(), angles.sin()


def applied(model, x, cos, sin, **options):
    """In f32, and rounded once."""
    wide = [tensor.float() for tensor in (x, x, cos, sin)]
    return model.apply_rotary_pos_emb(*wide, **options)[0].to(x.dtype)


@pytest.mark.parametrize(
    ("dtype", "table_dtype"), [(torch.float32,) * 2, (torch.bfloat16, torch.float32)]
)
def test_llamas_heads_in_a_wider_projection(dtype, table_dtype):
    q = draw(2, 37, 5, 64).to(dtype)[:, :, 1:4].transpose(1, 2)
    for batch in (1, 2):
        cos, sin = (table.to(table_dtype) for table in tables(batch, 37, 64))
        got = rotary(q, cos, sin)
        assert_close(got, applied(llama, q, cos, sin))
        assert got.transpose(1, 2).is_contiguous()
        assert_close(rotary(q.contiguous(), cos, sin), got, rtol=0, atol=0)


def test_tokens_before_heads_with_and_without_a_batch():
    x, (cos, sin) = draw(1, 5, 3, 64), tables(1, 5, 64)
    want = applied(llama, x, cos, sin, unsqueeze_dim=2)
    assert_close(rotary(x, cos, sin, heads_first=False), want)
    assert_close(rotary(x[0], cos[0], sin[0], heads_first=False), want[0])
    assert rotary(x[:, :0], cos[:, :0], sin[:, :0], heads_first=False).shape == (1, 0, 3, 64)


def test_gpt_neox_turns_a_part_of_each_head():
    x, (cos, sin) = draw(2, 3, 5, 81), tables(2, 5, 38)
    x[..., -1] = math.inf
    assert_close(rotary(x, cos, sin), applied(neox, x, cos, sin))


def test_coheres_interleaved_pairs():
    x, cos, sin = (tensor.half() for tensor in (draw(2, 3, 5, 40), *tables(2, 5, 40)))
    assert_close(rotary(x, cos, sin, interleaved=True), applied(cohere, x, cos, sin))


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32])
def test_gpt_j_reads_one_cache_at_clamped_positions(dtype):
    x, (sin, cos) = draw(2, 4, 3, 64), gptj.create_sinusoidal_positions(50, 32).chunk(2, -1)
    positions = torch.tensor([[7, 0, 49, 7], [-1, 50, torch.iinfo(dtype).max, 3]], dtype=dtype)
    rows, want = positions.clamp(0, 49), x.clone()
    want[..., :32] = gptj.apply_rotary_pos_emb(x[..., :32], sin[rows], cos[rows])
    got = rotary(x, cos, sin, positions, interleaved=True, per_pair=True, heads_first=False)
    assert_close(got, want)


def test_it_compiles_into_one_graph_for_any_number_of_tokens():
    compiled = torch.compile(rotary, fullgraph=True, dynamic=True, backend="aot_eager")
    cos, sin = tables(20, 64)
    for tokens in (5, 9):
        x, positions = draw(2, tokens, 3, 64).transpose(1, 2), torch.arange(tokens) + 4
        want = applied(llama, x, cos[None, positions], sin[None, positions])
        assert_close(compiled(x, cos, sin, positions), want)


@pytest.mark.parametrize(
    ("x", "table", "positions", "message"),
    [
        ((5, 8), (5, 8), None, "needs heads, tokens"),
        ((2, 3, 5, 8), (5, 7), None, "turn 7 elements"),
        ((2, 3, 5, 8), (5, 10), None, "turn 10 elements"),
        ((2, 3, 1, 8), (99, 8), None, "rows are \\(99,\\), and x has the tokens \\(2, 1\\)"),
        ((1, 3, 5, 8), (2, 5, 8), None, "rows are"),
        ((2, 3, 5, 8), (2, 5, 8), (2, 5), "both must be \\[rows, width\\]"),
        ((2, 3, 5, 8), (9, 8), (2, 1), "the positions are"),
        ((2, 3, 5, 8), (0, 8), (2, 5), "TABLE_ROWS"),
    ],
)
def test_bad_shapes_say_what_is_wrong(x, table, positions, message):
    positions = positions and torch.zeros(positions, dtype=torch.int64)
    with pytest.raises(ValueError, match=message):
        rotary(draw(*x), *tables(*table), positions)
