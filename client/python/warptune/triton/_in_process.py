"""Running a kernel's candidates in this process, on copies of the call's tensors."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import triton
from triton.runtime.autotuner import Autotuner, Config

from warptune._messages import Message
from warptune.functions.comparison import Tolerance
from warptune.functions.runner import Runner
from warptune.triton._arguments import Tensors
from warptune.triton._configs import Configs, Settings
from warptune.triton._kernel import Call, Named
from warptune.triton._pointers import Reach


def has_own_timer(tuner: Autotuner) -> bool:
    """Whether the user has given `do_bench`, or a subclass times in a way of its own."""
    timer = vars(tuner).get("_do_bench", vars(tuner).get("do_bench"))
    is_tritons = timer is None or str(getattr(timer, "__module__", "")).startswith("triton.")
    return not is_tritons or type(tuner)._bench is not Autotuner._bench


class KernelRunner(Runner):
    """Answers the asks to run and to time, with the hooks around each run as Triton has them."""

    def __init__(
        self,
        call: Call,
        configs: Configs,
        reach: Reach,
        reference: Callable[..., Any] | None,
        tolerance: Tolerance,
    ) -> None:
        def run_reference(twins: Tensors) -> None:
            assert reference is not None
            call.run_reference(reference, self._named(twins))

        checked = None if reference is None else run_reference
        super().__init__(configs.space, self._check, reach.tensors, checked, None, tolerance)
        self._call, self._configs, self._reach = call, configs, reach
        self._after_outputs: Callable[[], Any] | None = None
        self._own_times: dict[tuple[Any, ...], float] = {}

    def __call__(self, ask: Message) -> Message:
        told = super().__call__(ask)
        self._undo()
        return told

    def allocate(self) -> None:
        """Makes the copies now, so that no candidate is blamed for a lack of memory."""
        _ = self._copies

    def _fresh(self) -> Named:
        return self._named(self._copies.fresh(quickly=True))

    def prepared(self, config: Config) -> Named:
        """Arguments to compile for. A configuration's hook may shape a descriptor among them."""
        if config.pre_hook is None:
            return self._call.named
        named = self._fresh()
        config.pre_hook({**named, **config.all_kwargs()})
        return named

    def _undo(self) -> None:
        """Calls `post_hook` for the last run. It has had to wait until the outputs were read."""
        if (hook := self._after_outputs) is not None:
            self._after_outputs = None
            hook()

    def _named(self, twins: Tensors) -> Named:
        self._call.zero(twins)
        return self._reach.arguments(twins)

    def _check(self, twins: Tensors, settings: Settings) -> None:
        with self._launcher(self._named(twins), self._configs.config(settings)) as launch:
            launch()

    @contextmanager
    def _launcher(self, named: Named, config: Config) -> Iterator[Callable[[], None]]:
        tuner, settings = self._call.tuner, config.all_kwargs()
        hooked = {**named, **settings}

        def launch() -> None:
            if config.pre_hook is not None:
                config.pre_hook(hooked)
            if tuner.user_defined_pre_hook:
                tuner.pre_hook(hooked)
            self._call.pass_to(tuner.fn.run, named, **settings)

        try:
            yield launch
        except Exception as error:
            if tuner.user_defined_post_hook:
                tuner.post_hook(hooked, exception=error)
            raise
        if tuner.user_defined_post_hook:
            self._after_outputs = functools.partial(tuner.post_hook, hooked, exception=None)

    def _time(self, settings: Settings) -> float:
        config = self._configs.config(settings)
        if has_own_timer(self._call.tuner):
            return self._own_time(tuple(settings.values()), config)
        driver = triton.runtime.driver.active
        device = driver.get_device_interface()
        start, end = device.Event(enable_timing=True), device.Event(enable_timing=True)
        with self._launcher(self._fresh(), config) as launch:
            # The device is busy with the flushes while the host queues the launch behind them.
            for _ in range(2):
                driver.clear_cache(self._flush_buffer)
            start.record()
            launch()
            end.record()
            device.synchronize()
        self._undo()
        return float(start.elapsed_time(end)) * 1e-3

    def _own_time(self, identity: tuple[Any, ...], config: Config) -> float:
        """Such a timer takes all the samples that it wants, so it is asked only once."""
        if identity not in self._own_times:
            named = self._fresh()
            tuner = copy.copy(self._call.tuner)
            tuner.nargs = named
            times_ms = self._call.pass_to(tuner._bench, named, config=config)
            median_ms = times_ms[0] if isinstance(times_ms, list | tuple) else times_ms
            self._own_times[identity] = float(median_ms) * 1e-3
        if not self._own_times[identity] < float("inf"):
            raise RuntimeError("the timer has refused the configuration")
        return self._own_times[identity]

    @functools.cached_property
    def _flush_buffer(self) -> Any:
        return triton.runtime.driver.active.get_empty_cache_for_benchmark()
