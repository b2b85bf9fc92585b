"""Float instructions against exact rational arithmetic, NumPy and ml_dtypes."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import ml_dtypes
import numpy as np
import pytest
from driver_api import Array, Device
from snippets import evaluate, run

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

finfo: Any = ml_dtypes.finfo

FORMATS: dict[str, Any] = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}
FORMATS |= {"f32": np.float32, "f64": np.float64}
FP8 = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}
ROUNDINGS: dict[str, Callable[[Fraction], int]] = {
    "rn": round,
    "rz": math.trunc,
    "rm": math.floor,
    "rp": math.ceil,
}


def finite_values(kind: str, seed: int) -> Array:
    """Half have any exponent, so as to overflow and underflow. Half are near one, and cancel."""
    random, dtype = np.random.default_rng(seed), np.dtype(FORMATS[kind])
    wild = np.frombuffer(random.bytes(150 * dtype.itemsize), dtype)
    values = np.concatenate([wild, random.normal(size=150).astype(dtype)])
    return np.where(np.isfinite(values) & (values != 0), values, dtype.type(1))


def rounded(exact: Fraction, kind: str, mode: str) -> float:
    if exact == 0:
        return 0.0
    limits = finfo(FORMATS[kind])
    exponent = abs(exact).numerator.bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    result = ROUNDINGS[mode](exact / unit) * unit
    if abs(result) <= Fraction(float(limits.max)):
        return float(result)
    overflows = mode in ("rn", "rp" if exact > 0 else "rm")
    return (math.inf if overflows else float(limits.max)) * (1 if exact > 0 else -1)


def assert_same(actual: Array, expected: Any) -> None:
    np.testing.assert_array_equal(
        actual.astype(np.float64), np.asarray(expected).astype(np.float64)
    )


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("f16", "rn"), ("bf16", "rn"), *((k, mode) for k in ("f32", "f64") for mode in ROUNDINGS)],
)
def test_arithmetic_rounds_once(hopper: Device, kind: str, mode: str) -> None:
    models: dict[str, Callable[..., Fraction]] = {
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul": lambda a, b: a * b,
        "fma": lambda a, b, c: a * b + c,
    }
    if "16" not in kind:
        models |= {"div": lambda a, b: a / b, "rcp": lambda a: 1 / a}
    for opcode, model in models.items():
        inputs = [finite_values(kind, seed) for seed in range(model.__code__.co_argcount)]
        exact = (model(*(Fraction(float(x)) for x in row)) for row in zip(*inputs, strict=True))
        actual = evaluate(hopper, f"{opcode}.{mode}.{kind}", FORMATS[kind], *inputs)
        assert_same(actual, [rounded(x, kind, mode) for x in exact])


@pytest.mark.parametrize("kind", ["f16", "bf16"])
@pytest.mark.parametrize("opcode", ["add.rn", "mul.rn", "min", "max"])
def test_pairs_are_two_scalars(hopper: Device, opcode: str, kind: str) -> None:
    a, b = finite_values(kind, 0), finite_values(kind, 1)
    pairs = evaluate(hopper, f"{opcode}.{kind}x2", np.uint32, a.view(np.uint32), b.view(np.uint32))
    assert_same(pairs.view(a.dtype), evaluate(hopper, f"{opcode}.{kind}", a.dtype, a, b))


@pytest.mark.parametrize("mode", ROUNDINGS)
@pytest.mark.parametrize(("to", "source"), [("f16", "f32"), ("bf16", "f32"), ("f32", "f64")])
def test_narrowing(hopper: Device, to: str, source: str, mode: str) -> None:
    a = finite_values(source, 0)
    actual = evaluate(hopper, f"cvt.{mode}.{to}.{source}", FORMATS[to], a)
    assert_same(actual, [rounded(Fraction(float(x)), to, mode) for x in a])


@pytest.mark.parametrize("kind", ["f16", "bf16"])
def test_widening_every_value(hopper: Device, kind: str) -> None:
    a = np.arange(2**16, dtype=np.uint16).view(FORMATS[kind])
    assert_same(evaluate(hopper, f"cvt.f32.{kind}", np.float32, a), a)


@pytest.mark.parametrize("kind", FP8)
def test_fp8_both_ways(hopper: Device, kind: str) -> None:
    codes = np.arange(256, dtype=np.uint8)
    wide = evaluate(hopper, f"cvt.rn.f16x2.{kind}x2", np.uint32, codes.view(np.uint16))
    assert_same(wide.view(np.float16), codes.view(FP8[kind]))

    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    narrow = evaluate(
        hopper, f"cvt.rn.satfinite.{kind}x2.f32", np.uint16, halves[1::2], halves[::2]
    )
    largest = float(finfo(FP8[kind]).max)
    assert_same(narrow.view(FP8[kind]), halves.clip(-largest, largest).astype(FP8[kind]))


@pytest.mark.parametrize("mode", ROUNDINGS)
@pytest.mark.parametrize("kind", ["f32", "f64"])
@pytest.mark.parametrize("integer", ["s32", "u32", "s64", "u64"])
def test_integers_both_ways(hopper: Device, integer: str, kind: str, mode: str) -> None:
    dtype = np.dtype(integer.replace("s", "int").replace("u", "uint"))
    limits = np.iinfo(dtype)
    whole = np.random.default_rng(0).integers(limits.min, limits.max, 100, dtype)
    whole[:3] = limits.min, 0, limits.max
    actual = evaluate(hopper, f"cvt.{mode}.{kind}.{integer}", FORMATS[kind], whole)
    assert_same(actual, [rounded(Fraction(int(x)), kind, mode) for x in whole])

    real = np.concatenate(
        [finite_values(kind, 0), actual, np.arange(-4, 4, 0.5, dtype=actual.dtype)]
    )
    wanted = [min(max(ROUNDINGS[mode](Fraction(float(x))), limits.min), limits.max) for x in real]
    assert evaluate(hopper, f"cvt.{mode}i.{integer}.{kind}", dtype, real).tolist() == wanted


def test_comparisons_with_nan(hopper: Device) -> None:
    a, b = (x.ravel() for x in np.meshgrid(*[np.array([-1, -0.0, 0, np.inf, np.nan], "f")] * 2))
    unordered = np.isnan(a) | np.isnan(b)
    answers = {"num": ~unordered, "nan": unordered}
    for name in ("lt", "le", "gt", "ge", "eq", "ne"):
        holds = getattr(a, f"__{name}__")(b)
        answers |= {name: holds & ~unordered, f"{name}u": holds | unordered}
    for name, answer in answers.items():
        assert_same(evaluate(hopper, f"set.{name}.f32.f32", np.float32, a, b), answer)


@pytest.mark.parametrize(
    ("code", "inputs", "expected"),
    [
        ("add.f32", (math.inf, -math.inf), 0x7FFFFFFF),
        ("add.rm.f32", (1, -1), 0x80000000),
        ("add.ftz.f32", (1e-40, 1e-40), 0),
        ("mul.ftz.f32", (-1e-20, 1e-20), 0x80000000),
        ("add.sat.f32", (0.75, 0.75), 0x3F800000),
        ("add.sat.f32", (math.nan, 1), 0),
        ("min.f32", (math.nan, 1), 0x3F800000),
        ("min.NaN.f32", (math.nan, 1), 0x7FFFFFFF),
        ("min.f32", (0.0, -0.0), 0x80000000),
        ("max.f32", (-0.0, 0.0), 0),
        ("copysign.f32", (-5, 1), 0xBF800000),
        ("div.approx.f32", (3e38, 3e38), 0),
        ("cvt.rzi.s32.f32", (math.nan,), 0),
        ("cvt.rni.f32.f32", (2.5,), 0x40000000),
        ("cvt.rna.tf32.f32", (1 + 2**-11,), 0x3F802000),
        ("cvt.rn.relu.f16x2.f32", (1, -1), 0x3C000000),
        ("cvt.rn.satfinite.f16x2.f32", (1e9, -math.inf), 0x7BFFFBFF),
        ("testp.subnormal.f32 p, a; selp.u32 d, 1, 0, p", (1e-40,), 1),
        ("mul.f32 d, a, 1.5e+0", (2,), 0x40400000),
    ],
    ids=str,
)
def test_by_example(hopper: Device, code: str, inputs: tuple[float, ...], expected: int) -> None:
    assert evaluate(hopper, code, np.uint32, *(np.array([x], "f") for x in inputs))[0] == expected


@pytest.mark.parametrize(("kind", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_cuda_math_library(ampere: Device, kind: str, dtype: Any) -> None:
    """Long polynomial and table code from NVIDIA. Four ulp is the largest bound that it states."""
    names = ["exp", "log", "sin", "cos", "tan", "tanh", "erf", "sqrt", "cbrt", "atan", "log1p"]
    calls = [f"{name}(v)" for name in names] + ["sin(v * 1048576)", "pow(v, v)", "rsqrt(v)"]
    models = [getattr(math, name) for name in names]
    models += [lambda v: math.sin(v * 1048576), lambda v: v**v, lambda v: v**-0.5]
    x, out = np.geomspace(1e-3, 20, 64).astype(dtype), np.zeros((len(calls), 64), dtype)
    body = "".join(f"out[{i} * 64 + t] = {call};" for i, call in enumerate(calls))
    parameters = f"const {kind}* x, {kind}* out"
    run(ampere, f"const {kind} v = x[t]; {body}", x, out, parameters=parameters, block=(64,))
    expected = np.array([[model(float(v)) for v in x] for model in models], dtype)
    np.testing.assert_array_max_ulp(out, expected, 4)


def test_cuda_half_headers(hopper: Device) -> None:
    """Their inline assembly is written in a style of its own."""
    x, out = np.linspace(0.25, 4, 32).astype(np.float16), np.zeros((6, 32), np.float32)
    body = """
        const __half v = x[t];
        const __nv_bfloat16 b = __float2bfloat16(v);
        out[t] = hexp(v);
        out[32 + t] = hlog(v);
        out[64 + t] = __high2float(__hfma2(__halves2half2(v, v), __half2half2(v), h2rcp({v, v})));
        out[96 + t] = __hlt(v, __half(1)) ? hsqrt(v) : -v;
        out[128 + t] = __hmax(b * b, b / __nv_bfloat16(2));
        out[160 + t] = float(__nv_fp8_e4m3(v));"""
    headers = "".join(f"#include <cuda_{name}.h>\n" for name in ("fp16", "bf16", "fp8"))
    run(hopper, body, x, out, parameters="const __half* x, float* out", before=headers)
    v, b = x.astype(float), x.astype(ml_dtypes.bfloat16)
    halves = [np.exp(v), np.log(v), v * v + 1 / v, np.where(v < 1, np.sqrt(v), -v)]
    np.testing.assert_allclose(out[:4], halves, rtol=2**-10)
    assert_same(
        out[4:], [np.maximum(b * b, b / 2).astype(float), x.astype(FP8["e4m3"]).astype(float)]
    )
