"""Moves a model's layers to warptune's kernels, where those measure faster."""

from __future__ import annotations

import contextlib
import functools
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, TypeVar

import torch
from torch import nn

from warptune._progress import Progress
from warptune._tuning import Search, best_kernels, tuning
from warptune._types import InvalidInput
from warptune.torch._attention import attention_layers
from warptune.torch._contest import ROUNDS, Contest, Site
from warptune.torch._layers import Layer, Linear, layer_of
from warptune.torch._mlp import mlp_of
from warptune.torch._quantize import BITS, quantize_layers
from warptune.torch._report import Measurement, Report
from warptune.torch._stopwatch import Stopwatch
from warptune.torch._swap import Range, swap, unswap
from warptune.torch._unhandled import unhandled
from warptune.torch._weights import free_copies, move_into_memory, with_packing

Model = TypeVar("Model", bound=nn.Module)
Workload = Callable[[], object]

USUAL_ROWS = (1, 8, 64, 512)
LEAST_GAIN_OF_EXAMPLE = 1.02


def accelerate(
    model: Model,
    example: Any = None,
    *,
    time_s: float = 2,
    budget: int | None = None,
    quantize: Literal["int8", "int4"] | None = None,
    pack: bool = True,
    progress: bool = True,
) -> Model:
    """Swaps layers for warptune's, in place, where those measure faster. Returns the model.

    `example` is what the model takes (a tensor, a tuple or a dict), or a function that runs it. It
    is run about 40 times. Without one, linear layers and norms are tried on 1 to 512 rows. Each
    problem is first tuned for `time_s` and within `budget`, unless it has been searched that far
    before; a `time_s` of 0 tunes nothing.

    On a CPU, swapped linear layers keep a packed copy of their weights, unless `pack` is false.
    With `quantize`, they all use a quantised copy, which changes the model's results.

    A swapped layer runs warptune's kernel only with gradients off, and only on inputs like those on
    which it won. `report(model)` says what was done.
    """
    if quantize is not None and quantize not in BITS:
        raise InvalidInput(f"quantize must be 'int8', 'int4' or None, not {quantize!r}")
    if not isinstance(model, nn.Module):
        raise TypeError(f"expected an nn.Module, not {type(model).__name__}")
    Search(budget, time_s or None).limits()
    restore(model)
    tune: Any = best_kernels
    if time_s != 0:
        tune = functools.partial(tuning, time_s=time_s, budget=budget, only_new=True)
    with Progress("accelerate", progress) as shown, _for_inference(model):
        work = _Acceleration(model, tune, shown)
        try:
            outcome = work.run(example, pack, BITS.get(quantize or ""))
        except BaseException:
            restore(model)
            raise
    vars(model)["_warptune_report"] = outcome
    return model


def report(model: nn.Module) -> Report:
    """What `accelerate(model)` measured and swapped."""
    outcome = vars(model).get("_warptune_report")
    if not isinstance(outcome, Report):
        raise InvalidInput("this model has not been accelerated")
    return outcome


def restore(model: Model) -> Model:
    """Undoes `accelerate(model)`, and frees the copies of its weights."""
    for module in model.modules():
        unswap(module)
        free_copies(module)
        vars(module).pop("_warptune_report", None)
    return model


