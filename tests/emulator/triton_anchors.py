"""Anchors compiled by Triton, which needs no GPU for it.

Matrices hold small integers, so products are exact in every format and any misplaced element shows.
"""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from anchor import Anchor, Trial
from driver_api import Array, Launch, TensorMap

_NUMPY_TYPES = {"fp16": np.float16, "fp32": np.float32, "i8": np.int8, "i32": np.int32}


@dataclass(frozen=True)
class Tensor:
    """A kernel's argument: a pointer, or with `box` a tensor descriptor."""

    array: Array
    kind: str
    box: Sequence[int] | None = None

    @classmethod
    def of(cls, values: Array, kind: str, box: Sequence[int] | None = None) -> Tensor:
        """For the types that NumPy lacks, the values must be exact."""
        values = np.ascontiguousarray(values)
        if kind == "bf16":
            bits = (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
        elif kind == "fp8e5":
            bits = (values.astype(np.float16).view(np.uint16) >> 8).astype(np.uint8)
        elif kind == "fp8e4nv":
            half = (values / 256).astype(np.float16).view(np.uint16)  # The biases differ by 8.
            bits = (half >> 8 & 0x80 | half >> 7 & 0x7F).astype(np.uint8)
        else:
            bits = values.astype(_NUMPY_TYPES[kind])
        return cls(bits, kind, box)

    @property
    def signature(self) -> str:
        return f"tensordesc<{self.kind}{list(self.box)}>" if self.box else f"*{self.kind}"


def _launch(
    name: str, architecture: int, grid: Sequence[int], /, *arguments: Tensor | int, **constants: int
) -> Launch:
    triton: Any = importlib.import_module("triton")
    backends: Any = importlib.import_module("triton.backends.compiler")
    kernel = getattr(importlib.import_module("triton_kernels"), name)
    cluster = constants.pop("cluster", 1)
    options = {"num_warps": constants.pop("warps", 4), "num_ctas": cluster}
    types = [a.signature if isinstance(a, Tensor) else "i32" for a in arguments]
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    aligned = {
        (i,): [["tt.divisibility", 16]]
        for i, a in enumerate(arguments)
        if (not a.box if isinstance(a, Tensor) else a % 16 == 0)
    }
    compiled = triton.compile(
        triton.compiler.ASTSource(kernel, signature, constants, aligned),
        target=backends.GPUTarget("cuda", architecture, 32),
        options=options,
    )
    descriptors = iter(getattr(compiled.metadata, "tensordesc_meta", None) or ())
    values: list[Array | np.generic | TensorMap] = []
    for argument in arguments:
        if not isinstance(argument, Tensor):
            values.append(np.int32(argument))
        elif not argument.box:
            values.append(argument.array)
        else:
            array, meta = argument.array, next(descriptors)
            values.append(TensorMap(array, meta["block_size"], [0, 32, 64, 128][meta["swizzle"]]))
            values += [np.int32(size) for size in array.shape]
            values += [np.int64(stride // array.itemsize) for stride in array.strides]
    scratch_bytes = compiled.metadata.global_scratch_size * math.prod(grid) * cluster
    values.append(np.zeros(scratch_bytes, np.uint8) if scratch_bytes else np.uint64(0))
    values.append(np.uint64(0))  # The profiler's scratch memory.
    return Launch(
        compiled.asm["ptx"].encode(),
        name,
        values,
        grid=(grid[0] * cluster, *grid[1:]),
        block=(32 * compiled.metadata.num_warps,),
        shared_bytes=compiled.metadata.shared,
        cluster=(cluster,) if cluster > 1 else None,
    )


def _integers(*shape: int, limit: int = 3, seed: int = 0) -> Array:
    return np.random.default_rng([seed, *shape]).integers(-limit, limit + 1, shape)


def _normal(*shape: int, seed: int = 0) -> Array:
    """Values that half precision holds exactly."""
    return np.random.default_rng(seed).normal(size=shape).astype(np.float16).astype(np.float64)


def _tiles(shape: Sequence[int], box: Sequence[int]) -> list[int]:
    return [-(-size // side) for size, side in zip(shape, box, strict=True)]


def _softmax_of(x: Array) -> Array:
    weights = np.exp(x - x.max(1, keepdims=True))
    return np.asarray(weights / weights.sum(1, keepdims=True))


def matmul(
    architecture: int,
    kind: str,
    layout: str,
    tile: Sequence[int] = (64, 64, 64),
    shape: Sequence[int] = (80, 112, 208),
    total: str = "fp32",
    warps: int = 4,
) -> Trial:
    """`layout` says whether A and B are stored by rows (n) or by columns (t)."""
    m, n, k = shape
    a, b = _integers(m, k), _integers(k, n, seed=1)
    c = Tensor.of(np.full((m, n), 99), total)
    launch = _launch(
        *("matmul", architecture, _tiles((m, n), tile[:2])),
        Tensor.of(a.T if layout[0] == "t" else a, kind),
        Tensor.of(b.T if layout[1] == "t" else b, kind),
        *(c, m, n, k),
        **dict(zip(("BM", "BN", "BK"), tile, strict=True)),
        TRANSPOSE_A=layout[0] == "t",
        TRANSPOSE_B=layout[1] == "t",
        warps=warps,
    )
    return Trial(launch, c.array, a.astype(float) @ b)


def matmul_tma(
    architecture: int,
    kind: str,
    transpose_b: bool,
    tile: Sequence[int],
    cluster: int = 1,
) -> Trial:
    (m, n, k), (bm, bn, bk) = (139, 88, 208), tile
    a, b = _integers(m, k), _integers(k, n, seed=1)
    right = Tensor.of(b.T, kind, (bn, bk)) if transpose_b else Tensor.of(b, kind, (bk, bn))
    c = Tensor.of(np.full((m, n), 99), "fp16", (bm, bn))
    launch = _launch(
        *("matmul_tma", architecture, _tiles((m, n), (bm, bn))),
        *(Tensor.of(a, kind, (bm, bk)), right, c, k),
        TRANSPOSE_B=transpose_b,
        cluster=cluster,
    )
    return Trial(launch, c.array, a.astype(float) @ b)


def _tma_load(architecture: int, width: int) -> Trial:
    x, box = _integers(37, 88, limit=1000), (16, width)
    grid = _tiles(x.shape, box)
    padded = np.zeros((grid[0] * box[0], grid[1] * box[1]))
    padded[:37, :88] = x
    out = Tensor.of(padded + 1, "fp16")
    launch = _launch("tma_to_plain", architecture, grid, Tensor.of(x, "fp16", box), out)
    return Trial(launch, out.array, padded)


def _tma_store(architecture: int, width: int, add: bool = False) -> Trial:
    before, box = _integers(37, 88, limit=1000), (16, width)
    grid = _tiles(before.shape, box)
    x = _integers(grid[0] * box[0], grid[1] * box[1], limit=1000)
    out = Tensor.of(before, "fp16", box)
    launch = _launch("plain_to_tma", architecture, grid, Tensor.of(x, "fp16"), out, ADD=add)
    return Trial(launch, out.array, x[:37, :88] + before * add)


def _tma_refill(architecture: int, stages: int) -> Trial:
    x, out = _integers(7 * 16, 32), Tensor.of(np.ones((16, 32)), "fp32")
    arguments = (Tensor.of(x, "fp32", (16, 32)), out, len(x))
    launch = _launch("tma_sum_tiles", architecture, (1,), *arguments, STAGES=stages)
    return Trial(launch, out.array, x.reshape(7, 16, 32).sum(0))


def _tma_3d(architecture: int) -> Trial:
    x, out = _integers(4, 9, 20, limit=1000), Tensor.of(np.ones(4 * 8 * 16), "fp32")
    launch = _launch("tma_box_3d", architecture, (1,), Tensor.of(x, "fp32", (4, 8, 16)), out)
    return Trial(launch, out.array, np.pad(x, (0, 16))[1:5, 3:11, 8:24].ravel())


def _described_load(architecture: int, kind: str, width: int) -> Trial:
    x = _integers(37, 80, limit=100)
    grid = _tiles(x.shape, (16, width))
    padded = np.pad(x, [(0, 16 * grid[0] - 37), (0, width * grid[1] - 80)])
    out = Tensor.of(padded + 1, kind)
    arguments = (Tensor.of(x, kind), out, *x.shape)
    launch = _launch("described_load", architecture, grid, *arguments, WIDTH=width)
    return Trial(launch, out.array, Tensor.of(padded, kind).array)


def _described_store(architecture: int, kind: str, add: bool) -> Trial:
    before, x = _integers(37, 88, limit=100), _integers(48, 96, limit=100)
    out = Tensor.of(before, kind)
    arguments = (Tensor.of(x, kind), out, *before.shape)
    launch = _launch("described_store", architecture, (3, 3), *arguments, WIDTH=32, ADD=add)
    return Trial(launch, out.array, Tensor.of(x[:37, :88] + before * add, kind).array)


def _described_3d(architecture: int) -> Trial:
    x, expected = _integers(3, 9, 20, limit=1000), np.ones((3, 9, 20))
    out = Tensor.of(expected, "fp32")
    expected[2, :8, 4:] = np.pad(x, (0, 16))[1, 3:11, 8:24]
    launch = _launch("described_3d", architecture, (1,), Tensor.of(x, "fp32"), out, *x.shape)
    return Trial(launch, out.array, expected)


def _described_matmul(architecture: int) -> Trial:
    m, n, k = 75, 88, 208
    a, b, c = _integers(m, k), _integers(k, n, seed=1), Tensor.of(np.full((m, n), 99), "fp16")
    inputs = (Tensor.of(x, "bf16") for x in (a, b))
    launch = _launch("described_matmul", architecture, (2, 2), *inputs, c, m, n, k)
    return Trial(launch, c.array, a.astype(float) @ b)


def _described_in_a_loop(architecture: int) -> Trial:
    x, out = _integers(7, 16, 32), Tensor.of(np.ones((16, 32)), "fp32")
    launch = _launch("described_in_a_loop", architecture, (1,), Tensor.of(x, "fp32"), out, 7)
    return Trial(launch, out.array, (x * np.tri(7, 16)[:, :, None]).sum(0))


def _chained(architecture: int, kind: str) -> Trial:
    a, b, c = (_integers(64, 64, limit=1, seed=seed) for seed in range(3))
    a[:, 1::8] = a[:, 2::4] = a[:, 3::4] = a[:, 4::8] = 0  # Keeps a @ b exact in e4m3.
    out = Tensor.of(np.zeros((64, 64)), "fp32")
    inputs = (Tensor.of(x, kind) for x in (a, b.T, c.T))
    launch = _launch("chained_matmul", architecture, (1,), *inputs, out, N=64)
    return Trial(launch, out.array, a @ b @ c)


def _attention(architecture: int) -> Trial:
    q, k, v = (_normal(192, 64, seed=seed) for seed in range(3))
    out = Tensor.of(np.zeros_like(q), "fp32")
    inputs = (Tensor.of(x, "fp16") for x in (q, k, v))
    launch = _launch("attention", architecture, (3,), *inputs, out, 192, D=64, BLOCK=64)
    scores = np.where(np.tri(192, dtype=bool), q @ k.T / 8, -np.inf)
    return Trial(launch, out.array, _softmax_of(scores) @ v, 2**-11)  # The weights are halves.


def _softmax(architecture: int) -> Trial:
    x, out = _normal(5, 777), Tensor.of(np.zeros((5, 777)), "fp32")
    launch = _launch("softmax", architecture, (5,), Tensor.of(x, "fp32"), out, 777, BLOCK=1024)
    return Trial(launch, out.array, _softmax_of(x), 2e-6)


def _layer_norm(architecture: int) -> Trial:
    x, out = _normal(3, 400), Tensor.of(np.zeros((3, 400)), "fp32")
    arguments = (Tensor.of(x, "fp16"), out, 400)
    normal = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
    gelu = 0.5 * normal * (1 + np.vectorize(math.erf)(normal / math.sqrt(2)))
    launch = _launch("layer_norm_gelu", architecture, (3,), *arguments, BLOCK=512)
    return Trial(launch, out.array, gelu, 2e-6)


def _row_products(architecture: int) -> Trial:
    x, y = np.random.default_rng(0).normal(size=(2, 32, 32))
    out = Tensor.of(np.zeros(32), "fp32")
    inputs = (Tensor.of(values, "fp32") for values in (x, y))
    launch = _launch("row_products", architecture, (1,), *inputs, out, N=32)
    return Trial(launch, out.array, (x * y).sum(1), 2e-6)


def _exact(
    architecture: int, name: str, kind: str, shape: Sequence[int], answer: Callable[[Array], Array]
) -> Trial:
    """For kernel(x, out, N), where N is x's last dimension."""
    x, n = _integers(*shape, limit=500), shape[-1]
    blocks = {"column_sums": shape[0] // n, "row_argmax": shape[0]}.get(name, 1)
    out = Tensor.of(np.zeros_like(answer(x)), "i32" if name == "row_argmax" else kind)
    launch = _launch(name, architecture, (blocks,), Tensor.of(x, kind), out, N=n)
    return Trial(launch, out.array, answer(x))


def _anchor(name: str, uses: str, prepare: Callable[..., Trial], *arguments: Any) -> Anchor:
    """For sm_90. `uses` is a list of patterns, with spaces between."""
    return Anchor(name, 90, functools.partial(prepare, 90, *arguments), tuple(uses.split()))


def _ampere(name: str, uses: str, prepare: Callable[..., Trial], *arguments: Any) -> Anchor:
    anchor = _anchor(name, uses, prepare)
    return replace(anchor, architecture=80, prepare=functools.partial(prepare, 80, *arguments))


_SS = r"wgmma.mma_async\S*\.{}[^;]*\}},\s*%rd\d+,\s*%rd\d+,[^;]*{};"
_RS = r"wgmma.mma_async\S*\.{}\s*\{{[^;]*\}},\s*\{{"
_LOAD, _STORE = "bulk.tensor.2d.shared mbarrier.try_wait elect.sync", "bulk.tensor.2d.global"
# A descriptor's top two bits name its swizzle, and so decide how it starts in decimal.
_SWIZZLES = {32: r" -4611\d{15}", 64: r" -9223\d{15}", 128: r" \s4611\d{15}"}
_MADE = "tensormap.replace tensormap.cp_fenceproxy fence.proxy.tensormap"
_RAGGED = (80, 112, 208)

TRITON_ANCHORS = [
    _ampere("mma_f16_nn", "m16n8k16.*f16 ldmatrix.*trans cp.async.cg", matmul, "fp16", "nn"),
    _ampere("mma_bf16_tt", "m16n8k16.*bf16 ldmatrix.*trans", matmul, "bf16", "tt"),
    _ampere("mma_f16_sums", "col.f16.f16", matmul, "fp16", "nt", (64, 64, 32), _RAGGED, "fp16"),
    _ampere("mma_tf32", "m16n8k8.*tf32", matmul, "fp32", "nn", (64, 64, 32)),
    _ampere("mma_s8", "m16n8k32.*s8", matmul, "i8", "nt", (64, 64, 64), _RAGGED, "i32"),
    _ampere("mma_unaligned", "mma.sync", matmul, "fp16", "nn", (32, 32, 32), (37, 41, 53)),
    _ampere("mma_attention", "mma.sync ex2.approx shfl.sync", _attention),
    # Triton gives fp8 to mma.sync only on sm_89, whose PTX runs on Hopper too.
    Anchor("mma_e4m3", 90, lambda: matmul(89, "fp8e4nv", "nt"), ("mma.sync.*e4m3",)),
    Anchor("mma_e5m2", 90, lambda: matmul(89, "fp8e5", "nt"), ("mma.sync.*e5m2",)),
    # The swizzle is as wide as a tile's contiguous side, up to 128 bytes.
    *(
        _anchor(
            f"wgmma_{kind}_k_major_swizzle{2 * side}",
            _SS.format(ptx, r"0,\s*0") + _SWIZZLES[2 * side],
            *(matmul, kind, "nt", (64, 64, side)),
        )
        for kind, ptx, side in [("fp16", "f16", 16), ("bf16", "bf16", 32), ("fp16", "f16", 64)]
    ),
    *(
        _anchor(
            f"wgmma_{kind}_mn_major_swizzle{min(2 * side, 128)}",
            _SS.format(ptx, r"1,\s*1") + _SWIZZLES[min(2 * side, 128)],
            *(matmul, kind, "tn", (64, side, 32)),
        )
        for kind, ptx, side in [("bf16", "bf16", 16), ("fp16", "f16", 32), ("bf16", "bf16", 128)]
    ),
    _anchor(
        "wgmma_two_warpgroups",
        "m64n256k16",
        matmul,
        *("bf16", "nn", (128, 256, 64), (144, 272, 144), "fp32", 8),
    ),
    _anchor("wgmma_f16_sums", "k16.f16.f16", matmul, "fp16", "nn", (64, 64, 32), _RAGGED, "fp16"),
    _anchor("wgmma_e4m3", _SS.format("e4m3", ""), matmul, "fp8e4nv", "nt", (64, 64, 128)),
    _anchor("wgmma_e5m2", _SS.format("e5m2", ""), matmul, "fp8e5", "nt", (64, 64, 32)),
    _anchor("wgmma_tf32", _SS.format("tf32", ""), matmul, "fp32", "nt", (64, 64, 32)),
    _anchor("wgmma_s8", _SS.format("s8", ""), matmul, "i8", "nt", (64, 64, 64), _RAGGED, "i32"),
    _anchor("wgmma_bf16_a_in_registers", _RS.format("bf16"), _chained, "bf16"),
    _anchor("wgmma_e4m3_a_in_registers", _RS.format("e4m3") + " cvt.*e4m3x2", _chained, "fp8e4nv"),
    _anchor("wgmma_attention", _RS.format("f16"), _attention),
    _anchor(
        "tma_matmul_bf16", f"{_LOAD} {_STORE} stmatrix.*x4", matmul_tma, "bf16", False, (64, 64, 64)
    ),
    _anchor("tma_matmul_f16", f"{_LOAD} {_STORE} wgmma", matmul_tma, "fp16", True, (64, 32, 16)),
    _anchor("tma_matmul_e4m3", f"{_LOAD} wgmma.*e4m3", matmul_tma, "fp8e4nv", True, (64, 64, 64)),
    _anchor("tma_matmul_cluster", "%clusterid", matmul_tma, "fp16", True, (128, 128, 64), 2),
    *(_anchor(f"tma_load_{2 * n}_byte_rows", _LOAD, _tma_load, n) for n in (8, 16, 32, 64)),
    *(_anchor(f"tma_store_{2 * n}_byte_rows", _STORE, _tma_store, n) for n in (8, 16, 32, 64)),
    _anchor("tma_add", "cp.reduce.async.bulk", _tma_store, 32, True),
    *(_anchor(f"tma_refill_{n}_stages", f"{_LOAD} ld.shared", _tma_refill, n) for n in (1, 3)),
    _anchor("tma_3d", "bulk.tensor.3d", _tma_3d),
    *(
        _anchor(f"described_load_{kind}", f"{_MADE} {_LOAD}", _described_load, kind, width)
        for kind, width in [("i8", 16), ("fp16", 16), ("bf16", 32), ("fp32", 64)]
    ),
    _anchor("described_store", f"{_MADE} {_STORE}", _described_store, "fp16", False),
    _anchor("described_add", f"{_MADE} cp.reduce.async.bulk", _described_store, "bf16", True),
    _anchor("described_3d", f"{_MADE} tensor.3d.shared tensor.3d.global", _described_3d),
    _anchor("described_matmul", f"{_MADE} {_LOAD} {_STORE} wgmma", _described_matmul),
    _anchor("described_in_a_loop", f"{_MADE} {_LOAD}", _described_in_a_loop),
    _anchor("softmax", "ex2.approx shfl.sync div.full", _softmax),
    _anchor("layer_norm_gelu", "rsqrt.approx", _layer_norm),
    _anchor("column_sums", "atom", _exact, "column_sums", "fp32", (192, 64), lambda x: x.sum(0)),
    _anchor("row_products", "fma shfl.sync st.shared", _row_products),
    _anchor("argmax", "shfl", _exact, "row_argmax", "fp32", (4, 512), lambda x: x.argmax(1)),
    _anchor(
        "sort_and_scan",
        "shfl.sync.up",
        _exact,
        *("sorted_prefix_sums", "i32", (512,), lambda x: np.sort(x).cumsum()),
    ),
    _anchor("transpose", "st.shared", _exact, "transpose", "fp16", (64, 64), np.transpose),
]
