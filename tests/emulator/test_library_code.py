"""Instructions that kernels get from CUDA's own headers and intrinsics."""

import numpy as np
import pytest
from driver_api import Device
from snippets import evaluate, output, run

A, B, C = np.random.default_rng(0).integers(0, 2**32, (3, 32), np.uint32)
B[:8] = A[:8] ^ 0xFF00  # Some parts are equal.


def saturated(values, kind):
    return np.clip(values, np.iinfo(kind).min, np.iinfo(kind).max)


def test_simd_intrinsics(ampere: Device) -> None:
    operations = {
        "add": lambda a, b, kind: a + b,
        "adds{}": lambda a, b, kind: saturated(a + b, kind),
        "subs{}": lambda a, b, kind: saturated(a - b, kind),
        "absdiff{}": lambda a, b, kind: abs(a - b),
        "avg{}": lambda a, b, kind: (a + b + (a + b >= 0)) >> 1,
        "min{}": lambda a, b, kind: np.minimum(a, b),
        "max{}": lambda a, b, kind: np.maximum(a, b),
        "setle{}": lambda a, b, kind: a <= b,
        "cmpgt{}": lambda a, b, kind: -1 * (a > b),
        "cmpeq": lambda a, b, kind: -1 * (a == b),
    }
    expected = {}
    for name, operation in operations.items():
        for kind in map(np.dtype, ["u1", "i1", "u2", "i2"]):
            sign = "u" if kind.kind == "u" else "s"
            spelled = name.replace("s{}", "{}s") if name[:3] in ("add", "sub") else name
            a, b = (x.view(kind).astype(np.int64) for x in (A, B))
            intrinsic = f"__v{spelled.format(sign)}{4 // kind.itemsize}"
            expected[intrinsic] = operation(a, b, kind).astype(kind).view(np.uint32)
    body = "".join(f"out[{32 * i} + t] = {name}(a[t], b[t]);" for i, name in enumerate(expected))
    out = np.zeros((len(expected), 32), np.uint32)
    run(ampere, body, out, A, B, parameters="unsigned* out, unsigned* a, unsigned* b")
    assert dict(zip(expected, out.tolist(), strict=True)) == {
        name: values.tolist() for name, values in expected.items()
    }


def parts(words, kind):
    return words.view(kind).reshape(32, -1).astype(np.int64)


WIDE_A, WIDE_B, WIDE_C = (x.astype(np.int64) for x in (A, B, C))
A_S8, B_S8, A_U8, B_U8 = (parts(x, kind) for kind in ("i1", "u1") for x in (A, B))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("vshr.u32.u32.u32.clamp.add d, a, b.b0, c", (WIDE_A >> B_U8[:, 0].clip(0, 32)) + WIDE_C),
        ("vshl.u32.u32.u32.wrap.add d, a, b, c", (WIDE_A << (WIDE_B & 31)) + WIDE_C),
        (
            "vsub.s32.s32.u32.sat d.b2, a.b1, b.b3, c",
            WIDE_C & ~0xFF0000 | (saturated(A_S8[:, 1] - B_U8[:, 3], np.int8) & 0xFF) << 16,
        ),
        (
            "vmin.u32.u32.u32.max d, a.h1, b.h0, c",
            np.maximum(np.minimum(A >> 16, B & 0xFFFF), C),
        ),
        ("vset.s32.u32.lt d, a.b0, b.b0", A_S8[:, 0] < B_U8[:, 0]),
        ("vabsdiff4.s32.s32.s32.add d, a, b, c", abs(A_S8 - B_S8).sum(1) + WIDE_C),
        (
            "vmax4.u32.u32.u32 d.b1, a.b0036, b.b4455, c",
            WIDE_C & ~0xFF00 | np.maximum(A_U8[:, 3], B_U8[:, 1]) << 8,
        ),
        (
            "vadd2.u32.u32.u32.add d.h1, a.h30, b.h02, c",
            (WIDE_B >> 16) + (WIDE_A & 0xFFFF) + WIDE_C,
        ),
        ("prmt.b32.f4e d, a, b, c", (WIDE_B << 32 | WIDE_A) >> 8 * (WIDE_C & 3)),
        ("prmt.b32.rc8 d, a, b, c", A_U8[np.arange(32), C & 3] * 0x01010101),
        (
            "shr.s32 a, a, 23; shr.s32 b, b, 23; cvt.pack.sat.s8.s32.b32 d, a, b, c",
            WIDE_C << 16
            | (saturated(parts(A, "i4")[:, 0] >> 23, np.int8) & 0xFF) << 8
            | saturated(parts(B, "i4")[:, 0] >> 23, np.int8) & 0xFF,
        ),
        (
            "and.b32 a, a, 0xbfffffff; and.b32 b, b, 0xbfffffff; min.xorsign.abs.f32 d, a, b",
            (A ^ B) & 0x80000000 | np.minimum(A & 0x3FFFFFFF, B & 0x3FFFFFFF),
        ),
    ],
    ids=lambda value: value.split("; ")[-1].split()[0] if isinstance(value, str) else "",
)
def test_instructions_on_parts_of_words(hopper: Device, code: str, expected) -> None:
    assert np.array_equal(evaluate(hopper, code, np.uint32, A, B, C), expected.astype(np.uint32))


