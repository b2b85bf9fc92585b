"""What `--check` has found. All of a program's processes append it to one file."""

from __future__ import annotations

import json
import textwrap
from pathlib import Path
from typing import NamedTuple


class Fault(NamedTuple):
    config: str
    verdict: str  # It follows the configuration in a sentence.
    detail: str


class CheckedCall(NamedTuple):
    kernel: str
    place: str
    arguments: str
    configs: int  # All that its pruning has left.
    unfit: int  # Those that Triton refuses for this device.
    faults: list[Fault]


def append(path: Path, call: CheckedCall) -> None:
    with path.open("ab", buffering=0) as file:
        file.write(f"{json.dumps(call)}\n".encode())


def read(path: Path) -> list[CheckedCall]:
    """Each once, although several processes may have made the same call."""
    calls = (
        CheckedCall(*json.loads(line)) for line in dict.fromkeys(path.read_text().splitlines())
    )
    return [call._replace(faults=[Fault(*fault) for fault in call.faults]) for call in calls]


def summarize(calls: list[CheckedCall]) -> str:
    if not calls:
        return "warptune: nothing was checked, since the program called no autotuned kernel"
    lines = []
    for call in calls:
        if call.faults:
            lines.append(f"{call.place}: {call.kernel}({call.arguments})")
        for fault in call.faults:
            lines.append(f"  {fault.config} {fault.verdict}:")
            lines.append(textwrap.indent(fault.detail, "    "))
    kernels = len({(call.kernel, call.place) for call in calls})
    configs = sum(call.configs for call in calls)
    faults = sum(len(call.faults) for call in calls)
    total = (
        f"warptune: checked {_count(configs, 'configuration')} in {_count(len(calls), 'call')} of "
        f"{_count(kernels, 'kernel')}, and found {_count(faults, 'fault')}"
    )
    if unfit := sum(call.unfit for call in calls):
        total += f"; {unfit} did not fit the device"
    return "\n".join([*lines, total])


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
