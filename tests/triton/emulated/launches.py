"""Launches on the device that WARPTUNE_EMULATE names, under any release of Triton."""

import inspect
import os
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from kernels import copy, matmul

import warptune
from warptune.triton import KernelError, KernelHang

ARCHITECTURE = os.environ["WARPTUNE_EMULATE"]
OLD = triton.__version__.startswith("3.3")

warptune.triton.emulate(ARCHITECTURE, max_instructions=200_000)


def integers(*shape, dtype=torch.float16):
    """Small enough for sums of their products to be exact."""
    return torch.randint(-4, 5, shape, generator=torch.manual_seed(sum(shape))).to(dtype)


def place_of(text, kernel):
    lines, first = inspect.getsourcelines(kernel.fn)
    (number,) = [first + i for i, line in enumerate(lines) if text in line]
    return f"launches.py:{number}"


def test_matmul():
    a, b, c = integers(70, 48), integers(48, 80), torch.zeros(70, 80)
    compiled = matmul[(2, 3)](a, b, c, 70, 80, 48, 64, 32, 32)
    assert torch.equal(c, a.float() @ b.float())
    assert f".target {ARCHITECTURE}" in compiled.asm["ptx"]
    assert compiled.n_regs > 0


def test_a_program_can_be_a_cluster():
    a, b, c = integers(130, 32), integers(32, 64), torch.zeros(130, 64)
    matmul[(2, 1)](a, b, c, 130, 64, 32, 128, 64, 32, num_ctas=2)
    assert torch.equal(c, a.float() @ b.float())


@triton.jit
def store_scalars(out, i, big, flag, x, y: tl.float64, pair, absent):
    tl.static_assert(absent is None)
    tl.store(out, i)
    tl.store(out + 1, big)
    tl.store(out + 2, tl.where(flag, 1, 0))
    tl.store(out + 3, x)
    tl.store(out + 4, y)
    tl.store(out + 5, tl.load(pair[0]) + pair[1])


def test_scalars_and_tuples():
    out = torch.zeros(6, dtype=torch.float64)
    store_scalars[(1,)](out, -7, 2**40 + 1, True, 1e39, 0.1, (torch.tensor([3]), 4), None)
    tenth = np.float32(0.1).item() if OLD else 0.1  # Triton 3.3 ignores the annotation.
    assert out.tolist() == [-7, 2**40 + 1, 1, float("inf"), tenth, 7]


def test_views_keep_their_offsets_and_share_their_storage():
    x = torch.arange(100.0)
    expected = x.clone()
    expected[51:86] = x[3:38]
    copy[(2,)](x[3:], x[51:], 35, BLOCK=32)
    assert torch.equal(x, expected)


@triton.jit
def write_then_read(first, second):
    tl.store(first + 1, 5)
    tl.debug_barrier()
    tl.store(first, tl.load(second, volatile=True))


def test_two_storages_can_be_the_same_memory():
    array = np.zeros(3, np.int32)
    write_then_read[(1,)](torch.from_numpy(array), torch.from_numpy(array[1:]))
    assert array.tolist() == [5, 5, 0]


@triton.jit
def store_address(out, pointer):
    tl.store(out, pointer.to(tl.int64))


def test_a_tensor_is_aligned_as_on_a_gpu():
    out = torch.zeros(1, dtype=torch.int64)
    for x in [torch.zeros(9) for _ in range(8)]:
        store_address[(1,)](out, triton.reinterpret(x[4:], tl.uint32))
        assert out.item() % 512 == 16


def test_an_empty_grid_and_empty_tensors_do_nothing():
    x, y = torch.ones(4), torch.zeros(4)
    copy[(0,)](x, y, 4, BLOCK=32)
    copy[(1,)](torch.empty(0), torch.empty(0), 0, BLOCK=32)
    assert not y.any()


def test_a_launch_keeps_no_tensor_alive():
    x = torch.ones(4)
    storage = weakref.ref(x.untyped_storage())
    copy[(1,)](x, torch.zeros(4), 4, BLOCK=32)
    del x
    assert storage() is None


def test_a_tensor_of_another_device_is_refused():
    compiled = copy[(1,)](torch.ones(4), torch.zeros(4), 4, BLOCK=32)
    with pytest.raises(warptune.InvalidInput, match="target is on meta"):
        compiled[(1, 1, 1)](torch.ones(4), torch.zeros(4, device="meta"), 4, 32)


def test_threads_launch_at_once():
    def moves(seed):
        x, y = torch.full((99,), float(seed)), torch.zeros(99)
        copy[(4,)](x, y, 99, BLOCK=32)
        return torch.equal(x, y)

    with ThreadPoolExecutor(4) as pool:
        assert moves(1) and all(pool.map(moves, range(40)))


