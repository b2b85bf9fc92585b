"""Asynchronous copies, mbarriers, clusters, and matrix forms that no anchor reaches."""

from typing import Any

import driver_api as cu
import numpy as np
import pytest
from driver_api import Array, Device, Driver, TensorMap
from snippets import finding, output, run

MAP_AND_OUT = "const __grid_constant__ TensorMap map, float* out"
LOAD_TILE = """
    __shared__ __align__(1024) float s[{count}];
    __shared__ Mbarrier landed;
    if (t == 0) {{
      Init(&landed, 1);
      ArriveExpecting(&landed, sizeof s);
      LoadTile(s, map, {x}, {y}, &landed);
    }}
    __syncthreads();
    Wait(&landed, 0);
    for (int i = t; i < {count}; i += 32) out[i] = s[i];"""


def matrix(rows: int = 16, columns: int = 32) -> Array:
    return np.arange(1, rows * columns + 1, dtype=np.float32).reshape(rows, columns)


def load_tile(device: Device, tensor: TensorMap, x: int, y: int, rows: int) -> Array:
    out = np.zeros((rows, tensor.box[1]), np.float32)
    run(device, LOAD_TILE.format(count=out.size, x=x, y=y), tensor, out, parameters=MAP_AND_OUT)
    return out


def test_wait_group_completes_no_more_than_it_must(ampere: Device) -> None:
    body = """
        __shared__ int4 s[2];
        CopyAsync(s, out, 6);
        PTX("cp.async.commit_group");
        CopyAsync(s + 1, out);
        PTX("cp.async.commit_group");
        PTX("cp.async.wait_group 1");
        ((int4*)out)[1] = s[{}];"""
    data = np.full(8, -1, np.int32)
    run(ampere, body.format(0), data, block=(1,))
    assert data[4:].tolist() == [-1, 0xFFFF, 0, 0]
    assert "no wait" in finding(ampere, cu.LAUNCH_FAILED, body.format(1), block=(1,))


def test_cp_async_can_signal_an_mbarrier(ampere: Device) -> None:
    before = "#include <cuda/barrier>"
    body = """
        __shared__ __align__(16) int s[256];
        #pragma nv_diag_suppress static_var_with_dynamic_init
        __shared__ cuda::barrier<cuda::thread_scope_block> landed;
        if (t == 0) init(&landed, 64);
        __syncthreads();
        cuda::memcpy_async(s + 4 * t, out + 4 * t, cuda::aligned_size_t<16>(16), landed);
        landed.arrive_and_wait();
        for (int i = t; i < 256; i += 64) out[i] = s[255 - i];"""
    data = np.arange(256, dtype=np.int32)
    run(ampere, body, data, before=before, block=(64,))
    assert data.tolist() == [*range(255, -1, -1)]


@pytest.mark.parametrize(("fill_nan", "fill"), [(False, 0), (True, np.nan)])
def test_a_box_may_start_outside_the_tensor(hopper: Device, fill_nan: bool, fill: float) -> None:
    tensor = TensorMap(matrix(), (8, 16), shape=(3, 7), fill_nan=fill_nan)
    expected = np.full((8, 16), fill)
    expected[2:5, 4:11] = matrix()[:3, :7]
    np.testing.assert_array_equal(load_tile(hopper, tensor, -4, -2, 8), expected)


def test_element_strides_skip_rows(hopper: Device) -> None:
    tensor = TensorMap(matrix(), (8, 4), steps=(3, 1))
    assert np.array_equal(load_tile(hopper, tensor, 4, 1, 3), matrix()[1:9:3, 4:8])


@pytest.mark.parametrize(
    ("tensor", "x", "status", "detail"),
    [
        (TensorMap(matrix(), (8, 16)), 2, cu.ILLEGAL_INSTRUCTION, "8 bytes into its row"),
        (TensorMap(matrix(7), (8, 16), shape=(8, 32)), 0, cu.ILLEGAL_ADDRESS, "global address"),
        (TensorMap(matrix(), (16, 16)), 0, cu.ILLEGAL_ADDRESS, "shared address"),
        (TensorMap(matrix(), (8, 16), 128), 0, cu.NOT_SUPPORTED, "128-byte swizzle"),
    ],
)
def test_bad_tile(hopper: Device, tensor: TensorMap, x: int, status: int, detail: str) -> None:
    body = LOAD_TILE.format(count=128, x=x, y=0)
    assert detail in finding(hopper, status, body, tensor, matrix(), parameters=MAP_AND_OUT)


