"""Every function of an expression option, over the whole range of floats, against the manual."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from program import ROOT, Program

import warptune

erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


EXACT = {
    "abs(x)": lambda x, y: np.abs(x),
    "floor(x)": lambda x, y: np.floor(x),
    "sqrt(x)": lambda x, y: np.sqrt(x),
    "relu(x)": lambda x, y: np.maximum(x, 0),
    "max(0, x)": lambda x, y: np.maximum(x, 0),
    "min(1, x)": lambda x, y: np.minimum(x, 1),
    "max(x, y)": np.maximum,
    "min(x, 2, y)": lambda x, y: np.minimum(np.minimum(x, 2), y),
    "x / y": np.divide,
    "x // y": np.floor_divide,
    "x % y": np.remainder,
    "where(x, y, 2)": lambda x, y: np.where(x != 0, y, 2),
    "x and y": lambda x, y: np.where(x != 0, y, x),
    "x or y": lambda x, y: np.where(x != 0, x, y),
    "-x if x <= y else not y": lambda x, y: np.where(x <= y, -x, y == 0),
}
APPROXIMATE = {
    "rsqrt(x)": lambda x, y: 1 / np.sqrt(x),
    "sin(x)": lambda x, y: np.sin(x),
    "cos(x)": lambda x, y: np.cos(x),
    "log(x)": lambda x, y: np.log(x),
    "erf(x)": lambda x, y: erf(x),
    "tanh(x)": lambda x, y: np.tanh(x),
    "x ** y": np.power,
    "x ** 7": lambda x, y: x**7,
    "exp(x)": lambda x, y: np.exp(x),
    "sigmoid(x)": lambda x, y: sigmoid(x),
    "silu(x)": lambda x, y: x * sigmoid(x),
    "gelu(x)": lambda x, y: x * erfc(-x / math.sqrt(2)) / 2,
    "gelu_tanh(x)": lambda x, y: x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
}
EXPRESSIONS = [*EXACT, *APPROXIMATE]
FLUSHING = EXPRESSIONS[-5:]
LIMITS = np.finfo(np.float32)

MANIFEST = """
name = "functions"
shape = ["N"]
dtypes = ["f32"]
reference = "default"
option = [{options}]
argument = [
  {{ name = "results", kind = "out", dims = [{count}, "N"] }},
  {{ name = "x", kind = "in", dims = ["N"] }},
  {{ name = "y", kind = "in", dims = ["N"] }},
  {{ name = "n", kind = "scalar", type = "i32", value = "N" }},
]

[[kernel]]
name = "all"
source = "all.cu"
entry = "all_functions"
grid = ["ceil_div(N, 64)"]
block = [64]
"""

SOURCE = """
#if WT_CPU
#include <warptune/cpu_reals.cuh>
WT_INLINE float number(wt::cpu::Reals<4, 1> reals) { return reals.at[0][3]; }
#endif
WT_INLINE float number(double real) { return real; }

