"""Spells attention problems for the command line."""

import re
import shutil

from program import ROOT


def problem(shape, dtype, options=""):
    """`shape` is BATCH x HEADS x KV_HEADS x QUERIES x KEYS x HEAD_SIZE, and perhaps x WINDOW."""
    spelled = ["align=top_left" if word == "top_left" else word for word in options.split()]
    return ["--shape", shape, "--dtype", dtype, *(f"--option={option}" for option in spelled)]


def check(warptune, target, kernel, flags, template="attention", status=0):
    where = ["--device", "cpu"] if target == "cpu" else ["--arch", target]
    env = {"WARPTUNE_CPU_THREADS": "3"}  # Three threads divide nothing evenly.
    flags = [*flags, "--kernel", kernel, *where]
    result = warptune.json("check", template, *flags, env=env, status=status)
    assert result["kernels"] == {kernel: result["checked"]}
    return result


def edited_attention(folder, *edits):
    """A copy of the template. Each edit is a file, a regular expression and its replacement."""
    copy = shutil.copytree(ROOT / "templates/attention", folder / "attention")
    for file, old, new in edits:
        text, count = re.subn(old, new, (copy / file).read_text())
        assert count > 0, old
        (copy / file).write_text(text)
    return copy
