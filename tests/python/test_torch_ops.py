"""PyTorch's and JAX's tensors, and templates as custom operators."""

import pytest
import torch
from program import ROOT

import warptune
import warptune.torch
from warptune._client import parse_device

pytestmark = pytest.mark.heavy

SCALE = ROOT / "examples/scale"
ACCUMULATE = ROOT / "tests/data/accumulate"
ROW_SUMS = ROOT / "tests/data/row_sums"


def whole(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randint(-3, 4, shape, generator=generator).to(dtype)


def assert_equal(got, expected):
    torch.testing.assert_close(got, expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_gemm_with_gelu(dtype):
    x, w = whole(2, 70, 33, dtype=dtype), whole(50, 33, dtype=dtype)
    y = warptune.kernel("gemm", epilogue="gelu")(x, w.T)
    torch.testing.assert_close(y, torch.nn.functional.gelu((x @ w.T).float()).to(dtype))
    assert y.untyped_storage().resizable()


def test_fp8_gives_bf16():
    x, w = whole(40, 32, dtype=torch.float8_e4m3fn), whole(32, 48, dtype=torch.float8_e4m3fn)
    y = warptune.kernel("gemm")(x, w, scale_a=torch.ones(40), scale_b=torch.full((48,), 2.0))
    assert_equal(y, (2 * x.float() @ w.float()).bfloat16())


def test_views():
    scale, x = warptune.kernel(SCALE), whole(101)
    negated_when_read = torch.complex(x, x).conj().imag
    for view in (x[1:], x[::2], x[:1].expand(7), x[:0], negated_when_read, negated_when_read[:1]):
        assert_equal(scale(view, 2), 2 * view)
    out = torch.zeros(101, 2)
    scale(x, 2, out=out[:, 1])
    assert_equal(out, torch.stack([0 * x, 2 * x], dim=1))


def test_without_the_exchange_api():
    class Older(torch.Tensor):
        __dlpack_c_exchange_api__ = None

    x = whole(100)
    assert_equal(warptune.kernel(SCALE)(x.as_subclass(Older), 2), 2 * x)


def test_tensors_that_are_not_plain_memory_raise():
    scale, x = warptune.kernel(SCALE), whole(100)
    for tensor in (x.to_sparse(), x.to("meta"), x.bool(), torch._to_functional_tensor(x)):
        with pytest.raises((TypeError, ValueError, RuntimeError, BufferError)):
            scale(tensor, 2)


@pytest.mark.parametrize(("hip", "backend"), [(None, "cuda"), ("6.4", "hip")])
def test_a_torch_device_means_what_it_means_to_pytorch(monkeypatch, hip, backend):
    monkeypatch.setattr(torch.version, "hip", hip)
    assert parse_device(torch.device("cuda:1")) == parse_device(f"{backend}:1")
    assert parse_device(torch.device("cuda")) == parse_device(f"{backend}:0")
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 3)
    assert parse_device(torch.device("cuda")) == parse_device(f"{backend}:3")
    assert parse_device(torch.device("cpu")) == parse_device("cpu") != parse_device("cuda")


def test_no_gradient_is_lost_silently():
    scale, weight = warptune.kernel(SCALE), torch.nn.Parameter(whole(100))
    with pytest.raises(RuntimeError, match="no backward"):
        scale(weight, 2)
    with torch.no_grad():
        assert_equal(scale(weight, 2), 2 * weight)
    with torch.inference_mode():
        assert scale(weight, 2, out=torch.empty(100)).is_inference()

    saved = whole(100)
    loss = (weight * saved).sum()
    scale(whole(100), 2, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("template", "options", "arguments"),
    [
        ("gemm", {"epilogue": "gelu"}, (whole(2, 70, 33), whole(50, 33).T)),
        (SCALE, {}, (whole(100), 2.0)),
        (ACCUMULATE, {"signs": True}, (whole(9), whole(9), 3)),
        (ROW_SUMS, {"deterministic": True}, (whole(5, 40)[:, :37],)),
    ],
)
def test_opcheck(template, options, arguments):
    torch.library.opcheck(warptune.torch.op(template, **options), arguments)


def test_an_operator_raises_under_autograd():
    x = whole(9).requires_grad_()
    with pytest.raises(RuntimeError, match="no autograd formula"):
        warptune.torch.op(SCALE)(x, 2.0).sum().backward()
    with pytest.raises(RuntimeError, match="no backward"):
        warptune.torch.op(ACCUMULATE)(whole(9), x, 3)


def test_inductor_compiles_one_graph_for_every_length(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(torch._inductor.config, "compile_threads", 1)
    gemm = warptune.torch.op("gemm", epilogue="relu")

    @torch.compile(fullgraph=True, dynamic=True)
    def network(x, w, bias):
        return warptune.kernel("gemm", layout="nt")(gemm(x, w, bias=bias), w)

    w, bias = whole(33, 50), whole(50)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for length in (70, 71, 90):
            x = whole(2, length, 33)
            assert_equal(network(x, w, bias), (x @ w + bias).relu() @ w.T)


def test_compiled_calls_write_in_place():
    accumulate, scale = str(ACCUMULATE), str(SCALE)

    @torch.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    def step(total, x, out):
        pairs = warptune.kernel(accumulate)(total, x, 3)
        warptune.kernel(scale)(total, factor=2, out=out)
        return pairs

    for size in (9, 11):
        total, x, out = torch.ones(size), whole(size), torch.empty(size)
        assert_equal(step(total, x, out), x.repeat_interleave(2))
        assert_equal((total, out), (1 + 3 * x, 2 + 6 * x))


def test_the_entry_functions_compile():
    swiglu = warptune.fused("silu(a) * b")

    def block(x, weight):
        y, summed = warptune.layernorm(x, weight, residual=2 * x)
        y = warptune.softmax(warptune.transpose(y)) + warptune.reduce(summed, "max")
        return swiglu(y, y)

    x, weight = whole(2, 6, 48), whole(48)
    compiled = torch.compile(block, fullgraph=True, backend="aot_eager")
    assert_equal(compiled(x, weight), block(x, weight))


def test_export():
    class Doubling(torch.nn.Module):
        def forward(self, x):
            return warptune.kernel(SCALE)(x, 2.0)

    exported = torch.export.export(Doubling(), (torch.zeros(100),))
    assert_equal(exported.module()(whole(100)), 2 * whole(100))


def test_a_child_forked_after_openmp_has_run():
    gemm, x = warptune.kernel("gemm"), whole(200, 200)
    expected = gemm(x, x).tolist()
    child = torch.multiprocessing.get_context("fork").Process(
        target=lambda: exit(gemm(x, x).tolist() != expected)
    )
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_jax(python):
    python(
        f"""
        import jax, jax.numpy as jnp, pytest, warptune
        scale = warptune.kernel({str(SCALE)!r})
        for dtype in (jnp.float32, jnp.bfloat16):
            x = jnp.arange(100, dtype=dtype)
            doubled, halved = scale(x, 2), scale(x, 0.5)
            assert isinstance(doubled, jax.Array) and doubled.dtype == dtype
            assert (doubled == 2 * x).all() and (halved == x / 2).all()
            assert not jnp.zeros(100, dtype).any()
        with pytest.raises(ValueError, match="read-only"):
            scale(x, 2, out=doubled)
        """,
        JAX_PLATFORMS="cpu",
    )
