"""Anchors from CUB's block and warp primitives, compiled by NVRTC."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from anchor import Anchor, Trial
from driver_api import Array, Launch
from nvrtc_api import compile_file


def _prepare(architecture: int, kernel: str, kind: type, answer: Callable[[Array], Array]) -> Trial:
    low, high = (0, 128) if kind is np.uint32 else (-1000, 1000)
    values: Array = np.random.default_rng(0).integers(low, high, 512).astype(kind)
    expected = np.ravel(answer(values))
    out: Array = np.full(expected.shape, 77, kind)
    image = compile_file("cub_anchors.cu", "-default-device", architecture=architecture)
    return Trial(Launch(image, kernel, (values, out), block=(128,)), out, expected)


def _segmented_sums(x: Array) -> Array:
    x = x[:128]
    starts = np.flatnonzero((x % 5 == 0) | (np.arange(128) % 32 == 0))
    sums = np.zeros_like(x)
    sums[starts] = np.add.reduceat(x, starts)
    return np.where(x % 5 == 0, sums, 0)


_CASES: list[tuple[str, type, Callable[[Array], Array]]] = [
    ("block_sum", np.int32, np.sum),
    ("block_sum_raking", np.float64, np.sum),
    ("block_scan", np.int64, np.cumsum),
    ("block_scan_raking", np.float32, np.cumsum),
    ("block_radix_sort", np.float32, np.sort),
    ("block_merge_sort", np.int32, np.sort),
    ("block_run_heads", np.uint32, lambda x: np.r_[1, np.diff(x // 64) != 0]),
    ("block_transpose", np.int16, lambda x: x.reshape(128, 4).T),
    ("block_histogram", np.uint32, lambda x: np.bincount(x, minlength=128)),
    ("block_histogram_by_sorting", np.uint32, lambda x: np.bincount(x, minlength=128)),
    ("block_copy_transposed", np.uint8, lambda x: x[:301]),
    ("block_copy_timesliced", np.float64, lambda x: x[:301]),
    ("block_sum_of_some", np.float32, lambda x: x[:77].sum()),
    ("block_merge_sort_of_some", np.float32, lambda x: np.sort(x[:301])),
    ("block_argsort", np.int16, lambda x: np.argsort(-x, kind="stable")),
    ("block_rank_by_matching", np.uint32, np.sort),
    ("block_differences", np.int32, lambda x: np.diff(x, prepend=0)),
    ("block_run_length_decode", np.uint32, lambda x: np.repeat(x[:128], x[:128] % 3 + 1)),
    ("block_select", np.int32, lambda x: x[x % 2 == 1]),
    ("block_rotate", np.int32, lambda x: np.roll(x[:128], -5)),
    ("warp_transpose", np.int32, lambda x: x.reshape(4, 4, 32).transpose(0, 2, 1)),
    ("warp_scan_of_twelve", np.int32, lambda x: x[:12].cumsum() - x[:12]),
    ("warp_sum", np.int32, lambda x: x[:128].reshape(-1, 32).sum(1)),
    ("warp_sum_of_eights", np.float32, lambda x: x[:128].reshape(-1, 8).sum(1)),
    ("warp_segmented_sum", np.int32, _segmented_sums),
    ("warp_scan_of_sixteens", np.int32, lambda x: x[:128].reshape(-1, 16).cumsum(1)),
    ("warp_merge_sort", np.int32, lambda x: np.sort(x.reshape(-1, 64))),
]
_USES = ("redux.sync", "shfl.sync.up", "vote.sync.ballot", "bar.warp.sync", "atom.shared")


def cub_anchors(architecture: int = 90) -> list[Anchor]:
    return [
        Anchor(f"cub_{case[0]}", architecture, partial(_prepare, architecture, *case), _USES)
        for case in _CASES
    ]
