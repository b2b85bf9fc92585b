"""Kernel Tuner's parameters, restrictions and formulas, as parts of a manifest."""

from __future__ import annotations

import ast
import inspect
import itertools
import keyword
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from warptune._types import InvalidInput, Value
from warptune.kernel_tuner._branches import Choices, Function, branches

Point: TypeAlias = tuple[int, ...]  # for each parameter, an index among its values

# What a manifest takes: the longest table, the most values in `configs`, and the longest formula.
_MOST_ENTRIES = 100_000
_MOST_LISTED_VALUES = 400_000
_MOST_CHARACTERS = 2000

_FUNCTIONS = {"min", "max", "abs", "round", "int", "float"}  # that mean the same in both languages
_SYNTAX = (
    *(ast.Expression, ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Call),
    *(ast.Name, ast.Constant, ast.List, ast.Tuple, ast.Load),
    *(ast.boolop, ast.operator, ast.unaryop, ast.cmpop),
)
_TAKEN = re.compile(r"dtype(_size)?|alignment|backend|arch|size_[xyz]|arg\d.*|wt_.*")


def _is_word(text: str) -> bool:
    return text.isascii() and text.isidentifier()


def _literal(value: Any) -> Value | None:
    """The value itself, if a manifest can hold it."""
    if isinstance(value, np.floating):
        value = float(str(value))  # with its own digits, and not those of a double
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return value if _is_word(value) else None
    if isinstance(value, int):
        return value if abs(value) < 2**63 else None
    return value if isinstance(value, float) and math.isfinite(value) else None


def _spell(values: Sequence[Any]) -> list[Value]:
    """A word stands for each of the others, such as `unsigned_int` for "unsigned int"."""
    spelled = list(map(_literal, values))
    for index, value in enumerate(values):
        if spelled[index] is None:
            word = re.sub(r"\W|^(?=\d|$)", "_", str(value), flags=re.ASCII)
            while word in spelled:
                word += "_"
            spelled[index] = word
    return [one for one in spelled if one is not None]


