"""Kernels under JAX's transformations. The file's name keeps it among the heavy suites."""

import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from doubling import LIBC, write_template
from numpy.testing import assert_allclose, assert_array_equal
from program import ROOT, wait_until

import warptune

pytestmark = pytest.mark.heavy

SCALE = ROOT / "examples/scale"
DATA = ROOT / "tests/data"


def whole(*shape, dtype=np.float32):
    """Their products and sums are exact."""
    return np.random.default_rng(len(shape)).integers(-3, 4, shape).astype(dtype)


def test_the_declared_abi_is_that_of_jaxlib():
    source = ROOT / "tests/python/xla_abi_check.cc"
    flags = "-std=c++20", "-fsyntax-only", f"-I{ROOT}", "-isystem", jax.ffi.include_dir()
    subprocess.run(["g++", *flags, source], check=True)


def test_gemm_is_one_custom_call_among_other_operations():
    gemm = warptune.kernel("gemm", layout="nt")
    x, w, bias = whole(2, 5, 40), whole(24, 40), whole(24)
    layer = jax.jit(lambda x, bias: gemm(2 * x, w, bias=bias) + 1)  # `w` stays NumPy's.
    assert_array_equal(layer(x, bias), 2 * x @ w.T + bias + 1)
    program = layer.lower(x, bias).as_text()
    assert program.count("custom_call @warptune") == 1 and "callback" not in program
    assert jax.eval_shape(layer, x, bias).shape == (2, 5, 24)
    assert layer(x[:, :0], bias).shape == (2, 0, 24)


def test_the_functions_give_what_they_give_outside_a_trace():
    x, q = jnp.asarray(whole(2, 4, 16)), jnp.asarray(whole(1, 2, 4, 16))
    swiglu = warptune.fused("silu(gate) * up * factor")

    def block(x, q):
        return (
            *warptune.rmsnorm(x, x[0, 0], eps=0.5, residual=x),
            warptune.softmax(x, 1),
            warptune.reduce(x, "max", dim=-1),
            warptune.attention(q, q, q, causal=True, window=2),
            swiglu(x, x[0], 0.25),
        )

    for traced, eager in zip(jax.jit(block)(x, q), block(x, q), strict=True):
        assert traced.shape == eager.shape
        assert_allclose(traced, eager, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_under_vmap_and_in_loops(dtype):
    scale, x = warptune.kernel(SCALE), whole(3, 2, 8, dtype=dtype)
    twice = jax.vmap(jax.vmap(lambda row: scale(row, 2)), in_axes=1, out_axes=1)
    for function in (twice, jax.jit(twice)):
        assert function(x).dtype == dtype and (function(x) == 2 * x).all()

    def step(total, row):
        return scale(total, 2) + row, scale(row, -1)

    total, rows = jax.lax.scan(step, jnp.zeros(8, dtype), x[:, 0])
    assert (total == 4 * x[0, 0] + 2 * x[1, 0] + x[2, 0]).all() and (rows == -x[:, 0]).all()


def test_scalars_arrive_as_they_were_given():
    affine, scale, x = warptune.kernel(DATA / "affine"), warptune.kernel(SCALE), whole(3, 8)
    assert_array_equal(jax.jit(affine)(x), 2 * x + 1)
    assert_array_equal(jax.jit(affine, static_argnames="shift")(x, shift=7), 2 * x + 7)
    for factor in (0.1, 3, True, np.float32(1e-30), jnp.float32(0.7), -np.inf):
        got = jax.jit(lambda x, factor=factor: scale(x, factor))(x[0] + 4)
        assert_array_equal(got, np.float32(factor) * (x[0] + 4))


def test_a_workspace():
    row_sums, x = warptune.kernel(DATA / "row_sums", deterministic=True), whole(1, 37)
    assert row_sums.prepare(x).kernel == "two_steps"
    assert_array_equal(jax.jit(row_sums)(x), x.sum(axis=1))


def test_a_call_without_tracers_runs_at_once_inside_a_trace():
    scale, constant = warptune.kernel(SCALE), jnp.arange(8.0)
    assert_array_equal(jax.jit(lambda x: x + scale(constant, 2))(constant), 3 * constant)


def test_differentiation_raises_unless_it_has_a_rule_or_goes_round():
    scale, x = warptune.kernel(SCALE), jnp.arange(8.0)
    loss = lambda x: scale(x, 2).sum()  # noqa: E731
    for derivative in (jax.grad(loss), jax.grad(jax.jit(loss)), jax.jacfwd(loss)):
        with pytest.raises(TypeError, match="scale has no derivative"):
            derivative(x)

    stopped = jax.jit(lambda x: (x * scale(jax.lax.stop_gradient(x), 2)).sum())
    assert_array_equal(jax.grad(stopped)(x), 2 * x)
    double = jax.custom_vjp(lambda x: scale(x, 2))
    double.defvjp(lambda x: (scale(x, 2), None), lambda _, grad: (scale(grad, 2),))
    assert_array_equal(jax.jit(jax.grad(lambda x: (double(x) * x).sum()))(x), 4 * x)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: warptune.kernel(SCALE)(x, x[0]), TypeError, "'factor' is compiled into"),
        (lambda x: warptune.kernel(SCALE)(x, 2, out=x), ValueError, "read-only"),
        (lambda x: warptune.kernel(SCALE)(x, 2, y=x), ValueError, "read-only"),
        (lambda x: warptune.kernel(SCALE)(x), ValueError, "'factor' is missing"),
        (lambda x: warptune.kernel(SCALE)(x.astype(int), 2), ValueError, "not i32"),
        (lambda x: warptune.kernel(SCALE).prepare(x, 2), TypeError, "outside jax.jit"),
        (lambda x: warptune.kernel(DATA / "accumulate")(x, x, 1), ValueError, "in place"),
        (lambda x: warptune.kernel(DATA / "row_sums")(x.reshape(2, 4)), ValueError, "strides"),
        (lambda x: warptune.kernel("gemm")(x[None], x[None]), ValueError, "must be"),
    ],
)
def test_a_wrong_call_is_refused_while_it_is_traced(call, error, message):
    with pytest.raises(error, match=message):
        jax.jit(call).trace(jnp.zeros(8))


