"""Tuning and lookups, for problems that are named or that calls pose."""

from __future__ import annotations

import contextlib
import json
import math
import operator
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from warptune import _native
from warptune._client import default_client, parse_device, spell_dtype, spell_options
from warptune._messages import send_tune, tuned_of
from warptune._names import locate
from warptune._types import Choice, InvalidInput, Template, Tuned, Value
from warptune.functions import turns

_DEVICE_FIELD = 4  # of what _problem() gives


class Search(NamedTuple):
    """As the flags of `warptune tune`. None chooses the default."""

    budget: int | None = None
    time_s: float | None = None
    timeout_s: float | None = None
    strategy: str = "auto"
    seed: int | None = None
    retune: bool = False

    def limits(self) -> tuple[int, float, float]:
        for name in ("budget", "time_s", "timeout_s"):
            if (limit := getattr(self, name)) is not None and not 0 < limit < math.inf:
                raise InvalidInput(f"{name} must be a positive number, not {limit}")
        return operator.index(self.budget or 0), float(self.time_s or 0), float(self.timeout_s or 0)

    def message(self) -> dict[str, Any]:
        budget, time_s, timeout_s = self.limits()
        limits = {"budget": budget, "time_s": time_s, "timeout_s": timeout_s}
        seed = None if self.seed is None else operator.index(self.seed)
        return {**limits, "strategy": self.strategy, "seed": seed, "retune": bool(self.retune)}

    def is_needed(self, client: _native.Client, problem: tuple[Any, ...]) -> bool:
        budget, time_s, _ = self.limits()
        return client.needs_tuning(problem, budget, time_s)

    def run(self, client: _native.Client, problem: tuple[Any, ...]) -> Tuned:
        request = {**self.message(), "query": json.loads(client.query_of(problem))}
        return tuned_of(send_tune(request, problem[_DEVICE_FIELD], client=client))


def _problem(
    template: Template,
    shape: Mapping[str, int],
    dtype: Any,
    device: Any,
    alignment: int,
    deterministic: bool,
    tag: str,
    options: Mapping[str, Value],
) -> tuple[Any, ...]:
    if not isinstance(shape, Mapping):
        raise TypeError("shape must give sizes by name, as in {'M': 512, 'N': 512, 'K': 512}")
    return (
        locate(template),
        dict(shape),
        spell_dtype(dtype),
        spell_options(options),
        parse_device(device),
        alignment,
        deterministic,
        tag,
    )


def lookup(
    template: Template,
    /,
    shape: Mapping[str, int],
    *,
    dtype: Any = None,
    device: Any = None,
    alignment: int = 16,
    deterministic: bool = False,
    tag: str = "",
    options: Mapping[str, Value] | None = None,
    **more_options: Value,
) -> Choice:
    """Says which kernel serves a problem. It neither tunes nor compiles."""
    chosen = {**(options or {}), **more_options}
    problem = _problem(template, shape, dtype, device, alignment, deterministic, tag, chosen)
    return Choice(*default_client().lookup(problem))


def tune(
    template: Template,
    /,
    shape: Mapping[str, int],
    *,
    dtype: Any = None,
    device: Any = None,
    alignment: int = 16,
    deterministic: bool = False,
    tag: str = "",
    budget: int | None = None,
    time_s: float | None = None,
    timeout_s: float | None = None,
    strategy: str = "auto",
    seed: int | None = None,
    retune: bool = False,
    options: Mapping[str, Value] | None = None,
    **more_options: Value,
) -> Tuned:
    """Finds the fastest correct kernel for a problem. Later calls get it. Ctrl-C cancels."""
    chosen = {**(options or {}), **more_options}
    problem = _problem(template, shape, dtype, device, alignment, deterministic, tag, chosen)
    search = Search(budget, time_s, timeout_s, strategy, seed, retune)
    return search.run(default_client(), problem)


class _Block(NamedTuple):
    client: _native.Client
    search: Search
    only_new: bool
    seen: list[tuple[Any, ...]]
    results: list[Tuned]


_innermost: ContextVar[_Block | None] = ContextVar("warptune.tuning", default=None)
_observed: list[_native.Client] = []  # Once for each open block.
_lock = threading.Lock()


def _tune_once(problem: tuple[Any, ...]) -> None:
    block = _innermost.get()
    if block is None or problem in block.seen or turns.is_mine():
        return
    if not block.only_new or block.search.is_needed(block.client, problem):
        block.results.append(block.search.run(block.client, problem))
    block.seen.append(problem)


@contextlib.contextmanager
def best_kernels() -> Iterator[None]:
    """Calls in the block wait for their best kernel, and later ones keep it. Use it to warm up."""
    client = default_client()
    with _lock:
        _observed.append(client)
        client.observe(_tune_once)
    try:
        yield
    finally:
        with _lock:
            _observed.remove(client)
            if client not in _observed:
                client.observe(None)


@contextlib.contextmanager
def tuning(
    *,
    budget: int | None = None,
    time_s: float | None = None,
    timeout_s: float | None = None,
    strategy: str = "auto",
    seed: int | None = None,
    retune: bool = False,
    only_new: bool = False,
) -> Iterator[Sequence[Tuned]]:
    """Tunes each problem that this thread meets in the block, before its first launch there.

    The limits apply to each problem, and `only_new` skips those whose search has reached them
    already. The block gets a list, to which the results are added. The inputs are generated, since
    the first call that poses a problem need not be typical of it.
    """
    search = Search(budget, time_s, timeout_s, strategy, seed, retune)
    block = _Block(default_client(), search, only_new, [], [])
    token = _innermost.set(block)
    try:
        with best_kernels():
            yield block.results
    finally:
        _innermost.reset(token)
