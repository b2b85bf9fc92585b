"""A value from unwritten shared memory is a finding where it is used, and only there."""

import driver_api as cu
import numpy as np
import pytest
from driver_api import CudaError, Device, Launch, TensorMap
from snippets import PTX_HEADER, finding, output, run


def test_the_finding_names_the_use_and_the_byte_that_was_read(ampere: Device) -> None:
    body = """
        extern __shared__ char s[];
        if (t != 22) s[t] = 1;
        __syncthreads();
        const int word = ((volatile int*)s)[t % 8];
        out[t] = __shfl_xor_sync(~0U, word, 1) * 3;"""
    text = finding(ampere, cu.LAUNCH_FAILED, body, shared_bytes=32)
    assert text.startswith("kernel.cu:5: use of unwritten shared memory: what this stores to")
    assert "address 0x416, offset 22" in text
    assert "read at kernel.cu:4 by block (0,0,0), thread (5,0,0)" in text
    assert text.endswith("thread (4,0,0)]")


def unwritten_bytes(device: Device, code: str) -> str:
    """Which bytes of d are unwritten, highest first: `u` for each that is, and `.` for the rest.

    All of the register u is unwritten, the high half of h, and the predicate q. The register w is
    written, and so is p, which is false. `s` is unwritten shared memory and `l` is local memory.
    """
    found = ""
    for byte in range(3, -1, -1):
        text = f"""{PTX_HEADER}.entry kernel(.param .u64 out) {{
            .shared .align 16 .b8 s[256]; .local .align 4 .b8 l[8];
            .reg .b32 d, e, u, h, w, t; .reg .b16 x, y; .reg .pred p, q; .reg .b64 at, wide;
            mov.u32 t, %tid.x; ld.shared.b32 u, [s + 248]; st.shared.b16 [s + 252], 1;
            ld.shared.b32 h, [s + 252]; mov.b32 w, 0x01020304; setp.eq.u32 p, w, 0;
            setp.eq.u32 q, u, 5;
            {code};
            shr.b32 d, d, {8 * byte}; ld.param.u64 at, [out]; st.global.b8 [at], d; }}"""
        with Device(device.driver, device.ordinal + 1) as fresh:
            try:
                source = text.replace("sm_90a", "sm_80").encode()
                fresh.run(Launch(source, "kernel", [np.zeros(1, np.uint8)]))
                found += "."
            except CudaError as error:
                assert "what this stores to global memory" in error.text, error.text
                found += "u"
    return found


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("mov.b32 d, h", "uu.."),
        ("mov.b32 d, u; mov.b32 d, w", "...."),
        ("mov.b32 d, u; @p mov.b32 d, w", "uuuu"),
        ("mov.b32 d, w; @q mov.b32 d, 3", "uuuu"),
        ("mov.b32 {x, y}, h; mov.b32 d, {y, x}", "..uu"),
        ("mov.b32 {x, y}, h; add.f16 x, x, x; mov.b32 d, {x, x}", "...."),
        ("selp.b32 d, u, w, p", "...."),
        ("selp.b32 d, w, h, p", "uu.."),
        ("selp.b32 d, w, 0x01020305, q", "...u"),
        ("and.b32 d, u, 0", "...."),
        ("and.b32 d, u, 0x100", "..u."),
        ("or.b32 d, u, 0xffff00ff", "..u."),
        ("and.pred q, q, p; selp.b32 d, 1, 2, q", "...."),
        ("or.pred q, q, p; selp.b32 d, 1, 2, q", "...u"),
        ("lop3.b32 d, 0xff, u, w, 0xca", "...u"),
        ("shl.b32 d, h, 8", "u..."),
        ("shr.s32 d, h, 16", "uuuu"),
        ("shr.u32 d, h, 16", "..uu"),
        ("shl.b32 d, 1, u", "uuuu"),
        ("prmt.b32 d, h, w, 0x4302", ".u.u"),
        ("bfe.u32 d, h, 0, 16", "...."),
        ("bfi.b32 d, u, w, 8, 8", "..u."),
        ("cvt.s32.s16 d, h", "...."),
        ("cvt.rn.f32.u16 d, h", "...."),
        ("add.u32 d, h, w", "uu.."),
        ("and.b32 d, u, 1; add.u32 d, d, 0xffff", ".uuu"),
        ("mul.lo.u32 d, u, 0", "...."),
        ("mad.lo.u32 d, u, 256, w", "uuu."),
        ("dp4a.s32.s32 d, h, 0x0101, w", "...."),
        ("dp4a.s32.s32 d, h, 0x010000, w", "uuuu"),
        ("mul.f32 d, u, 0f00000000", "uuuu"),
        ("max.s32 d, h, w", "uuuu"),
        ("fma.rn.f16x2 d, h, w, w", "uu.."),
        ("cvt.rn.f16x2.f32 d, w, u", "..uu"),
        ("vadd4.u32.u32.u32 d, h.b0123, w, w", "..uu"),
        ("st.local.b32 [l], h; st.local.b8 [l + 3], w; ld.local.b32 d, [l]", ".u.."),
        ("st.shared.b32 [s], h; bar.sync 0; ld.shared.s8 d, [s + 2]", "uuuu"),
        ("st.shared.b32 [s], u; bar.sync 0; st.shared.b32 [s], w; ld.shared.b32 d, [s]", "...."),
        ("red.shared.add.u32 [s], 1; bar.sync 0; ld.shared.b32 d, [s]", "uuuu"),
        ("red.shared.and.b32 [s], 0xff00; bar.sync 0; ld.shared.b32 d, [s]", "..u."),
        ("atom.shared.exch.b32 e, [s], w; bar.sync 0; ld.shared.b32 d, [s]", "...."),
        ("setp.eq.u32 p, t, 3; selp.b32 d, w, u, p; shfl.sync.idx.b32 d, d, 3, 31, -1", "...."),
        ("setp.eq.u32 p, t, 3; selp.b32 d, h, w, p; shfl.sync.idx.b32 d, d, 3, 31, -1", "uu.."),
        ("setp.eq.u32 p, t, 9; and.pred q, q, p; vote.sync.ballot.b32 d, q, -1", "..u."),
        ("setp.eq.u32 p, t, 9; selp.b32 d, u, w, p; redux.sync.add.u32 d, d, -1", "uuuu"),
        ("movmatrix.sync.aligned.m8n8.trans.b16 d, h", "uuuu"),
    ],
)
def test_what_an_instruction_passes_on(hopper: Device, code: str, expected: str) -> None:
    assert unwritten_bytes(hopper, code) == expected


