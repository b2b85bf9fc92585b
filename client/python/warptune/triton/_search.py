"""One problem of a Triton kernel: what the service calls it, and where its candidates run."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
import triton
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton.runtime.autotuner import Config

from warptune._capture import Capture
from warptune._client import parse_device
from warptune._messages import Message
from warptune._tuning import Search
from warptune._types import Choice, Error, InvalidInput, KernelError, Tuned
from warptune.functions.problem import Problem, name_of
from warptune.functions.spans import memory_of
from warptune.functions.version import version_of
from warptune.triton import _specialization
from warptune.triton._builds import Builds
from warptune.triton._captured import CannotCapture, CapturedCall
from warptune.triton._configs import Configs, EarlierList, ListedConfigs, SpannedConfigs
from warptune.triton._emulation import emulated_architecture
from warptune.triton._fallback import Unsupported
from warptune.triton._in_process import KernelRunner, has_own_timer
from warptune.triton._kernel import Call, Kernel, Named
from warptune.triton._launches import launches_of
from warptune.triton._options import Options
from warptune.triton._pointers import Reach, reads_addresses
from warptune.triton._source import spell_constant

_EMULATED_TIMEOUT_S = 60
_MOST_ADDED = 20  # A list with more new configurations is searched like any other.


class NoneValid(KernelError):
    """Every configuration that the search tried has failed."""


class _ReadsAddresses(CannotCapture):
    """A build has shown that, so what has been copied is not all that the kernel reaches."""


class KernelProblem:
    def __init__(self, kernel: Kernel, call: Call, options: Options, legal: list[Config]) -> None:
        """`legal` is what pruning has left."""
        self._kernel, self._call, self._options = kernel, call, options
        driver = triton.runtime.driver.active
        self._backend = driver.get_current_target().backend
        if self._backend not in ("cuda", "hip"):
            raise Unsupported(f"warptune has no backend '{self._backend}'")
        self.configs = self._configs(legal)
        key, dtype = self._key()
        # Of the compiler's settings, a change in line information changes no instruction.
        settings = get_cache_invalidating_env_vars().items()
        version = version_of(
            kernel.source.digest,
            [(name, value) for name, value in sorted(settings) if "LINE_INFO" not in name],
            kernel.heuristics,
            (options.reference, options.tolerance, options.versions),
        )
        self._problem = Problem(
            options.name or name_of(kernel.jit.fn),
            self.configs.space,
            {
                "version": version,
                "toolchain": f"triton {triton.__version__}",
                "standard": options.standard,
                "pruned": self.configs.pruned(),
            },
            key,
            dtype,
            parse_device(f"{self._backend}:{driver.get_current_device()}"),
            launches_of(kernel, call, self.configs),
        )

    def look_up(self, *, counted: bool) -> Choice:
        return self._problem.look_up(counted=counted)

    def tune(self, *, only_if_needed: bool) -> Tuned:
        """The caller has the turn. The call's tensors do not change."""
        self._require_copyable()
        problem, search, configs = self._problem, self._options.search, self.configs
        if not isinstance(configs, ListedConfigs):
            return self._search(problem, search, only_if_needed)

        digest = version_of(problem.name, problem.function["version"], problem.key, problem.dtype)
        earlier = EarlierList(digest, configs)
        added = earlier.added()
        if only_if_needed and not search.retune and added is not None and len(added) <= _MOST_ADDED:
            known = self.look_up(counted=False)
            if known.match == "exact":  # So only what is new has to meet the winner.
                kept = [configs.legal[0], configs.config(known.config), *added]
                function = {**problem.function, "pruned": configs.pruned(kept)}
                problem = dataclasses.replace(problem, function=function)
                search = search._replace(strategy="exhaustive", budget=None, time_s=None)
        tuned = self._search(problem, search, only_if_needed)
        earlier.update()
        return tuned

    def _configs(self, legal: list[Config]) -> Configs:
        call, options = self._call, self._options
        if options.space is not None:
            sample = legal or call.tuner.configs
            configs: Configs = SpannedConfigs(options.space, options.constraints, sample)
        elif legal:
            configs = ListedConfigs(call.tuner.configs, legal)
        else:
            raise InvalidInput(f"pruning has left {self._kernel.jit.__name__} no configuration")
        for config in configs.legal:
            if twice := call.named.keys() & config.all_kwargs().keys():
                raise InvalidInput(f"a call cannot set {', '.join(sorted(twice))}, which is tuned")
        return configs

    def _key(self) -> tuple[dict[str, Any], str]:
        """The sizes and options of the problem, and its dtype."""
        call = self._call
        tensors = [one for name in call.tuner.arg_names for one in call.tensors.get(name, ())]
        floats = [tensor for tensor in tensors if tensor.is_floating_point()]
        dtype = _specialization.dtype_name((floats or tensors)[0].dtype) if tensors else ""
        key: dict[str, Any] = {}
        others = {}
        for name, value in (call.named | self._kernel.derive(call.named)).items():
            if name in call.tuner.keys and not call.tensors.get(name):
                key[name] = spell_constant(value)
            elif name not in ("grid", "warmup"):
                others[name] = value
            if name in call.tuner.keys and isinstance(value, torch.Tensor):
                key |= {f"{name}{axis}": size for axis, size in enumerate(value.shape)}
        if text := _specialization.describe(self._kernel.jit, others, dtype):
            key["specialization"] = text
        return key, dtype

    def _require_copyable(self) -> None:
        device = triton.runtime.driver.active.get_active_torch_device()
        for name, value in self._call.named.items():
            tensors = self._call.tensors[name]
            if not tensors and (hasattr(value, "data_ptr") or hasattr(value, "tma_desc_cpu_ptr")):
                raise Unsupported(f"{name} is a {type(value).__name__}, which cannot be copied")
            if any(one.numel() and (one.device != device or not memory_of(one)) for one in tensors):
                raise Unsupported(f"{name} is not plain memory of {device}")

    def _search(self, problem: Problem, search: Search, only_if_needed: bool) -> Tuned:
        if search.timeout_s is None and emulated_architecture():
            search = search._replace(timeout_s=_EMULATED_TIMEOUT_S)

        def run(builds: Builds, respond: Callable[[Message], Message], **more: Any) -> Tuned:
            request = {"only_if_needed": only_if_needed, "build_threads": builds.threads, **more}
            try:
                with builds:
                    return problem.tune(search, respond, **request)
            except Error as error:
                if not str(error).startswith("none of the "):
                    raise
                if builds.any_built or builds.first_error is None:
                    raise NoneValid(str(error)) from None
            raise builds.first_error  # Nothing compiles, so no configuration is at fault.

        if self._can_capture():
            try:
                return self._in_worker(run)
            except (InvalidInput, NoneValid, Unsupported):
                raise
            except (CannotCapture, Error):  # The worker may lack the GPU, memory, or the file.
                pass
        try:
            return self._in_process(run)
        except _ReadsAddresses:
            return self._in_process(run)

    def _can_capture(self) -> bool:
        tuner = self._call.tuner
        has_hooks = (
            tuner.user_defined_pre_hook
            or tuner.user_defined_post_hook
            or self._kernel.jit.pre_run_hooks
            or any(config.pre_hook is not None for config in self.configs.legal)
        )
        needs_caller = has_hooks or has_own_timer(tuner) or self._kernel.reads_addresses
        return self._backend == "cuda" and not needs_caller

    def _in_worker(self, run: Callable[..., Tuned]) -> Tuned:
        kernel, call, options = self._kernel, self._call, self._options

        def describe(compiled: Any, bound: Named) -> Message:
            self._inspect(compiled)
            return captured.program(compiled, bound)

        def respond(ask: Message) -> Message:
            builds.start(ask)
            captured.fill()
            return builds.tell(ask)

        with Capture() as capture:
            tolerance = call.tolerance(kernel, options.tolerance)
            captured = CapturedCall(kernel, call, capture, options.reference, tolerance)
            builds = Builds(kernel, self.configs, lambda c: kernel.bind(call.named, c), describe)
            try:
                return run(builds, respond, capture=capture.message())
            except NoneValid as error:
                raise NoneValid(capture.reveal(str(error))) from None

    def _in_process(self, run: Callable[..., Tuned]) -> Tuned:
        kernel, call, options = self._kernel, self._call, self._options
        reach = Reach(call, follow=kernel.reads_addresses)
        tolerance = call.tolerance(kernel, options.tolerance)
        runner = KernelRunner(call, self.configs, reach, options.reference, tolerance)

        def describe(compiled: Any, _: Named) -> Message:
            self._inspect(compiled)
            return {}

        def respond(ask: Message) -> Message:
            runner.allocate()
            if ask["kind"] == "BUILD":
                builds.start(ask)
                return builds.tell(ask)
            if ask["kind"] == "TIME":
                builds.finish()  # A compiler that took the interpreter would delay the launch.
            return runner(ask)

        builds = Builds(
            kernel, self.configs, lambda c: kernel.bind(runner.prepared(c), c), describe
        )
        try:
            return run(builds, respond)
        except NoneValid:
            if runner.any_returned or runner.first_error is None:
                raise
        raise runner.first_error

    def _inspect(self, compiled: Any) -> None:
        """Each build is inspected before it can run."""
        if reads_addresses(compiled) and not self._kernel.reads_addresses:
            self._kernel.reads_addresses = True
            raise _ReadsAddresses
