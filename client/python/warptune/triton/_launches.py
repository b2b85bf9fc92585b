"""How each configuration of a call would launch, which is known without compiling it."""

from __future__ import annotations

import itertools
import math

import triton

from warptune._messages import Message
from warptune.triton._configs import Configs
from warptune.triton._kernel import Call, Kernel

_MOST_CONFIGS = 10_000  # A grid takes some microseconds to work out.


def launches_of(kernel: Kernel, call: Call, configs: Configs) -> Message | None:
    """None if the call has no grid, or there are too many configurations."""
    every = list(itertools.islice(configs.all(), _MOST_CONFIGS + 1))
    if call.named.get("grid") is None or len(every) > _MOST_CONFIGS:
        return None
    warp_size = triton.runtime.driver.active.get_current_target().warp_size
    blocks, threads = [], []
    for config in every:
        try:
            bound = kernel.bind(call.named, config)
            size = math.prod(kernel.grid(bound)), int(bound.get("num_warps", 4)) * warp_size
        except Exception:  # If the search tries it, that will meet the error again.
            size = 0, 0
        blocks.append(max(size[0], 0))
        threads.append(max(size[1], 0))
    return {"blocks": blocks, "threads": threads}
