"""Integer instructions against Python's unbounded integers, on edge cases and random values."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from driver_api import Array, Device
from snippets import evaluate

TYPES: dict[str, Any] = {"s16": np.int16, "u16": np.uint16, "s32": np.int32, "u32": np.uint32}
TYPES |= {"s64": np.int64, "u64": np.uint64}


def samples(kind: str, count: int) -> list[Array]:
    limits = np.iinfo(TYPES[kind])
    edges = [limits.min, limits.min + 1, 0, 1, 7, limits.max - 1, limits.max] + [-1] * (
        limits.min < 0
    )
    grid = np.array(list(itertools.product(edges, repeat=count)), TYPES[kind])
    random = np.random.default_rng(0).integers(limits.min, limits.max, (200, count), TYPES[kind])
    return list(np.concatenate([grid, random]).T)


def assert_matches(actual: Array, model: Callable[..., int], *inputs: Array) -> None:
    modulus = 2 ** (8 * actual.itemsize)
    wanted = [model(*map(int, row)) % modulus for row in zip(*inputs, strict=True)]
    assert [value % modulus for value in actual.tolist()] == wanted


def truncated(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize("kind", TYPES)
def test_arithmetic(hopper: Device, kind: str) -> None:
    bits = int(kind[1:])
    models: dict[str, Callable[..., int]] = {
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul.lo": lambda a, b: a * b,
        "mul.hi": lambda a, b: a * b >> bits,
        "min": lambda a, b: min(a, b),
        "max": lambda a, b: max(a, b),
        "div": lambda a, b: truncated(a, b) if b else -1,
        "rem": lambda a, b: a - truncated(a, b) * b if b else -1,
        "mad.lo": lambda a, b, c: a * b + c,
        "mad.hi": lambda a, b, c: (a * b >> bits) + c,
        "sad": lambda a, b, c: abs(a - b) + c,
    }
    if kind[0] == "s":
        models |= {"abs": lambda a: abs(a), "neg": lambda a: -a}
    for opcode, model in models.items():
        inputs = samples(kind, model.__code__.co_argcount)
        assert_matches(evaluate(hopper, f"{opcode}.{kind}", TYPES[kind], *inputs), model, *inputs)


@pytest.mark.parametrize("kind", TYPES)
def test_shifts_past_the_width(hopper: Device, kind: str) -> None:
    (a,) = samples(kind, 1)
    count = np.resize(np.array([0, 1, 15, 16, 31, 32, 63, 64, 300], np.uint32), len(a))
    assert_matches(evaluate(hopper, f"shr.{kind}", a.dtype, a, count), int.__rshift__, a, count)
    assert_matches(
        evaluate(hopper, f"shl.b{kind[1:]}", a.dtype, a, count), int.__lshift__, a, count
    )


@pytest.mark.parametrize("kind", TYPES)
def test_comparisons(hopper: Device, kind: str) -> None:
    a, b = samples(kind, 2)
    for name in ("lt", "le", "gt", "ge", "eq", "ne"):
        code = f"setp.{name}.{kind} p|q, a, b; selp.u32 d, 1, 0, p; @q add.u32 d, d, 2"
        holds = getattr(a, f"__{name}__")(b)
        assert np.array_equal(evaluate(hopper, code, np.uint32, a, b), np.where(holds, 1, 2))


@pytest.mark.parametrize(("to", "source"), list(itertools.permutations(TYPES, 2)))
def test_conversions(hopper: Device, to: str, source: str) -> None:
    (a,), limits = samples(source, 1), np.iinfo(TYPES[to])
    assert_matches(evaluate(hopper, f"cvt.{to}.{source}", TYPES[to], a), int, a)
    clamped = evaluate(hopper, f"cvt.sat.{to}.{source}", TYPES[to], a)
    assert_matches(clamped, lambda x: min(max(x, limits.min), limits.max), a)


@pytest.mark.parametrize("kind", ["s32", "u32"])
def test_wide_products(hopper: Device, kind: str) -> None:
    a, b = samples(kind, 2)
    assert_matches(evaluate(hopper, f"mul.wide.{kind}", np.uint64, a, b), int.__mul__, a, b)


@pytest.mark.parametrize(("opcode", "model"), [("add", int.__add__), ("sub", int.__sub__)])
def test_carry_chains(hopper: Device, opcode: str, model: Callable[[int, int], int]) -> None:
    a, b = samples("u64", 2)
    code = f""".reg .b32 x, y, z, w; mov.b64 {{x, y}}, a; mov.b64 {{z, w}}, b;
        {opcode}.cc.u32 x, x, z; {opcode}c.u32 y, y, w; mov.b64 d, {{x, y}}"""
    assert_matches(evaluate(hopper, code, np.uint64, a, b), model, a, b)


def test_multiply_with_carry(hopper: Device) -> None:
    a, b, c = samples("u32", 3)
    code = ".reg .b32 x, y; mad.lo.cc.u32 x, a, b, c; madc.hi.u32 y, a, b, 0; mov.b64 d, {x, y}"
    assert_matches(evaluate(hopper, code, np.uint64, a, b, c), lambda x, y, z: x * y + z, a, b, c)


@pytest.mark.parametrize(
    ("code", "inputs", "expected"),
    [
        ("add.sat.s32", (2**31 - 1, 5), 2**31 - 1),
        ("sub.sat.s32", (-(2**31), 5), -(2**31)),
        ("add.u16x2", (0x0001FFFF, 0x00010002), 0x00020001),
        ("min.s16x2", (0x0001FFFF, 0x80000002), 0x8000FFFF),
        ("max.relu.s32", (-3, -5), 0),
        ("mul24.lo.s32", (0xFFFFFF, 3), -3),
        ("mad24.hi.u32", (0x800000, 0x800000, 1), 2**30 + 1),
        ("dp4a.s32.u32", (0x01FF0203, 0xFF010101, 10), 3 + 2 - 1 + 255 + 10),
        ("dp2a.hi.s32.s32", (0xFFFF0002, 0x03040000, 0), 8 - 3),
        ("popc.b32", (0xF00F,), 8),
        ("clz.b32", (0,), 32),
        ("clz.b32", (0x100,), 23),
        ("brev.b32", (0x80000003,), 0xC0000001),
        ("bfind.u32", (0,), -1),
        ("bfind.s32", (-5,), 2),
        ("bfind.shiftamt.u32", (0x10,), 27),
        ("bfe.u32", (0xABCD, 4, 8), 0xBC),
        ("bfe.s32", (0xABCD, 4, 8), 0xBC - 256),
        ("bfe.s32", (0x80000000, 40, 4), -1),
        ("bfe.s32", (-1, 4, 0), 0),
        ("bfi.b32", (0xF5, 0xAAAA, 4, 4), 0xAA5A),
        ("bmsk.clamp.b32", (28, 9), 0xF0000000),
        ("szext.wrap.s32", (0x1F, 37), -1),
        ("fns.b32", (0xAAAAAAAA, 3, 2), 5),
        ("fns.b32", (0xAAAAAAAA, 2, -1), 1),
        ("cnot.b32", (0,), 1),
        ("lop3.b32", (0xF0, 0xCC, 0xAA, 0x1A), 0x1A),
        ("prmt.b32", (0x33221180, 0x77665544, 0x8741), 0xFF774411),
        ("shf.l.wrap.b32", (0x80000000, 1, 33), 3),
        ("shf.r.clamp.b32", (5, 9, 40), 9),
        ("slct.u32.s32", (1, 2, -1), 2),
        ("set.lo.u32.u32", (1, -1), -1),
        ("setp.eq.u32 q, a, a; setp.lt.xor.s32 p, a, b, !q; selp.u32 d, 7, 8, p", (-1, 0), 7),
        ("add.u32 d, a, (1 << 4) + 2 * 3 - 0x1", (100,), 121),
    ],
    ids=str,
)
def test_by_example(hopper: Device, code: str, inputs: tuple[int, ...], expected: int) -> None:
    assert evaluate(hopper, code, np.uint32, *([x] for x in inputs))[0] == expected % 2**32
