"""Each kind of finding, and the correct code next to it that must not be one."""

import ctypes

import driver_api as cu
import numpy as np
import pytest
from driver_api import CudaError, Device, Driver
from nvrtc_api import KERNELS
from snippets import finding, output


def test_a_write_one_byte_past_the_end(ampere: Device) -> None:
    body = """
        const int i = blockIdx.y * 32 + t;
        if (i <= 45) out[i] = 1;"""
    out = np.zeros(45, np.uint8)
    text = finding(ampere, cu.ILLEGAL_ADDRESS, body, out, parameters="char* out", grid=(1, 2))
    assert "kernel.cu:2: out-of-bounds write" in text and "/kernel.cu" not in text
    assert "offset 45 of an allocation of 45 bytes" in text
    assert "block (0,1,0), thread (13,0,0)" in text


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ("out[t] = out[t - 1];", "offset -4 of an allocation"),
        ("out[t] = *(int*)(size_t)out[0];", "near no allocation"),
        ("extern __shared__ int s[]; s[t] = 1;", "shared address 0x47c, offset 124 of 124"),
        ("volatile int a[4] = {}; out[t] = a[out[0] + 4];", "local address"),
    ],
)
def test_out_of_bounds(ampere: Device, body: str, detail: str) -> None:
    assert detail in finding(ampere, cu.ILLEGAL_ADDRESS, body, shared_bytes=124)


def test_misaligned_vector(ampere: Device) -> None:
    text = finding(ampere, cu.MISALIGNED_ADDRESS, "*(int4*)(out + 2) = make_int4(t, t, t, t);")
    assert "kernel.cu:1: misaligned write" in text
    assert "not a multiple of 16" in text


def test_inlined_code_names_the_header_and_the_kernel(hopper: Device) -> None:
    text = finding(hopper, cu.LAUNCH_FAILED, "__shared__ Mbarrier b;\nArrive(&b);")
    assert "kernel.cu:2 (inlined from " in text
    assert "ptx.cuh:" in text


def test_a_file_that_exists_is_named_by_its_path(hopper: Device) -> None:
    text = finding(hopper, cu.LAUNCH_FAILED, "__shared__ Mbarrier b;\nArrive(&b);")
    assert f"(inlined from {KERNELS}/ptx.cuh:" in text


def test_what_the_emulator_lacks_matters_only_if_it_is_reached(ampere: Device) -> None:
    body = "if (t == {}) out[0] = tex1Dfetch<int>(out[1], 0); out[t] = 1;"
    text = finding(ampere, cu.NOT_SUPPORTED, body.format(31))
    assert text.startswith("kernel.cu:1") and ": the emulator cannot run tex.1d" in text
    assert output(ampere, body.format(32)) == [1] * 32  # And the context is still usable.


EXCHANGE = """
    __shared__ int s[64];
    s[t] = 0;
    __syncthreads();
    s[t] = t + 1;
    {first}
    out[t] = s[t ^ {partner}];
    {second}
    s[t] = -1;
    __syncthreads();
    out[t] += s[0];"""


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("partner", "barrier"), [(32, "__syncthreads();"), (1, "__syncwarp();")])
def test_races_are_found_in_any_order(seed: int, partner: int, barrier: str) -> None:
    driver, none = Driver.emulator("sm_80", seed=seed), 'asm volatile("" ::: "memory");'
    for first, second, lines in [(none, barrier, (4, 6)), (barrier, none, (6, 8))]:
        with Device(driver) as device:
            body = EXCHANGE.format(first=first, second=second, partner=partner)
            text = finding(device, cu.LAUNCH_FAILED, body, np.zeros(64, np.int32), block=(64,))
            assert "shared-memory race" in text
            assert all(f"kernel.cu:{line}" in text for line in lines)
    with Device(driver) as device:
        body = EXCHANGE.format(first=barrier, second=barrier, partner=partner)
        assert output(device, body, 64, block=(64,)) == [t ^ partner for t in range(64)]


