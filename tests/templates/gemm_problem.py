"""Spells gemm problems for the command line."""

import shutil

from program import ROOT

# Between them, these set every option to every value.
OPTIONS = {
    "plain": [],
    "relu": ["bias", "epilogue=relu"],
    "gelu": ["bias", "residual", "epilogue=gelu"],
    "gelu_tanh": ["bias", "epilogue=gelu_tanh"],
    "silu": ["residual", "epilogue=silu"],
    "own": ["epilogue=max(acc + bias, 0) * 0.5 - tanh(residual)"],
    "blocks": ["block_scales"],
    "blocks_silu": ["block_scales", "bias", "residual", "epilogue=silu"],
}


def problem(shape, dtype, layout, options="plain"):
    flags = [f"--option={option}" for option in (f"layout={layout}", *OPTIONS[options])]
    return ["--shape", shape, "--dtype", dtype, *flags]


def loads_last_the_step(loop):
    """Whether nothing waits for a loop's global loads before its next turn."""
    busy = set()
    for each in loop:
        if each.awaits & busy:
            return False
        if each.opcode.startswith("LDG."):
            busy.add(each.sets)
    return True


def edited_gemm(folder, file, old, new):
    """A copy of the template, with one change to one file."""
    copy = shutil.copytree(ROOT / "templates/gemm", folder / "gemm")
    text = (copy / file).read_text()
    assert text.count(old) == 1
    (copy / file).write_text(text.replace(old, new))
    return copy