def test_a_block_must_outlive_its_loads(hopper: Device) -> None:
    body = LOAD_TILE.format(count=128, x=0, y=0).split("Wait")[0]
    arguments = (TensorMap(matrix(), (8, 16)), matrix())
    text = finding(hopper, cu.LAUNCH_FAILED, body, *arguments, parameters=MAP_AND_OUT)
    assert "copy in flight" in text


# The second warp uses a tile and hands it back, and the first then loads it anew.
REFILL = """
    __shared__ __align__(128) float s[32];
    __shared__ Mbarrier full, empty;
    if (t == 0) Init(&full, 1), Init(&empty, 32);
    __syncthreads();
    if (t >= 32) {{
      Wait(&full, 0);
      {use};
      {before_release};
      Arrive(&empty);
      {after_release};
      Wait(&full, 1);
      out[t] = s[t - 32];
    }} else if (t == 0) {{
      ArriveExpecting(&full, sizeof s), LoadTile(s, map, 0, 0, &full);
      Wait(&empty, 0);
      {before_refill};
      ArriveExpecting(&full, sizeof s), LoadTile(s, map, 0, 1, &full);
    }}"""
USES = {"read": "out[t - 32] = s[t - 32]", "write": "s[t - 32] = 0"}
FENCE = 'PTX("fence.proxy.async.shared::cta")'
REFILL_LAUNCH: dict[str, Any] = {"parameters": MAP_AND_OUT, "block": (64,)}


def refill(use: str, **code: str) -> str:
    places = dict.fromkeys(["before_release", "after_release", "before_refill"], "")
    return REFILL.format(use=USES[use], **places | code)


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("place", ["before_release", "before_refill"])
def test_either_side_may_fence_a_refill(hopper: Device, use: str, place: str) -> None:
    out = np.zeros((2, 32), np.float32)
    run(hopper, refill(use, **{place: FENCE}), TensorMap(matrix(), (1, 32)), out, **REFILL_LAUNCH)
    assert np.array_equal(out[1], matrix()[1])


@pytest.mark.parametrize(
    ("use", "code"),
    [
        ("read", {}),
        ("write", {}),
        ("read", {"before_release": 'PTX("fence.proxy.async.global")'}),
        ("read", {"before_release": "__threadfence()"}),
        # This fence runs before the refill, but nothing makes it.
        ("read", {"after_release": FENCE, "before_refill": "while (clock64() < 1 << 24) {}"}),
    ],
)
def test_an_mbarrier_alone_does_not_order_a_refill(
    hopper: Device, use: str, code: dict[str, str]
) -> None:
    arguments = (TensorMap(matrix(), (1, 32)), matrix(2))
    text = finding(hopper, cu.LAUNCH_FAILED, refill(use, **code), *arguments, **REFILL_LAUNCH)
    later, earlier = text.split(f"after the {use} at ")
    assert "no fence.proxy.async orders this asynchronous write" in later
    assert "kernel.cu:17" in later and "kernel.cu:7" in earlier


def test_a_load_may_reuse_the_memory_of_an_mbarrier(hopper: Device) -> None:
    body = """
        __shared__ __align__(128) Mbarrier s[16], landed;
        Init(s, 1), Init(&landed, 1), Arrive(s), Wait(s, 0);
        asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(Shared(s)) : "memory");
        ArriveExpecting(&landed, sizeof s), LoadTile(s, map, 0, 0, &landed), Wait(&landed, 0);
        *out = *(float*)s;"""
    out = np.zeros(1, np.float32)
    run(hopper, body, TensorMap(matrix(), (1, 32)), out, parameters=MAP_AND_OUT, block=(1,))
    assert out.tolist() == [1]


