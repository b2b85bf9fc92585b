"""Operations of Liger and flash-linear-attention, unchanged, beside their PyTorch references.

No size is a multiple of a block's, and the sequences span two chunks.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass

import pytest
import torch
import torch.nn.functional as F
from triton.runtime.autotuner import Autotuner

import warptune

assert warptune.triton.emulated_architecture(), "run it through python -m warptune.triton --emulate"
pytestmark = pytest.mark.filterwarnings("error:warptune")  # No kernel is left to Triton's tuner.

if not os.environ.get("WARPTUNE_LONG"):  # Compiling takes most of the time, so two have to do.
    prune = Autotuner.prune_configs
    Autotuner.prune_configs = lambda tuner, keywords: prune(tuner, keywords)[:2]

# They ask about the GPU as they are imported.
from fla import modules as fla_modules  # noqa: E402
from fla import ops as fla_ops  # noqa: E402
from liger_kernel import ops as liger  # noqa: E402

ROWS, COLS, TIME, HEADS, WIDTH = 5, 37, 70, 1, 24
EPS = 1e-5
# Of the largest value of the reference, which is computed in f64. Kernels that take f16 also round
# what they pass between their matrix products.
TOLERANCES = {torch.float32: 2e-5, torch.float16: 4e-3}

torch.manual_seed(0)


@dataclass
class Operation:
    kernel: Callable
    reference: Callable
    inputs: tuple  # Each gets a gradient.


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype)


def rows():
    return normal(ROWS, COLS)


def weights():
    return normal(COLS)


def sequence(dtype=torch.float16):
    return normal(1, TIME, HEADS, WIDTH, dtype=dtype)


def log_decays(*shape):
    return F.logsigmoid(normal(*shape) + 2)


def rms(x):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + EPS)


def sparsemax(x):
    sums = (x.sort(-1, descending=True).values.cumsum(-1) - 1) / torch.arange(1, COLS + 1)
    return (x - sums.amax(-1, keepdim=True)).relu()


def jensen_shannon(log_q, log_p):
    log_mean = ((log_p.exp() + log_q.exp()) / 2).log()
    return sum((log.exp() * (log - log_mean)).sum() for log in (log_p, log_q)) / 2 / ROWS


def rotate(x, cos, sin):
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def linear_attention(q, k, v, log_decay, beta=None):
    """A state that decays. With `beta`, the delta rule: a value replaces what its key held."""
    state, outputs = q.new_zeros(1, HEADS, WIDTH, WIDTH), []
    for t in range(TIME):
        state = state * log_decay[:, t].exp().reshape(1, HEADS, -1, 1)
        value = v[:, t]
        if beta is not None:
            value = beta[:, t, :, None] * (value - torch.einsum("bhk,bhkv->bhv", k[:, t], state))
        state = state + k[:, t, :, :, None] * value[:, :, None, :]
        outputs.append(torch.einsum("bhk,bhkv->bhv", q[:, t], state) / WIDTH**0.5)
    return torch.stack(outputs, 1)


def causal_attention(*inputs):
    heads_first = [each.transpose(1, 2) for each in inputs]
    return F.scaled_dot_product_attention(*heads_first, is_causal=True).transpose(1, 2)


def gated_sums(x, log_decay):
    sums = [x[:, 0]]
    for t in range(1, x.shape[1]):
        sums.append(log_decay[:, t].exp() * sums[-1] + x[:, t])
    return torch.stack(sums, 1)


LABELS = torch.tensor([3, COLS - 1, -100, 0, 3])
PROBABILITIES = rows().softmax(-1)
ANGLES = normal(7, WIDTH // 2)
COS, SIN = ANGLES.cos(), ANGLES.sin()

OPERATIONS = {
    "liger swiglu": Operation(
        liger.LigerSiLUMulFunction.apply, lambda a, b: F.silu(a) * b, (rows(), rows())
    ),
    "liger geglu": Operation(
        liger.LigerGELUMulFunction.apply,
        lambda a, b: F.gelu(a, approximate="tanh") * b,
        (rows(), rows()),
    ),
    "liger relu_squared": Operation(
        liger.LigerReLUSquaredFunction.apply, lambda x: x.relu().square(), (rows(),)
    ),
    "liger rms_norm": Operation(
        lambda x, w: liger.LigerRMSNormFunction.apply(x, w, EPS),
        lambda x, w: rms(x) * w,
        (rows(), weights()),
    ),
    "liger fused_add_rms_norm": Operation(
        lambda x, r, w: liger.LigerFusedAddRMSNormFunction.apply(x, r, w, EPS),
        lambda x, r, w: (rms(x + r) * w, x + r),
        (rows(), rows(), weights()),
    ),
    "liger layer_norm": Operation(
        lambda x, w, b: liger.LigerLayerNormFunction.apply(x, w, b, EPS),
        lambda x, w, b: F.layer_norm(x, [COLS], w, b, EPS),
        (rows(), weights(), weights()),
    ),
    "liger group_norm": Operation(
        lambda x, w, b: liger.LigerGroupNormFunction.apply(x, w, b, 6, 2, EPS),
        lambda x, w, b: F.group_norm(x, 2, w, b, EPS),
        (normal(2, 6, COLS), normal(6), normal(6)),
    ),
    "liger poly_norm": Operation(
        lambda x, w, b: liger.LigerPolyNormFunction.apply(x, w, b, EPS),
        lambda x, w, b: w[0] * rms(x**3) + w[1] * rms(x**2) + w[2] * rms(x) + b,
        (rows(), normal(3), normal()),
    ),
    "liger softmax": Operation(
        liger.LigerSoftmaxFunction.apply, lambda x: x.softmax(-1), (rows(),)
    ),
    "liger sparsemax": Operation(
        lambda x: liger.LigerSparsemaxFunction.apply(x, -1), sparsemax, (rows(),)
    ),
    "liger cross_entropy": Operation(
        lambda x: liger.LigerCrossEntropyFunction.apply(x, LABELS, None)[0],
        lambda x: F.cross_entropy(x, LABELS),
        (rows(),),
    ),
    "liger kl_div": Operation(
        lambda x: liger.LigerKLDivLossFunction.apply(x, PROBABILITIES),
        lambda x: F.kl_div(x, PROBABILITIES.double(), reduction="batchmean"),
        (rows().log_softmax(-1),),
    ),
    "liger jsd": Operation(
        lambda x: liger.LigerJSDFunction.apply(x, PROBABILITIES.log()),
        lambda x: jensen_shannon(x, PROBABILITIES.double().log()),
        (rows().log_softmax(-1),),
    ),
    "liger tvd": Operation(
        lambda p: liger.LigerTVDLossFunction.apply(p, PROBABILITIES),
        lambda p: (p - PROBABILITIES).abs().sum() / 2 / ROWS,
        (rows().softmax(-1),),
    ),
    "liger rope": Operation(
        lambda q, k: liger.LigerRopeFunction.apply(q, k, COS.repeat(1, 1, 2), SIN.repeat(1, 1, 2)),
        lambda q, k: (rotate(q, COS, SIN), rotate(k, COS, SIN)),
        (normal(1, 3, 7, WIDTH), normal(1, 1, 7, WIDTH)),
    ),
    "fla sigmoid": Operation(fla_modules.activations.sigmoid, torch.sigmoid, (rows(),)),
    "fla l2norm": Operation(
        lambda x: fla_modules.norm.l2norm.l2norm(x, EPS),
        lambda x: x * torch.rsqrt(x.square().sum(-1, keepdim=True) + EPS),
        (rows(),),
    ),
    "fla rms_norm_gated": Operation(
        lambda x, g, w: fla_modules.norm.fused_norm_gate.rms_norm_gated(x, g, w, None, eps=EPS),
        lambda x, g, w: rms(x) * w * F.silu(g),
        (rows(), rows(), weights()),
    ),
    "fla rotary_embedding": Operation(
        lambda x: fla_modules.rotary.rotary_embedding(x, COS, SIN),
        lambda x: rotate(x, COS[:, None], SIN[:, None]),
        (normal(1, 7, 3, WIDTH),),
    ),
    "fla fused_recurrent_hgrn": Operation(
        lambda x, g: fla_ops.hgrn.fused_recurrent_hgrn(x, g)[0],
        gated_sums,
        (normal(1, 7, COLS), log_decays(1, 7, COLS)),
    ),
    "fla fused_recurrent_gla": Operation(
        lambda q, k, v, g: fla_ops.fused_recurrent_gla(q, k, v, g)[0],
        linear_attention,
        (*[sequence(torch.float32) for _ in "qkv"], log_decays(1, TIME, HEADS, WIDTH)),
    ),
    "fla chunk_simple_gla": Operation(
        lambda q, k, v: fla_ops.chunk_simple_gla(q, k, v, g_gamma=torch.tensor([-0.125]))[0],
        lambda q, k, v: linear_attention(q, k, v, q.new_full((1, TIME, HEADS), -0.125)),
        (sequence(), sequence(), sequence()),
    ),
    "fla chunk_gated_delta_rule": Operation(
        lambda *inputs: fla_ops.chunk_gated_delta_rule(*inputs)[0],
        linear_attention,
        (
            sequence(),
            F.normalize(sequence(), dim=-1),
            sequence(),
            log_decays(1, TIME, HEADS),
            normal(1, TIME, HEADS, dtype=torch.float16).sigmoid(),
        ),
    ),
    "fla parallel_attn": Operation(
        fla_ops.parallel_attn, causal_attention, (sequence(), sequence(), sequence())
    ),
}


def forward_and_backward(function, inputs):
    """The outputs, and then the gradients. Liger overwrites its arguments, so it gets copies."""
    inputs = [each.detach().requires_grad_() for each in inputs]
    outputs = function(*[each.clone() for each in inputs])
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    values = [each.detach().clone() for each in outputs]
    seeded = torch.Generator().manual_seed(1)
    slopes = [torch.randn(each.shape, generator=seeded).half().to(each.dtype) for each in outputs]
    return [*values, *torch.autograd.grad(outputs, inputs, slopes)]


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation(name):
    operation = OPERATIONS[name]
    results = forward_and_backward(operation.kernel, operation.inputs)
    expected = forward_and_backward(operation.reference, [x.double() for x in operation.inputs])
    tolerance = TOLERANCES[operation.inputs[0].dtype]
    for result, right in zip(results, expected, strict=True):
        largest = right.abs().max().item()
        assert largest > 0
        torch.testing.assert_close(result.double(), right, rtol=0, atol=tolerance * largest)
