"""The limits on what a text holds, each at its value and one beyond."""

import gzip
import json

import pytest
from capping import ARGUMENT, KERNEL, MIB, SWEEP, capped, constraint, manifest


def each(pattern, count, separator=""):
    return separator.join(pattern.format(i) for i in range(count))


def padded(text, size):
    return text + " " * (size - len(text))


def terms(count):
    """`a` has 1,000 terms, and each use adds one of its own."""
    uses, rest = divmod(count - 1000, 1001)
    derived = f"derived = {{ a = {[0] * 999}, b = {[0] * (rest - 1)} }}\n"
    return derived + f"grid = {{ M = {json.dumps(['a'] * uses)}, late = 0 }}"


def t1(*values):
    parameters = [{"Name": f"p{i}", "Values": each} for i, each in enumerate(values)]
    return json.dumps({"ConfigurationSpace": {"TuningParameters": parameters, "Conditions": "1 +"}})


def cache(count):
    keys = [f"p{i}" for i in range(count)]
    return json.dumps({"tune_params_keys": keys, "cache": {"": dict.fromkeys([*keys, "time"], 1)}})


# The command, the file's name, its text for a size, the limit, and the refusal. Where a file at
# the limit would take too long to use, it has another fault, and that message comes last.
LIMITS = {
    "manifest bytes": (
        "space",
        "t.toml",
        lambda n: padded(manifest(), n),
        16 * MIB,
        "over 16.0 MiB",
    ),
    "TOML nesting": (
        "space",
        "t.toml",
        lambda n: "x = " + "[" * n + "]" * n,
        32,
        "over 32 levels",
        "unknown key",
    ),
    "TOML key parts": (
        "space",
        "t.toml",
        lambda n: "a." * (n - 1) + "a = 1",
        16,
        "over 16 parts",
        "unknown key",
    ),
    "TOML values": (
        "space",
        "t.toml",
        lambda n: "x = [" + "0," * (n - 2) + "]",
        500_000,
        "over 500000 values",
        "unknown key",
    ),
    "TOML keys": (
        "space",
        "t.toml",
        lambda n: each("x{} = 1\n", n),
        4096,
        "over 4096 keys",
        "unknown key",
    ),
    "arguments": (
        "space",
        "t.toml",
        lambda n: manifest(each(ARGUMENT, n - 1)),
        1024,
        "over 1024 arguments",
    ),
    "kernels": (
        "space",
        "t.toml",
        lambda n: manifest(kernel=each(KERNEL, n - 1)).replace(
            '"default"', '{ source = "k.cu", entry = "k", grid = [1] }'
        ),
        256,
        "over 256 kernels",
    ),
    "manifest includes": (
        "space",
        "t.toml",
        lambda n: manifest(f"include = {['k.cu'] * n}"),
        64,
        "over 64 included",
    ),
    "parameter values": (
        "space",
        "t.toml",
        lambda n: manifest(
            kernel=f'parameters = {{ A = "range(500000)", B = "range({n - 500_000})", C = [] }}'
        ),
        1_000_000,
        "over 1000000 values",
        "the space is empty",
    ),
    "expression length": (
        "space",
        "t.toml",
        lambda n: constraint(padded("1", n)),
        4096,
        "over 4096 characters",
    ),
    "expression depth": (
        "space",
        "t.toml",
        lambda n: constraint("-" * (n - 1) + "1"),
        64,
        "over 64 levels",
    ),
    "list elements": (
        "space",
        "t.toml",
        lambda n: constraint(f"range({n - 1})"),
        1_000_000,
        "over 1000000 list elements",
    ),
    "names": (
        SWEEP,
        "s.toml",
        lambda n: f"grid.M = 1\n[derived]\n{each('a{} = 1', n - 1, chr(10))}",
        4096,
        "over 4096 names",
        "'template' is missing",
    ),
    "terms": (SWEEP, "s.toml", terms, 2_000_000 - 1, "over 2000000 terms", "over 20000 problems"),
    "sweep bytes": (
        SWEEP,
        "s.csv",
        lambda n: "x" + "\n" * (n - 1),
        64 * MIB,
        "over 64.0 MiB",
        "has no header",
    ),
    "sweep problems": (
        SWEEP,
        "s.toml",
        lambda n: f'grid.M = "range({n})"',
        20_000,
        "over 20000 problems",
        "'template' is missing",
    ),
    "table rows": (
        SWEEP,
        "s.csv",
        lambda n: "M,N,K\n" + "x,1,1\n" * (n - 1),
        20_001,
        "over 20001 rows",
        "a whole number",
    ),
    "shape length": (
        SWEEP,
        "s.csv",
        lambda n: f"template,shape\ngemm,1x1x{'1':>{n - 4}}",
        4096,
        "over 4096 characters",
    ),
    "CSV header line": (
        "import",
        "r",
        lambda n: "title\n" * (n - 1) + "a,time_ms\n1,1",
        50,
        "no CSV header",
    ),
    "CSV columns": (
        "import",
        "r",
        lambda n: "a,time_ms\n1,1" + "," * (n - 2),
        16_384,
        "over 16384 columns",
    ),
    "CSV cell": (
        "import",
        "r",
        lambda n: "a,time_ms\n" + "x" * n + ",1",
        128 << 10,
        "a cell is over 128.0 KiB",
    ),
    "CSV cells": (
        "import",
        "r",
        lambda n: "a,time_ms\n" + "," * (n - 2),
        50_000_000,
        "over 50000000 cells",
        "columns",
    ),
    "JSON depth": (
        "import",
        "r",
        lambda n: '{"a":' * n + "0" + "}" * n,
        64,
        "over 64 levels",
        "has neither",
    ),
    "JSON values": (
        "import",
        "r",
        lambda n: "[" + "," * (n - 1),
        50_000_000,
        "over 50000000 values",
        "a JSON value",
    ),
    "cache parameters": ("import", "r", cache, 4096, "over 4096 parameters"),
    "T1 bytes": (
        "space",
        "t.json",
        lambda n: padded("{}", n),
        16 * MIB,
        "over 16.0 MiB",
        "is missing",
    ),
    "T1 bytes unpacked": (
        "space",
        "t.json",
        lambda n: gzip.compress(padded("{}", n).encode(), 1),
        16 * MIB,
        "once unpacked, is over 16.0 MiB",
        "is missing",
    ),
    "T1 values": (
        "space",
        "t.json",
        lambda n: t1("[0] * 500000", f"[0] * {n - 500_000}"),
        1_000_000,
        "over 1000000 values",
        "expected a value",
    ),
    "settings bytes": (
        ("serve", "--config"),
        "c.toml",
        lambda n: padded("x = 1", n),
        16 * MIB,
        "over 16.0 MiB",
        "unknown key",
    ),
}