def test_a_stored_tile_is_busy_until_the_wait(hopper: Device) -> None:
    body = """
        __shared__ __align__(128) float s[32];
        for (int row = 0; row < 2; ++row) {{
          s[t] = row;
          PTX("fence.proxy.async");
          __syncwarp();
          if (t == 0) {{ StoreTile(map, 0, row, s); {} }}
          __syncwarp();
        }}"""
    tensor = TensorMap(matrix(2), (1, 32))
    options: dict[str, Any] = {"parameters": "const __grid_constant__ TensorMap map"}
    run(hopper, body.format('PTX("cp.async.bulk.wait_group.read 0");'), tensor, **options)
    assert tensor.array.tolist() == [[0] * 32, [1] * 32]
    assert "asynchronous read" in finding(
        hopper, cu.LAUNCH_FAILED, body.format(""), tensor, **options
    )


@pytest.mark.parametrize(("wait", "seen"), [("wait_group.read", 0), ("wait_group", 7)])
def test_a_store_lands_only_at_a_full_wait(hopper: Device, wait: str, seen: int) -> None:
    body = f"""
        __shared__ int4 s;
        s = {{7, 7, 7, 7}};
        PTX("fence.proxy.async");
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16;"
                     ::"l"(out), "r"(Shared(&s)) : "memory");
        PTX("cp.async.bulk.commit_group; cp.async.bulk.{wait} 0");
        out[4] = out[0];"""
    assert output(hopper, body, 5, block=(1,)) == [7, 7, 7, 7, seen]


def test_bulk_copies_without_a_tensor_map(hopper: Device) -> None:
    body = """
        __shared__ __align__(16) int s[8];
        __shared__ Mbarrier landed;
        Init(&landed, 1);
        ArriveExpecting(&landed, 32);
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1], 32, [%2];" ::"r"(Shared(s)), "l"(out), "r"(Shared(&landed)));
        Wait(&landed, 0);
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0 + 32], [%1], 16;"
                     "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.s32 [%0], [%1], 32;"
                     ::"l"(out), "r"(Shared(s)));"""
    data = np.arange(12, dtype=np.int32)
    run(hopper, body, data, block=(1,))
    assert data.tolist() == [*range(0, 16, 2), *range(4)]


MULTICAST = """
    __shared__ __align__(128) float s[2][32];
    __shared__ Mbarrier landed;
    if (t == 0) {{
      Init(&landed, 1);
      ArriveExpecting(&landed, sizeof s);
      PTX("fence.mbarrier_init.release.cluster");
    }}
    {sync}
    if (t == 0) {{
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
          ".multicast::cluster [%0], [%1, {{0, %2}}], [%3], %4;" ::"r"(Shared(s[blockIdx.x % 2])),
          "l"(&map), "r"(blockIdx.x), "r"(Shared(&landed)), "h"((short)3) : "memory");
    }}
    Wait(&landed, 0);
    out[blockIdx.x * 32 + t] = s[0][t] + s[1][t];"""


@pytest.mark.parametrize("seed", range(3))
def test_multicast_needs_the_whole_cluster_ready(seed: int) -> None:
    source, out = matrix(4), matrix(4)
    arguments = (TensorMap(source, (1, 32)), out)
    options: dict[str, Any] = {"parameters": MAP_AND_OUT, "grid": (4,), "cluster": (2,)}
    with Device(Driver.emulator("sm_90a", seed=seed)) as device:
        run(device, MULTICAST.format(sync="SyncCluster();"), *arguments, **options)
        assert np.array_equal(out, source + source[[1, 0, 3, 2]])
        body = MULTICAST.format(sync="__syncthreads();")
        assert "shared" in finding(device, cu.LAUNCH_FAILED, body, *arguments, **options)


def test_distributed_shared_memory_through_cooperative_groups(hopper: Device) -> None:
    body = """
        __shared__ int s;
        const auto cluster = cooperative_groups::this_cluster();
        s = blockIdx.y * 10 + blockIdx.x;
        cluster.sync();
        out[blockIdx.y * 4 + blockIdx.x] = *cluster.map_shared_rank(&s, 3 - cluster.block_rank());
        cluster.sync();"""
    options = {"before": "#include <cooperative_groups.h>", "bounds": "__cluster_dims__(2, 2, 1)"}
    assert output(hopper, body, 8, grid=(4, 2), **options) == [11, 10, 13, 12, 1, 0, 3, 2]


