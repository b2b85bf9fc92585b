"""Running every configuration of each autotuned kernel, in place of tuning it."""

from __future__ import annotations

import copy
import functools
import inspect
import os
import traceback
from collections.abc import Callable, Hashable
from typing import Any

import triton
from triton.runtime.autotuner import Autotuner, Config

from warptune._types import KernelError, KernelHang
from warptune.functions.comparison import Outputs, Tolerance
from warptune.triton._arguments import ArgumentCopies, tensors_in
from warptune.triton._check_report import CheckedCall, Fault
from warptune.triton._host_memory import IndirectWrites
from warptune.triton._kernel import DOES_NOT_FIT, Call


def check_autotuners(tolerance: Tolerance, report: Callable[[CheckedCall], None]) -> None:
    """Takes over each `Autotuner` that is made from now on, whatever its class overrides."""

    def new(cls: type[Any], *_: Any, **__: Any) -> Any:
        tuner = object.__new__(cls)
        tuner.run = _Checker(tuner, tolerance, report)
        return tuner

    Autotuner.__new__ = staticmethod(new)


class _Call(Call):
    def configs(self) -> list[Config]:
        return list(self.tuner.configs) if len(self.tuner.configs) == 1 else self.pruned_configs()

    def run(self, config: Config, named: dict[str, Any]) -> Any:
        """Through the tuner's own `run`, which has nothing to tune if there is one choice."""
        single = copy.copy(self.tuner)
        single.configs, single.cache = [config], {}
        return self.pass_to(functools.partial(type(single).run, single), named)

    def describe(self) -> str:
        """The tensors' shapes, and all else but the numbers that are neither keys nor constants."""
        kernel = self.tuner.fn
        while not isinstance(kernel, triton.JITFunction):
            kernel = kernel.fn
        parts = []
        for parameter in kernel.params:
            value = self.named.get(parameter.name, inspect.Parameter.empty)
            matters = parameter.is_constexpr or parameter.name in self.tuner.keys
            if tensors := tensors_in(value):
                shapes = (f"{each.dtype}{list(each.shape)}" for each in tensors)
                parts.append(f"{parameter.name}={' '.join(shapes).replace('torch.', '')}")
            elif value is not inspect.Parameter.empty and (matters or value is None):
                parts.append(f"{parameter.name}={value}")
        return ", ".join(parts)


class _Checker:
    """Stands in for one tuner's `run`."""

    def __init__(
        self, tuner: Autotuner, tolerance: Tolerance, report: Callable[[CheckedCall], None]
    ) -> None:
        self._tuner = tuner
        self._tolerance = tolerance
        self._report = report
        self._sound: dict[str, Config] = {}  # By the description of a call.
        self._tuning_keys: set[Hashable] = set()

    def __call__(self, *positional: Any, **keywords: Any) -> Any:
        tuner = self._tuner
        call = _Call(tuner, positional, keywords)
        if keywords.get("warmup"):  # It only compiles.
            return call.run(call.configs()[0], call.named)
        if (description := call.describe()) not in self._sound:
            self._sound[description] = self._check(call, description)
        tuner.best_config = config = self._sound[description]
        if len(tuner.configs) > 1 and (key := call.triton_key()) not in self._tuning_keys:
            self._tuning_keys.add(key)  # Triton does this after it has tuned, and only then.
            tuner.pre_hook({**call.named, **config.all_kwargs()}, reset_only=True)
        return call.run(config, call.named)

    def _check(self, call: _Call, description: str) -> Config:
        """Reports on the call, and returns the configuration that the program goes on with."""
        configs, copies = call.configs(), ArgumentCopies(call.named)
        groups: list[tuple[Outputs, list[Config]]] = []  # Of those that agree.
        faults, unfit = [], 0
        for config in configs:
            try:
                outputs = _try(call, config, copies)
            except DOES_NOT_FIT:
                unfit += 1
                continue
            except Exception as error:
                verdict = "hangs" if isinstance(error, KernelHang) else "fails"
                faults.append(Fault(_name(config), verdict, _explain(error)))
                if not _device_is_sound():
                    break
                continue
            agreeing = (all for one, all in groups if not outputs.difference(one, self._tolerance))
            if (group := next(agreeing, None)) is None:
                groups.append((outputs, [config]))
            else:
                group.append(config)

        groups.sort(key=lambda group: -len(group[1]))
        faults += self._dissent(groups)
        if unfit == len(configs):
            faults.append(Fault("every configuration", "fails", "none fits the device"))
        code = call.tuner.base_fn.__code__
        place = f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}"
        self._report(CheckedCall(code.co_name, place, description, len(configs), unfit, faults))
        return groups[0][1][0] if groups else configs[0]

    def _dissent(self, groups: list[tuple[Outputs, list[Config]]]) -> list[Fault]:
        """`groups` has the largest first."""
        if len(groups) < 2:
            return []
        (usual, majority), *others = groups
        voters = sum(len(configs) for _, configs in groups)
        if 2 * len(majority) > voters:
            verdict = "disagrees with most others"
        else:
            verdict = f"disagrees with {_name(majority[0])}, and no result has a majority"
        return [
            Fault(_name(config), verdict, str(outputs.difference(usual, self._tolerance)))
            for outputs, configs in others
            for config in configs
        ]


def _try(call: _Call, config: Config, copies: ArgumentCopies) -> Outputs:
    """Runs it on fresh copies, between the hooks that Triton's tuner would call."""
    tuner, named = call.tuner, copies.fresh()
    hooked = {**named, **config.all_kwargs()}
    bare = copy.copy(config)
    bare.pre_hook = None
    if config.pre_hook is not None:
        config.pre_hook(hooked)
    if tunes := len(tuner.configs) > 1:
        tuner.pre_hook(hooked)
    after = functools.partial(tuner.post_hook, hooked) if tunes else lambda exception: None
    with IndirectWrites() as indirect:
        try:
            call.run(bare, named)
            triton.runtime.driver.active.get_device_interface().synchronize()
        except Exception as error:
            after(exception=error)
            raise
        outputs = copies.outputs({"the memory behind a pointer": indirect.tensors()})
    after(exception=None)  # It undoes the run for the arguments in `restore_value`.
    return outputs


def _device_is_sound() -> bool:
    """A real GPU's fault lasts as long as the process."""
    try:
        triton.runtime.driver.active.get_device_interface().synchronize()
    except RuntimeError:
        return False
    return True


def _name(config: Config) -> str:
    options = {name: value for name, value in config.all_kwargs().items() if value}
    return " ".join(f"{name}={value}" for name, value in (config.kwargs | options).items())


def _explain(error: Exception) -> str:
    if isinstance(error, KernelError):
        return str(error)
    text = "".join(traceback.format_exception_only(error)).strip()
    root: BaseException = error
    while root.__cause__ is not None:  # Triton wraps an error once for each function that it is in.
        root = root.__cause__
    return text if str(root) in text else f"{text}\n{root}"