def test_atomics_on_128_bits(hopper: Device) -> None:
    body = """
        auto* pairs = reinterpret_cast<Pair*>(out);
        if (t == 0) pairs[1] = atomicExch(pairs, Pair{1, 2});
        if (t == 0) pairs[2] = atomicCAS(pairs, Pair{1, 3}, Pair{7, 7});
        if (t == 0) pairs[3] = atomicCAS(pairs, Pair{1, 2}, Pair{4, 5});"""
    out = np.full(8, 9, np.int64)
    run(hopper, body, out, before="struct alignas(16) Pair { long long low, high; };")
    assert out.tolist() == [4, 5, 9, 9, 1, 2, 1, 2]


def test_managed_variables_and_advice_to_the_cache(ampere: Device) -> None:
    body = """
        asm volatile("applypriority.global.L2::evict_normal [%0], 128;" :: "l"(out));
        asm volatile("discard.global.L2 [%0], 128;" :: "l"(out) : "memory");
        out[t] = atomicAdd(&counter, 1);"""
    assert sorted(output(ampere, body, before="__managed__ int counter = 5;")) == [*range(5, 37)]


def test_cooperative_groups_within_a_block(ampere: Device) -> None:
    before = """
        #include <cooperative_groups.h>
        #include <cooperative_groups/memcpy_async.h>
        #include <cooperative_groups/reduce.h>
        #include <cooperative_groups/scan.h>
        namespace cg = cooperative_groups;"""
    body = """
        const cg::thread_block block = cg::this_thread_block();
        out[t] = cg::this_grid().thread_rank();
        out[128 + t] = cg::reduce(cg::tiled_partition<64>(block), t, cg::plus<int>());
        out[256 + t] = cg::inclusive_scan(cg::tiled_partition<8>(block), t);
        const auto alike = cg::labeled_partition(cg::tiled_partition<32>(block), t % 3);
        out[384 + t] = cg::reduce(alike, t, cg::greater<int>());
        __shared__ alignas(16) int staged[128];
        block.sync();
        cg::memcpy_async(block, staged, out, sizeof staged);
        cg::wait(block);
        out[512 + t] = staged[127 - t];"""
    t = np.arange(128)
    expected = [
        t,
        t.reshape(2, 64).sum(1).repeat(64),
        t.reshape(-1, 8).cumsum(1).ravel(),
        [t[(t // 32 == i // 32) & (t % 3 == i % 3)].max() for i in t],
        t[::-1],
    ]
    assert output(ampere, body, 640, block=(128,), before=before) == np.ravel(expected).tolist()
