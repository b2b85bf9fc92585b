"""`tune_kernel` and `run_kernel`. Their parameters are in Kernel Tuner's order."""

from __future__ import annotations

import contextlib
import inspect
import os
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from warptune._capture import Capture, run_once, tune_on
from warptune._messages import Message, failure, from_values
from warptune._progress import Progress
from warptune._tuning import Search
from warptune._types import InvalidInput
from warptune.functions.version import version_of
from warptune.kernel_tuner._arguments import Arguments
from warptune.kernel_tuner._problem import Launch, Target, query_of, space_of
from warptune.kernel_tuner._results import ERROR, CacheFile, Result, describe, is_mistake, result_of
from warptune.kernel_tuner._search import search_of, sign_of
from warptune.kernel_tuner._space import Point, Space

# Kernel Tuner has no limit on one run, so this one is far above that of `warptune tune`.
_TIMEOUT_S = 120


def _refuse(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value:
            raise InvalidInput(f"{name} is not supported by warptune.kernel_tuner")


def _timeout_s(given: float | None, target: Target) -> float | None:
    return _TIMEOUT_S if given is None and not target.device["emulated"] else given


def tune_kernel(
    kernel_name: str,
    kernel_source: Any,
    problem_size: Any,
    arguments: Sequence[Any],
    tune_params: Mapping[str, Any],
    grid_div_x: Any = None,
    grid_div_y: Any = None,
    grid_div_z: Any = None,
    restrictions: Any = None,
    answer: Sequence[Any] | None = None,
    atol: float = 1e-6,
    verify: Callable[..., Any] | None = None,
    verbose: bool = False,
    lang: str | None = None,
    device: int | str = 0,
    platform: int = 0,
    smem_args: Mapping[str, Any] | None = None,
    cmem_args: Mapping[str, Any] | None = None,
    texmem_args: None = None,
    compiler: None = None,
    compiler_options: Sequence[str] | None = None,
    defines: Mapping[str, Any] | None = None,
    log: None = None,
    iterations: int = 7,
    block_size_names: Sequence[str] | None = None,
    quiet: bool = False,
    strategy: str | None = None,
    strategy_options: Mapping[str, Any] | None = None,
    cache: str | os.PathLike[str] | None = None,
    metrics: Mapping[str, Any] | None = None,
    simulation_mode: None = None,
    parallel: None = None,
    observers: None = None,
    objective: str | None = None,
    objective_higher_is_better: bool | None = None,
    objectives: None = None,
    seed: int | None = None,
    *,
    emulate: bool | str = False,
    retune: bool = False,
    timeout_s: float | None = None,
) -> tuple[list[Result], dict[str, Any]]:
    """Tunes a CUDA or HIP kernel on these arguments. Returns the results and the environment.

    `emulate` is True or an architecture, such as "sm_80", and `device` can be "cpu". `retune`
    measures again what the database has, and `timeout_s` limits one run.
    """
    started = time.perf_counter()
    _refuse(platform=platform, texmem_args=texmem_args, compiler=compiler, log=log)
    _refuse(simulation_mode=simulation_mode, parallel=parallel)
    _refuse(observers=observers, objectives=objectives)
    metrics, objective = metrics or {}, objective or "time"
    sign = sign_of(objective, objective_higher_is_better, metrics)
    search = search_of(strategy, strategy_options)
    space, listed = space_of(tune_params, defines), Arguments(arguments, cmem_args)
    space.restrict(restrictions)
    grid_div = grid_div_x, grid_div_y, grid_div_z
    launch = Launch(space, problem_size, grid_div, block_size_names, smem_args)
    if answer is not None and verify is None:
        listed.set_answers(answer)
    compared = bool(listed.checked(answer)) and (answer is not None or verify is not None)
    if verify is not None and not compared:
        raise InvalidInput("verify gets only the arrays that have an answer, and none has")

    target = Target(lang, device, emulate)
    if not quiet:
        print(f"Using: {target.device['name']}")
    header = {
        "device_name": target.device["name"],
        "kernel_name": kernel_name,
        "problem_size": "callable" if callable(problem_size) else problem_size,
        "objective": objective,
    }
    file = CacheFile(cache, space, header) if cache else None
    results = file.results() if file else {}
    winner, new = None, dict[Point, Result]()
    if _leave_out(results, space, search, launch, target):
        query = query_of(
            *(kernel_name, kernel_source, space, launch, listed, target),
            compiler_options=compiler_options,
            defines=defines,
            compared=compared,
            atol=atol,
            search=search,
        )
        limits = Search(None, None, _timeout_s(timeout_s, target), "", seed, retune)
        request = limits.message() | {"query": query}
        with Progress(kernel_name, shown=False) if quiet else contextlib.nullcontext():
            winner, new = _search(request, space, listed, target, answer, atol, verify)

    # The file's entries come first and stand, unless the configuration has just failed.
    results |= {point: one for point, one in new.items() if point not in results or ERROR in one}
    if search["strategy"] == "exhaustive":
        results = dict(sorted(results.items()))
    passed = {point: result for point, result in results.items() if ERROR not in result}
    for result in passed.values():
        for name, metric in metrics.items():
            result[name] = metric(result) if callable(metric) else eval(metric, dict(result))
    if file:
        file.add(results)

    # A race has compared its winner with the other new ones more closely than their trials could.
    if objective == "time" and sign > 0:
        passed = {p: one for p, one in passed.items() if p == winner or one is not new.get(p)}
    env = _environment(target, problem_size, iterations, compiler_options, list(results.values()))
    best = min(passed, key=lambda point: sign * passed[point][objective], default=None)
    # A cache file does not say what its entries were compared with.
    env |= {
        "verified": compared and best in new,
        "total_time": 1e3 * (time.perf_counter() - started),
    }
    if best is not None:
        env["best_config"] = passed[best]
    _report(list(results.values()), env, list(space.values), list(metrics), quiet, verbose)
    return list(results.values()), env


def _leave_out(
    cached: Mapping[Point, Result],
    space: Space,
    search: dict[str, Any],
    launch: Launch,
    target: Target,
) -> bool:
    """Spares the search what a cache file has. Gives whether anything is left for it to do."""
    if not cached:
        return True
    if search["strategy"] == "auto":  # It needs its own earlier trials, to learn from.
        return search["budget"] is None or search["budget"] > len(cached)
    space.exclude(cached)
    if search["budget"] is not None:
        search["budget"] -= len(cached)
    fitting = (launch.threads(point) <= target.device["max_threads"] for point in space.points())
    return (search["budget"] is None or search["budget"] > 0) and any(fitting)


def _search(
    request: Message,
    space: Space,
    arguments: Arguments,
    target: Target,
    answer: Sequence[Any] | None,
    atol: float,
    verify: Callable[..., Any] | None,
) -> tuple[Point, dict[Point, Result]]:
    """Gives the winner, and the result of each configuration that was tried."""
    with Capture() as capture:

        def judge(ask: Message) -> Message:
            assert verify is not None
            tolerance = {"atol": atol} if "atol" in inspect.signature(verify).parameters else {}
            if verify(answer, arguments.outputs(capture, lambda scalar: None), **tolerance):
                return {}
            return failure("wrong_result", "verify has rejected its outputs")

        arguments.add_to(capture, arguments.checked(answer) if verify else ())
        if verify:
            # Nothing tells all that a function depends on, so none of its verdicts is reused.
            request["retune"] = True
            request["query"]["tag"] = f"verify {version_of(verify, atol)[:8]}"
        found = tune_on(capture, request, None, target.client, judge)["result"]

        results = {}
        for trial in found["trials"]:
            if trial["candidate"] == found["candidate"]:
                trial["timing"] = found["timing"]
            if "failure" in trial:
                trial["failure"]["message"] = capture.reveal(trial["failure"]["message"])
            point = space.point_of(from_values(trial["candidate"]["config"]))
            results[point] = space.config(point) | result_of(trial)
        winner = space.point_of(from_values(found["candidate"]["config"]))
        # An earlier race's winner defends its place without a trial.
        results.setdefault(winner, space.config(winner) | result_of(found))
        return winner, results


def _environment(
    target: Target, problem_size: Any, iterations: int, options: Any, results: list[Result]
) -> dict[str, Any]:
    device = target.device
    parts = ("compile", "verification", "benchmark", "strategy", "framework")
    return {
        "device_name": device["name"],
        "uuid": device["uuid"],
        "compute_capability": str(device["capability"]),
        "toolchain": device["toolchain"],
        "emulated": device["emulated"],
        "problem_size": problem_size,
        "iterations": iterations,
        "compiler_options": list(options or ()),
        **{f"total_{part}_time": sum(r.get(f"{part}_time", 0) for r in results) for part in parts},
    }


def _report(
    results: list[Result],
    env: Mapping[str, Any],
    parameters: list[str],
    metrics: list[str],
    quiet: bool,
    verbose: bool,
) -> None:
    keys = [*parameters, "time", *metrics]
    for result in results:
        if not quiet and (verbose or ERROR not in result):
            print(describe(result, [*keys, "failure"]))
    if mistakes := list(filter(is_mistake, results)):
        first = describe(mistakes[0], [*parameters, "failure"])
        warnings.warn(f"{len(mistakes)} configurations have failed, such as {first}", stacklevel=3)
    if not quiet and "best_config" in env:
        unchecked = "" if env["verified"] else ", whose outputs were not checked"
        emulated = " (emulated times say nothing of speed)" if env["emulated"] else ""
        print(f"The best configuration{unchecked}{emulated}:\n{describe(env['best_config'], keys)}")


def run_kernel(
    kernel_name: str,
    kernel_source: Any,
    problem_size: Any,
    arguments: Sequence[Any],
    params: Mapping[str, Any],
    grid_div_x: Any = None,
    grid_div_y: Any = None,
    grid_div_z: Any = None,
    lang: str | None = None,
    device: int | str = 0,
    platform: int = 0,
    smem_args: Mapping[str, Any] | None = None,
    cmem_args: Mapping[str, Any] | None = None,
    texmem_args: None = None,
    compiler: None = None,
    compiler_options: Sequence[str] | None = None,
    defines: Mapping[str, Any] | None = None,
    block_size_names: Sequence[str] | None = None,
    quiet: bool = False,
    log: None = None,
    *,
    emulate: bool | str = False,
    timeout_s: float | None = None,
) -> list[Any]:
    """Runs one configuration once, on copies. Returns the arguments as the kernel has left them."""
    _refuse(platform=platform, texmem_args=texmem_args, compiler=compiler, log=log)
    space = space_of({name: [value] for name, value in params.items()}, defines)
    listed = Arguments(arguments, cmem_args)
    grid_div = grid_div_x, grid_div_y, grid_div_z
    launch = Launch(space, problem_size, grid_div, block_size_names, smem_args)
    target = Target(lang, device, emulate)
    if not quiet:
        print(f"Using: {target.device['name']}")
    query = query_of(
        *(kernel_name, kernel_source, space, launch, listed, target),
        compiler_options=compiler_options,
        defines=defines,
        compared=True,
    )
    request = Search(timeout_s=_timeout_s(timeout_s, target)).message() | {"query": query}
    with Capture() as capture:
        listed.add_to(capture, listed.checked(None))
        run_once(capture, request, target.client)
        return listed.outputs(capture, lambda scalar: scalar)
