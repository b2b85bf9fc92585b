"""warptune.grouped_gemm beside PyTorch's own."""

import pytest
import torch

from warptune.ops.grouped_gemm import grouped_gemm

pytestmark = pytest.mark.heavy


def test_it_takes_the_arguments_of_grouped_mm_and_can_be_traced():
    x, w = torch.randint(-2, 3, (20, 32)).bfloat16(), torch.randint(-2, 3, (3, 24, 32)).bfloat16()
    chosen = torch.tensor([2, 0, 2, 2] * 5)
    order = chosen.argsort()
    offsets = torch.searchsorted(chosen[order], torch.arange(len(w)), right=True, out_int32=True)
    arguments = x[order], w.mT, offsets
    assert offsets.tolist() == [5, 5, 20]
    for call in (grouped_gemm, torch.compile(grouped_gemm, backend="eager", fullgraph=True)):
        assert torch.equal(call(*arguments), torch._grouped_mm(*arguments))
