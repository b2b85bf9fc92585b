"""Masks, lengths, packed sequences and paged caches, against PyTorch's arithmetic."""

import itertools

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa
from torch.testing import assert_close

from warptune.ops.attention import attention, packed_attention, paged_attention

pytestmark = pytest.mark.heavy

HEADS, KV_HEADS, HEAD_SIZE = 4, 2, 16
PREFILL_AND_DECODE = pytest.mark.parametrize("queries", [45, 1])


def operands(queries, keys, batch=3):
    torch.manual_seed(queries + keys)
    q = torch.randn(batch, queries, HEADS, HEAD_SIZE).transpose(1, 2)
    return q, *torch.randn(2, batch, KV_HEADS, keys, HEAD_SIZE)


def one_sequence(q, k, v, softcap=None):
    """Causal attention of [tokens, heads, head size], and its log-sum-exp."""
    k, v = (one.double().repeat_interleave(HEADS // KV_HEADS, 1) for one in (k, v))
    logits = torch.einsum("qhd,khd->hqk", q.double(), k) / HEAD_SIZE**0.5
    if softcap is not None:
        logits = softcap * torch.tanh(logits / softcap)
    later = torch.arange(len(k)) > torch.arange(len(k) - len(q), len(k))[:, None]
    logits = logits.masked_fill(later, -torch.inf)
    output = torch.einsum("hqk,khd->qhd", logits.softmax(-1).nan_to_num(), v)
    return output.float(), logits.logsumexp(-1).float()


def assert_like_pytorch(q, k, v, mask):
    whole = mask.expand(*q.shape[:-1], k.shape[-2])
    assert_close(attention(q, k, v, mask=mask), sdpa(q, k, v, whole, enable_gqa=True))


@PREFILL_AND_DECODE
def test_boolean_masks_of_every_broadcast(queries):
    for keys in (5, 230):
        q, k, v = operands(queries, keys)
        for shape in itertools.product([1, 3], [1, HEADS], [1, queries], [1, keys]):
            assert_like_pytorch(q, k, v, torch.rand(shape) < 0.6)
        for mask in (torch.rand(keys), torch.rand(keys, queries).T, torch.rand(2 * keys)[::2]):
            assert_like_pytorch(q, k, v, mask < 0.6)


@PREFILL_AND_DECODE
def test_masks_that_hide_whole_tiles(queries):
    q, k, v = operands(queries, 400)
    key = torch.arange(400)
    right, left, hole, nothing = key < 131, key >= 290, (key < 4) | (key >= 330), key < 0
    for rows in [(right, left, hole), (nothing, key == 399, key == 0)]:
        mask = torch.stack(rows)[:, None, None].expand(3, 1, queries, 400)
        assert_like_pytorch(q, k, v, mask)
        assert_like_pytorch(q, k, v, mask.tril(400 - queries))


@PREFILL_AND_DECODE
def test_additive_masks_with_minus_infinity_and_the_least_float(queries):
    q, k, v = operands(queries, 150)
    for hidden in (-torch.inf, torch.finfo().min):
        mask = torch.randn(3, 1, queries, 150)
        mask[0, ..., 70:] = mask[1, ..., :120] = mask[2] = hidden
        assert_like_pytorch(q, k, v, mask)
    # A row that has only the least float weighs all its keys alike.
    assert_close(attention(q, k, v, mask=mask)[2, ::2, 0], v[2].mean(-2))


@PREFILL_AND_DECODE
def test_nothing_past_a_length_reaches_the_output(queries):
    q, k, v = operands(queries, 230, batch=5)
    lengths, kept = torch.tensor([230, 101, 7, -3, 10**6]), [230, 101, 7, 0, 230]
    for i, length in enumerate(kept):
        k[i, :, length:] = v[i, :, length:] = torch.nan
    got, lse = attention(q, k, v, causal=True, lengths=lengths, softcap=1.5, return_lse=True)
    for i, length in enumerate(kept):
        own = (one.transpose(0, 1) for one in (q[i], k[i, :, :length], v[i, :, :length]))
        assert_close((got[i].transpose(0, 1), lse[i]), one_sequence(*own, softcap=1.5))


def test_a_length_beyond_32_bits_is_clamped():
    q, k, v = torch.randn(3, 2, 2, 20, 16)
    assert_close(attention(q, k, v, lengths=torch.tensor([2**31, 2**32])), sdpa(q, k, v))


def test_packed_sequences():
    query_offsets, key_offsets = [2, 72, 72, 73, 180, 190], [0, 70, 75, 300, 407, 410]
    q, (k, v) = torch.randn(195, HEADS, HEAD_SIZE), torch.randn(2, 415, KV_HEADS, HEAD_SIZE)
    k[70:75] = v[70:75] = k[410:] = v[410:] = torch.nan
    offsets = torch.tensor(query_offsets), torch.tensor(key_offsets, dtype=torch.int32)
    got, lse = packed_attention(q, k, v, *offsets, causal=True, return_lse=True)
    for i in range(5):
        own, keys = slice(*query_offsets[i : i + 2]), slice(*key_offsets[i : i + 2])
        assert_close((got[own], lse[:, own]), one_sequence(q[own], k[keys], v[keys]))
    in_none = [0, 1, *range(190, 195)]
    assert (got[in_none] == 0).all() and (lse[:, in_none] == -torch.inf).all()

    own = q[:70], k[:70], v[:70]
    whole = packed_attention(*own, torch.tensor([0, 70]), causal=True, return_lse=True)
    assert_close(whole, one_sequence(*own))


def paged(sequences, page_size):
    """A cache, and its table. All that no sequence holds is NaN, or a page that does not exist."""
    counts = [-(-len(one) // page_size) for one in sequences]
    cache = torch.full((sum(counts) + 1, page_size, *sequences[0].shape[1:]), torch.nan)
    table = torch.full((len(counts), max(counts) + 1), 2**31 - 1, dtype=torch.int32)
    for i, pages in enumerate(torch.randperm(sum(counts)).split(counts)):
        table[i, : len(pages)] = pages
        token = torch.arange(len(sequences[i]))
        cache[pages[token // page_size], token % page_size] = sequences[i]
    return *cache.unbind(2), table


@pytest.mark.parametrize("counts", [[1, 1, 1, 1], [3, 3, 3, 3], [1, 70, 0, 9]], ids=str)
def test_paged_caches(counts):
    lengths, offsets = torch.tensor([333, 70, 0, 16]), torch.tensor([0, *counts]).cumsum(0)
    q = torch.randn(sum(counts), HEADS, HEAD_SIZE)
    sequences = [torch.randn(length, 2, KV_HEADS, HEAD_SIZE) for length in lengths]
    wanted = [
        one_sequence(own, *kv.unbind(1))[0]
        for own, kv in zip(q.split(counts), sequences, strict=True)
    ]
    uneven = offsets if len(set(counts)) > 1 else None
    for page_size in (1, 16, 256):
        k, v, table = paged(sequences, page_size)
        heads_first = v.transpose(1, 2).contiguous().transpose(1, 2)
        got = paged_attention(q, k, heads_first, table, lengths, uneven, causal=True)
        assert_close(got, torch.cat(wanted))


def test_offsets_in_disorder_touch_nothing_else():
    """The tensors lie between NaNs, which a stray read would bring in and a stray write cover."""
    memory = torch.full((7, 60, HEADS, HEAD_SIZE), torch.nan)
    q, k, v, out = memory[1].normal_(), memory[3, :, :2], memory[3, :, 2:], memory[5].zero_()
    memory[3].normal_()
    for _ in range(20):
        offsets = torch.randint(-90, 150, (2, 3))
        packed_attention(q, k, v, *offsets, causal=True, return_lse=True, out=out)
        assert out.isfinite().all() and memory[::2].isnan().all()


def test_numpy_arrays():
    q, k, v = operands(45, 50)
    mask = torch.rand(3, 1, 45, 50) < 0.5
    got = attention(q.numpy(), k.numpy(), v.numpy(), mask=mask.numpy())
    assert_close(torch.from_numpy(got), attention(q, k, v, mask=mask))


def test_under_torch_compile():
    q, k, v = operands(45, 50)
    compiled = torch.compile(attention, backend="aot_eager", fullgraph=True, dynamic=True)
    lengths = torch.tensor([50, 47, 9])
    for options in (
        {"mask": torch.rand(3, HEADS, 45, 50) < 0.5},
        {"causal": True, "lengths": lengths, "softcap": 1.5, "return_lse": True},
    ):
        assert_close(compiled(q, k, v, **options), attention(q, k, v, **options))


Q, K, _ = operands(1, 1)
TOKENS, CACHE = torch.zeros(6, 2, 8), torch.zeros(5, 4, 2, 8)
TABLE, LENGTHS = torch.zeros(3, 2, dtype=torch.int32), torch.ones(3, dtype=torch.int32)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: attention(Q, K, K, mask=torch.ones(2, 1)), "does not broadcast"),
        (lambda: attention(Q, K, K, mask=torch.ones(1, 2)), "does not broadcast"),
        (lambda: attention(Q, K, K, mask=torch.ones(2, 1, 1, 1)), "BATCH"),
        (lambda: attention(Q, K, K, mask=torch.ones(1, dtype=torch.int32)), "mask must be boolean"),
        (lambda: attention(Q, K, K, lengths=LENGTHS[:2]), "BATCH"),
        (lambda: attention(Q, K, K, lengths=LENGTHS.float()), "must be i32"),
        (lambda: attention(Q, K, K, softcap=0), "softcap must be positive"),
        (lambda: attention(Q, K, K, softcap=torch.nan), "softcap must be positive"),
        (lambda: packed_attention(Q, K, K, LENGTHS), r"q must be \[tokens"),
        (lambda: packed_attention(TOKENS, TOKENS, TOKENS[:1], LENGTHS), "k and v must both"),
        (lambda: packed_attention(TOKENS[:2], TOKENS, TOKENS, LENGTHS), "give key_offsets"),
        (lambda: packed_attention(*[TOKENS] * 3, LENGTHS, LENGTHS[:2]), "key_offsets"),
        (lambda: paged_attention(TOKENS, *[CACHE[:, :3]] * 2, TABLE, LENGTHS), "PAGE_SIZE"),
        (lambda: paged_attention(TOKENS[:4], CACHE, CACHE, TABLE, LENGTHS), "TOKENS % BATCH"),
        (lambda: paged_attention(TOKENS, CACHE, CACHE, TABLE, LENGTHS[:2]), "BATCH"),
    ],
)
def test_bad_input(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        call()