def test_a_kernel_that_does_not_compile_fails_the_program(tmp_path):
    template = write_template(tmp_path, "nonsense;", replace={'"double"': '"broken"'})
    (template / "reference.cu").write_text("nonsense")
    with pytest.raises(jax.errors.JaxRuntimeError, match="nonsense"):
        jax.jit(warptune.kernel(template))(jnp.zeros(8)).block_until_ready()


def test_a_compiled_function_takes_up_a_later_winner(tmp_path, daemon):
    """The default is slow, and each configuration leaves its number in a file."""
    log = tmp_path / "last"
    body = f'if (V != 2) usleep(2000); FILE* f = fopen("{log}", "w"); fputc(48 + V, f); fclose(f);'
    template = write_template(tmp_path, body, top=LIBC, replace={'"double"': '"improving"'})
    double, x = jax.jit(warptune.kernel(template)), jnp.arange(64.0)

    def variant():
        assert_array_equal(double(x), 2 * x)
        return log.read_text()

    assert variant() == "1"
    daemon.run("tune", template, "--shape", "N=64", "--device", "cpu", "--budget", 3)
    wait_until(lambda: variant() == "2")
    assert double._cache_size() == 1


def test_what_is_traced_in_a_tuning_block_is_tuned(tmp_path):
    template = write_template(tmp_path, replace={'"double"': '"traced"'})
    with warptune.tuning(budget=1) as tuned:
        y = jax.jit(jax.vmap(warptune.kernel(template)))(jnp.ones((2, 24)))
    assert len(tuned) == 1 and (y == 2).all()
    assert warptune.lookup(template, {"N": 24}).match == "exact"


def test_programs_outlive_their_process_and_run_on_shards(python, tmp_path):
    prelude = f"""
        import pathlib, pickle, jax, jax.numpy as jnp, pytest, warptune, warptune.jax
        from jax.experimental import serialize_executable
        hits = []
        jax.monitoring.register_event_listener(lambda event, **_: hits.append("hits" in event))
        scale, x, saved = warptune.kernel({str(SCALE)!r}), jnp.arange(8.0), pathlib.Path("saved")
        triple = jax.jit(lambda x: scale(x, 3))
    """
    first = """
        compiled = triple.lower(x).compile()
        assert compiled(x).tolist() == (3 * x).tolist() and not any(hits)
        saved.write_bytes(pickle.dumps(serialize_executable.serialize(compiled)))

        halves = jax.sharding.PartitionSpec("half")
        def on_halves(function, out):
            mesh = jax.sharding.Mesh(jax.devices(), "half")
            return jax.jit(jax.shard_map(function, mesh=mesh, in_specs=halves, out_specs=out))
        assert on_halves(triple, halves)(x).tolist() == (3 * x).tolist()
        with pytest.raises(ValueError, match="replicat"):
            on_halves(triple, jax.sharding.PartitionSpec())(x)
    """
    second = """
        loaded = serialize_executable.deserialize_and_load(
            *pickle.loads(saved.read_bytes()), execution_devices=jax.devices()[:1]
        )
        with pytest.raises(jax.errors.JaxRuntimeError, match="warptune.jax.register"):
            loaded(x).block_until_ready()
        warptune.jax.register(scale)
        assert loaded(x).tolist() == (3 * x).tolist()

        hits.clear()
        y = triple(x)
        assert any(hits) and y.tolist() == (3 * x).tolist()
    """
    for script in (first, second):
        python(
            prelude + script,
            JAX_PLATFORMS="cpu",
            JAX_NUM_CPU_DEVICES="2",
            JAX_COMPILATION_CACHE_DIR=str(tmp_path / "cache"),
            JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
        )
