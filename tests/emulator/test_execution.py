"""State spaces, calls, divergence, atomics and the ways in which threads wait for each other."""

import numpy as np
import pytest
from driver_api import Device, Driver
from snippets import output, run


def test_indices_cover_a_three_dimensional_launch(ampere: Device) -> None:
    body = """
        const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
        const int row = (block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y;
        const int i = row * blockDim.x + t;
        out[i] += i + 1;"""
    assert output(ampere, body, 24 * 45, grid=(2, 3, 4), block=(5, 3, 3)) == [*range(1, 1081)]


def test_every_state_space_through_a_generic_pointer(ampere: Device) -> None:
    before = """
        __constant__ int constant[2] = {10, 20};
        __device__ int global[2] = {100, 200};
        __device__ int* pointer = global + 1;
        __device__ __noinline__ int Read(const int* p) {
          return *p + 100000 * __isShared(p) + 200000 * __isLocal(p);
        }"""
    body = """
        __shared__ int fixed[32];
        extern __shared__ int dynamic[];
        int local[2] = {t, -t};
        fixed[t] = 1000;
        dynamic[t] = 2000;
        const int* places[] = {constant + 1, pointer, fixed + t, dynamic + t, local + 1};
        out[t] = Read(places[t % 5]);"""
    expected = [[20, 200, 101000, 102000, 200000 - t][t % 5] for t in range(32)]
    assert output(ampere, body, before=before, shared_bytes=128) == expected


def test_parameters_keep_their_alignment(ampere: Device) -> None:
    out = np.zeros(1, np.float64)
    record = np.array((-3, 0.5), np.dtype([("a", "i1"), ("b", "f8")], align=True))[()]
    run(
        *(
            ampere,
            "*out = small + record.a + record.b + half;",
            np.int8(-1),
            record,
            np.int16(-9),
            out,
        ),
        parameters="signed char small, Record record, short half, double* out",
        before="struct Record { signed char a; double b; };",
    )
    assert out[0] == -12.5


def test_recursion_and_virtual_calls(ampere: Device) -> None:
    before = """
        __device__ __noinline__ int Fibonacci(int n) {
          return n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);
        }
        struct Base { __device__ virtual int2 Get(int n) const { return {Fibonacci(n), 0}; } };
        struct Other : Base { __device__ int2 Get(int n) const override { return {1, -n}; } };
        __device__ __noinline__ int Call(const Base& b, int n) {
          const int2 pair = b.Get(n);
          return pair.x + pair.y;
        }"""
    body = "Base base; Other other; out[t] = Call(t % 2 ? other : base, t / 2);"
    result = output(ampere, body, before=before)
    assert result[::2] == [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610]
    assert result[1::2] == [1 - n for n in range(16)]


def test_loops_of_different_lengths_reconverge(ampere: Device) -> None:
    body = """
        int steps = 0;
        for (int n = t + 1; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
        out[t] = __shfl_xor_sync(~0U, steps, 1);"""
    assert output(ampere, body)[:8] == [1, 0, 2, 7, 8, 5, 3, 16]


def test_jump_table(ampere: Device) -> None:
    body = """asm("{ list: .branchtargets even, odd; brx.idx %1, list;"
        "even: mov.u32 %0, 4; bra done; odd: mov.u32 %0, 5; done: }"
        : "=r"(out[t]) : "r"(t % 2));"""
    assert output(ampere, body) == [4, 5] * 16


def test_a_shuffle_meets_across_branches(ampere: Device) -> None:
    body = """
        if (t < 16) {
          asm volatile("shfl.sync.bfly.b32 %0, %1, 16, 31, -1; // left" : "=r"(out[t]) : "r"(t));
        } else {
          asm volatile("shfl.sync.bfly.b32 %0, %1, 17, 31, -1; // right" : "=r"(out[t]) : "r"(-t));
        }"""
    assert output(ampere, body) == [-(t + 16) for t in range(16)] + [t ^ 1 for t in range(16)]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("__shfl_up_sync(~0U, t, 3, 8)", [t - 3 if t % 8 >= 3 else t for t in range(32)]),
        ("__shfl_down_sync(~0U, t, 3, 16)", [t + 3 if t % 16 < 13 else t for t in range(32)]),
        ("__shfl_sync(~0U, t, 5, 4)", [t // 4 * 4 + 1 for t in range(32)]),
        ("__ballot_sync(0xffff << t / 16 * 16, t % 16 == 1)", [2] * 16 + [2 << 16] * 16),
        ("__all_sync(~0U, t) + 2 * __any_sync(~0U, t) + 4 * __uni_sync(~0U, t < 32)", [6] * 32),
        ("__match_any_sync(~0U, t / 4) >> t / 4 * 4", [15] * 32),
        ("__reduce_min_sync(~0U, t - 5) + __reduce_or_sync(~0U, t)", [26] * 32),
        ("t < 3 ? __activemask() : 0", [7] * 3 + [0] * 29),
    ],
    ids=lambda value: value.split("(")[0] if isinstance(value, str) else "",
)
def test_warp_intrinsics(ampere: Device, expression: str, expected: list[int]) -> None:
    assert output(ampere, f"out[t] = {expression};") == expected


