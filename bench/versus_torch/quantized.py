#!/usr/bin/env python3
"""Quantised linear layers against PyTorch's packed int4 and int8 kernels, on the same weights.

On a CPU, PyTorch's kernels are at their best in bf16, so f32 cases report the ratio to that too. In
the group `memory`, the peer only reads as many bytes as the weight has, which no cache holds. If
GGML_LIBRARY names llama.cpp's libggml-cpu, the group `llama.cpp` has its Q4_0 and Q8_0 kernels.

On a GPU, the ratio is to the faster of the packed kernel and the product with a bf16 weight.
"""

import os
import sys
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from ggml import GROUP_SIZE, Ggml
from harness import DTYPES, Case, Contest, main
from timing import Call

from warptune.ops.quantized import QuantizedWeight, quantized_linear


class Layer(NamedTuple):
    model: str
    n: int
    k: int
    rows: tuple[int, ...] = (1, 16, 512)


CPU_LAYERS = [
    Layer("SmolLM2-135M gate", 1536, 576),
    Layer("Qwen2.5-0.5B down", 896, 4864),
    Layer("Llama-3-8B projection", 4096, 4096),
]
LARGE_LAYER = Layer("Llama-3-8B output", 128256, 4096, (1,))
GPU_LAYERS = [
    Layer("Llama-3-8B gate", 14336, 4096, (1, 16, 128, 2048)),
    Layer("Llama-3-8B down", 4096, 14336, (1, 16, 128, 2048)),
]
CHECKED_COLUMNS = 1024
MOST_F32_PRODUCTS = 2**29  # PyTorch's f32 kernels would take seconds for more.


