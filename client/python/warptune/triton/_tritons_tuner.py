"""Leaving a call to Triton's own tuner."""

from __future__ import annotations

import os
from typing import Any

from triton.runtime.autotuner import Autotuner

from warptune.functions.spans import spans_of
from warptune.triton._fallback import report
from warptune.triton._kernel import Call
from warptune.triton._pointers import Reach

_MOST_BYTES_SAVED = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4

run = Autotuner.run


def run_and_spare_tensors(call: Call) -> Any:
    """For a kernel of warptune's decorator, which need not say what it changes in place."""
    tuner, key = call.tuner, call.triton_key()
    if key not in tuner.cache:
        tensors = Reach(call, follow=True).tensors
        spans = spans_of(tensor for some in tensors.values() for tensor in some)
        if sum(span.stop - span.start for span in spans) > _MOST_BYTES_SAVED:
            report(f"{tuner.base_fn.__name__} is not tuned, as its tensors are too large to save")
            tuner.cache[key] = call.pruned_configs()[0]
            return run_and_spare_tensors(call)
        saved = [span.original().to("cpu", copy=True) for span in spans]
        try:
            call.pass_to(run.__get__(tuner), call.named)
        finally:
            for span, elements in zip(spans, saved, strict=True):
                span.original().copy_(elements)
        tuner.pre_hook({**call.named, **tuner.best_config.all_kwargs()}, reset_only=True)
    return call.pass_to(run.__get__(tuner), call.named)