extern "C" __global__ void all_functions(float* results, const float* x, const float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  CALLS
}
"""


def write_template(folder, real):
    options = [
        f'{{ name = "f{i}", type = "expression", variables = ["x", "y"], default = "{text}" }}'
        for i, text in enumerate(EXPRESSIONS)
    ]
    calls = [
        f"results[{i} * n + i] = number(option_f{i}<{real}>(x[i], y[i]));"
        for i in range(len(EXPRESSIONS))
    ]
    manifest = MANIFEST.format(options=", ".join(options), count=len(EXPRESSIONS))
    (folder / "template.toml").write_text(manifest)
    (folder / "all.cu").write_text(SOURCE.replace("CALLS", "".join(calls)))
    return folder


def nearest_to_quarter_turns():
    """For each exponent, the floats at which sin or cos cancels the most.

    Those are the denominators of the continued fraction of 2^exponent / (pi / 2).
    """
    # Machin's formula.
    terms = [(k, 2 * k + 1) for k in range(60)]
    half_pi = sum(
        Fraction((-1) ** k, n) * (Fraction(8, 5**n) - Fraction(2, 239**n)) for k, n in terms
    )
    found = []
    for exponent in range(-23, 105):
        rest, last, integer = Fraction(2) ** exponent / half_pi % 1, 0, 1
        while integer < 2**24:
            found += [math.ldexp(integer, exponent), math.ldexp(-integer, exponent)]
            whole, rest = divmod(1 / rest, 1)
            last, integer = integer, whole * integer + last
    return found


def sample(count):
    """Every pair of special values, any bits, and the ranges in which the functions bend."""
    edges = [0, LIMITS.smallest_subnormal, LIMITS.tiny, 1e-6, 0.1, 0.5, 1, 2, 3, 4, 2**23, 2**24]
    edges += [13.2, 87.3, 88.7, 88.8, 104, 1e10, 2e19, LIMITS.max, np.inf, np.nan]
    special = np.array([*edges, *np.negative(edges)], np.float32)
    random, angles = np.random.default_rng(0), nearest_to_quarter_turns()

    def draw(pairs):
        bits = random.integers(0, 2**32, count, np.uint32).view(np.float32)
        ranges = [random.uniform(-reach, reach, count) for reach in (1.5, 4, 15, 110, 2e6)]
        quiet = np.where(np.isnan(bits), np.float32("nan"), bits)
        return np.concatenate([pairs.ravel(), quiet, angles, *ranges], dtype=np.float32)

    return tuple(map(draw, np.meshgrid(special, special)))


def stated_errors():
    rows = r"^\| `(.*)` \| (\S+e-\d) \| (\S+e-\d) \|$"
    table = re.findall(rows, (ROOT / "docs/expressions.md").read_text(), re.M)
    errors = {text: (float(near), float(anywhere)) for text, near, anywhere in table}
    return errors | {"x ** 7": errors["x ** y"]}


@np.errstate(all="ignore")
def assert_as_stated(results, x, y, precision=np.float32):
    got = dict(zip(EXPRESSIONS, results, strict=True))
    for text, function in EXACT.items():
        want = function(x.astype(precision), y.astype(precision))
        assert_array_equal(got[text], want.astype(np.float32), text)

    errors = stated_errors()
    for text, function in APPROXIMATE.items():
        want = function(x.astype(float), y.astype(float))
        rounded = want.astype(np.float32)
        relative = np.where(abs(x) <= 4, *errors[text]) if precision is np.float32 else 6e-8
        absolute = np.where((x < -4) & (text in FLUSHING), 1e-35, 2 * LIMITS.smallest_subnormal)
        close = abs(got[text] - want) <= relative * abs(want) + absolute
        right = np.where(np.isfinite(rounded), close, got[text] == rounded)
        right |= np.isnan(want) & np.isnan(got[text])
        assert right.all(), (text, x[~right], y[~right], got[text][~right], want[~right])


@pytest.mark.parametrize("real", ["float", "double", "wt::cpu::Reals<4, 1>"])
def test_on_a_cpu(real, tmp_path):
    x, y = sample(100_000)
    results = warptune.kernel(write_template(tmp_path, real))(x, y)
    assert_as_stated(results, x, y, np.float64 if real == "double" else np.float32)


def test_on_an_emulated_gpu(python, tmp_path):
    x, y = sample(10_000)
    np.save(tmp_path / "operands.npy", (x, y))
    emulated = {"WARPTUNE_EMULATE": "sm_80"}
    program = Program(tmp_path)
    (tmp_path / "template").mkdir()
    try:
        python(
            f"""
            import sys; sys.path.insert(0, {str(ROOT / "tests/python")!r})
            import numpy as np, warptune
            from on_cuda import PlainTensor, open_device
            device = open_device()
            x, y = (PlainTensor(device, one) for one in np.load("operands.npy"))
            functions = warptune.kernel({str(write_template(tmp_path / "template", "float"))!r})
            np.save("results.npy", functions(x, y).get())
            """,
            WARPTUNE_ADDRESS=program.serve(env=emulated).address,
            **emulated,
        )
    finally:
        program.close()
    assert_as_stated(np.load(tmp_path / "results.npy"), x, y)


def test_no_function_is_left_out():
    manual = (ROOT / "docs/expressions.md").read_text()
    names = re.search(r"`(abs min max [a-z_ ]+)`", manual)[1].split()
    assert set(names) == set(re.findall(r"(\w+)\(", " ".join(EXPRESSIONS)))


def test_through_the_built_in_templates():
    x = np.tile(np.array([1e-6, -3e-20, np.nan, 0.5], np.float32), 16)
    text = "erf(min(1, max(-1, acc)))"
    assert_allclose(warptune.fused(text)(x), erf(x), rtol=4e-7)
    product = warptune.kernel("gemm", epilogue=text)(np.ones((1, 1), np.float32), x[None])
    assert_allclose(product[0], erf(x), rtol=4e-7)