def draw_weight(
    layer: Layer, bits: int, group_size: int | None, zeros: bool, like: torch.Tensor
) -> QuantizedWeight:
    """Random codes. Their values do not affect any contender's speed."""
    groups = layer.n, layer.k // (group_size or layer.k)
    integers = partial(torch.randint, device=like.device)
    words = integers(-(2**63), 2**63 - 1, (layer.n, layer.k * bits // 64))
    scales = (torch.rand(groups, device=like.device) + 1) / (2**bits * layer.k**0.5)
    points = integers(2**bits, groups, dtype=torch.uint8) if zeros else None
    return QuantizedWeight(words.view(torch.uint8), scales.to(like), points, None, bits, group_size)


def as_pytorch_has_it(layer: Layer, bits: int, like: torch.Tensor) -> QuantizedWeight:
    """Its int4 has groups with zero points, and its int8 has one scale for each row."""
    group_size = None if bits == 8 else 64 if layer.k % 128 else 128
    return draw_weight(layer, bits, group_size, bits == 4, like)


def check(x: torch.Tensor, weight: QuantizedWeight, result: Any, slack: float = 1) -> None:
    tensors = {name: one for name, one in weight._asdict().items() if torch.is_tensor(one)}
    tails: dict[str, Any] = {name: one[-CHECKED_COLUMNS:] for name, one in tensors.items()}
    last = weight._replace(**tails)
    wanted = F.linear(x.double(), last.dequantize().double())
    tolerance = slack * max(torch.finfo(result.dtype).eps, 1e-5)
    got = result[:, -CHECKED_COLUMNS:].double()
    torch.testing.assert_close(got, wanted, rtol=tolerance, atol=tolerance)


def packed_peer(x: torch.Tensor, weight: QuantizedWeight) -> Call:
    """It packs in its first call, so that a build which lacks the kernel is only named as such."""
    aten, scales = torch.ops.aten, weight.scales.to(x.dtype)

    def pack() -> Call:
        if weight.bits == 8:
            codes = (weight.codes ^ 128).view(torch.int8)
            return partial(torch._weight_int8pack_mm, x, codes, scales[:, 0].contiguous())
        assert weight.zeros is not None and weight.group_size is not None
        low, high = weight.codes & 15, weight.codes >> 4
        offsets = ((8 - weight.zeros.float()) * scales).to(x.dtype)
        affine = torch.stack([scales.T, offsets.T], -1).contiguous()
        if x.is_cpu:
            codes = torch.stack([low, high], -1).flatten(1).int()
            packed = aten._convert_weight_to_int4pack_for_cpu(codes, 1)
            return partial(torch._weight_int4pack_mm_for_cpu, x, packed, weight.group_size, affine)
        packed = aten._convert_weight_to_int4pack(low << 4 | high, 8)
        return partial(torch._weight_int4pack_mm, x, packed, weight.group_size, affine)

    @cache
    def checked() -> Call:
        call = pack()
        check(x, weight, call(), slack=8)
        return call

    return lambda: checked()()


def contest(x: torch.Tensor, weight: QuantizedWeight, peers: dict[str, Call]) -> Contest:
    return Contest(partial(quantized_linear, x, weight), peers, partial(check, x, weight))


def versus_pytorch(
    layer: Layer, m: int, bits: int, dtype: str, device: torch.device, for_gpu: bool
) -> Contest:
    x = torch.randn(m, layer.k, dtype=DTYPES[dtype], device=device)
    weight = as_pytorch_has_it(layer, bits, x)
    result = contest(x, weight, {})
    if dtype == "bf16" or m * layer.n * layer.k <= MOST_F32_PRODUCTS:
        result.peers["packed"] = packed_peer(x, weight)
    if dtype == "f32":
        result.others["packed bf16"] = packed_peer(x.bfloat16(), weight)
    if for_gpu:
        result.peers["dense"] = partial(F.linear, x, weight.dequantize().to(x.dtype))
    return result


def versus_reading(layer: Layer, bits: int) -> Contest:
    x = torch.randn(1, layer.k, dtype=torch.bfloat16)
    weight = as_pytorch_has_it(layer, bits, x)
    size = sum(one.nbytes for one in weight if torch.is_tensor(one))
    memory = torch.from_numpy(np.ones(size // 4, np.float32))  # NumPy asks for huge pages.
    return contest(x, weight, {"read": memory.sum})


def versus_llama_cpp(ggml: Ggml, layer: Layer, m: int, bits: int) -> Contest:
    """It rounds activations to 8 bits, and is not timed allocating its result."""
    x = torch.randn(m, layer.k)
    weight = draw_weight(layer, bits, GROUP_SIZE, False, x.half())
    call, result = ggml.product(x, weight)
    check(x, weight, result, slack=3000)
    return contest(x, weight, {"llama.cpp": call})


def problems(layers: list[Layer]) -> Iterator[tuple[str, Layer, int, int]]:
    for bits in (4, 8):
        for layer in layers:
            for m in layer.rows:
                yield f"int{bits} {m}x{layer.n}x{layer.k} {layer.model}", layer, m, bits


def suite(device: torch.device, rehearsal: bool) -> Iterator[Case]:
    for_gpu = rehearsal or device.type != "cpu"
    layers = [Layer("small", 64, 128, (1,))] if rehearsal else GPU_LAYERS if for_gpu else CPU_LAYERS
    for dtype in ("bf16",) if for_gpu else ("bf16", "f32"):
        for name, layer, m, bits in problems(layers):
            yield Case(dtype, name, partial(versus_pytorch, layer, m, bits, dtype, device, for_gpu))
    if for_gpu:
        return
    for name, layer, _, bits in problems([LARGE_LAYER]):
        yield Case("memory", name, partial(versus_reading, layer, bits))
    if path := os.environ.get("GGML_LIBRARY"):
        ggml = Ggml(path)
        for name, layer, m, bits in problems([CPU_LAYERS[0], CPU_LAYERS[-1], LARGE_LAYER]):
            yield Case("llama.cpp", name, partial(versus_llama_cpp, ggml, layer, m, bits))


if __name__ == "__main__":
    sys.exit(main(__doc__, suite))
