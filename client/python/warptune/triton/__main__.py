"""Runs a Python program as `python` would, with warptune behind its Triton kernels."""

from __future__ import annotations

import argparse
import builtins
import importlib.machinery
import importlib.util
import os
import pkgutil
import runpy
import signal
import sys
import tempfile
import types
from pathlib import Path

from warptune._types import Error
from warptune.triton._check_report import read, summarize
from warptune.triton._emulation import ARCHITECTURES, MAX_INSTRUCTIONS
from warptune.triton._mode import Mode


def main() -> None:
    options = _parse()
    target = options.program[0]
    sys.argv[:] = options.program
    is_file = not options.module and pkgutil.get_importer(target) is None
    if not options.module and not getattr(sys.flags, "safe_path", False):
        del sys.path[0]  # The working directory, which `-m` has put there.
        if is_file:
            sys.path.insert(0, os.path.dirname(os.path.realpath(target)))

    report = _fork_for_check() if options.check else None
    try:
        Mode(options.emulate, options.max_instructions, report, options.rtol, options.atol).enter()
    except (Error, ModuleNotFoundError) as error:
        sys.exit(f"warptune: {error}")
    if options.module:
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    elif is_file:
        _run_file(os.path.abspath(target))
    else:
        runpy.run_path(target, run_name="__main__")


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m warptune.triton",
        usage="%(prog)s [OPTION...] (SCRIPT | -m MODULE) [ARGUMENT...]",
        description=__doc__,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--emulate", choices=ARCHITECTURES, help="run kernels on the emulator, on CPU tensors")
    add(
        "--max-instructions",
        type=int,
        metavar="N",
        help=f"an emulated block hangs if it executes more than this ({MAX_INSTRUCTIONS})",
    )
    add("--check", action="store_true", help="run every configuration, and name the faulty ones")
    add("--rtol", type=float, help="the relative tolerance of --check (by dtype)")
    add("--atol", type=float, help="the absolute tolerance of --check (by the outputs' size)")
    add("-m", dest="module", action="store_true", help="the program is a module")
    add("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()

    if not options.program:
        parser.error("name a script, or a module after -m")
    target = options.program[0]
    if options.module and importlib.util.find_spec(target.partition(".")[0] or "?") is None:
        parser.error(f"there is no module '{target}'")
    if not options.module and not os.path.exists(target):
        parser.error(f"there is no file '{target}'")
    if options.max_instructions is not None and not options.emulate:
        parser.error("--max-instructions needs --emulate")
    for tolerance in (options.rtol, options.atol):
        if tolerance is not None and not (options.check and tolerance >= 0):
            parser.error("--rtol and --atol need --check, and cannot be negative")
    return options


def _run_file(path: str) -> None:
    """`runpy` would change `sys.argv[0]`, and drop the module before the program's threads end."""
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(module))


def _fork_for_check() -> Path:
    """Returns in a child. The parent sums up when that has ended, in whichever way."""
    descriptor, name = tempfile.mkstemp(prefix="warptune-check-")
    os.close(descriptor)
    report = Path(name)
    if (child := os.fork()) == 0:
        return report
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends it to the child too.
        for passed_on in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(passed_on, lambda number, _: os.kill(child, number))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        calls = read(report)
    finally:
        report.unlink(missing_ok=True)
    print(summarize(calls), file=sys.stderr)
    if status == 0 and (not calls or any(call.faults for call in calls)):
        status = 1
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
