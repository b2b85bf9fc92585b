"""What takes the place of `Autotuner.run`."""

from __future__ import annotations

import dataclasses
import os
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling
from triton.runtime.autotuner import Autotuner

from warptune._types import Choice, Error, InvalidInput, Tuned
from warptune.functions import turns
from warptune.functions.frameworks import eagerly
from warptune.triton import _tritons_tuner
from warptune.triton._choices import Choices, Decision
from warptune.triton._fallback import Unsupported, is_misfit, report
from warptune.triton._kernel import Call
from warptune.triton._options import Options


def run(tuner: Autotuner, /, *args: Any, **kwargs: Any) -> Any:
    if is_dynamo_compiling():
        return eagerly(run)(tuner, *args, **kwargs)
    try:
        choices = tuner._warptune
        config, settings, key, cached = choices.answers[choices.identify(*args, **kwargs)]
        is_known = tuner.cache[key] is cached and (
            len(tuner.configs) > 1 or config is tuner.configs[0]
        )
    except (AttributeError, KeyError, TypeError):
        is_known = False
    if not is_known:
        return _run_unknown(tuner, args, kwargs)
    tuner.best_config = config
    if config.pre_hook is not None:
        config.pre_hook({**dict(zip(tuner.arg_names, args, strict=False)), **kwargs, **settings})
    return tuner.fn.run(*args, **kwargs, **settings)


def lookup(tuner: Autotuner, /, *args: Any, **kwargs: Any) -> Choice:
    """Says which configuration is the best known for such a call. It compiles and runs nothing."""
    problem = _choices_of(tuner).problem(
        Call(tuner, args, {"grid": None, "warmup": False} | kwargs)
    )
    choice = problem.look_up(counted=False)
    return dataclasses.replace(choice, config=problem.configs.config(choice.config).all_kwargs())


def tune(tuner: Autotuner, /, *args: Any, grid: Any, **kwargs: Any) -> Tuned:
    """Searches for such a call, or takes its search further. The arguments do not change."""
    choices, call = _choices_of(tuner), Call(tuner, args, {"grid": grid, "warmup": False} | kwargs)
    with turns.take() as taken:
        if not taken:
            raise InvalidInput("nothing can be tuned inside a function that is being tuned")
        problem = choices.problem(call)
        tuned = problem.tune(only_if_needed=False)
    tuner.cache.pop(call.triton_key(), None)
    return tuned._with_configs(lambda config: problem.configs.config(config).all_kwargs())


class TunedKernel(Autotuner):  # type: ignore[misc]
    """It is an `Autotuner` with all the usual attributes, since PyTorch and libraries read them."""

    run, lookup, tune = run, lookup, tune

    def __init__(self, kernel: Any, options: Options, **tritons: Any) -> None:
        super().__init__(kernel, kernel.arg_names, **tritons)
        self._warptune_options = options


def take_over_autotuners(options: Options) -> None:
    is_patched = hasattr(Autotuner, "_warptune_options")
    Autotuner._warptune_options = options
    if not is_patched:  # A library may have wrapped it since.
        Autotuner.run, Autotuner.lookup, Autotuner.tune = run, lookup, tune


def _choices_of(tuner: Autotuner) -> Choices:
    if "_warptune" not in vars(tuner):
        vars(tuner).setdefault("_warptune", Choices(tuner))
    return tuner._warptune  # type: ignore[no-any-return]


def _run_unknown(tuner: Autotuner, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    has_no_work = len(tuner.configs) == 1 and tuner._warptune_options.reference is None
    if has_no_work or os.environ.get("TRITON_INTERPRET") == "1":
        return _tritons_tuner.run(tuner, *args, **kwargs)
    call = Call(tuner, args, kwargs)
    if (decision := _decide(call)) is not None:
        return _choices_of(tuner).launch(call, decision)
    if tuner._warptune_options.is_patched:
        return _tritons_tuner.run(tuner, *args, **kwargs)
    return _tritons_tuner.run_and_spare_tensors(call)


def _decide(call: Call) -> Decision | None:
    """None leaves the call to Triton's tuner, and the user has been told why."""
    tuner = call.tuner
    if vars(tuner).get("_warptune_is_unfit"):
        return None
    takes_over = f"Triton's own tuner takes over {tuner.base_fn.__name__}, since"
    try:
        return _choices_of(tuner).decide(call)
    except Unsupported as error:
        report(f"{takes_over} {error}")
        tuner._warptune_is_unfit = "_warptune" not in vars(tuner)
    except torch.OutOfMemoryError:
        report(f"{takes_over} the device has no room for copies of its tensors")
    except Exception as error:
        if not isinstance(error, Error) and is_misfit(error):
            tuner._warptune_is_unfit = True
        elif tuner._warptune_options.is_patched:
            # The program may well work, as one whose kernel strays harmlessly does on a GPU.
            report(f"{takes_over} tuning has failed: {error}", topic=takes_over)
        else:
            raise
    return None
