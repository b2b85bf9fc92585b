"""Tells whoever is waiting what long work is doing."""

from __future__ import annotations

import sys
import time


class Progress:
    """Lines on standard error. In a terminal, each replaces the last, and the last is erased."""

    def __init__(self, title: str, shown: bool = True) -> None:
        self._title, self._shown = title, shown
        self._in_place = sys.stderr.isatty()
        self._started = time.monotonic()

    def say(self, doing: str) -> None:
        line = f"{self._title} [{time.monotonic() - self._started:.0f} s]: {doing}"
        self._write(f"\r\x1b[K{line}" if self._in_place else f"{line}\n")

    def close(self) -> None:
        if self._in_place:
            self._write("\r\x1b[K")

    def _write(self, text: str) -> None:
        if self._shown:
            print(text, end="", file=sys.stderr, flush=True)
