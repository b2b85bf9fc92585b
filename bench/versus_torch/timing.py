"""Times contenders in turns, so that a machine's changes of speed meet them all alike."""

import ctypes
import time
from collections.abc import Callable

import torch

Call = Callable[[], object]


def keep_freed_memory() -> None:
    """Every contender allocates its output. Without this, each would mostly time page faults."""
    trim_threshold, mmap_max = -1, -4
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(mmap_max, 0)
    mallopt(trim_threshold, 2**31 - 1)


def _await_idle_threads() -> None:
    """Threads spin for a while after a call, and could take cores from the next contender's."""
    # Another thread's time is counted only at the scheduler's ticks, so a pause has to span two.
    pause_s, deadline = 0.01, time.monotonic() + 2
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(pause_s)
        if time.process_time() - before < pause_s / 4:
            return


def _mean_call_us(call: Call, at_least_s: float) -> float:
    start, calls = time.perf_counter(), 0
    while (elapsed_s := time.perf_counter() - start) < at_least_s or not calls:
        call()
        calls += 1
    return elapsed_s / calls * 1e6


def _cpu_turn_us(call: Call) -> float:
    _await_idle_threads()
    # Threads that have just woken often share a core, until the scheduler has parted them.
    warm_up_us = _mean_call_us(call, 0.02)
    return warm_up_us if warm_up_us > 400_000 else _mean_call_us(call, 0.015)


def _gpu_turn_us(call: Call, flush: torch.Tensor) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    flush.sum()  # Reading leaves no dirty lines in L2, for the contender to write back.
    torch.cuda._sleep(2_000_000)  # About 1 ms, in which the host queues the rest.
    start.record()
    call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1e3


def take_turns(
    calls: dict[str, Call], device: torch.device, time_s: float
) -> dict[str, list[float]]:
    """Each contender's microseconds in each round: five rounds, or as many as fit in `time_s`."""
    flush = None
    if device.type != "cpu":
        l2_bytes = torch.cuda.get_device_properties(device).L2_cache_size
        flush = torch.zeros(l2_bytes, dtype=torch.float32, device=device)
    times: dict[str, list[float]] = {name: [] for name in calls}
    order, deadline = list(calls), time.monotonic() + time_s
    while len(times[order[0]]) < 5 or time.monotonic() < deadline:
        for name in order:
            call = calls[name]
            times[name].append(_cpu_turn_us(call) if flush is None else _gpu_turn_us(call, flush))
        order.append(order.pop(0))
    return times
