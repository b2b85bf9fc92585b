"""A list of configurations that stands for a space where warptune has no say.

`torch.compile` tunes a kernel's list itself, and so does Triton if there is no daemon.
"""

from __future__ import annotations

import builtins
import functools
import itertools
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import triton

from warptune._types import InvalidInput
from warptune.functions.space import Space

LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")

_SIZE, _MOST_DRAWS = 16, 2000
_BUILTINS = ("min", "max", "abs", "pow", "round", "range", "list", "set", "len", "sum", "all")
_FUNCTIONS = {name: getattr(builtins, name) for name in (*_BUILTINS, "any", "bool", "int", "float")}
_FUNCTIONS["ceil_div"] = lambda a, b: -(-a // b)


def config_of(settings: Mapping[str, Any]) -> triton.Config:
    constants = {name: value for name, value in settings.items() if name not in LAUNCH_OPTIONS}
    options = {name: value for name, value in settings.items() if name in LAUNCH_OPTIONS}
    return triton.Config(constants, **options)


def sample_of(
    space: Mapping[str, Any], constraints: Sequence[str]
) -> tuple[list[triton.Config], dict[str, Any] | None]:
    """The `configs` and `prune_configs_by` of Triton's decorator. There are at least two."""
    if not isinstance(space, Mapping):
        raise InvalidInput("a space gives each name its values, as in {'BLOCK': [64, 128]}")
    Space(dict.fromkeys(space, ()), constraints)
    for name, values in space.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise InvalidInput(f"space: {name} needs a list of values, not {values!r}")
    try:
        rules = [compile(text.strip(), "constraints", "eval") for text in constraints]
    except SyntaxError as error:
        raise InvalidInput(f"constraints: {error.text!r} is no expression") from None

    choose = random.Random(0).choice
    draws = ({name: choose(values) for name, values in space.items()} for _ in range(_MOST_DRAWS))
    default = {name: values[0] for name, values in space.items()}
    found: list[dict[str, Any]] = []
    for settings in itertools.chain([default], draws):
        if settings not in found and _may_hold(rules, settings):
            found.append(settings)
        if len(found) == _SIZE:
            break
    configs = [config_of(settings) for settings in found or [default]]
    names = {name for rule in rules for name in rule.co_names}
    if len(found) > 1 and names <= space.keys() | _FUNCTIONS.keys():
        return configs, None
    # A lone configuration would be neither pruned nor tuned.
    pruning = {"early_config_prune": functools.partial(_prune, rules)}
    return configs * 2 if len(configs) == 1 else configs, pruning


def _prune(rules: Any, configs: Any, arguments: Any, /, **keywords: Any) -> list[triton.Config]:
    named = {**arguments, **keywords}
    return [config for config in configs if _may_hold(rules, {**named, **config.all_kwargs()})]


def _may_hold(rules: Iterable[Any], names: Mapping[str, Any]) -> bool:
    for rule in rules:
        try:
            if not eval(rule, {"__builtins__": _FUNCTIONS, **names}):
                return False
        except NameError:  # It depends on the call, or on the device.
            continue
        except (ArithmeticError, LookupError, TypeError):  # The daemon will say what is wrong.
            return False
    return True
