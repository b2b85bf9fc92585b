"""Compiling the configurations that a search asks for, on threads."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass, field
from typing import Any

import triton
from triton.errors import TritonError

from warptune._messages import Message, failure, from_values
from warptune.functions.runner import failure_of
from warptune.triton._configs import Configs
from warptune.triton._kernel import Kernel, Named

_MOST_THREADS = 8  # With more, a search would choose most of its trials before it had seen any.
_WAIT_S = 0.25
_COMPILE_TIMEOUT_S = 120
_MOST_BYTES_TOLD = 1 << 20  # of binaries in one message, unless it has only one


@dataclass
class _Build:
    config: Message
    bound: Named = field(default_factory=dict)
    future: futures.Future[Any] = field(default_factory=futures.Future)
    started: float | None = None
    seconds: float = 0

    def is_overdue(self) -> bool:
        return self.started is not None and time.monotonic() - self.started > _COMPILE_TIMEOUT_S


class Builds:
    """Answers the BUILD asks of one search, inside a `with` block.

    `bind` gives the arguments with which to compile a configuration. `describe` takes the compiled
    kernel and those arguments, and gives what else there is to tell of it.
    """

    def __init__(
        self,
        kernel: Kernel,
        configs: Configs,
        bind: Callable[[triton.Config], Named],
        describe: Callable[[Any, Named], Message],
    ) -> None:
        self._kernel, self._configs, self._bind, self._describe = kernel, configs, bind, describe
        self.threads = min(len(os.sched_getaffinity(0)), _MOST_THREADS)
        self.first_error: BaseException | None = None
        self.any_built = False
        self._untold: list[_Build] = []
        driver = triton.runtime.driver.active
        self._device = driver.get_current_device()
        self._pool = futures.ThreadPoolExecutor(
            self.threads, "warptune compiler", driver.set_current_device, (self._device,)
        )
        # Triton's front end swaps the filters, and on several threads it puts back the wrong ones.
        self._filters = warnings.catch_warnings()

    def __enter__(self) -> Builds:
        # Triton makes these on first use, and threads would race for them.
        _ = self._kernel.jit.cache_key, self._kernel.jit.device_caches[self._device]
        self._filters.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        if kind is None or issubclass(kind, Exception):
            self.finish()
        self._filters.__exit__(None, None, None)

    def start(self, ask: Message) -> None:
        for config in ask["builds"]:
            self._untold.append(build := _Build(config))
            try:
                build.bound = self._bind(self._configs.config(from_values(config["values"])))
            except Exception as error:
                build.future.set_exception(error)
            else:
                build.future = self._pool.submit(self._compile, build)

    def tell(self, ask: Message) -> Message:
        """Of those that have ended."""
        if not ask["builds"]:
            futures.wait([one.future for one in self._untold], _WAIT_S, futures.FIRST_COMPLETED)
        told, size = [], 0
        for build in [one for one in self._untold if one.future.done() or one.is_overdue()]:
            if size > _MOST_BYTES_TOLD:
                break
            self._untold.remove(build)
            outcome = self._outcome(build)
            size += len(outcome.get("program", {}).get("code", ""))
            told.append({"config": build.config, "compile_ms": 1e3 * build.seconds, **outcome})
        return {"built": told}

    def finish(self) -> None:
        """Waits until no thread is at work, unless on a build that is overdue."""
        while busy := [b.future for b in self._untold if not (b.future.done() or b.is_overdue())]:
            futures.wait(busy, _WAIT_S)

    def _compile(self, build: _Build) -> Any:
        build.started = time.monotonic()
        try:
            return self._kernel.compile(build.bound)
        except (SystemError, TritonError) as error:
            # Before Python 3.11.8, `ast.parse` can fail if another thread parses meanwhile.
            if "recursion depth mismatch" not in f"{error} {error.__cause__}":
                raise
            return self._compile(build)
        finally:
            build.seconds = time.monotonic() - build.started

    def _outcome(self, build: _Build) -> Message:
        if not build.future.done():
            return failure("compile_timeout", f"it took over {_COMPILE_TIMEOUT_S} s")
        if (error := build.future.exception()) is None:
            self.any_built = True
            return self._describe(build.future.result(), build.bound)
        if isinstance(error, OSError) or not isinstance(error, Exception):
            raise error  # A full disk is no fault of the configuration's.
        self.first_error = self.first_error or error
        return failure_of(error, "exception" if build.started is None else "compile_error")
