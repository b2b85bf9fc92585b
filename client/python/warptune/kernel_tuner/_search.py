"""Kernel Tuner's strategies and objectives, as warptune's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from warptune._types import InvalidInput

# warptune's own search stands in for each of these.
_OPTIMIZERS = (
    *("adaptive_tabu_greywolf", "basinhopping", "bayes_opt", "diff_evo", "dual_annealing"),
    *("firefly_algorithm", "genetic_algorithm", "greedy_ils", "greedy_mls", "hybrid_vndx"),
    *("minimize", "mls", "ordered_greedy_mls", "pso", "pyatf_strategies", "simulated_annealing"),
    *("skopt", "auto"),
)
_STRATEGIES = {"brute_force": "exhaustive", "random_sample": "random"}
_STRATEGIES |= dict.fromkeys(_OPTIMIZERS, "auto")
_USUAL_EVALUATIONS = 100
_USUAL_FRACTION = 0.1


def search_of(strategy: Any, options: Mapping[str, Any] | None) -> dict[str, Any]:
    """A manifest's `search`."""
    name = strategy or "brute_force"
    if not isinstance(name, str) or name not in _STRATEGIES:
        raise InvalidInput(
            f"strategy={name!r} is not supported; choose from {', '.join(_STRATEGIES)}"
        )
    options = dict(options or {})
    search = {
        "strategy": _STRATEGIES[name],
        "budget": options.pop("max_fevals", None),
        "time_s": options.pop("time_limit", None),
    }
    if name == "random_sample":
        fraction = options.pop("fraction", _USUAL_FRACTION)
        search["fraction"] = fraction if search["budget"] is None else None
    elif name in _OPTIMIZERS and search["budget"] is None and search["time_s"] is None:
        search["budget"] = _USUAL_EVALUATIONS
    for key in options:
        raise InvalidInput(
            f"strategy_options['{key}'] is not supported; warptune's search takes only "
            "max_fevals and time_limit"
        )
    for key, name in [("budget", "max_fevals"), ("time_s", "time_limit"), ("fraction", "fraction")]:
        if search.get(key) is not None and not search[key] > 0:
            raise InvalidInput(f"strategy_options['{name}'] must be positive")
    return search


def sign_of(objective: Any, higher_is_better: Any, metrics: Mapping[str, Any]) -> int:
    """What to multiply the objective by, so that the least is the best."""
    if not isinstance(objective, str) or objective not in ("time", *metrics):
        raise InvalidInput(f"objective={objective!r} is not supported; give 'time' or a metric")
    if higher_is_better is None:
        higher_is_better = objective == "fitness" or objective.endswith("/s")
        if not higher_is_better and objective not in ("time", "cost", "loss"):
            raise InvalidInput(f"give objective_higher_is_better for '{objective}'")
    return -1 if higher_is_better else 1