@pytest.mark.parametrize(
    ("use", "detail"),
    [
        ("while (u > t) out[t] = atomicAdd(out, 1);", "this branch"),
        ("out[t] = out[u & 1];", "this address"),
        ("atomicAdd(out, u);", "what this stores"),
        ("out[t] = __shfl_sync(~0U, t, u);", "an operand that steers"),
        ('asm volatile("bar.sync 1, %0;" :: "r"(u));', "an operand that steers"),
        (
            'asm volatile("{ .reg .pred p; setp.eq.s32 p, %0, 9; @p st.b32 [%1], 1; }"'
            ' :: "r"(u), "l"(out));',
            "whether this instruction runs",
        ),
        ('printf("%d", u);', "what this prints"),
        ("out[t] = Echo(u, t % 3);", "what this stores"),
    ],
    ids=lambda text: text[:24],
)
def test_uses(ampere: Device, use: str, detail: str) -> None:
    body = f"__shared__ volatile int s[32]; const int u = s[t]; {use}"
    before = "__device__ __noinline__ int Echo(int x, int n) { return n ? x / Echo(1, n - 1) : 1; }"
    text = finding(ampere, cu.LAUNCH_FAILED, body, before=before)
    assert f"use of unwritten shared memory: {detail}" in text


def test_an_edge_tile_may_compute_what_it_does_not_store(ampere: Device) -> None:
    body = """
        __shared__ volatile int s[34];
        if (t < 22) s[t] = t;
        __syncthreads();
        const int sum = s[t] + s[t + 1] + s[t + 2];
        if (t < {}) out[t] = sum;"""
    assert output(ampere, body.format(20), 20) == [3 * t + 3 for t in range(20)]
    assert "offset 88" in finding(ampere, cu.LAUNCH_FAILED, body.format(21))


