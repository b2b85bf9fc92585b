#!/usr/bin/env python3
"""Attention on sequences of different lengths, against the fastest of PyTorch's ways.

One way is a single call of scaled_dot_product_attention with a mask. The other is a call for each
sequence, on its own keys only. For a paged cache, both first gather the pages, and on a CPU
the compiled flex_attention is a third way, which reads them where they lie.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from harness import DTYPES, Case, Contest, main
from timing import Call
from torch.nn.attention.flex_attention import BlockMask, flex_attention
from torch.nn.functional import pad, scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence

from warptune.ops.attention import attention, packed_attention, paged_attention

PAGE_SIZE = 16


class Shape(NamedTuple):
    model: str
    batch: int
    heads: int
    kv_heads: int
    longest: int
    head_size: int

    def lengths(self) -> list[int]:
        """Spread evenly from a quarter of the longest to all of it, in no order."""
        evenly = torch.linspace(self.longest // 4, self.longest, self.batch).int()
        return [int(length) for length in evenly[torch.randperm(self.batch)]]


CPU_ENCODERS = [
    Shape("MiniLM", 32, 12, 12, 64, 32),
    Shape("MiniLM", 16, 12, 12, 256, 32),
    Shape("BERT-base", 8, 12, 12, 128, 64),
    Shape("BERT-base", 4, 12, 12, 512, 64),
]
CPU_DECODERS = [
    Shape("SmolLM2-135M", 16, 9, 3, 1024, 64),
    Shape("GPT-2", 8, 12, 12, 1024, 64),
    Shape("Llama-3-8B", 8, 32, 8, 2048, 128),
]
GPU_ENCODERS = [Shape("BERT-large", 32, 16, 16, 512, 64)]
GPU_DECODERS = [Shape("Llama-3-8B", 64, 32, 8, 4096, 128)]

Random = Callable[..., torch.Tensor]


def sdpa(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: Any = None) -> torch.Tensor:
    """A group's heads go in as the queries of one head, so that PyTorch reads K and V once."""
    if q.shape[1] == k.shape[1]:
        return scaled_dot_product_attention(q, k, v, mask)
    rows = q.reshape(*k.shape[:2], -1, q.shape[-1])
    return scaled_dot_product_attention(rows, k, v, mask).reshape(q.shape)


def padding_mask(lengths: list[int], keys: int, device: torch.device) -> torch.Tensor:
    return (torch.arange(keys) < torch.tensor(lengths)[:, None])[:, None, None].to(device)


def contest(ours: Call, masked: Callable[[], torch.Tensor], one_by_one: Call) -> Contest:
    def check(result: torch.Tensor) -> None:
        tolerance = max(2 * torch.finfo(result.dtype).eps, 1e-5)
        torch.testing.assert_close(result, masked(), rtol=tolerance, atol=tolerance)

    return Contest(ours, {"masked": masked, "one by one": one_by_one}, check)


def padded(shape: Shape, random: Random, decodes: bool = False) -> Contest:
    """An encoder's mask has a row for each query, as in transformers. A decoder gives lengths."""
    lengths, queries = shape.lengths(), 1 if decodes else shape.longest
    q = random(shape.batch, queries, shape.heads, shape.head_size).transpose(1, 2)
    k, v = random(2, shape.batch, shape.longest, shape.kv_heads, shape.head_size).transpose(2, 3)
    mask = padding_mask(lengths, shape.longest, q.device)
    if decodes:
        k, v = k.contiguous(), v.contiguous()
        ours = partial(attention, q, k, v, lengths=torch.tensor(lengths).int().to(q.device))
    else:
        ours = partial(attention, q, k, v, mask=mask.repeat(1, 1, queries, 1))
    each = [(q[i, None], k[i, None, :, :n], v[i, None, :, :n]) for i, n in enumerate(lengths)]

    def one_by_one() -> torch.Tensor:
        return torch.cat([sdpa(*one).transpose(1, 2) for one in each])

    return contest(ours, partial(sdpa, q, k, v, mask), one_by_one)


