"""Quantised weights in PyTorch, and checkpoints as vLLM's own code packs them."""

import ast
import os
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy
import pytest
import torch
import torch.nn.functional as F

import warptune
from warptune.ops.quantized import QuantizedWeight, quantize, quantized_linear

pytestmark = pytest.mark.heavy

N, K, GROUP_SIZE = 40, 160, 64  # The last group is short.


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def vllm():
    """Its functions that pack, without the imports that would need a GPU."""
    (file,) = Path(os.environ["WARPTUNE_ENGINE_WHEELS"]).glob("vllm-*.whl")
    member = "vllm/model_executor/layers/quantization/utils/quant_utils.py"
    tree = ast.parse(zipfile.ZipFile(file).read(member))
    names = {"get_pack_factor", "pack_rows", "pack_cols", "awq_pack"}
    tree.body = [node for node in tree.body if getattr(node, "name", None) in names]
    scope = {"torch": torch, "numpy": numpy}
    exec(compile(tree, member, "exec"), scope)
    return SimpleNamespace(**scope)


def draw_layer(bits, g_idx):
    """As checkpoints have them, with a column for each output. Then the [N, K] that they mean."""
    codes, zeros = torch.randint(2**bits, (K, N)), torch.randint(2**bits, (3, N))
    zeros[0, :2] = torch.tensor([0, 2**bits - 1])
    scales = (torch.rand(3, N) / 2**bits).half()
    return codes, zeros, scales, ((codes - zeros[g_idx]) * scales[g_idx].float()).T


def gptq_tensors(vllm, bits=4, offset=1, act_order=False):
    g_idx = (torch.randperm(K) if act_order else torch.arange(K)) // GROUP_SIZE
    codes, zeros, scales, matrix = draw_layer(bits, g_idx)
    qzeros = vllm.pack_cols((zeros - offset) % 2**bits, bits, 3, N)
    tensors = {"qweight": vllm.pack_rows(codes, bits, K, N), "qzeros": qzeros, "scales": scales}
    return tensors | {"g_idx": g_idx.int()}, matrix


@pytest.mark.parametrize("act_order", [False, True])
@pytest.mark.parametrize(("checkpoint_format", "offset"), [("gptq", 1), ("gptq_v2", 0)])
@pytest.mark.parametrize("bits", [4, 8])
def test_gptq(vllm, bits, checkpoint_format, offset, act_order):
    tensors, matrix = gptq_tensors(vllm, bits, offset, act_order)
    config = {"bits": bits, "group_size": GROUP_SIZE, "checkpoint_format": checkpoint_format}
    weight = QuantizedWeight.from_gptq(**tensors, **config)
    assert torch.equal(weight.dequantize(), matrix) and (weight.order is not None) == act_order
    arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    assert (QuantizedWeight.from_gptq(**arrays, **config).dequantize() == matrix.numpy()).all()


def test_an_act_order_layer_runs(vllm):
    tensors, matrix = gptq_tensors(vllm, act_order=True)
    weight = QuantizedWeight.from_gptq(**tensors, bits=4, group_size=GROUP_SIZE)
    x = torch.randn(3, K).half()
    torch.testing.assert_close(quantized_linear(x, weight), F.linear(x.float(), matrix).half())


def test_awq(vllm):
    codes, zeros, scales, matrix = draw_layer(4, torch.arange(K) // GROUP_SIZE)
    tensors = [vllm.awq_pack(codes, 4, K, N), vllm.awq_pack(zeros, 4, 3, N), scales]
    for given in (tensors, [tensor.numpy() for tensor in tensors]):
        weight = QuantizedWeight.from_awq(*given, group_size=GROUP_SIZE)
        assert weight.dequantize().tolist() == matrix.tolist()


REFUSED = {
    "scales must hold": {"group_size": 128},
    "with 8 bits": {"bits": 8},
    "qzeros must hold": {"qzeros": torch.zeros(3, 4, dtype=torch.int32)},
    "qweight must be a matrix of int32": {"qweight": torch.zeros(K // 8, N)},
    "checkpoint_format must be": {"checkpoint_format": "marlin"},
    "g_idx must have the shape": {"g_idx": torch.zeros(8, dtype=torch.int32)},
    "64 inputs in each group": {"g_idx": torch.arange(K) % 3},
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_checkpoint_that_belies_its_configuration_is_refused(vllm, message):
    arguments = gptq_tensors(vllm)[0] | {"bits": 4, "group_size": GROUP_SIZE} | REFUSED[message]
    with pytest.raises(warptune.InvalidInput, match=message):
        QuantizedWeight.from_gptq(**arguments)


def test_pytorch_and_numpy_quantise_alike():
    weight = torch.nn.Parameter(torch.randn(K, N).half()).T
    ours, theirs = quantize(weight), quantize(weight.detach().numpy())
    assert ours.scales.dtype == torch.float16 and ours.codes.is_contiguous()
    assert [one.tolist() for one in ours[:3]] == [one.tolist() for one in theirs[:3]]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_decoding_and_prefill_follow_a_changed_weight():
    with torch.inference_mode():
        weight, bias = quantize(torch.randn(N, K).bfloat16()), torch.randn(N).bfloat16()
        for change in (
            lambda: 0,
            weight.codes.bitwise_not_,
            weight.scales.neg_,
            weight.zeros.zero_,
        ):
            change()
            for rows in (1, 50):
                x = torch.randn(1, rows, K).bfloat16()
                wanted = F.linear(x.float(), weight.dequantize(), bias.float()).bfloat16()
                got = quantized_linear(x, weight, bias)
                torch.testing.assert_close(got, wanted, rtol=2**-7, atol=1e-4)


def test_torch_compile_traces_it_whole():
    weight, x = quantize(torch.randn(N, K)), torch.randn(2, K)
    traced = torch.compile(quantized_linear, fullgraph=True, backend="eager")
    torch.testing.assert_close(traced(x, weight), F.linear(x, weight.dequantize()))