class Space:
    """The parameters. Those in `macros` keep their names, and so become macros, where they can."""

    def __init__(self, tune_params: Mapping[str, Any], macros: Collection[str]) -> None:
        self.values: dict[str, list[Any]] = {}
        for name, values in tune_params.items():
            if not _is_word(name) or name in ("time", "grid_size_x", "grid_size_y", "grid_size_z"):
                raise InvalidInput(f"'{name}' cannot be a parameter's name")
            if isinstance(values, str) or not np.iterable(values) or not (values := list(values)):
                raise InvalidInput(f"tune_params['{name}'] must be a list of values")
            self.values[name] = list({str(value): value for value in values}.values())
        self.spelled = {name: _spell(values) for name, values in self.values.items()}
        self.textual = {
            name for name, values in self.values.items() if None in map(_literal, values)
        }

        self.names: dict[str, str] = {}  # in the manifest
        for name in self.values:
            taken = _TAKEN.fullmatch(name) or keyword.iskeyword(name) or name in _FUNCTIONS
            kept = name in macros and name not in self.textual and not taken
            self.names[name] = name if kept else f"wt_{name}"
        self.derived: dict[str, Any] = {}  # for the manifest
        self.constraints: list[str] = []
        self._restrictions: list[Function] = []
        self._excluded: Collection[Point] = ()
        self._must_list = False

    def restrict(self, restrictions: Any) -> None:
        listed = restrictions if isinstance(restrictions, list | tuple) else [restrictions]
        for restriction in filter(None, listed):
            self._restrictions.append(self._as_restriction(restriction))
            if isinstance(restriction, str) and (text := self._translate(restriction)):
                self.constraints.append(text)
            else:
                self._must_list = True

    def exclude(self, points: Collection[Point]) -> None:
        self._excluded = points
        self._must_list |= bool(points)

    def points(self) -> Iterator[Point]:
        """Those that are neither restricted nor excluded."""
        for choices in self._allowed({}):
            yield from (
                one for one in self._complete(choices, self.values) if one not in self._excluded
            )

    def allows(self, point: Point) -> bool:
        return any(True for _ in self._allowed(dict(zip(self.values, point, strict=True))))

    def config(self, point: Point) -> dict[str, Any]:
        return {name: self.values[name][i] for name, i in zip(self.values, point, strict=True)}

    def point_of(self, config: Mapping[str, Value]) -> Point:
        """Of a configuration as the manifest spells it."""
        return tuple(self.spelled[name].index(config[ours]) for name, ours in self.names.items())

    def tables(self) -> dict[str, Any]:
        """The kernel's keys that describe the space."""
        parameters = {self.names[name]: values for name, values in self.spelled.items()}
        tables = {
            "parameters": parameters,
            "derived": self.derived,
            "constraints": self.constraints,
        }
        if not self._must_list:
            return tables
        most = _MOST_LISTED_VALUES // (len(parameters) + 1)
        points = sorted(itertools.islice(self.points(), most + 1))
        if not points:
            raise InvalidInput("no configuration meets the restrictions")
        if len(points) > most:
            raise InvalidInput(
                f"over {most} configurations are left; write restrictions as strings"
            )
        names = list(parameters)
        configs = [{n: parameters[n][i] for n, i in zip(names, one, strict=True)} for one in points]
        return tables | {"configs": configs}

    def formula(self, source: Any) -> str:
        """The expression for a number, a string or a function. A string's value is truncated."""
        if isinstance(source, int | np.integer):
            return str(int(source))
        if isinstance(source, str):
            if text := self._translate(source):
                return f"int({text})"
            function = self.as_function(source)
            return self.formula(lambda parameters: int(function(parameters)))
        if not callable(source):
            raise TypeError(f"expected an integer, a string or a function, not {source!r}")
        return self._tabulate(self.outcomes(source))

    def outcomes(self, function: Function) -> list[tuple[Choices, Any]]:
        """Its results, but where it raises for configurations that are restricted anyway."""
        found = []
        for choices, outcome in branches(function, self.values, {}):
            if not isinstance(outcome, Exception):
                found.append((choices, outcome))
            elif any(True for _ in self._allowed(choices)):
                raise outcome
            if len(found) > _MOST_ENTRIES:
                break
        return found

    def variants(self, function: Function) -> tuple[str, list[str]]:
        """A function's distinct texts, and the macro that has the index of the right one."""
        outcomes = self.outcomes(lambda parameters: str(function(parameters)))
        indices = {text: index for index, text in enumerate(dict.fromkeys(t for _, t in outcomes))}
        formula = self._tabulate([(choices, indices[text]) for choices, text in outcomes])
        return self._derive(formula), list(indices)

    def as_function(self, text: str) -> Function:
        code = compile(text.strip(), "<string>", "eval")
        used = [name for name in re.findall(r"\w+", text) if name in self.values]
        known = {"np": np, "math": math}
        return lambda p: eval(code, known | {"p": p} | {name: p[name] for name in used})

    def _as_restriction(self, restriction: Any) -> Function:
        if isinstance(restriction, str):
            return self.as_function(restriction)
        if not callable(restriction) or type(restriction).__module__.startswith("constraint"):
            raise TypeError(f"a restriction must be a string or a function, not {restriction!r}")
        names = list(inspect.signature(restriction).parameters)
        if all(name in self.values for name in names):
            return lambda parameters: restriction(*(parameters[name] for name in names))
        return (
            restriction if len(names) == 1 else lambda parameters: restriction(*parameters.values())
        )

    def _allowed(self, choices: Choices) -> Iterator[Choices]:
        def holds(parameters: Any) -> bool:
            return all(restriction(parameters) for restriction in self._restrictions)

        for more, outcome in branches(holds, self.values, choices):
            if isinstance(outcome, Exception):
                raise outcome
            if outcome:
                yield more

    def _complete(self, choices: Choices, names: Collection[str]) -> Iterator[Point]:
        ranges = ([choices[n]] if n in choices else range(len(self.values[n])) for n in names)
        return itertools.product(*ranges)

    def _translate(self, text: str) -> str | None:
        """None if only Python can evaluate it."""
        tree = ast.parse(text.strip(), mode="eval")
        for node in ast.walk(tree):
            if not isinstance(node, _SYNTAX) or isinstance(node, ast.MatMult | ast.Is | ast.IsNot):
                return None
            if isinstance(node, ast.Constant) and _literal(node.value) is None:
                return None
            if isinstance(node, ast.Name) and (node.id in self.values or node.id not in _FUNCTIONS):
                if node.id not in self.values or node.id in self.textual:
                    return None
                node.id = self.names[node.id]
        return text if len(text := ast.unparse(tree)) <= _MOST_CHARACTERS else None

    def _tabulate(self, outcomes: list[tuple[Choices, Any]]) -> str:
        """An expression that looks the outcome up in a table."""
        if len({outcome for _, outcome in outcomes}) <= 1:
            return repr(_literal(outcomes[0][1]) if outcomes else 1)
        names = [name for name in self.values if any(name in choices for choices, _ in outcomes)]
        sizes = [len(self.values[name]) for name in names]
        if math.prod(sizes) > _MOST_ENTRIES:
            raise InvalidInput(f"a function of {', '.join(names)} has over {_MOST_ENTRIES} cases")
        table = np.full(sizes, 1, object)
        for choices, outcome in outcomes:
            table[tuple(choices.get(name, slice(None)) for name in names)] = _literal(outcome)
        place = "0"
        for name, size in zip(names, sizes, strict=True):
            values = self._derive(self.spelled[name])
            index = f"sum(wt_i for wt_i in range({size}) if {values}[wt_i] == {self.names[name]})"
            place = self._derive(f"{place} * {size} + {index}")
        return f"{self._derive(table.ravel().tolist())}[{place}]"

    def _derive(self, meaning: Any) -> str:
        name = f"wt_{len(self.derived)}"
        self.derived[name] = meaning
        return name