@triton.jit
def fill(out, other, start):
    tl.store(other, 1.0)
    tl.store(out + tl.arange(0, 32), 2.0)
    tl.store(out + start + tl.arange(0, 32), 3.0)


@pytest.mark.parametrize("stray", ["past the end", "before the start", "into a neighbour"])
def test_a_stray_access_is_found_and_undone(stray):
    out, other = torch.zeros(40), torch.zeros(32)
    start = {"past the end": 9, "before the start": -3}.get(
        stray, (other.data_ptr() - out.data_ptr()) // 4
    )
    with pytest.raises(KernelError) as raised:
        fill[(1,)](out, other, start)
    finding = str(raised.value)
    assert place_of("3.0", fill) + ": out-of-bounds write" in finding
    assert "tl.store(out + start + tl.arange(0, 32), 3.0)" in finding
    if stray == "past the end":
        assert "offset 160 of an allocation of 160 bytes" in finding
        assert "storage of out." in finding
    assert not out.any() and not other.any()

    fill[(1,)](out, other, 8)
    assert out[8:].eq(3).all() and other[0] == 1


@triton.jit
def race(out):
    seen = tl.inline_asm_elementwise(
        "{ .shared .b32 word; st.shared.b32 [word], $1; ld.shared.b32 $0, [word]; }",
        "=r,r",
        [tl.arange(0, 128)],
        tl.int32,
        is_pure=False,
        pack=1,
    )
    tl.store(out + tl.arange(0, 128), seen)


def test_a_race_is_found():
    out = torch.zeros(128, dtype=torch.int32)
    with pytest.raises(KernelError, match=r"launches.py:\d+: shared-memory race"):
        race[(1,)](out)
    assert not out.any()


@triton.jit
def count_until(out, end):
    i = 0
    while i != end:  # It never ends if that is odd.
        tl.store(out, i + 2)
        i += 2


def test_a_hang_is_stopped_and_undone():
    out = torch.zeros(1, dtype=torch.int32)
    with pytest.raises(KernelHang, match=r"launches.py:\d+: hang"):
        count_until[(1,)](out, 7)
    assert out == 0
    count_until[(300,)](out, 500)  # The limit is for a block, and the whole grid is far above it.
    assert out == 500


def test_ctrl_c_stops_a_kernel():
    out = torch.zeros(1, dtype=torch.int32)
    count_until[(1,)](out, 6)

    def interrupt_once_it_runs():
        while out == 6:
            pass
        os.kill(os.getpid(), signal.SIGINT)

    warptune.triton.emulate(ARCHITECTURE, max_instructions=2**60)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt_once_it_runs).start()
            count_until[(1,)](out, 7)
    finally:
        signal.signal(signal.SIGINT, usual)
        warptune.triton.emulate(ARCHITECTURE, max_instructions=200_000)
    assert out == 6


@triton.jit
def double_each(table, sizes):
    group = tl.program_id(0)
    i = tl.arange(0, 32)
    items = tl.load(table + group).to(tl.pointer_type(tl.float32)) + i
    mask = i < tl.load(sizes + group)
    tl.store(items, 2 * tl.load(items, mask=mask), mask=mask)


def test_a_table_of_pointers():
    tensors = [torch.ones(5), torch.ones(9)[2:], torch.nn.Parameter(torch.ones(30))]
    table = torch.tensor([tensor.data_ptr() for tensor in tensors])
    double_each[(3,)](table, torch.tensor([5, 7, 30]))
    assert all(tensor.eq(2).all() for tensor in tensors)

    with pytest.raises(KernelError, match="offset 36 of an allocation of 36 bytes"):
        double_each[(3,)](table, torch.tensor([5, 8, 30]))
    assert all(tensor.eq(2).all() for tensor in tensors)


def test_a_pointer_that_a_kernel_has_stored_lasts_as_long_as_its_tensor():
    table, x = torch.zeros(1, dtype=torch.int64), torch.ones(3)
    store_address[(1,)](table, x)
    double_each[(1,)](table, torch.tensor([3]))
    assert x.eq(2).all()
    del x
    with pytest.raises(KernelError, match="near no allocation"):
        double_each[(1,)](table, torch.tensor([3]))


@triton.jit
def double_tiles(source, target, OLD: tl.constexpr):
    at = [tl.program_id(0) * 16, tl.program_id(1) * 32]
    if OLD:
        tile = tl._experimental_descriptor_load(source, at, [16, 32], tl.float16)
        tl._experimental_descriptor_store(target, tile + tile, at)
    else:
        tile = source.load(at)
        target.store(at, tile + tile)


