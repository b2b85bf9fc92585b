"""Times layers both ways inside the running model, where caches and threads are as they will be."""

from __future__ import annotations

import contextlib
import functools
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import nn

from warptune._progress import Progress
from warptune._types import InvalidInput
from warptune.torch._layers import Layer
from warptune.torch._report import Measurement
from warptune.torch._stopwatch import Stopwatch
from warptune.torch._swap import Range, first_tensor, original_class, swap, unswap

ROUNDS = 4
LEAST_GAIN = 1.03
REACH = 3  # A verdict holds for inputs up to this many times larger or smaller.


class Site(NamedTuple):
    name: str
    module: nn.Module
    layer: Layer
    description: str  # Sites that share it share their verdicts.


@dataclass
class _Case:
    measurement: Measurement
    inputs: Range
    times_us: dict[bool, list[float]] = field(default_factory=lambda: {False: [], True: []})


class Contest:
    def __init__(
        self,
        sites: Sequence[Site],
        tuning: Callable[[], AbstractContextManager[object]],
        progress: Progress,
    ) -> None:
        self._sites = sites
        self._tuning = tuning
        self._progress = progress
        self._plainer: dict[str, Layer] = {}  # by description, where no kernel takes a site's own
        self._cases: dict[tuple[str, Range], _Case] = {}
        self._laps: dict[tuple[str, Range], list[Stopwatch]] = defaultdict(list)
        self._ours = True

    def run(self, workload: Callable[[], object]) -> list[Measurement]:
        with self._intercepted():
            workload()  # It tunes, checks and warms up.
            for turn in range(2 * ROUNDS):
                self._progress.say(f"timing layers, run {turn + 1} of {2 * ROUNDS}")
                self._ours = turn % 4 in (1, 2)  # Each goes first as often, which cancels drift.
                self._laps.clear()
                workload()
                for key, laps in self._laps.items():
                    mean_us = statistics.fmean(lap.elapsed_us() for lap in laps)
                    self._cases[key].times_us[self._ours].append(mean_us)

        for case in self._cases.values():
            one = case.measurement
            if not one.obstacle and all(case.times_us.values()):
                one.torch_us = statistics.median(case.times_us[False])
                one.warptune_us = statistics.median(case.times_us[True])
                one.swapped = one.torch_us > LEAST_GAIN * one.warptune_us
        return [case.measurement for case in self._cases.values()]

    def layer(self, site: Site) -> Layer:
        return self._plainer.get(site.description, site.layer)

    def ranges(self, site: Site) -> list[Range]:
        """The inputs that are near one on which ours won, and no nearer to one on which it lost."""
        cases = [case for case in self._cases.values() if site.name in case.measurement.modules]
        ranges = []
        for dtype, device, size, _ in (case.inputs for case in cases if case.measurement.swapped):
            least, most = -(-size // REACH), size * REACH
            for other in (case.inputs for case in cases if not case.measurement.swapped):
                if (other.dtype, other.device) == (dtype, device):
                    middle = int((size * other.most_elements) ** 0.5)
                    if other.most_elements < size:
                        least = max(least, middle + 1)
                    else:
                        most = min(most, middle)
            ranges.append(Range(dtype, device, least, most))
        return ranges

    @contextlib.contextmanager
    def _intercepted(self) -> Iterator[None]:
        try:
            for site in self._sites:
                vars(site.module)[site.layer.method] = functools.partial(self._forward, site)
            yield
        finally:
            for site in self._sites:
                vars(site.module).pop(site.layer.method, None)
                unswap(site.module)

    def _forward(self, site: Site, /, *args: Any, **kwargs: Any) -> Any:
        own_code = site.layer.own_code(original_class(site.module))
        theirs = functools.partial(own_code, site.module, *args, **kwargs)
        x = first_tensor(args, kwargs)
        if x is None or x.numel() == 0:
            return theirs()
        inputs = Range(x.dtype, x.device, x.numel(), x.numel())

        def swapped() -> Callable[[], Any]:
            swap(site.module, self.layer(site), [inputs])
            method = getattr(type(site.module), site.layer.method)
            return functools.partial(method, site.module, *args, **kwargs)

        key = site.description, inputs
        if key not in self._cases:
            self._cases[key] = _Case(Measurement(site.description, tuple(x.shape)), inputs)
            self._progress.say(
                f"preparing {site.description} on {self._cases[key].measurement.input}"
            )
        measurement = self._cases[key].measurement
        is_first_call = site.name not in measurement.modules
        if is_first_call:
            measurement.modules.append(site.name)
        if measurement.obstacle:
            return theirs()
        if is_first_call:  # Like layers can pose different problems, as those with a window do.
            return self._first_call(site, measurement, swapped, theirs)

        ours = swapped()
        lap = Stopwatch(x.device)
        result = ours() if self._ours else theirs()
        lap.stop()
        self._laps[key].append(lap)
        return result

    def _first_call(
        self,
        site: Site,
        measurement: Measurement,
        swapped: Callable[[], Callable[[], Any]],
        theirs: Callable[[], Any],
    ) -> Any:
        if not site.layer.repeatable:
            with self._tuning():
                return swapped()()
        expected = theirs()
        if not site.layer.is_what_it_seems(site.module):
            measurement.obstacle = "warptune's result differs on other inputs"
            return expected
        while True:
            try:
                with self._tuning():
                    if not self.layer(site).fits(site.module):
                        measurement.obstacle = "it has hooks, or weights of a special kind"
                    elif not _agree(swapped()(), expected):
                        measurement.obstacle = "warptune's result differs"
                return expected
            except (InvalidInput, TypeError) as error:
                if (plainer := self.layer(site).plainer()) is None:
                    measurement.obstacle = str(error)
                    return expected
                self._plainer[site.description] = plainer


def _agree(got: Any, expected: Any) -> bool:
    """Kernels are verified already, so this need only expose a layer that is not what it seems."""
    if isinstance(got, tuple) and isinstance(expected, tuple):  # An attention function's.
        got, expected = got[0], expected[0]
    if not isinstance(got, torch.Tensor) or not isinstance(expected, torch.Tensor):
        return False
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return False
    tolerance = max(8 * torch.finfo(got.dtype).eps, 2e-3)  # PyTorch may be using TF32.
    largest = float(expected.nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(got, expected, rtol=0, atol=tolerance * largest, equal_nan=True)
