"""Finds where a model spends the time that no kernel of ours can take."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import nn

from warptune.torch._contest import Site
from warptune.torch._mlp import Mlp
from warptune.torch._report import Unhandled
from warptune.torch._stopwatch import Stopwatch

_OUTSIDE = "Code outside the model's modules"
_HANDLED = ""


def unhandled(
    modules: Mapping[str, nn.Module],
    sites: Sequence[Site],
    workload: Callable[[], object],
    device: torch.device,
) -> list[Unhandled]:
    """By class, the largest share first. A module's time leaves out that of its children."""
    running: list[str] = []
    laps: list[tuple[str, str | None, Stopwatch]] = []  # Whose time it is, and their caller's.
    members: dict[str, set[int]] = defaultdict(set)

    def timed(kind: str, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        members[kind].add(id(call))
        laps.append((kind, running[-1] if running else None, lap := Stopwatch(device)))
        running.append(kind)
        try:
            return call(*args, **kwargs)
        finally:
            running.pop()
            lap.stop()

    calls: dict[tuple[nn.Module, str], tuple[str, Callable[..., Any]]] = {}
    for module in modules.values():
        own = "'s own code" if module._modules else ""
        calls[module, "forward"] = type(module).__name__ + own, module.forward
    for _, module, layer, _ in sites:
        own_code = functools.partial(layer.own_code(type(module)), module)
        calls[module, layer.method] = _HANDLED, own_code
        for name, _ in layer.skipped if isinstance(layer, Mlp) else ():
            calls[getattr(module, name), "forward"] = _HANDLED, getattr(module, name).forward
    with contextlib.ExitStack() as stack:
        for (module, method), (kind, call) in calls.items():
            vars(module)[method] = functools.partial(timed, kind, call)
            stack.callback(vars(module).pop, method)
        timed(_OUTSIDE, workload)

    own_us: Counter[str | None] = Counter()
    for kind, caller, lap in laps:
        elapsed_us = round(lap.elapsed_us())
        own_us.update({kind: elapsed_us})
        own_us.subtract({caller: elapsed_us})
    total_us = max(-own_us[None], 1)
    return [
        Unhandled(kind, len(members[kind]), time_us / total_us)
        for kind, time_us in own_us.most_common()
        if kind and time_us > 0
    ]