def test_descriptors_made_on_the_host():
    x, y = integers(21, 48)[1:], torch.zeros(20, 48, dtype=torch.float16)
    if OLD:
        from triton.tools.experimental_descriptor import create_2d_tma_descriptor

        both = [create_2d_tma_descriptor(t.data_ptr(), 20, 48, 16, 32, 2) for t in (x, y)]
    else:
        from triton.tools.tensor_descriptor import TensorDescriptor

        both = [TensorDescriptor.from_tensor(t, [16, 32]) for t in (x, y)]
    compiled = double_tiles[(2, 2)](*both, OLD)
    assert torch.equal(y, 2 * x)
    assert ("cp.async.bulk.tensor" in compiled.asm["ptx"]) == (ARCHITECTURE == "sm_90a")


make_descriptor = tl._experimental_make_tensor_descriptor if OLD else tl.make_tensor_descriptor


@triton.jit
def double_described(x, y, rows, cols, OLD: tl.constexpr):
    source = make_descriptor(x, [rows, cols], [cols, 1], [16, 32])
    target = make_descriptor(y, [rows, cols], [cols, 1], [16, 32])
    at = [tl.program_id(0) * 16, tl.program_id(1) * 32]
    if OLD:  # Triton 3.3 loads into the shared memory where it made the map, with no proxy fence.
        block = tl.make_block_ptr(x, [rows, cols], [cols, 1], at, [16, 32], [1, 0])
        tile = tl.load(block, boundary_check=[0, 1])
    else:
        tile = source.load(at)
    target.store(at, tile + tile)


def test_descriptors_made_on_the_device():
    x, y = integers(20, 48), torch.zeros(20, 48, dtype=torch.float16)
    with pytest.raises(RuntimeError, match="no allocator was set"):
        double_described[(2, 2)](x, y, 20, 48, OLD)
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    double_described[(2, 2)](x, y, 20, 48, OLD)
    assert torch.equal(y, 2 * x)


@triton.jit(debug=True)
def print_if_positive(x):
    value = tl.load(x)
    tl.device_assert(value > 0, "it is positive")
    tl.device_print("value", value)


def test_device_print_and_device_assert(capfd):
    print_if_positive[(1,)](torch.tensor([42]), num_warps=1)
    assert "value: 42" in capfd.readouterr().out
    place = place_of("device_assert", print_if_positive)
    with pytest.raises(KernelError, match=f"{place}: assertion failed: it is positive"):
        print_if_positive[(1,)](torch.tensor([-1]), num_warps=1)


def test_launch_hooks(monkeypatch):
    x, y, seen = torch.ones(4), torch.zeros(4), []
    owner = triton.compiler.CompiledKernel if OLD else triton.knobs.runtime
    for hook in ("launch_enter_hook", "launch_exit_hook"):
        monkeypatch.setattr(owner, hook, lambda data: seen.append((data.get()["name"], y.sum())))
    copy[(1,)](x, y, 4, BLOCK=32)
    assert seen == [("copy", 0), ("copy", 4)]


@pytest.mark.parametrize("bench", ["do_bench", "do_bench_cudagraph"])
def test_a_benchmark_gives_the_emulated_time_in_few_launches(bench):
    out, launches = torch.zeros(1, dtype=torch.int32), []

    def time_ms(end):
        return getattr(triton.testing, bench)(lambda: launches.append(count_until[(1,)](out, end)))

    short, again, long = time_ms(100), time_ms(100), time_ms(2000)
    assert 0 < short < long and again == pytest.approx(short)
    assert len(launches) == 3 * 8


def test_tritons_own_tuner_picks_the_least_work():
    @triton.autotune([triton.Config({"end": end}) for end in (2000, 20, 900)], key=[])
    @triton.jit
    def count(out, end):
        count_until(out, end)

    out = torch.zeros(1, dtype=torch.int32)
    count[(1,)](out)
    assert count.best_config.kwargs == {"end": 20} and out == 20


def test_libraries_learn_what_the_device_is():
    name, capability, multiprocessors, shared_kib = {
        "sm_75": ("Emulated T4", (7, 5), 40, 64),
        "sm_80": ("Emulated A100", (8, 0), 108, 163),
        "sm_90a": ("Emulated H100", (9, 0), 132, 227),
    }[ARCHITECTURE]
    driver = triton.runtime.driver.active
    device = driver.get_active_torch_device()
    assert device == torch.device("cpu")
    with torch.cuda.device(device):
        assert torch.cuda.get_device_name(torch.cuda.current_device()) == name
        assert torch.cuda.get_device_capability(device) == capability
        assert torch.cuda.get_device_properties("cuda").multi_processor_count == multiprocessors
        assert driver.utils.get_device_properties(0)["max_shared_mem"] == shared_kib << 10
        torch.cuda.synchronize()
