#!/usr/bin/env python3
"""The memory-bound templates against the faster of PyTorch eager and torch.compile.

`copy` moves as many bytes as a case must, so its ratio is our share of copy bandwidth.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from harness import DTYPES, Case, Contest, main

import warptune

Function = Callable[..., Any]
Shape = tuple[int, ...]

# The shapes below suit a CPU. On a GPU, the first axis grows until the first operand has this size.
GPU_BYTES = 256 << 20
REHEARSAL_BYTES = 2 << 20


class Problem(NamedTuple):
    template: str
    model: str
    dtype: str
    shapes: Sequence[Shape]
    ours: Function
    theirs: Function
    masks: Sequence[int] = ()  # The operands that are boolean.


def softmax(model: str, dtype: str, shape: Shape) -> Problem:
    return Problem("softmax", model, dtype, [shape], warptune.softmax, lambda x: x.softmax(-1))


def norm(template: str, model: str, dtype: str, shape: Shape, residual: bool = False) -> Problem:
    ours, row = getattr(warptune, template), shape[-1:]
    affine = [row] if template == "rmsnorm" else [row, row]
    function: Function = F.rms_norm if template == "rmsnorm" else F.layer_norm

    def theirs(x: torch.Tensor, *weights: torch.Tensor) -> Any:
        return function(x, row, *weights, eps=1e-5)

    def theirs_with_residual(x: torch.Tensor, r: torch.Tensor, *weights: torch.Tensor) -> Any:
        summed = x + r
        return theirs(summed, *weights), summed

    def ours_with_residual(x: torch.Tensor, r: torch.Tensor, *weights: torch.Tensor) -> Any:
        return ours(x, *weights, 1e-5, residual=r)

    if residual:
        shapes, model = [shape, shape, *affine], model + " + residual"
        return Problem(template, model, dtype, shapes, ours_with_residual, theirs_with_residual)
    return Problem(template, model, dtype, [shape, *affine], partial(ours, eps=1e-5), theirs)


def reduce(model: str, dtype: str, shape: Shape, op: Any, dim: int | None) -> Problem:
    function = getattr(torch, op if op == "sum" else "a" + op)
    ours = partial(warptune.reduce, op=op, dim=dim)
    return Problem("reduce", model, dtype, [shape], ours, lambda x: function(x, dim))


def transpose(model: str, dtype: str, shape: Shape) -> Problem:
    ours = warptune.transpose
    return Problem("transpose", model, dtype, [shape], ours, lambda x: x.mT.contiguous())


def fused(
    model: str,
    dtype: str,
    shapes: Sequence[Shape],
    text: str,
    theirs: Function,
    reduce: Any = None,
    masks: Sequence[int] = (),
) -> Problem:
    return Problem("fused", model, dtype, shapes, warptune.fused(text, reduce), theirs, masks)


def rotary(model: str, dtype: str, shape: Shape, interleaved: bool = False) -> Problem:
    """`shape` is the projection's, whose heads both sides take as a transposed view."""

    def ours(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> Any:
        return warptune.rotary(x.transpose(1, 2), cos, sin, interleaved=interleaved)

    def theirs(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        x = x.transpose(1, 2)
        if interleaved:
            return x * cos + torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2) * sin
        first, second = x.chunk(2, -1)
        return x * cos + torch.cat([-second, first], -1) * sin

    table = (shape[1], shape[3])
    return Problem("rotary", model, dtype, [shape, table, table], ours, theirs)


# fmt: off
PROBLEMS = [
    softmax("BERT scores", "f32", (12, 512, 512)),
    softmax("ViT-B scores", "f32", (48, 197, 197)),
    softmax("GPT-2 logits", "f32", (64, 50257)),
    softmax("Llama 3 logits", "bf16", (16, 128256)),
    softmax("Llama 3 scores", "f16", (32, 64, 2048)),
    softmax("DeepSeek-V3 router", "bf16", (2048, 256)),
    norm("rmsnorm", "Llama 3 8B", "f32", (1024, 4096)),
    norm("rmsnorm", "Llama 3 8B", "bf16", (512, 4096), residual=True),
    norm("rmsnorm", "Llama 3 70B decoding", "bf16", (16, 8192)),
    norm("rmsnorm", "Qwen3 queries", "f16", (512, 32, 128)),
    norm("rmsnorm", "Gemma 2 2B", "f32", (512, 2304), residual=True),
    norm("rmsnorm", "T5-base", "f32", (512, 768)),
    norm("layernorm", "BERT-base", "f32", (512, 768)),
    norm("layernorm", "BERT-large", "f32", (2048, 1024), residual=True),
    norm("layernorm", "ViT-L", "bf16", (8, 197, 1024)),
    norm("layernorm", "GPT-2 XL", "f16", (1024, 1600), residual=True),
    norm("layernorm", "GPT-3", "bf16", (256, 12288)),
    norm("layernorm", "Swin-T", "f32", (8, 3136, 96)),
    reduce("BERT bias gradient", "f32", (2048, 3072), "sum", 0),
    reduce("BERT pooling", "bf16", (8, 512, 768), "sum", 1),
    reduce("ResNet-50 pooling", "f32", (32, 2048, 49), "sum", -1),
    reduce("Llama 3 fp8 scale", "bf16", (1024, 4096), "max", None),
    reduce("Llama 3 top logit", "f32", (32, 128256), "max", -1),
    reduce("OPT-1.3B channel range", "f16", (2048, 2048), "min", 0),
    transpose("Llama 3 key weight", "bf16", (1024, 4096)),
    transpose("GPT-2 weight", "f32", (768, 3072)),
    transpose("BERT keys", "f32", (48, 512, 64)),
    transpose("ResNet-50 to NHWC", "f32", (4, 256, 3136)),
    transpose("Whisper encoder", "f16", (1, 1280, 1500)),
    transpose("ViT patches", "bf16", (8, 768, 196)),
    fused("Llama 3 SwiGLU", "bf16", [(256, 14336)] * 2, "silu(a) * b", lambda a, b: F.silu(a) * b),
    fused("Gemma 2 GeGLU", "f32", [(256, 9216)] * 2, "gelu_tanh(a) * b",
          lambda a, b: F.gelu(a, approximate="tanh") * b),
    fused("BERT bias and GELU", "f32", [(512, 3072), (3072,)], "gelu(x + b)",
          lambda x, b: F.gelu(x + b)),
    fused("DiT-XL modulation", "f16", [(8, 256, 1152), (8, 1, 1152), (8, 1, 1152)],
          "x * (1 + scale) + shift", lambda x, scale, shift: x * (1 + scale) + shift),
    fused("Gemma 2 soft cap", "bf16", [(8, 256000)], "tanh(x / 30) * 30",
          lambda x: torch.tanh(x / 30) * 30),
    fused("CLIP similarity", "f32", [(4096, 768)] * 2, "a * b",
          lambda a, b: (a * b).sum(-1), "sum"),
    fused("GPT-2 masked scores", "bf16", [(4, 12, 256, 256), (4, 1, 256, 256)],
          "x / 8 if keep else -1e4", lambda x, keep: torch.where(keep, x / 8, -1e4), masks=[1]),
    fused("BigVGAN snake", "f32", [(1, 384, 4096), (384, 1)], "x + sin(a * x) ** 2 / a",
          lambda x, a: x + torch.sin(a * x) ** 2 / a),
    rotary("Llama 3 queries", "bf16", (1, 512, 32, 128)),
    rotary("Llama 3 keys", "f32", (1, 512, 8, 128)),
    rotary("Command R queries", "f16", (1, 256, 64, 128), interleaved=True),
]
# fmt: on


def grown(problem: Problem, first_bytes: int) -> Problem:
    first = problem.shapes[0]
    factor = math.ceil(first_bytes / math.prod(first) / DTYPES[problem.dtype].itemsize)
    shapes = [(s[0] * factor, *s[1:]) if len(s) == len(first) else s for s in problem.shapes]
    return problem._replace(shapes=shapes)


def tensors_of(result: Any) -> list[torch.Tensor]:
    return list(result) if isinstance(result, tuple) else [result]


def prepare(problem: Problem, device: torch.device) -> Contest:
    dtype = DTYPES[problem.dtype]
    operands = [torch.randn(shape, device=device).to(dtype) for shape in problem.shapes]
    exact = [operand.float() for operand in operands]
    for index in problem.masks:
        operands[index] = exact[index] = operands[index] > 0
    wanted = tensors_of(problem.theirs(*exact))
    moved_bytes = sum(tensor.nbytes for tensor in operands)
    moved_bytes += sum(tensor.numel() for tensor in wanted) * dtype.itemsize
    source = torch.ones(moved_bytes // 8, dtype=torch.float32, device=device)

    def check(result: Any) -> None:
        tolerance = 1e-4 if dtype == torch.float32 else 2 * torch.finfo(dtype).eps
        for got, want in zip(tensors_of(result), wanted, strict=True):
            floor = tolerance * max(float(want.square().mean().sqrt()), torch.finfo(dtype).tiny)
            torch.testing.assert_close(got.float(), want, rtol=tolerance, atol=floor)

    compiled = torch.compile(problem.theirs, dynamic=False, fullgraph=True)
    return Contest(
        ours=partial(problem.ours, *operands),
        peers={
            "eager": partial(problem.theirs, *operands),
            "compiled": partial(compiled, *operands),
        },
        check=check,
        others={"copy": source.clone},
    )


def suite(device: torch.device, rehearsal: bool) -> Iterator[Case]:
    for problem in PROBLEMS:
        if rehearsal or device.type != "cpu":
            problem = grown(problem, REHEARSAL_BYTES if rehearsal else GPU_BYTES)
        name = f"{problem.model}, {'x'.join(map(str, problem.shapes[0]))} {problem.dtype}"
        yield Case(problem.template, name, partial(prepare, problem, device))


if __name__ == "__main__":
    sys.exit(main(__doc__, suite))
