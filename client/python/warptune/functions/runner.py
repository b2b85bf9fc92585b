"""Runs a function's candidates in this process, as the service asks."""

from __future__ import annotations

import functools
import os
import time
import traceback
from collections.abc import Callable
from typing import Any, TypeAlias

from warptune._messages import Message, failure, from_values
from warptune._types import InvalidInput
from warptune.functions.comparison import Outputs, Tolerance
from warptune.functions.copies import Copies
from warptune.functions.frameworks import same_random_numbers, wait_for
from warptune.functions.nests import arrays_in, find_iterator
from warptune.functions.space import Config, Space

Arguments: TypeAlias = dict[str, Any]  # by name
Measure: TypeAlias = Callable[[Callable[[], Any]], float]  # gives the seconds that one run takes


def failure_of(error: Exception, kind: str = "exception") -> Message:
    """Its text may show the caller's data, so only its type and its place are told."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        kind = "out_of_memory"
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {os.path.basename(frames[-1].filename)}:{frames[-1].lineno}" if frames else ""
    return failure(kind, type(error).__name__ + place)


class Runner:
    """Answers the asks of one search. Nothing is copied or run until the first."""

    def __init__(
        self,
        space: Space,
        run: Callable[[Arguments, Config], Any],
        arguments: Arguments,
        reference: Callable[[Arguments], Any] | None,
        measure: Measure | None,
        tolerance: Tolerance,
    ) -> None:
        self._space, self._run, self._arguments = space, run, arguments
        self._reference, self._measure, self._tolerance = reference, measure, tolerance
        self._right: Outputs | None = None
        self.first_error: Exception | None = None  # that a candidate raised
        self.any_returned = False

    def __call__(self, ask: Message) -> Message:
        if self._reference is not None and self._right is None:
            self._right = Outputs.of(self._copies, *self._run_once(self._reference))
        config = self._space.config(from_values(ask["config"]["values"]))
        copies = self._copies  # A lack of memory for them is no candidate's fault.
        try:
            if ask["kind"] == "TIME":
                with same_random_numbers():
                    times = [self._time(config) for _ in range(ask["runs"])]
            else:
                arguments, result = self._run_once(lambda fresh: self._run(fresh, config))
        except Exception as error:
            return self._blame(error)
        self.any_returned = True
        if ask["kind"] == "TIME":
            return {"times_us": [_in_microseconds(one) for one in times]}
        if find_iterator({"result": result}):
            raise InvalidInput(
                "a tuned function has to do its work, so it cannot return an iterator"
            )
        outputs = Outputs.of(copies, arguments, result)
        if ask["kind"] == "LEARN" or self._right is None:
            self._right = outputs
        elif difference := outputs.difference(self._right, self._tolerance):
            return failure("wrong_result", difference)
        return {}

    @functools.cached_property
    def _copies(self) -> Copies:
        return Copies(self._arguments)

    def _run_once(self, run: Callable[[Arguments], Any]) -> tuple[Arguments, Any]:
        arguments = self._copies.fresh()
        with same_random_numbers():
            result = run(arguments)
        wait_for(arrays_in((arguments, result)))
        return arguments, result

    def _time(self, config: Config) -> Any:
        arguments = self._copies.fresh(quickly=True)
        arrays = arrays_in(arguments)
        wait_for(arrays)
        if self._measure is not None:
            return self._measure(lambda: self._run(arguments, config))
        start = time.perf_counter()
        result = self._run(arguments, config)
        returned = time.perf_counter()
        # The time that it takes to find the arrays counts only if a device is still at work.
        is_queued = wait_for(arrays + arrays_in(result))
        return (time.perf_counter() if is_queued else returned) - start

    def _blame(self, error: Exception) -> Message:
        self.first_error = self.first_error or error
        try:
            wait_for(arrays_in(self._arguments))
        except Exception:  # A GPU's fault lasts as long as the process.
            return failure_of(error, "crash")
        return failure_of(error)


def _in_microseconds(seconds: Any) -> float:
    if not hasattr(seconds, "__float__") or not 0 <= float(seconds) < 1e9:
        raise InvalidInput(f"measure must return the seconds that a run takes, not {seconds!r}")
    return float(seconds) * 1e6
