"""Counting spaces, against Python's own brute force."""

import collections
import csv
import itertools
import json
import random


def write_space(folder, parameters, conditions):
    path = folder / "space.json"
    listed = [{"Name": name, "Values": repr(values)} for name, values in parameters.items()]
    space = {"TuningParameters": listed, "Conditions": [{"Expression": c} for c in conditions]}
    path.write_text(json.dumps({"ConfigurationSpace": space}, indent=1))
    return path


def random_number(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "c", "d", "a", "b", "c", "3", "-2", "0.5"])
    x, y, z = (random_number(rng, rng.randrange(depth)) for _ in range(3))
    return rng.choice(
        [f"({x} {op} {y})" for op in ("+", "-", "*", "and", "or", "<")]
        + [f"({x} {op} ({y} or 1))" for op in ("//", "%", "/")]
        + [f"min({x}, {y})", f"max({x}, {y})", f"abs({x})", f"({x} if {y} else {z})", f"(not {x})"]
    )


def test_counts_equal_pythons(warptune, tmp_path):
    rng = random.Random(0)
    parameters = {"a": [-3, 0, 1, 4], "b": [-7, 2, 5], "c": [0.25, 1, 6], "d": [2], "w": ["x", "y"]}
    points = [
        dict(zip(parameters, p, strict=True)) for p in itertools.product(*parameters.values())
    ]
    for _ in range(60):
        comparison = rng.choice(["<", "<=", ">", ">=", "!="])
        conditions = [
            f"{random_number(rng, 3)} {comparison} {random_number(rng, 2)}",
            rng.choice(["w == 'x' or a < b", "(a, w) != (1, 'y')", random_number(rng, 3)]),
        ]
        count = sum(all(eval(c, dict(point)) for c in conditions) for point in points)
        path = write_space(tmp_path, parameters, conditions)
        answer = warptune.json("space", path, status=0 if count else 2)
        assert answer.get("count", 0) == count, conditions


def test_bit_operators_count_as_in_python_and_take_no_float(warptune, tmp_path):
    rng = random.Random(0)
    parameters = {"a": [-9, 0, 5, 2**52 + 1], "b": [-2, 3, 12], "n": [0, 1, 9], "far": [2, 70]}
    points = [
        dict(zip(parameters, p, strict=True)) for p in itertools.product(*parameters.values())
    ]

    def bits(depth):
        if depth == 0:
            return rng.choice(["a", "b", "n", "6", "(a < b)", "(b // 2 + n)"])
        x, y = bits(rng.randrange(depth)), bits(rng.randrange(depth))
        shifts = [f"({x} >> n)", f"({x} >> far)", f"({x} % 1024 << n)", "(a << n)"]
        return rng.choice([f"({x} {op} {y})" for op in "&|^"] * 2 + [f"~({x} - n)", *shifts])

    for _ in range(25):
        condition = f"{bits(3)} % 7 {rng.choice(['< 3', '> 1', 'in {0, n, 6}'])} or a == b + 2"
        count = sum(eval(condition, dict(point)) for point in points)
        path = write_space(tmp_path, parameters, [condition])
        assert warptune.json("space", path)["count"] == count, condition
    for condition in ["a * 1.0 & b", "(n / 1 + b) | 1", "~(n * b * 2.0)", "n << b", "a << far"]:
        warptune.run("space", write_space(tmp_path, parameters, [condition]), status=2)


def test_the_list_has_each_legal_configuration_once(warptune, tmp_path):
    parameters = {"f": [7], "a": [1, 20, 300], "g": [2], "w": ["x", "yy"], "b": [0, 1], "h": [3]}
    path = write_space(tmp_path, parameters, ["a * g + b != 41", "w == 'x' or b < h - 2"])
    answer = warptune.json("space", path, "--list", tmp_path / "list.csv")
    rows = [
        f"7,{a},2,{w},{b},3"
        for a, w, b in itertools.product([1, 20, 300], ["x", "yy"], [0, 1])
        if a * 2 + b != 41 and (w == "x" or b < 1)
    ]
    assert (tmp_path / "list.csv").read_text().splitlines() == ["f,a,g,w,b,h", *rows]
    assert answer["count"] == len(rows)

    answer = warptune.json("space", "gemm", "--shape", "64x64x64", "--list", tmp_path / "list.csv")
    with open(tmp_path / "list.csv") as file:
        listed = collections.Counter(row["wt_kernel"] for row in csv.DictReader(file))
    assert listed == collections.Counter({k["kernel"]: k["count"] for k in answer["kernels"]})


def test_integers_beyond_a_doubles_precision_stay_exact(warptune, tmp_path):
    parameters = {"a": [2**53, 2**53 + 1, 2**52], "b": [0, 1, 2**52 + 1]}
    count = sum((a + b) % 2 for a, b in itertools.product(*parameters.values()))
    path = write_space(tmp_path, parameters, ["(a + b) % 2 == 1"])
    assert warptune.json("space", path)["count"] == count


def test_one_constraint_can_guard_another(warptune, tmp_path):
    parameters = {"a": [4, 6], "b": [0, 2, 3]}
    path = write_space(tmp_path, parameters, ["a % b == 0", "b > 0"])
    assert warptune.json("space", path)["count"] == 3
    path = write_space(tmp_path, parameters, ["a % b == 0"])
    assert "Conditions[0].Expression: " in warptune.run("space", path, status=2).stderr


def test_huge_spaces_are_counted_or_estimated(warptune, tmp_path):
    parameters = {f"p{i}": list(range(10)) for i in range(12)}
    answer = warptune.json("space", write_space(tmp_path, parameters, ["p0 < p11", "p3 != p4"]))
    assert (answer["count"], answer["exact"]) == (45 * 90 * 10**8, True)
    chain = [f"p{i} != p{i + 1}" for i in range(11)]
    answer = warptune.json("space", write_space(tmp_path, parameters, chain))
    assert (answer["count"], answer["exact"]) == (10 * 9**11, False)
