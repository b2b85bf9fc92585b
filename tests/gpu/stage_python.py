"""The Python package on CUDA: PyTorch with its streams and graphs, CuPy and JAX."""

import re
import sys
from functools import partial

from kit import Step


def python(kit):
    """Each check of two scripts in tests/python, in an interpreter of its own."""
    if kit.device["backend"] != "cuda":
        return
    for name in ("on_cuda.py", "xla_on_cuda.py"):
        script = kit.bundle / "tests/python" / name
        # Its checks are the functions that take nothing. The frameworks cannot use the emulator.
        for check in re.findall(r"^def (\w+)\(\):", script.read_text(), re.M):
            if check.startswith("driver") or not kit.emulated:
                run = partial(kit.run, sys.executable, script, check)
                yield Step(check.replace("_", " "), run, limit_s=120)
