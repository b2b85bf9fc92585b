"""One search at a time in a process.

A search holds its device. So another that a candidate starts, on its own thread or on one that it
waits for, could never run. Such a call has to make do with what is known.
"""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

_LONGEST_WAIT_S = 2  # for one run of another thread's candidate


@dataclass
class _Turn:
    lock: threading.Lock = field(default_factory=threading.Lock)
    thread: int | None = None
    running_since: float | None = None
    stand_ins: dict[Any, Any] = field(default_factory=dict)


_turn = _Turn()


def is_mine() -> bool:
    return _turn.thread == threading.get_ident()


def stand_ins() -> dict[Any, Any]:
    """For the answers that calls make do with. It is emptied when the turn ends."""
    return _turn.stand_ins


@contextlib.contextmanager
def take() -> Iterator[bool]:
    """Gives whether this thread may search, having waited for its turn if that is safe."""
    asked = time.monotonic()
    while not (taken := not is_mine() and _turn.lock.acquire(timeout=0.05)):
        since = _turn.running_since
        if is_mine() or (since and time.monotonic() - max(since, asked) > _LONGEST_WAIT_S):
            break
    if not taken:
        yield False
        return
    _turn.thread = threading.get_ident()
    try:
        yield True
    finally:
        _turn.thread = None
        _turn.stand_ins.clear()
        _turn.lock.release()


@contextlib.contextmanager
def running_candidate() -> Iterator[None]:
    _turn.running_since = time.monotonic()
    try:
        yield
    finally:
        _turn.running_since = None


def _forget_other_threads() -> None:
    if not is_mine():
        vars(_turn).update(vars(_Turn()))


os.register_at_fork(after_in_child=_forget_other_threads)