def packed(shape: Shape, random: Random) -> Contest:
    lengths = shape.lengths()
    q, k, v = random(3, sum(lengths), shape.heads, shape.head_size)
    offsets = torch.tensor([0, *lengths]).cumsum(0).int().to(q.device)
    mask = padding_mask(lengths, shape.longest, q.device)
    parts = [one.split(lengths) for one in (q, k, v)]
    each = [[part[None].transpose(1, 2) for part in one] for one in zip(*parts, strict=True)]

    def masked() -> torch.Tensor:
        q, k, v = (pad_sequence(list(one), batch_first=True).transpose(1, 2) for one in parts)
        return sdpa(q, k, v, mask).transpose(1, 2)[mask[:, 0, 0]]

    def one_by_one() -> torch.Tensor:
        return torch.cat([sdpa(*one).transpose(1, 2) for one in each], 1)

    return contest(partial(packed_attention, q, k, v, offsets), masked, one_by_one)


def flex(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, table: torch.Tensor, lengths: list[int]
) -> Call:
    """The cache is one sequence, with its heads first, of which a block mask picks the pages."""
    (batch, width), keys = table.shape, len(k) * PAGE_SIZE
    rows = q.view(batch, k.shape[2], -1, q.shape[-1])
    k, v = (one.flatten(0, 1).transpose(0, 1)[None].contiguous() for one in (k, v))
    starts = torch.empty(table.numel(), dtype=torch.int32)
    starts[table.view(-1)] = torch.arange(width).int().repeat(batch) * PAGE_SIZE
    ends = torch.tensor(lengths).int()

    def exists(sequence: Any, head: Any, query: Any, key: Any) -> Any:
        return starts[key // PAGE_SIZE] + key % PAGE_SIZE < ends[sequence]

    blocks = BlockMask.from_kv_blocks(
        -(-ends // PAGE_SIZE)[:, None, None],
        pad(table, (0, table.numel() - width))[:, None, None],
        BLOCK_SIZE=PAGE_SIZE,
        mask_mod=exists,
        seq_lengths=(rows.shape[2], keys),
    )
    return partial(torch.compile(flex_attention), rows, k, v, block_mask=blocks)


def paged(shape: Shape, random: Random, with_flex: bool) -> Contest:
    """One step of decoding, on pages in a random order."""
    lengths, width = shape.lengths(), shape.longest // PAGE_SIZE
    q = random(shape.batch, shape.heads, shape.head_size)
    k, v = random(2, shape.batch * width, PAGE_SIZE, shape.kv_heads, shape.head_size)
    table = torch.randperm(len(k)).int().reshape(shape.batch, width).to(q.device)
    mask = padding_mask(lengths, shape.longest, q.device)
    each = [(q[i, None, :, None], table[i, : -(-n // PAGE_SIZE)], n) for i, n in enumerate(lengths)]

    def gather(pages: torch.Tensor, batch: int, keys: int) -> list[torch.Tensor]:
        rows = [one.index_select(0, pages).view(batch, -1, *one.shape[2:]) for one in (k, v)]
        return [one[:, :keys].transpose(1, 2) for one in rows]

    def masked() -> torch.Tensor:
        keys, values = gather(table.view(-1), shape.batch, shape.longest)
        return sdpa(q[:, :, None], keys, values, mask)[:, :, 0]

    def one_by_one() -> torch.Tensor:
        return torch.cat([sdpa(query, *gather(pages, 1, n)) for query, pages, n in each])

    ours = partial(paged_attention, q, k, v, table, torch.tensor(lengths).int().to(q.device))
    result = contest(ours, masked, one_by_one)
    if with_flex:
        result.peers["flex"] = flex(q, k, v, table, lengths)
    return result


def suite(device: torch.device, rehearsal: bool) -> Iterator[Case]:
    for_gpu = rehearsal or device.type != "cpu"
    encoders, decoders = (GPU_ENCODERS, GPU_DECODERS) if for_gpu else (CPU_ENCODERS, CPU_DECODERS)
    layouts: dict[str, tuple[Callable[[Shape, Random], Contest], list[Shape]]] = {
        "padded": (padded, encoders),
        "lengths": (partial(padded, decodes=True), decoders),
        "packed": (packed, encoders),
        "paged": (partial(paged, with_flex=not for_gpu), decoders),
    }
    for dtype in ("bf16",) if for_gpu else ("f32", "bf16"):
        random = partial(torch.randn, dtype=DTYPES[dtype], device=device)
        for layout, (prepare, shapes) in layouts.items():
            for shape in shapes:
                used = shape._replace(batch=2, longest=32) if rehearsal else shape
                name = f"{used.model} {'x'.join(map(str, used[1:]))}"
                yield Case(f"{dtype} {layout}", name, partial(prepare, used, random))


if __name__ == "__main__":
    sys.exit(main(__doc__, suite))