@pytest.mark.heavy
@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_holds_exactly(warptune, tmp_path, name):
    command, file, make, limit, refusal, *other_fault = LIMITS[name]
    (tmp_path / "k.cu").write_text("")

    def read(size):
        text = make(size)
        (tmp_path / file).write_bytes(text.encode() if isinstance(text, str) else text)
        words = [command] if isinstance(command, str) else command
        return capped(warptune, *words, tmp_path / file)

    status, messages = read(limit)
    assert status == (2 if other_fault else 0) and "".join(other_fault) in messages, messages
    status, messages = read(limit + 1)
    assert status == 2 and refusal in messages, messages
    (tmp_path / file).unlink()


def test_limits_do_not_count_what_is_in_strings_and_comments(warptune, tmp_path):
    noise = "[{." * 99
    texts = [f'"\\"{noise}"', f"'{noise}\\'", f'"""{noise}\n"\\"""{noise}"""""', f"'''{noise}''''"]
    (tmp_path / "k.cu").write_text("")
    (tmp_path / "t.toml").write_text(manifest(kernel=f"flags = [{', '.join(texts)}] # {noise}"))
    assert warptune.json("space", tmp_path / "t.toml")


@pytest.mark.parametrize(
    ("command", "start", "end", "row", "refusal"),
    [
        (("import",), "a", ",time_ms", "1,1", "no CSV header"),
        (SWEEP, "remark", ",template", "x,gemm,8x8x8", "no header"),
    ],
    ids=["results", "shapes"],
)
def test_a_csv_header_is_recognised_by_its_start(
    warptune, tmp_path, command, start, end, row, refusal
):
    def read(size):
        header = padded(start, size - len(end)) + end + (",shape" if command == SWEEP else "")
        (tmp_path / "t.csv").write_text(f"{header}\n{row}\n")
        return capped(warptune, *command, tmp_path / "t.csv")

    status, messages = read(64 << 10)
    assert status == 0, messages
    status, messages = read((64 << 10) + 1)
    assert status == 2 and refusal in messages, messages