class _Acceleration:
    def __init__(
        self,
        model: nn.Module,
        tune: Callable[[], AbstractContextManager[object]],
        progress: Progress,
    ) -> None:
        self._model, self._tune, self._progress = model, tune, progress
        self._modules = {
            name: one for name, one in model.named_modules() if "forward" not in vars(one)
        }
        self._outcome = Report()
        self._swaps: list[tuple[nn.Module, Layer, list[Range]]] = []

    def run(self, example: Any, pack: bool, bits: int | None) -> Report:
        layers = self._single_layers(pack)
        workload = (
            _each_on_usual_rows(layers) if example is None else _workload(self._model, example)
        )
        # The layers of the second list hold some of the first, so they are judged after those.
        inner, outer = list(layers), list[Site]()
        if example is not None:
            self._progress.say("running the example")
            for name, layer in attention_layers(self._modules, workload).items():
                (inner if layer.repeatable else outer).append(self._site(name, layer))
            mlps = self._mlps(layers)
            self._outcome.unhandled = unhandled(
                self._modules, inner + outer + mlps, workload, self._device()
            )
            outer += mlps if bits is None else []
        if bits is not None:
            inner = self._quantize(inner, bits, workload)
        asked_for = len(self._swaps), len(self._outcome.measurements)

        for sites in filter(None, (inner, outer)):
            self._hold_contest(sites, workload)
        if example is not None and self._swaps:
            self._measure_example(workload)
            if not self._outcome.confirmed:
                self._undo(*asked_for)
        self._free_unused(layers)
        self._outcome.measurements += _unmeasured(layers, self._outcome, example)
        return self._outcome

    def _site(self, name: str, layer: Layer) -> Site:
        return Site(name, self._modules[name], layer, layer.describe(self._modules[name]))

    def _device(self) -> torch.device:
        gpus = (one.device for one in self._model.parameters() if one.is_cuda)
        return next(gpus, torch.device("cpu"))

    def _single_layers(self, pack: bool) -> list[Site]:
        found = {name: layer for name, one in self._modules.items() if (layer := layer_of(one))}
        move_into_memory(self._model, [self._modules[name] for name in found])
        return [
            self._site(name, with_packing(self._modules[name], layer) if pack else layer)
            for name, layer in found.items()
        ]

    def _mlps(self, layers: Sequence[Site]) -> list[Site]:
        linears = {site.module: site.layer for site in layers if isinstance(site.layer, Linear)}
        found = ((name, mlp_of(module, linears)) for name, module in self._modules.items())
        return [self._site(name, mlp) for name, mlp in found if mlp]

    def _quantize(self, sites: Sequence[Site], bits: int, workload: Workload) -> list[Site]:
        """Returns the other sites."""
        swaps, measurements = quantize_layers(self._model, sites, bits, self._progress)
        self._swaps += swaps
        self._outcome.measurements += measurements
        self._apply()
        self._progress.say("tuning the quantised layers")
        with self._tune():
            workload()
        quantized = {module for module, _, _ in swaps}
        return [site for site in sites if site.module not in quantized]

    def _hold_contest(self, sites: Sequence[Site], workload: Workload) -> None:
        contest = Contest(sites, self._tune, self._progress)
        self._outcome.measurements += contest.run(workload)
        for site in sites:
            if ranges := contest.ranges(site):
                self._swaps.append((site.module, contest.layer(site), ranges))
        self._apply()

    def _apply(self) -> None:
        for module, layer, ranges in self._swaps:
            swap(module, layer, ranges)

    def _unapply(self) -> None:
        for module, _, _ in self._swaps:
            unswap(module)

    def _measure_example(self, workload: Workload) -> None:
        """Layers that each win can still lose together. One gain can be luck, so it takes two."""
        device = self._swaps[-1][2][0].device or self._device()

        def time_us(swapped: bool) -> float:
            self._apply() if swapped else self._unapply()
            watch = Stopwatch(device)
            workload()
            watch.stop()
            return watch.elapsed_us()

        def measure(which: str) -> tuple[float, float]:
            self._progress.say(f"timing the whole example, for the {which} time")
            before, after = zip(
                *[(time_us(False), time_us(True)) for _ in range(ROUNDS)], strict=True
            )
            return statistics.median(before), statistics.median(after)

        outcome = self._outcome
        outcome.before_us, outcome.after_us = min(
            measure("first"), measure("second"), key=lambda times: times[0] / times[1]
        )
        outcome.confirmed = outcome.before_us >= LEAST_GAIN_OF_EXAMPLE * outcome.after_us

    def _undo(self, spared_swaps: int, spared_measurements: int) -> None:
        self._unapply()
        del self._swaps[spared_swaps:]
        self._apply()
        for measurement in self._outcome.measurements[spared_measurements:]:
            measurement.undone, measurement.swapped = measurement.swapped, False

    def _free_unused(self, layers: Sequence[Site]) -> None:
        used = {one for module, _, _ in self._swaps for one in (module, *module.children())}
        for site in layers:
            if site.module not in used:
                free_copies(site.module)


@contextlib.contextmanager
def _for_inference(model: nn.Module) -> Iterator[None]:
    """In training mode, running the example would change a batch norm's statistics."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        with torch.no_grad():
            yield
    finally:
        for module, training in modes:
            module.training = training


def _workload(model: nn.Module, example: Any) -> Workload:
    if isinstance(example, Mapping):
        return lambda: model(**example)
    if isinstance(example, tuple):
        return lambda: model(*example)
    return example if callable(example) else lambda: model(example)


def _each_on_usual_rows(sites: Sequence[Site]) -> Callable[[], None]:
    @functools.cache
    def sample(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> torch.Tensor:
        values = torch.randn(shape, generator=torch.Generator().manual_seed(0), device="cpu")
        return values.to(device, dtype)

    def run() -> None:
        for rows in USUAL_ROWS:
            for site in sites:
                weight = getattr(site.module, "weight", None)
                if weight is not None and weight.device.type in ("cpu", "cuda"):
                    shape = rows, *site.layer.row_shape(site.module)
                    site.module.forward(sample(shape, weight.dtype, weight.device))

    return run


def _unmeasured(sites: Sequence[Site], outcome: Report, example: Any) -> list[Measurement]:
    measured = {name for one in outcome.measurements for name in one.modules}
    obstacle = "it needs an example" if example is None else "the example does not call it"
    found: dict[str, Measurement] = {}
    for site in sites:
        if site.name not in measured:
            blank = Measurement(site.description, None, obstacle=obstacle)
            found.setdefault(site.description, blank).modules.append(site.name)
    return list(found.values())
