"""Moves a model's layers to warptune's kernels, where those measure faster."""

from __future__ import annotations

import contextlib
import functools
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import nn

from warptune._tuning import best_kernels, tuning
from warptune._types import InvalidInput
from warptune.torch._attention import Attention, modules_with_attention
from warptune.torch._contest import ROUNDS, Contest, Site, Stopwatch
from warptune.torch._layers import layer_of
from warptune.torch._report import Measurement, Report
from warptune.torch._swap import Range, swap, unswap

Model = TypeVar("Model", bound=nn.Module)

USUAL_ROWS = (1, 8, 64, 512)


def accelerate(
    model: Model, example: Any = None, *, time_s: float = 2, budget: int | None = None
) -> Model:
    """Swaps layers for warptune's, in place, where those measure faster. Returns the model.

    `example` is what the model takes (a tensor, a tuple or a dict), or a function that runs it. It
    is run about 40 times. Without one, linear layers and norms are tried on 1 to 512 rows. Each
    problem is first tuned for `time_s` and within `budget`, unless it has been searched that far
    before; a `time_s` of 0 tunes nothing.

    A swapped layer runs warptune's kernel only with gradients off, and only on inputs like those on
    which it won. `report(model)` says what was done.
    """
    restore(model)
    tune: Any = best_kernels
    if time_s != 0:
        tune = functools.partial(tuning, time_s=time_s, budget=budget, only_new=True)
    modules = {name: one for name, one in model.named_modules() if "forward" not in vars(one)}
    layers = [
        Site(name, module, layer, layer.describe(module))
        for name, module in modules.items()
        if (layer := layer_of(module))
    ]
    outcome = Report()
    swaps: list[tuple[Site, list[Range]]] = []

    def hold_contest(sites: Sequence[Site], workload: Callable[[], object]) -> None:
        contest = Contest(sites, tune)
        outcome.measurements += contest.run(workload) if sites else []
        swaps.extend((site, ranges) for site in sites if (ranges := contest.ranges(site)))
        _apply(swaps)

    try:
        with _for_inference(model):
            if example is None:
                hold_contest(layers, _each_on_usual_rows(layers))
            else:
                workload = _workload(model, example)
                attention = [
                    Site(name, modules[name], Attention(), Attention().describe(modules[name]))
                    for name in modules_with_attention(modules, workload)
                ]
                hold_contest(layers, workload)
                hold_contest(attention, workload)
                _keep_if_faster(model, swaps, workload, outcome)
    except BaseException:
        restore(model)
        raise
    outcome.measurements += _unmeasured(layers, outcome, example)
    vars(model)["_warptune_report"] = outcome
    return model


def report(model: nn.Module) -> Report:
    """What `accelerate(model)` measured and swapped."""
    outcome = vars(model).get("_warptune_report")
    if not isinstance(outcome, Report):
        raise InvalidInput("this model has not been accelerated")
    return outcome


def restore(model: Model) -> Model:
    """Undoes `accelerate(model)`."""
    for module in model.modules():
        unswap(module)
        vars(module).pop("_warptune_report", None)
    return model


def _apply(swaps: Sequence[tuple[Site, list[Range]]]) -> None:
    for site, ranges in swaps:
        swap(site.module, site.layer, ranges)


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


def _workload(model: nn.Module, example: Any) -> Callable[[], object]:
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


def _keep_if_faster(
    model: nn.Module,
    swaps: Sequence[tuple[Site, list[Range]]],
    workload: Callable[[], object],
    outcome: Report,
) -> None:
    """Layers that each win can still lose together."""
    if not swaps:
        return

    def time_us() -> float:
        watch = Stopwatch(swaps[0][1][0].device)
        workload()
        watch.stop()
        return watch.elapsed_us()

    before, after = [], []
    for _ in range(ROUNDS):
        restore(model)
        before.append(time_us())
        _apply(swaps)
        after.append(time_us())
    outcome.before_us, outcome.after_us = statistics.median(before), statistics.median(after)
    if outcome.after_us >= outcome.before_us:
        restore(model)
        for measurement in outcome.measurements:
            measurement.swapped = False


def _unmeasured(sites: Sequence[Site], outcome: Report, example: Any) -> list[Measurement]:
    measured = {name for one in outcome.measurements for name in one.modules}
    obstacle = "it needs an example" if example is None else "the example does not call it"
    found: dict[str, Measurement] = {}
    for site in sites:
        if site.name not in measured:
            blank = Measurement(site.description, None, obstacle=obstacle)
            found.setdefault(site.description, blank).modules.append(site.name)
    return list(found.values())