def test_a_discarded_read_still_races_with_a_later_write(ampere: Device) -> None:
    body = "__shared__ int s[32]; s[t] = ((volatile int*)s)[t ^ 1] * out[0];"
    assert "shared-memory race" in finding(ampere, cu.LAUNCH_FAILED, body)


MMA = """
    __shared__ alignas(16) short a[16][16];
    for (int i = t; i < 256; i += 32) if ({written}) a[i / 16][i % 16] = 0;
    __syncthreads();
    unsigned f[4], d[4] = {{}};
    asm volatile("ldmatrix.sync.aligned.m8n8.x4{trans}.shared.b16 {{%0, %1, %2, %3}}, [%4];"
        : "=r"(f[0]), "=r"(f[1]), "=r"(f[2]), "=r"(f[3]) : "r"(Shared(&a[t % 16][t / 16 * 8])));
    asm volatile("mma.sync.aligned.{product} {{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %8}},"
        " {{%0, %1, %2, %3}};" : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
        : "r"(f[0]), "r"(f[1]), "r"(f[2]), "r"(f[3]), "r"(0));
    if (t / 4 != {skipped}) out[t] = d[0] | d[1];
    out[t] |= d[2] | d[3];"""
HALVES, BYTES = "m16n8k16.row.col.f32.f16.f16.f32", "m16n8k32.row.col.s32.s8.s8.s32"


@pytest.mark.parametrize(("trans", "row"), [("", 5), (".trans", 2)])
def test_a_row_of_a_product_that_is_never_stored(ampere: Device, trans: str, row: int) -> None:
    options = {"written": "i != 5 * 16 + 2", "trans": trans, "product": HALVES}
    assert output(ampere, MMA.format(**options, skipped=row)) == [0] * 32
    text = finding(ampere, cu.LAUNCH_FAILED, MMA.format(**options, skipped=row + 1))
    assert "offset 164" in text and text.endswith(f"thread ({4 * row},0,0)]")


def test_zero_cancels_an_unwritten_integer_and_not_a_float(ampere: Device) -> None:
    options = {"written": "i % 16 < 8", "trans": "", "skipped": 99}
    assert output(ampere, MMA.format(**options, product=BYTES)) == [0] * 32
    assert "unwritten" in finding(ampere, cu.LAUNCH_FAILED, MMA.format(**options, product=HALVES))


def test_a_column_of_a_wgmma_that_is_never_stored(hopper: Device) -> None:
    body = """
        __shared__ alignas(128) short b[2][8][8];
        if (t / 8 % 8 != 3) (&b[0][0][0])[t] = 0;
        PTX("fence.proxy.async");
        __syncthreads();
        float d[4];
        PTX("wgmma.fence.sync.aligned");
        asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{%0, %1, %2, %3}},"
            " {{%4, %4, %4, %4}}, %5, 0, 1, 1, 0; wgmma.commit_group.sync.aligned;"
            " wgmma.wait_group.sync.aligned 0;" : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
            : "r"(0), "l"(Shared(b) >> 4 | 8ULL << 16));
        out[t] = t % 4 == {} ? d[0] + d[2] : d[1] + d[3];"""
    assert output(hopper, body.format(1), 128, block=(128,)) == [0] * 128
    out = np.zeros(128, np.int32)
    assert "unwritten" in finding(hopper, cu.LAUNCH_FAILED, body.format(2), out, block=(128,))


def test_a_tma_store_uses_only_what_lies_inside_the_tensor(hopper: Device) -> None:
    body = """
        __shared__ alignas(128) float tile[32];
        __shared__ volatile float never[32];
        tile[t] = t < 21 ? 1 : never[t];
        PTX("fence.proxy.async");
        __syncthreads();
        if (t == 0) { StoreTile(map, 0, 0, tile); PTX("cp.async.bulk.wait_group 0"); }"""
    options = {"parameters": "const __grid_constant__ TensorMap map"}
    out = np.zeros((1, 32), np.float32)
    run(hopper, body, TensorMap(out, (1, 32), shape=(1, 21)), **options)
    assert out.sum() == 21
    text = finding(
        hopper, cu.LAUNCH_FAILED, body, TensorMap(out, (1, 32), shape=(1, 22)), **options
    )
    assert "unwritten" in text and "read at kernel.cu:3" in text