def test_syncwarp_does_not_order_two_warps(ampere: Device) -> None:
    body = EXCHANGE.format(first="__syncwarp();", second="__syncthreads();", partner=32)
    assert "race" in finding(ampere, cu.LAUNCH_FAILED, body, np.zeros(64, np.int32), block=(64,))


def test_unordered_writes_race_only_if_they_differ(ampere: Device) -> None:
    body = "__shared__ int s; s = {}; __syncthreads(); out[0] = s;"
    assert output(ampere, body.format("7"), 1, block=(128,)) == [7]
    assert "race" in finding(ampere, cu.LAUNCH_FAILED, body.format("t / 32"), block=(128,))


def test_neighbouring_bytes_do_not_race(ampere: Device) -> None:
    body = """
        __shared__ unsigned char s[128];
        auto& mine = s[t % 32 * 4 + t / 32];
        mine = 1;
        asm volatile("" ::: "memory");
        mine += t;
        __syncthreads();
        out[t] = s[t];"""
    assert output(ampere, body, 128, block=(128,)) == [t % 4 * 32 + t // 4 + 1 for t in range(128)]


def test_warps_at_different_barriers_deadlock(ampere: Device) -> None:
    body = """
        if (t < 32) PTX("bar.sync 1, 64");
        else PTX("bar.sync 2, 64");"""
    text = finding(ampere, cu.DEADLOCK, body, block=(64,))
    assert "kernel.cu:1 for barrier 1" in text
    assert "kernel.cu:2 for barrier 2" in text


def test_a_lane_that_skips_a_shuffle_deadlocks(ampere: Device) -> None:
    body = "if (t > 0) out[t] = __shfl_sync(~0U, t, 1); __syncthreads();"
    assert "for the other lanes" in finding(ampere, cu.DEADLOCK, body)


def test_a_flag_that_nobody_sets_deadlocks(ampere: Device) -> None:
    assert "to change" in finding(ampere, cu.DEADLOCK, "while (*(volatile int*)out == 0) {}")


def test_a_grid_barrier_deadlocks_unless_all_blocks_are_resident(ampere: Device) -> None:
    body = "if (t == 0) { atomicAdd(out, 1); while (*(volatile int*)out < gridDim.x) {} }"
    one_to_a_multiprocessor = {"shared_bytes": 100 << 10}
    assert output(ampere, body, 1, grid=(108,), **one_to_a_multiprocessor) == [108]
    assert "deadlock" in finding(ampere, cu.DEADLOCK, body, grid=(109,), **one_to_a_multiprocessor)


@pytest.mark.parametrize(
    ("body", "status", "detail"),
    [
        ("assert(t < 31);", cu.ASSERT, "assertion failed: t < 31"),
        ("__trap();", cu.LAUNCH_FAILED, "trap"),
        ("out[t] = __shfl_sync(1, t, 0);", cu.ILLEGAL_INSTRUCTION, "own member mask"),
        ('PTX("wgmma.fence.sync.aligned");', cu.ILLEGAL_INSTRUCTION, "whole warpgroup"),
    ],
)
def test_traps(hopper: Device, body: str, status: int, detail: str) -> None:
    assert detail in finding(hopper, status, body)


def test_endless_recursion(ampere: Device) -> None:
    before = "__device__ __noinline__ int F(int* p) { return *p ? 0 : F(p) ^ clock(); }"
    assert "stack" in finding(
        ampere, cu.ILLEGAL_ADDRESS, "out[1] = F(out);", before=before, block=(1,)
    )


def test_a_finding_sticks_to_its_context_until_it_is_released(driver: Driver) -> None:
    with Device(driver, 0) as device:
        text = finding(device, cu.ILLEGAL_ADDRESS, "out[99] = 1;")
        with pytest.raises(CudaError) as later:
            driver.call("cuMemAlloc_v2", ctypes.byref(ctypes.c_uint64()), 4)
        assert (later.value.status, later.value.text) == (cu.ILLEGAL_ADDRESS, text)
        with Device(driver, 1) as other:
            assert output(other, "out[t] = 1;") == [1] * 32
    with Device(driver, 0) as device:
        assert output(device, "out[t] = 1;") == [1] * 32