def test_a_remote_arrival_publishes_a_remote_write(hopper: Device) -> None:
    body = """
        __shared__ int s;
        __shared__ Mbarrier written;
        Init(&written, 1);
        SyncCluster();
        asm volatile("{ .reg .b32 at; mapa.shared::cluster.u32 at, %0, %2;"
                     "st.shared::cluster.u32 [at], %2; mapa.shared::cluster.u32 at, %1, %2;"
                     "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [at]; }"
                     ::"r"(Shared(&s)), "r"(Shared(&written)), "r"(blockIdx.x ^ 1) : "memory");
        Wait(&written, 0);
        out[blockIdx.x] = s + 5;"""
    assert output(hopper, body, 2, grid=(2,), block=(1,), cluster=(2,)) == [5, 6]


def test_a_block_that_exited_has_no_shared_memory(hopper: Device) -> None:
    body = """
        __shared__ int s;
        if (blockIdx.x == 1) return;
        SyncCluster();
        *(int*)__cluster_map_shared_rank(&s, 1) = 1;"""
    assert "has exited" in finding(hopper, cu.ILLEGAL_ADDRESS, body, grid=(2,), cluster=(2,))


def test_setmaxnreg_can_take_only_what_was_given_up(hopper: Device) -> None:
    body = """
        if (t < 128) PTX("setmaxnreg.dec.sync.aligned.u32 40");
        else PTX("setmaxnreg.inc.sync.aligned.u32 {}");
        __syncthreads();
        out[0] = 1;"""
    options: dict[str, Any] = {"bounds": "__launch_bounds__(384, 1)", "block": (384,)}
    assert output(hopper, body.format(232), 1, **options) == [1]
    assert "for 240 registers" in finding(hopper, cu.DEADLOCK, body.format(240), **options)


def test_mma_on_doubles(ampere: Device) -> None:
    a, b = np.random.default_rng(0).integers(-(2**20), 2**20, (2, 8, 4)).astype(np.float64)
    c = np.ones((8, 8))
    body = """asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(c[2 * t]), "+d"(c[2 * t + 1]) : "d"(a[t]), "d"(b[t]));"""
    run(ampere, body, a, b, c, parameters="double* a, double* b, double* c")
    assert np.array_equal(c, a @ b.T + 1)


def test_movmatrix_transposes(ampere: Device) -> None:
    data = np.arange(64, dtype=np.int16).reshape(8, 8)
    run(ampere, 'asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(out[t]));', data)
    assert np.array_equal(data.T.ravel(), np.arange(64))


@pytest.mark.parametrize("transposed", [0, 1])
def test_wgmma_without_a_swizzle(hopper: Device, transposed: int) -> None:
    """The leading offset steps along k and the stride along m or n, in both majors."""
    a, b = (np.random.default_rng(n).integers(-4, 5, (n, 16)).astype(np.float16) for n in (64, 8))
    cores = (
        np.concatenate([a, b])
        .reshape(9, 8, 2, 8)
        .transpose(0, 2, 1 + 2 * transposed, 3 - 2 * transposed)
    )
    c = np.zeros((64, 8), np.float32)
    body = f"""
        __shared__ __align__(128) short s[72 * 16];
        for (int i = t; i < 72 * 16; i += 128) s[i] = cores[i];
        PTX("fence.proxy.async");
        __syncthreads();
        const auto a = Shared(s) / 16 | 128 / 16 << 16 | 256ULL / 16 << 32;
        float* d = c + t / 32 * 128 + t % 32 * 2;
        asm volatile("wgmma.fence.sync.aligned;"
            "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16"
            " {{%0, %1, %2, %3}}, %4, %5, 0, -1, 1, {transposed}, {transposed};"
            "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
            : "=f"(d[0]), "=f"(d[1]), "=f"(d[64]), "=f"(d[65])
            : "l"(a), "l"(a + 128) : "memory");"""
    run(hopper, body, cores.copy(), c, parameters="short* cores, float* c", block=(128,))
    assert np.array_equal(c, -a @ b.T)
