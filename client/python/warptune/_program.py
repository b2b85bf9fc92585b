"""The `warptune` program that came with this package."""

from __future__ import annotations

import importlib.util
import os
import shutil
import signal
import sys
from pathlib import Path

_PACKAGE = Path(__file__).absolute().parent


def path() -> str:
    """Empty if there is none, which leaves the client library to search."""
    if chosen := os.environ.get("WARPTUNE_PROGRAM"):
        return chosen
    return _installed("bin/warptune")


def emulator() -> str:
    """The emulator's library, which is the one that the program would load. Empty if it is lost."""
    name = "lib/libwarptune_emulator.so"
    program = path() or shutil.which("warptune")
    beside = [Path(program).resolve().parent.parent] if program else []
    return os.environ.get("WARPTUNE_EMULATOR") or _installed(name, *beside)


def _installed(name: str, *prefixes: Path) -> str:
    # A wheel holds it; a build tree and a bundle have it beside their `python` folder.
    for prefix in (*prefixes, _PACKAGE, _PACKAGE.parent.parent):
        if (prefix / name).is_file():
            return str(prefix / name)
    return ""


def environment() -> dict[str, str]:
    """Tells the program where this interpreter has NVIDIA's wheels, which PyTorch depends on."""
    spec = None if "WARPTUNE_NVIDIA_WHEELS" in os.environ else importlib.util.find_spec("nvidia")
    if spec is None or spec.submodule_search_locations is None:
        return {}
    return {"WARPTUNE_NVIDIA_WHEELS": ":".join(spec.submodule_search_locations)}


def main() -> None:
    program = path()
    if not program:
        sys.exit(f"warptune: the program is missing from {_PACKAGE}")
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(program, [program, *sys.argv[1:]], os.environ | environment())