def test_barriers_that_count(ampere: Device) -> None:
    body = """
        const int count = __syncthreads_count(t % 3 == 0);
        out[t] = count * 100 + __syncthreads_and(t > 0) * 10 + __syncthreads_or(t == 69);"""
    assert output(ampere, body, 70, block=(70,)) == [2401] * 70


def test_a_barrier_does_not_wait_for_threads_that_exited(ampere: Device) -> None:
    body = """
        __shared__ int s[40];
        if (t >= 40) return;
        s[t] = t;
        __syncthreads();
        out[t] = s[39 - t];"""
    assert output(ampere, body, 40, block=(128,)) == [*range(39, -1, -1)]


def test_named_barrier_hands_over(ampere: Device) -> None:
    body = """
        __shared__ int s[32];
        if (t < 32) { s[t] = 2 * t; PTX("bar.arrive 3, 64"); }
        if (t >= 64) { PTX("bar.sync 3, 64"); out[t - 64] = s[t - 64]; }"""
    assert output(ampere, body, block=(96,)) == [*range(0, 64, 2)]


def test_atomics(hopper: Device) -> None:
    body = """
        atomicAdd(out, t);
        atomicMin(out + 1, -t);
        atomicMax((unsigned*)out + 2, -t);
        atomicOr(out + 3, 1 << t % 8);
        atomicInc((unsigned*)out + 4, 9);
        atomicDec((unsigned*)out + 5, 9);
        atomicAdd((float2*)(out + 6), {0.5F, 0.25F});
        if (atomicCAS(out + 8, 0, 7) == 0) atomicAdd(out + 9, 1);
        asm("red.global.add.noftz.f16x2 [%0], %1;" ::"l"(out + 10), "r"(0x3c004000));"""
    result = np.array(output(hopper, body, 11, grid=(3,), block=(64,)), np.int32)
    assert result[:6].tolist() == [3 * 2016, -63, -1, 255, 192 % 10, -192 % 10]
    assert result[6:8].view(np.float32).tolist() == [96, 48]
    assert result[8:10].tolist() == [7, 1]
    assert result[10:].view(np.float16).tolist() == [384, 192]


def test_a_spin_lock_in_shared_memory_orders_what_it_guards(ampere: Device) -> None:
    body = """
        __shared__ int lock, total;
        if (t == 0) lock = total = 0;
        __syncthreads();
        while (atomicCAS(&lock, 0, 1) != 0) {}
        __threadfence_block();
        total += t;
        __threadfence_block();
        atomicExch(&lock, 0);
        __syncthreads();
        out[0] = total;"""
    assert output(ampere, body, 1, block=(96,)) == [sum(range(96))]


@pytest.mark.parametrize(
    "wait", ["while (*before == 0) {}", "while (__syncthreads_or(*before == 0)) seen = t == 0;"]
)
def test_a_block_can_wait_for_the_one_before(ampere: Device, wait: str) -> None:
    body = f"""
        volatile int* before = out + blockIdx.x - 1;
        volatile int seen;
        if (blockIdx.x > 0) {wait}
        if (t == 0) out[blockIdx.x] = blockIdx.x > 0 ? *before + 1 : 1;"""
    assert output(ampere, body, 150, grid=(150,), block=(64,)) == [*range(1, 151)]


def test_printf(ampere: Device, capfd: pytest.CaptureFixture[str]) -> None:
    output(
        ampere, r'if (t == 3) printf("%d %5.2f %s %lld%% %c\n", -t, 0.5, "text", 1LL << 40, 65);'
    )
    assert capfd.readouterr().out == "-3  0.50 text 1099511627776% A\n"


def test_the_seed_decides_the_order_of_warps_and_blocks() -> None:
    def order(seed: int) -> list[int]:
        with Device(Driver.emulator("sm_80", seed=seed)) as device:
            body = "if (t % 32 == 0) out[1 + atomicAdd(out, 1)] = blockIdx.x * 8 + t / 32;"
            return output(device, body, 33, grid=(4,), block=(256,))[1:]

    orders = [order(seed) for seed in (1, 1, 2, 3)]
    assert all(sorted(each) == [*range(32)] for each in orders)
    assert orders[0] == orders[1]
    assert len({tuple(i % 8 for i in each) for each in orders}) == 3
    assert len({tuple(i // 8 for i in each) for each in orders}) > 1
