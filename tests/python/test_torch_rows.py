"""softmax, the norms, reduce, transpose and fused against PyTorch's own results."""

import math
import mmap

import pytest
import torch
import torch.nn.functional as F

import warptune

pytestmark = pytest.mark.heavy

DTYPES = [torch.float32, torch.float16, torch.bfloat16]


def draw(*shape, dtype=torch.float32, seed=0):
    generator = torch.Generator().manual_seed(seed + math.prod(shape))
    return torch.randn(shape, generator=generator).to(dtype)


def assert_close(got, want, **tolerances):
    torch.testing.assert_close(got, want, equal_nan=True, **tolerances)


@pytest.mark.parametrize("dtype", DTYPES)
def test_softmax_of_hard_rows(dtype):
    x = draw(2, 3, 331, dtype=dtype)
    x[0, 0] *= 10_000
    x[0, 1] = -math.inf
    x[0, 2, :300] = -math.inf
    x[1, 0, 5] = math.nan
    x[1, 1, 7] = math.inf
    x[1, 2] = torch.finfo(dtype).min
    assert_close(warptune.softmax(x), x.softmax(-1))


@pytest.mark.parametrize(
    ("shape", "dim"),
    [((), 0), ((1,), -1), ((100_000,), 0), ((17, 9, 33), 0), ((17, 9, 33), -2), ((0, 9), 1)],
)
def test_softmax_of_any_rank(shape, dim):
    x = draw(*shape)
    assert_close(warptune.softmax(x, dim), x.softmax(dim), rtol=1e-5, atol=0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_norms_with_everything(dtype):
    x, residual = (draw(2, 5, 331, dtype=dtype, seed=seed) for seed in (0, 1))
    weight, bias = (draw(331, dtype=dtype, seed=seed) for seed in (0, 1))
    summed = x + residual
    want = F.rms_norm(summed.float(), (331,), weight.float(), 0.25).to(dtype)
    assert_close(warptune.rmsnorm(x, weight, 0.25, residual=residual), (want, summed))
    want = F.layer_norm(summed, (331,), weight, bias)
    assert_close(warptune.layernorm(x, weight, bias, residual=residual), (want, summed))


def test_norms_of_a_narrow_input_keep_the_digits_of_f32_weights():
    x = draw(3, 2, 165, dtype=torch.bfloat16)
    weight, bias = 1 + draw(2, 165) / 100, draw(2, 165, seed=1)

    def assert_rounded_once(got, want):
        assert got.dtype == x.dtype and (got != want.bfloat16()).sum() <= 2
        assert_close(got, want.bfloat16())

    assert_rounded_once(warptune.rmsnorm(x, weight), F.rms_norm(x.float(), (2, 165), weight, 1e-6))
    want = F.layer_norm(x.float(), (165,), weight[0], bias[0])
    assert_rounded_once(warptune.layernorm(x, weight[0], bias[0]), want)


def test_norms_over_several_axes_of_a_strided_tensor():
    x, weight = draw(7, 3, 9).transpose(0, 1), draw(7, 9)
    assert_close(warptune.rmsnorm(x, weight), F.rms_norm(x, (7, 9), weight, 1e-6))
    assert_close(warptune.layernorm(x, bias=weight), F.layer_norm(x, (7, 9), None, weight))
    assert_close(warptune.rmsnorm(x, weight, residual=x)[1], x + x)


def test_layernorm_of_a_large_mean_and_of_rows_that_are_not_finite():
    x = 10_000 + draw(4, 4099) / 100
    x[1] = 12345.678
    x[2, 5], x[3, 7] = math.inf, math.nan
    want = F.layer_norm(x.double(), (4099,)).float()
    assert_close(warptune.layernorm(x), want, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("keepdim", [False, True])
@pytest.mark.parametrize("dim", [None, (), -1, 0, 2, (1, 2), (0, 3), (0, -2), [3, 0, 2]])
def test_sums_along_any_axes_are_rounded_once(dim, keepdim):
    x = (draw(9, 11, 10, 13) * 20).round().bfloat16()
    want = x.double().sum(dim, keepdim).bfloat16()
    assert_close(warptune.reduce(x, "sum", dim, keepdim), want, rtol=0, atol=0)


@pytest.mark.parametrize(("op", "theirs"), [("max", torch.amax), ("min", torch.amin)])
def test_extremes_keep_nan(op, theirs):
    x = draw(9, 33, dtype=torch.float16)
    x[4, 32] = math.nan
    for axes in [(0,), (1,), (-1,), (-1, True)]:
        assert_close(warptune.reduce(x, op, *axes), theirs(x, *axes), rtol=0, atol=0)


def test_reductions_of_nothing_and_of_one_number():
    assert_close(warptune.reduce(draw(3, 0), dim=1), torch.zeros(3))
    assert_close(warptune.reduce(draw(3, 0), "mean", 1), torch.full((3,), math.nan))
    assert warptune.reduce(draw(0, 9), dim=1).shape == (0,)
    assert_close(warptune.reduce(torch.tensor(2.5), dim=0), torch.tensor(2.5))


def test_indices_have_64_bits():
    # Pages that are never written take no memory.
    x = torch.frombuffer(mmap.mmap(-1, 2 * (2**31 + 2**16), mmap.MAP_PRIVATE), dtype=torch.bfloat16)
    x[0], x[-1] = 1, 2
    assert warptune.reduce(x).item() == 3


@pytest.mark.parametrize("dtype", DTYPES)
def test_transpose(dtype):
    for x in (draw(2, 3, 37, 130, dtype=dtype), draw(1, 5, dtype=dtype), draw(0, 5, dtype=dtype)):
        got = warptune.transpose(x)
        assert got.is_contiguous() and torch.equal(got, x.mT)


@pytest.mark.parametrize("dtype", DTYPES)
def test_swiglu(dtype):
    a, b = (draw(2, 5, 512, dtype=dtype, seed=seed) * 4 for seed in (0, 1))
    want = (F.silu(a.float()) * b.float()).to(dtype)
    assert_close(warptune.fused("silu(a) * b")(a, b), want)
    assert_close(warptune.fused("up * silu(gate)")(b, gate=a), want)


@pytest.mark.parametrize(
    ("first", "second", "reduce"),
    [
        ((2, 3, 17), (17,), None),
        ((5, 1), (1, 17), None),
        ((2, 3, 4, 17), (2, 1, 1, 17), "sum"),
        ((2, 3, 4, 17), (3, 1, 1), "max"),
        ((3, 17), (), None),
        ((), (), None),
        ((3, 1), (3, 1), "min"),
        ((2, 1, 2, 1, 3, 9), (3, 1, 2, 1, 9), None),  # More axes than the template has.
        ((0, 17), (17,), None),
    ],
)
def test_fused_broadcasts_as_pytorch_does(first, second, reduce):
    a, b = draw(*first), draw(*second, seed=1)
    want = a * 0.1 - b
    if reduce:
        want = {"sum": torch.sum, "max": torch.amax, "min": torch.amin}[reduce](want, -1)
    assert_close(warptune.fused("x1 * scale - x0", reduce)(a, 0.1, b), want)


@pytest.mark.parametrize(
    ("expression", "theirs"),
    [
        ("exp(x)", torch.exp),
        ("log(x)", torch.log),
        ("tanh(x) + erf(x)", lambda x: x.tanh() + x.erf()),
        ("sigmoid(x) + sqrt(abs(x)) ** 1.5", lambda x: x.sigmoid() + x.abs() ** 0.75),
        ("gelu(min(max(x, -9), 9))", lambda x: F.gelu(x.clamp(-9, 9))),
        (
            "floor(x) if 0 < x <= 1e3 else relu(-x)",
            lambda x: x.floor().where((x > 0) & (x <= 1e3), (-x).relu()),
        ),
    ],
)
def test_functions_over_the_whole_range_of_floats(expression, theirs):
    magnitudes = torch.cat([torch.logspace(-44, 38, 999), torch.linspace(0, 89, 999)])
    x = torch.cat([magnitudes, -magnitudes, torch.tensor([math.inf, -math.inf, math.nan])])
    assert_close(warptune.fused(expression)(x), theirs(x.double()).float(), rtol=3e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("first", "second", "shape"),
    [
        (torch.bfloat16, torch.float32, (33,)),
        (torch.float16, torch.bfloat16, (3, 1)),
        (torch.bfloat16, torch.float32, ()),
        (torch.int64, torch.float16, ()),
        (torch.float16, torch.int32, (3, 33)),
    ],
)
def test_fused_promotes_as_pytorch_does(first, second, shape):
    a, b = (draw(3, 33) * 9).to(first), (draw(*shape, seed=1) * 9).to(second)
    want = (a.float() * b.float()).to(torch.result_type(a, b))
    assert_close(warptune.fused("a * b")(a, b), want, rtol=0, atol=0)


def test_mixed_dtypes_compile_into_one_graph():
    masked = warptune.fused("where(keep, x, 0)")

    def block(x, weight, keep):
        return masked(keep, warptune.rmsnorm(x, weight))

    operands = draw(3, 2, 165, dtype=torch.bfloat16), draw(165), draw(3, 1, 165) > 0
    compiled = torch.compile(block, fullgraph=True, backend="aot_eager")
    assert_close(compiled(*operands), block(*operands), rtol=0, atol=0)


def test_entries_compile_into_one_graph():
    scaled = warptune.fused("a * w * 2")

    def block(x, w):
        rows = warptune.softmax(scaled(warptune.rmsnorm(x, w), w), 1)
        return warptune.reduce(rows, "max", -1)

    x, w = draw(2, 9, 33), draw(33)
    want = (F.rms_norm(x, (33,), w, 1e-6) * w * 2).softmax(1).amax(-1)
    assert_close(torch.compile(block, fullgraph=True, backend="aot_eager")(x, w), want)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: warptune.softmax(x, 2), ValueError, "dim 2 is out of range"),
        (lambda x: warptune.softmax(x.double()), ValueError, "f64"),
        (lambda x: warptune.rmsnorm(x, x[:, 0]), ValueError, "weight"),
        (lambda x: warptune.rmsnorm(x, x[0].half()), ValueError, "'weight' is f16"),
        (lambda x: warptune.layernorm(x.half(), x[0], x[0].half()), ValueError, "'bias' is f16"),
        (lambda x: warptune.layernorm(x, x.mT), ValueError, "not the end of"),
        (lambda x: warptune.reduce(x, "median"), ValueError, "median"),
        (lambda x: warptune.reduce(x, dim=(0, -2)), ValueError, "twice"),
        (lambda x: warptune.reduce(x[:0], "max"), ValueError, "no elements"),
        (lambda x: warptune.transpose(x[0]), ValueError, "two axes"),
        (lambda x: warptune.fused("a + b")(x, x.mT), ValueError, "do not broadcast"),
        (lambda x: warptune.fused("a + b")(x.half(), x.double()), ValueError, "'x1' is f64"),
        (lambda x: warptune.fused("a + b")(x), TypeError, "takes 2 operands"),
        (lambda x: warptune.fused("a + b")(x, c=x), TypeError, "needs \\['b'\\]"),
        (lambda x: warptune.fused("a + b")(x, "1"), TypeError, "not str"),
        (lambda x: warptune.fused("a + b")(1, 2), TypeError, "only numbers"),
        (lambda x: warptune.fused("sillu(a)")(x), ValueError, "did you mean 'silu'"),
        (lambda x: warptune.fused("1 + 2"), ValueError, "0 names"),
        (lambda x: warptune.fused("a", "median"), ValueError, "reduce must be"),
    ],
)
def test_bad_calls_say_what_is_wrong(call, error, message):
    with pytest.raises(error, match=message):
        call(draw(3, 5))
