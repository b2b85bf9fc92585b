"""Which configuration a call of a Triton kernel runs, and when it has to search for one."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import triton
from triton.runtime.autotuner import Autotuner, Config

from warptune._client import answers_of, is_lookup_only
from warptune._types import Unavailable
from warptune.functions import turns
from warptune.functions.frameworks import is_recording
from warptune.triton._fallback import report
from warptune.triton._kernel import DOES_NOT_FIT, Call, Kernel
from warptune.triton._options import Options
from warptune.triton._search import KernelProblem
from warptune.triton._specialization import make_identifier

_KEPT_ANSWERS = 65536
_RETRY_DAEMON_S = 300
_STAND_INS = object()  # marks the answers for calls that could not tune


class Decision(NamedTuple):
    configs: list[Config]  # The first that fits the device is to run.
    lasts: bool  # or else it stands in for this call only
    is_new: bool = False  # Triton's tuner would have tuned for this call.


class Choices:
    """What this process knows of one autotuned kernel."""

    def __init__(self, tuner: Autotuner) -> None:
        self.answers = answers_of(self)
        self._kernel = Kernel(tuner)
        self._options: Options = tuner._warptune_options
        self._ours: dict[Hashable, Config] = {}  # what we have put in the tuner's `cache`
        self._first_legal: dict[Hashable, list[Config]] = {}  # by the keys of that `cache`
        identify = make_identifier(self._kernel.jit, tuner.keys)
        self.identify = _on_each_device(_with_heuristics(identify, self._kernel))

    def problem(self, call: Call) -> KernelProblem:
        return KernelProblem(self._kernel, call, self._options, self._legal(call))

    def _legal(self, call: Call) -> list[Config]:
        """Triton prunes for the first call of a key, and a program may count on that.

        A later call can be a new problem here. Pruning may read arguments that no problem covers,
        so the call's winner has to suit the first call too.
        """
        if self._options.space is not None:
            with contextlib.suppress(triton.TritonError):  # The space may have what it lacks.
                return call.pruned_configs()
            return []
        legal, key = call.pruned_configs(), call.triton_key()
        if not call.tuner.early_config_prune:
            return legal
        if key not in call.tuner.cache or key not in self._first_legal:
            self._first_legal[key] = legal
        first = [config.all_kwargs() for config in self._first_legal[key]]
        return [config for config in legal if config.all_kwargs() in first] or legal

    def decide(self, call: Call) -> Decision | None:
        """None if the call has to be tuned, and there is no daemon."""
        key, cache, identity = call.triton_key(), call.tuner.cache, self._identity(call)
        is_new = key not in cache
        # A library may have put its own choice there, or Triton's tuner has.
        if not is_new and cache[key] is not self._ours.get(key):
            return Decision([cache[key]], lasts=True)
        known = self.answers.get(identity)
        if known is not None and not is_new and known[3] is cache[key]:
            return Decision([known[0]], lasts=True)
        stand_ins = self.answers.get((_STAND_INS, identity))
        if stand_ins is not None and not self._may_tune(call, stand_ins[0]):
            return Decision(stand_ins, lasts=False)

        problem = self.problem(call)
        legal = problem.configs.legal
        if len(legal) == 1 and self._options.space is None and self._options.reference is None:
            return Decision(legal, lasts=True, is_new=is_new and self._may_tune(call, legal[0]))
        if not self._may_tune(call, legal[0]):
            stand_ins = self.answers[_STAND_INS, identity] = self._best_known(problem)
            return Decision(stand_ins, lasts=False)
        if is_lookup_only():
            return Decision(self._best_known(problem), lasts=True, is_new=is_new)
        with turns.take() as taken:
            if taken:
                config = self._tune(call, problem)
                return config and Decision([config], lasts=True, is_new=is_new)
        if (stand_ins := turns.stand_ins().get((self, identity))) is None:
            stand_ins = turns.stand_ins()[self, identity] = self._best_known(problem, counted=False)
        return Decision(stand_ins, lasts=False)

    def launch(self, call: Call, decision: Decision) -> Any:
        tuner = call.tuner
        for config in decision.configs:
            tuner.best_config = config
            # Triton does this once it has tuned. It must not depend on what other processes knew.
            if decision.is_new:
                tuner.pre_hook({**call.named, **config.all_kwargs()}, reset_only=True)
            try:
                launched = call.launch(config, call.named)
                break
            except DOES_NOT_FIT:
                if config is decision.configs[-1]:
                    raise
        if decision.lasts:
            if len(self.answers) >= _KEPT_ANSWERS:
                self.answers.clear()
            if (key := call.triton_key()) not in tuner.cache:
                self._ours[key] = tuner.cache[key] = config
            answer = config, config.all_kwargs(), key, tuner.cache[key]
            self.answers[self._identity(call)] = answer
        return launched

    def _identity(self, call: Call) -> Hashable:
        identity = call.pass_to(self.identify, call.named)
        try:
            hash(identity)
        except TypeError:  # Some releases take such constants.
            return repr(identity)
        return identity  # type: ignore[no-any-return]

    def _may_tune(self, call: Call, config: Config) -> bool:
        if call.named.get("warmup") or is_recording([t for s in call.tensors.values() for t in s]):
            return False
        if triton.runtime.driver.active.get_device_interface().is_current_stream_capturing():
            return False
        return not call.is_empty(self._kernel, config)

    def _best_known(self, problem: KernelProblem, *, counted: bool = True) -> list[Config]:
        """One that is lent may not fit, so the others follow it."""
        choice = _ask_daemon(lambda: problem.look_up(counted=counted))
        best = [] if choice is None else [problem.configs.config(choice.config)]
        return best + [one for one in problem.configs.legal if not any(one is b for b in best)]

    def _tune(self, call: Call, problem: KernelProblem) -> Config | None:
        tuner, start = call.tuner, time.monotonic()
        if (tuned := _ask_daemon(lambda: problem.tune(only_if_needed=True))) is None:
            return None
        options = self._options
        if not tuned.verified and options.verify and not options.is_patched:
            unverified = f"the winner of {options.name or tuner.base_fn.__name__} is unverified"
            report(
                f"{unverified} for the key {call.triton_key()}, since too few configurations ran "
                "and gave the same outputs; give reference=, or verify=False if the outputs "
                "depend on the configuration",
                topic=unverified,
            )
        config = problem.configs.config(tuned.config)
        tuner.bench_time = time.monotonic() - start
        tuner.configs_timings = {config: [tuned.time_us * 1e-3] * 3}
        if os.environ.get("TRITON_PRINT_AUTOTUNING", "").lower() in ("1", "true", "on", "yes"):
            print(
                f"Triton autotuning for function {tuner.base_fn.__name__} with key "
                f"{call.triton_key()} finished after {tuner.bench_time:.2f}s, and warptune tried "
                f"{tuned.evaluated} configurations; best config selected: {config};"
            )
        return config


def _ask_daemon(ask: Callable[[], Any]) -> Any:
    """None if it cannot be reached. Each attempt may take seconds, so they are spaced out."""
    known = answers_of(_ask_daemon)
    if time.monotonic() < known.get("unreachable until", 0):
        return None
    try:
        return ask()
    except Unavailable as error:
        known["unreachable until"] = time.monotonic() + _RETRY_DAEMON_S
        report(f"without a daemon, Triton's own tuner takes over: {error}", topic="daemon")
        return None


def _with_heuristics(identify: Callable[..., Hashable], kernel: Kernel) -> Callable[..., Hashable]:
    """What heuristics below the tuner compute is specialized on like any argument."""
    if not kernel.heuristics:
        return identify
    names, derive = kernel.jit.arg_names, kernel.derive

    def identify_all(*args: Any, **kwargs: Any) -> Hashable:
        derived = derive(dict(zip(names, args, strict=False), **kwargs))
        return identify(*args, **(kwargs | derived))

    return identify_all


def _on_each_device(identify: Callable[..., Hashable]) -> Callable[..., Hashable]:
    """Asking for the current device takes time, so it counts only if the devices are unlike."""
    driver = triton.runtime.driver.active
    devices = driver.get_device_interface()
    if len({devices.get_device_name(index) for index in range(devices.device_count())}) < 2:
        return identify
    return lambda *args, **kwargs: (driver.get_current_device(), identify(*args, **kwargs))
