"""Runs warptune beside PyTorch. Each suite in this folder is a program that calls `main()`.

For each case it tunes briefly, checks the result, and lets the contenders take turns. It prints a
table, and JSON on standard output.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from timing import Call, keep_freed_memory, take_turns

import warptune

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


@dataclass
class Contest:
    """Calls on the same operands. A peer that raises is named as unavailable."""

    ours: Call
    peers: dict[str, Call]  # The ratio is to the fastest of these.
    check: Callable[[Any], object]  # Takes our result, and raises if it is wrong.
    others: dict[str, Call] = field(default_factory=dict)  # Each gets a ratio of its own.


@dataclass
class Case:
    group: str  # Each has a geometric mean.
    name: str
    prepare: Callable[[], Contest]


def _ratio(theirs: Sequence[float], ours: Sequence[float]) -> float:
    return statistics.median(a / b for a, b in zip(theirs, ours, strict=True))


def _run(case: Case, args: argparse.Namespace) -> dict[str, Any]:
    torch.compiler.reset()  # Or cases that share a function would use up its recompilations.
    contest = case.prepare()
    result: dict[str, Any] = {}
    if args.tune > 0:
        with warptune.tuning(time_s=args.tune, budget=args.budget, only_new=True) as tuned:
            contest.ours()
        result["tuned"] = [{"kernel": one.kernel, "config": one.config} for one in tuned]
    with warptune.best_kernels():
        contest.check(contest.ours())

    calls = {"warptune": contest.ours}
    for name, call in (contest.peers | contest.others).items():
        try:
            call()
            calls[name] = call
        except Exception as error:  # A backend can refuse in any way.
            result.setdefault("unavailable", {})[name] = f"{type(error).__name__}: {error}"[:300]
    if args.prepare:
        return result

    times = take_turns(calls, args.device, args.time)
    ratios = {name: _ratio(times[name], times["warptune"]) for name in calls if name != "warptune"}
    result |= {
        "time_us": {name: statistics.median(times[name]) for name in calls},
        "ratios": ratios,
    }
    if ranked := [ratios[name] for name in contest.peers if name in ratios]:
        result["ratio"] = min(ranked)
    return result


def _row(result: dict[str, Any]) -> str:
    cells = [f"{result['group']} {result['name']}".ljust(62)]
    cells += [f"{name} {time_us:.1f} us" for name, time_us in result.get("time_us", {}).items()]
    cells += [f"no {name}" for name in result.get("unavailable", {})]
    if "ratio" in result:
        cells.append(f"ratio {result['ratio']:.2f}")
    return " | ".join([*cells, *([result["error"]] if "error" in result else [])])


def _means(results: Sequence[dict[str, Any]]) -> dict[str, float]:
    groups: dict[str, list[float]] = {}
    for result in results:
        for group in (result["group"], "all") if "ratio" in result else ():
            groups.setdefault(group, []).append(result["ratio"])
    order = sorted(groups, key=lambda group: group == "all")
    return {group: statistics.geometric_mean(groups[group]) for group in order}


def _parse(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("words", nargs="*", help="run the cases whose 'GROUP NAME' holds any of these")
    add("--device", type=torch.device, default=torch.device("cpu"), help="cpu or cuda:N")
    add("--tune", type=float, default=3, metavar="S", help="for each new problem; 0 does not tune")
    add("--budget", type=int, metavar="N", help="the most configurations to try for one")
    add("--time", type=float, default=1, metavar="S", help="of turns, for each case")
    add("--limit", type=float, metavar="S", help="start no case after this long")
    add("--prepare", action="store_true", help="tune, compile and check, but time nothing")
    add("--journal", type=argparse.FileType("a"), help="gets a line of JSON as each case ends")
    add("--skip", type=int, default=0, metavar="N", help="leave out the first N of the cases")
    add("--rehearse", action="store_true", help="run the GPU's cases, kept small, on the CPU")
    args = parser.parse_args()
    if args.rehearse and args.device.type != "cpu":
        parser.error("a rehearsal runs on the CPU")
    return args


def main(description: str | None, suite: Callable[[torch.device, bool], Iterable[Case]]) -> int:
    """Returns the exit status: 1 if a case failed, and 2 if none was chosen.

    `suite` takes the device, and whether this is a rehearsal.
    """
    args, started = _parse(description), time.monotonic()
    keep_freed_memory()
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    on_cpu = args.device.type == "cpu"
    if not on_cpu:
        torch.cuda.set_device(args.device.index or 0)
    if args.rehearse:  # Inductor's code for a CPU is slow to build, and is not a GPU's.
        torch.compiler.set_stance(force_backend="eager")

    cases = {f"{case.group} {case.name}": case for case in suite(args.device, args.rehearse)}
    chosen = [title for title in cases if any(word in title for word in args.words or [""])]
    if not chosen:
        print(f"no case holds any of {args.words}", file=sys.stderr)
        return 2

    results, not_reached = [], []
    for title in chosen[args.skip :]:
        case = cases[title]
        if args.limit is not None and time.monotonic() - started > args.limit:
            not_reached.append(title)
            continue
        try:
            outcome = _run(case, args)
        except Exception as error:  # One case must not cost the others their turn.
            outcome = {"error": f"{type(error).__name__}: {error}"[:600]}
        results.append({"group": case.group, "name": case.name, **outcome})
        print(_row(results[-1]), file=sys.stderr)
        if args.journal:
            print(json.dumps(results[-1]), file=args.journal, flush=True)

    means = _means(results)
    for group, mean in means.items():
        print(f"geometric mean, {group}: {mean:.2f}", file=sys.stderr)
    device = f"{torch.get_num_threads()} CPU threads" if on_cpu else torch.cuda.get_device_name()
    report = {"device": device, "torch": torch.__version__, "geometric_means": means}
    print(json.dumps(report | {"cases": results, "not_reached": not_reached}, indent=1))
    return int(any("error" in result for result in results))
