"""Tells whoever is waiting what long work is doing."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from warptune._display import format_time

_PATIENCE_S = 2  # A search that ends sooner says nothing.
_LOG_INTERVAL_S = 5

_is_nested: ContextVar[bool] = ContextVar("warptune.progress", default=False)


class Progress:
    """Lines on standard error, within a `with` block. A block inside another says nothing.

    In a terminal or a notebook, each line replaces the last, and the last is erased.
    """

    def __init__(self, title: str, shown: bool = True) -> None:
        off = os.environ.get("WARPTUNE_PROGRESS", "").lower() in ("0", "false", "no")
        self._title = title
        self._shown = shown and not off and sys.stderr is not None and not _is_nested.get()
        in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
        self._in_place = self._shown and (in_notebook or sys.stderr.isatty())
        self._started = time.monotonic()
        self._next_job_line = self._started + _PATIENCE_S
        self._width = 0  # of the line that is on show

    def __enter__(self) -> Progress:
        self._token = _is_nested.set(True)
        return self

    def __exit__(self, *_: object) -> None:
        _is_nested.reset(self._token)
        if self._width:
            self._write(f"\r{'':{self._width}}\r")

    def say(self, doing: str) -> None:
        line = f"{self._title} [{time.monotonic() - self._started:.0f} s]: {doing}"
        if self._in_place:
            line = line[: shutil.get_terminal_size((120, 0)).columns - 1]
            self._write(f"\r{line:{self._width}}")
            self._width = len(line)
        else:
            self._write(f"{line}\n")

    def follow(self, job: Mapping[str, Any]) -> None:
        """Takes a tuning job's state, and says it as often as a reader can use."""
        if time.monotonic() < self._next_job_line:
            return
        self._next_job_line = time.monotonic() + (0 if self._in_place else _LOG_INTERVAL_S)
        state = job.get("progress")
        if job["state"] == "QUEUED" or not state:
            return self.say("queued")
        tried, failed = state["evaluated"] + state["reused"], sum(state["failures"].values())
        line = f"{state['phase']}: tried {tried}, failed {failed}"
        if state["best_us"] > 0:
            line += f", best {format_time(state['best_us'])}"
        if "remaining_s" in state:
            line += f", {state['remaining_s']:.0f} s left"
        self.say(line)

    def _write(self, text: str) -> None:
        if self._shown:
            print(text, end="", file=sys.stderr, flush=True)
