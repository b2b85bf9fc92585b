"""Times a stretch of a model's run."""

from __future__ import annotations

import time
from typing import Any

import torch


class Stopwatch:
    """On a GPU it records events, and waits only when it is read."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.current_stream(device) if device.type == "cuda" else None
        self._start = self._end = self._now()

    def _now(self) -> Any:
        if self._stream is None:
            return time.perf_counter()
        return self._stream.record_event(torch.cuda.Event(enable_timing=True))

    def stop(self) -> None:
        self._end = self._now()

    def elapsed_us(self) -> float:
        if self._stream is None:
            return float(self._end - self._start) * 1e6
        self._end.synchronize()
        return float(self._start.elapsed_time(self._end)) * 1e3
