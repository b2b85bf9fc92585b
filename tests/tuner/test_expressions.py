"""The expression language against Python itself."""

import ast
import math
import random
import subprocess

import pytest
from program import BUILD

NAMES = {"a": 7, "b": -3, "s": "f16", "ceil_div": lambda x, y: -(-x // y)}


def evaluate(lines):
    result = subprocess.run(
        [BUILD / "bin/warptune_evaluate"],
        input="\n".join(lines) + "\n",
        capture_output=True,
        text=True,
        check=True,
    )
    answers = result.stdout.splitlines()
    assert len(answers) == 2 * len(lines)
    return list(zip(answers[::2], answers[1::2], strict=True))


class Generator:
    """Leaves out most parentheses, so that precedence is tested too."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def number(self, depth, names=("a", "b")):
        pick = self.random.choice
        if depth == 0:
            integers = [*"012358", "64", "1000003", "True", "0x1f", "0b101", "0O17"]
            return pick([*names, *integers, "0.5", "2.75", "1e3"])

        def n():
            return self.number(self.random.randrange(depth), names)

        def some():
            return self.list(depth - 1, names)

        def order():
            return pick(["<", "<=", ">", ">=", "==", "!="])

        return pick(
            [
                *[lambda: f"{n()} {pick(['+', '-', '*', '/', '//', '%'])} {n()}"] * 6,
                *[lambda: f"{n()} {pick(['&', '|', '^', '<<', '>>'])} {n()}"] * 3,
                lambda: f"({n()})",
                lambda: f"{pick('+-~')}{n()}",
                lambda: f"({n()}) ** {pick(['2', '3', '-1', '0', '0.5', '-b', '2 ** 2'])} - 1",
                lambda: f"{n()} {order()} {n()}",
                lambda: f"{n()} {order()} {n()} {order()} {n()}",
                lambda: f"{n()} {pick(['and', 'or'])} {n()}",
                lambda: f"(not {n()})",
                lambda: f"({n()} if {n()} else {n()})",
                lambda: f"{pick(['min', 'max', 'ceil_div'])}({n()}, {n()})",
                lambda: f"{pick(['abs', 'int', 'float', 'bool', 'round'])}({n()})",
                lambda: f"round({n()}, {pick(['0', '1', '2', '-1', 'b', 'True', '1.0'])})",
                lambda: f"pow({n()}, {pick(['2', '-1', '0.5', '-b'])})",
                lambda: f"({n()} {pick(['in', 'not in'])} {{{n()}, {n()}}})",
                lambda: f"({{{n()}, {n()}}} {pick(['==', '!='])} set({some()}))",
                lambda: f"{pick(['min', 'max', 'len'])}({{i % 2 for i in {some()}}})",
                lambda: f"{pick(['min', 'max', 'len', 'all', 'any'])}({some()})",
                lambda: f"({n()} {pick(['in', 'not in'])} {some()})",
                lambda: f"({some()})[{pick(['0', '1', '-1', 'b'])}]",
                lambda: f"(s {order()} {pick(['s', repr('f32'), repr('bf') + ' + s'])})",
            ]
        )()

    def list(self, depth, names):
        pick = self.random.choice
        bounds = ", ".join(pick(["7", "b", "0", "2", "5"]) for _ in range(pick([1, 2, 3])))
        if depth == 0:
            return f"list(range({bounds}))"
        variable = pick("ija")
        inner = (*names, variable)

        def some():
            return self.list(depth - 1, names)

        def n(scope):
            return self.number(depth - 1, scope)

        return pick(
            [
                lambda: f"[{', '.join(n(names) for _ in range(pick([0, 1, 3])))}]",
                lambda: f"{some()} + {some()}",
                lambda: f"[{n(inner)} for {variable} in {some()} if {n(inner)}]",
                lambda: f"[{n((*inner, 'k'))} for {variable} in {some()} for k in range(2)]",
            ]
        )()


class StayInRange(ast.NodeTransformer):
    """Makes Python raise where our 64-bit integers and finite, real floats do."""

    def visit_BinOp(self, node):
        self.generic_visit(node)
        if isinstance(getattr(node, "op", None), ast.LShift):  # before it takes all the memory
            node.right = ast.Call(ast.Name("short_shift", ast.Load()), [node.right], [])
        call = ast.Call(ast.Name("in_range", ast.Load()), [node], [])
        return ast.fix_missing_locations(ast.copy_location(call, node))

    visit_Call = visit_BinOp


def in_range(value):
    if isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value)):
        raise OverflowError
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError
    return value


def short_shift(count):
    return min(count, 100) if isinstance(count, int) else count


def python_answer(text):
    code = compile(StayInRange().visit(ast.parse(text, mode="eval")), "<expression>", "eval")
    try:
        return repr(eval(code, {**NAMES, "in_range": in_range, "short_shift": short_shift}))
    except (ArithmeticError, ValueError, TypeError, IndexError):
        return "error"


@pytest.mark.parametrize("seed", range(3))
def test_random_expressions_mean_what_they_do_in_python(seed):
    generator = Generator(seed)
    texts = [generator.number(4) for _ in range(1500)]
    texts += [generator.list(3, ("a", "b")) for _ in range(500)]
    expected = [python_answer(text) for text in texts]
    assert 20 < expected.count("error") < len(texts) / 2
    for text, want, answers in zip(texts, expected, evaluate(texts), strict=True):
        assert [got.split(":")[0] for got in answers] == [want, want], text


def test_rounding_and_shifts_are_pythons_at_the_edges():
    pick = random.Random(0)
    numbers = ["2.675", "0.125", "-0.4", "1250.0", "1250.5", "1350", "-25", "5e-324", "1e22"]
    numbers += ["9223372036854775807", "-9223372036854775807 - 1", "1.7976931348623157e308"]
    numbers += [f"{pick.randrange(-(10**6), 10**6) * 5}e-{pick.randrange(6)}" for _ in range(100)]
    texts = [f"round({x})" for x in numbers]
    texts += [f"round({x}, {n})" for x in numbers for n in (-999, -19, -3, -2, -1, 0, 2, 3, 4, 999)]
    texts += [
        f"({x}) {shift} {count}"
        for x in ("0", "1", "-1", "-5", "True", "2.0", "-9223372036854775807 - 1")
        for shift in ("<<", ">>")
        for count in (-1, 0, 62, 63, 64, 65, 10**18)
    ]
    for text, (got, _) in zip(texts, evaluate(texts), strict=True):
        assert got.split(":")[0] == python_answer(text), text


def test_tuples_ranges_and_generators_are_lists():
    texts = ["(1, 2,)", "range(3)", "sum(i * i for i in range(4))", "[0] * 2", "'1' in s"]
    assert [got for got, _ in evaluate(texts)] == ["[1, 2]", "[0, 1, 2]", "14", "[0, 0]", "True"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 ** 63", "overflow"),
        ("9223372036854775808", "overflow"),
        ("(-9223372036854775807 - 1) // -1", "overflow"),
        ("1e308 * 10", "overflow"),
        ("a % 0", "division by zero"),
        ("a && b", "write 'and'"),
        ("a || b", "write 'or'"),
        ("1 << 63", "overflow"),
        ("4 / 2 & 1", "bit operators take integers, not 2.0"),
        ("{a} <= {1, 7}", "sets cannot be ordered"),
        ("{a} | {1}", "bit operators take integers"),
        ("{1: 2}", "expected '}'"),
        ("0b12", "expected a number"),
        ("a +", "expected a value at the end"),
        ("a b", "column 3"),
        ("010", "expected a number"),
        ("mni(1, 2)", "did you mean 'min'"),
        ("__import__('os')", "unknown function"),
        ("true", "did you mean 'True'"),
        ("(" * 200 + "1" + ")" * 200, "nests over 64"),
        ("-" * 4000 + "1", "nests over 64"),
        ("1+" * 64 + "1", "nests over 64"),
        ("1+" * 2000 + "1", "nests over 256"),
        ("1 " * 3000, "over 4096 characters"),
        ("range(10 ** 12)", "over 1000000"),
        ("[0 for i in range(9999) for j in range(9999)]", "over 1000000"),
        ("[[[0] * 999] * 999] * 999", "over 1000000"),
        ("1<(" * 25 + "1" + ")<1" * 25, "too large"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_expressions_are_refused(text, message):
    assert message in evaluate([text])[0][0]
