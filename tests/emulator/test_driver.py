"""The driver API itself: devices, memory, modules, launch limits, events and tensor maps."""

import ctypes
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import driver_api as cu
import numpy as np
import pytest
from driver_api import CudaError, Device, Driver, aligned_bytes, emulator_path
from nvrtc_api import compile_source
from small_gemms import ampere_gemm
from snippets import PTX_HEADER, finding, output

EMPTY = 'extern "C" __global__ void kernel() {}'


def refusal(driver: Driver, status: int, name: str, *arguments: object) -> str:
    with pytest.raises(CudaError) as caught:
        driver.call(name, *arguments)
    assert caught.value.status == status, caught.value.text
    return caught.value.text


def load_error(device: Device, status: int, image: bytes) -> str:
    return refusal(
        device.driver, status, "cuModuleLoadData", ctypes.byref(ctypes.c_uint64()), image
    )


def test_only_the_driver_api_is_exported() -> None:
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", emulator_path()]).split()
    assert b"cuInit" in symbols
    assert all(symbol.startswith(b"cu") for symbol in symbols)


def test_devices_have_real_limits(driver: Driver) -> None:
    h100, a100 = Device(driver, 0), Device(driver, 1)
    assert (h100.name, a100.name) == ("Emulated H100", "Emulated A100")
    assert (h100.architecture, a100.architecture) == (90, 80)
    multiprocessors, l2_bytes, shared_opt_in = 16, 38, 97
    attributes = (multiprocessors, l2_bytes, shared_opt_in)
    assert [h100.attribute(i) for i in attributes] == [132, 50 << 20, 227 << 10]
    assert [a100.attribute(i) for i in attributes] == [108, 40 << 20, 163 << 10]


def test_a_t4_reserves_no_shared_memory() -> None:
    t4 = Device(Driver.emulator("sm_75"))
    assert (t4.name, t4.architecture) == ("Emulated T4", 75)
    multiprocessors, threads, shared_opt_in, reserved = 16, 39, 97, 111
    attributes = (multiprocessors, threads, shared_opt_in, reserved)
    assert [t4.attribute(i) for i in attributes] == [40, 1024, 64 << 10, 0]


def test_uuids_are_distinct_and_stable() -> None:
    def uuids() -> list[bytes]:
        driver = Driver.emulator("sm_80,sm_80,sm_90a")
        buffers = [ctypes.create_string_buffer(16) for _ in range(3)]
        for ordinal, buffer in enumerate(buffers):
            driver.call("cuDeviceGetUuid_v2", buffer, ordinal)
        return [buffer.raw for buffer in buffers]

    assert uuids() == uuids()
    assert len(set(uuids())) == 3


def test_the_default_is_one_hopper() -> None:
    driver = Driver.emulator("")
    assert driver.get("cuDeviceGetCount", kind=ctypes.c_int) == 1
    assert Device(driver).architecture == 90


@pytest.mark.parametrize(
    ("devices", "settings"), [("sm_70", {}), ("sm_80,", {}), ("sm_80", {"memory": "1G"})]
)
def test_a_bad_environment_is_named(devices: str, settings: dict[str, Any]) -> None:
    with pytest.raises(CudaError, match="WARPTUNE_EMULATE"):
        Driver.emulator(devices, **settings)


def test_calls_need_initialisation_and_a_context() -> None:
    assert Driver.unstarted_emulator().status("cuCtxSynchronize") == cu.NOT_INITIALIZED
    assert Driver.emulator("sm_80").status("cuCtxSynchronize") == cu.INVALID_CONTEXT


def test_the_memory_limit_lowers_only_what_is_free() -> None:
    with Device(Driver.emulator("sm_80", memory=1000)) as device:
        driver, total = device.driver, ctypes.c_uint64()
        address = driver.get("cuMemAlloc_v2", 600)
        assert driver.get("cuMemGetInfo_v2", ctypes.byref(total)) == 400
        assert total.value == 80 << 30
        refusal(driver, cu.OUT_OF_MEMORY, "cuMemAlloc_v2", ctypes.byref(total), 401)
        driver.call("cuMemFree_v2", address)
        assert driver.get("cuMemGetInfo_v2", ctypes.byref(total)) == 1000
        refusal(driver, cu.INVALID_VALUE, "cuMemFree_v2", address)


def test_fills_and_copies_match_a_model(ampere: Device) -> None:
    random, model = np.random.default_rng(0), np.zeros(64, np.uint8)
    address = ampere.upload(model)
    for step in range(300):
        size = int(random.integers(1, 65))
        to, source = (int(x) for x in random.integers(0, 65 - size, 2))
        if random.random() < 0.7:
            ampere.driver.call("cuMemsetD8Async", address + to, step % 256, size, 0)
            model[to : to + size] = step % 256
        else:
            ampere.driver.call("cuMemcpyDtoDAsync_v2", address + to, address + source, size, 0)
            model[to : to + size] = model[source : source + size].copy()
            assert np.array_equal(ampere.download(address, np.empty_like(model)), model)
    refusal(ampere.driver, cu.INVALID_VALUE, "cuMemsetD8Async", address + 1, 0, 64, 0)


def test_a_fill_that_nobody_reads_is_free(hopper: Device) -> None:
    address, start = hopper.driver.get("cuMemAlloc_v2", 50 << 20), time.process_time()
    for value in range(1000):
        hopper.driver.call("cuMemsetD8Async", address, value % 256, 50 << 20, 0)
    assert time.process_time() - start < 0.5  # Carrying them out would write 50 GB.


def test_module_variables(ampere: Device) -> None:
    image = compile_source(f"__device__ short table[3] = {{4, 5}}; {EMPTY}", architecture=80)
    driver, size = ampere.driver, ctypes.c_uint64()
    module = driver.get("cuModuleLoadData", image)
    address = driver.get("cuModuleGetGlobal_v2", ctypes.byref(size), module, b"table")
    assert ampere.download(address, np.ones(size.value // 2, np.int16)).tolist() == [4, 5, 0]
    refusal(driver, cu.NOT_FOUND, "cuModuleGetFunction", ctypes.byref(size), module, b"other")
    function = driver.get("cuModuleGetFunction", module, b"kernel")
    driver.call("cuModuleUnload", module)
    refusal(driver, cu.INVALID_HANDLE, "cuLaunchKernel", function, *[1] * 6, 0, 0, None, None)


@pytest.mark.parametrize(
    ("statement", "detail"),
    [
        ("frobnicate.b32 r, r", "the emulator cannot run frobnicate.b32"),
        ("prmt.b32.f8e r, r, r, r", ".f8e is not implemented"),
        ("max.f32 r, r, r, r", "too many operands"),
        ("add.u32 r, r", "too few operands"),
        ("mov.u32 r, %pm0", "%pm0 is not declared"),
        ("add.u32 r, r, [r", "expected ]"),
        ("{" * 256, "fewer nested braces"),
        ("{" * 255 + "frobnicate" + ";" + "}" * 255, "cannot run frobnicate"),
        ("mov.u32 r, " + "-" * 65 + "1", "a shallower expression"),
        ("mov.u32 r, " + "-" * 64 + "1, 1", "too many operands"),
    ],
    ids=lambda text: text[:32],
)
def test_what_is_not_understood_is_refused(hopper: Device, statement: str, detail: str) -> None:
    text = f"{PTX_HEADER}.entry kernel() {{ .reg .b32 r; ret;\n{statement}; }}"
    error = load_error(hopper, cu.INVALID_PTX, text.encode())
    assert "PTX line 5" in error
    assert detail in error


def test_damaged_ptx_is_an_error_and_never_a_crash(ampere: Device) -> None:
    ptx = ampere_gemm((1, 1, 32), output="PTX").launch.image
    lines, words = ptx.splitlines(), ptx.split()
    random, statuses = np.random.default_rng(0), set()
    for _ in range(200):
        damaged, at = list(lines), random.integers(len(lines))
        damaged[at] = damaged[at][: random.integers(40)] + words[random.integers(len(words))]
        module = ctypes.byref(ctypes.c_uint64())
        statuses.add(ampere.driver.status("cuModuleLoadData", module, b"\n".join(damaged)))
    assert statuses == {0, cu.INVALID_PTX}


def test_images_for_other_devices(hopper: Device) -> None:
    assert "sm_80" in load_error(
        hopper, cu.NO_BINARY_FOR_GPU, compile_source(EMPTY, architecture=80)
    )
    assert "-lineinfo" in load_error(
        hopper, cu.NO_BINARY_FOR_GPU, compile_source(EMPTY, line_info=False)
    )
    assert hopper.function(compile_source(EMPTY, architecture=80, output="PTX"), "kernel")


@pytest.mark.parametrize(
    ("status", "launch"),
    [
        (cu.INVALID_VALUE, {"block": (32, 33)}),
        (cu.INVALID_VALUE, {"block": (1, 1, 65)}),
        (cu.INVALID_VALUE, {"grid": (1, 65536)}),
        (cu.INVALID_VALUE, {"grid": (0,)}),
        (cu.INVALID_VALUE, {"shared_bytes": (227 << 10) + 1}),
        (cu.INVALID_VALUE, {"bounds": "__launch_bounds__(64)", "block": (65,)}),
        (cu.INVALID_CLUSTER_SIZE, {"grid": (3,), "cluster": (2,)}),
        (cu.INVALID_CLUSTER_SIZE, {"grid": (16,), "cluster": (16,)}),
    ],
    ids=str,
)
def test_launches_over_a_limit(hopper: Device, status: int, launch: dict[str, Any]) -> None:
    assert "over the device's limits" in finding(hopper, status, "out[t] = 1;", **launch)
    assert output(hopper, "out[t] = 1;") == [1] * 32


def test_registers_limit_a_block(hopper: Device) -> None:
    body = """
        volatile int* v = out;
        int held[100];
        _Pragma("unroll") for (int i = 0; i < 100; ++i) held[i] = v[i];
        __syncthreads();
        _Pragma("unroll") for (int i = 0; i < 100; ++i) v[i] = held[99 - i];"""
    assert "registers a thread" in finding(hopper, cu.OUT_OF_RESOURCES, body, block=(1024,))


def test_large_shared_memory_needs_opting_in(hopper: Device) -> None:
    function = hopper.function(compile_source(EMPTY), "kernel")
    launch = (function, *[1] * 6, (48 << 10) + 1, 0, None, None)
    assert hopper.driver.status("cuLaunchKernel", *launch) == cu.INVALID_VALUE
    hopper.driver.call("cuFuncSetAttribute", function, 8, 227 << 10)
    assert hopper.driver.status("cuLaunchKernel", *launch) == 0


def test_events_measure_virtual_time(hopper: Device) -> None:
    driver = hopper.driver
    source = """extern "C" __global__ void hold(long long cycles) {
        for (const auto start = clock64(); clock64() - start < cycles;) {} }"""
    function, stream = (
        hopper.function(compile_source(source), "hold"),
        driver.get("cuStreamCreate", 1),
    )
    start, stop = (driver.get("cuEventCreate", 0) for _ in range(2))

    def time_ms(cycles: int) -> float:
        value = ctypes.c_int64(cycles)
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(value))
        driver.call("cuEventRecord", start, stream)
        driver.call("cuLaunchKernel", function, *[1] * 6, 0, stream, parameters, None)
        driver.call("cuEventRecord", stop, stream)
        assert [driver.status("cuEventQuery", stop) for _ in range(2)] == [cu.NOT_READY, 0]
        return float(driver.get("cuEventElapsedTime", start, stop, kind=ctypes.c_float))

    assert 0 < time_ms(0) == time_ms(0)
    assert time_ms(hopper.attribute(13)) == pytest.approx(1, abs=0.01)  # The rate is in kHz.
    driver.call("cuEventRecord", stop, stream)
    driver.call("cuStreamSynchronize", stream)
    assert driver.status("cuEventQuery", stop) == 0


def test_two_threads_drive_two_devices(driver: Driver) -> None:
    def work(ordinal: int) -> bool:
        with Device(driver, ordinal) as device:
            trial = ampere_gemm((128, 128, 128), output="PTX")
            return trial.agrees(trial.run(device), trial.expected)

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(work, [0, 1] * 3))


VALID_MAP: dict[str, Any] = {"offset": 0, "type": 6, "rank": 2, "address": 1 << 20}
VALID_MAP |= {"sizes": [64, 64], "strides": [128], "box": [64, 8], "steps": [1, 1]}
VALID_MAP |= {"interleave": 0, "swizzle": 3, "promotion": 0, "fill": 1}


def encode_status(device: Device, changes: dict[str, Any]) -> int:
    fields, storage = VALID_MAP | changes, aligned_bytes(256)
    for name, kind in {"sizes": "u8", "strides": "u8", "box": "u4", "steps": "u4"}.items():
        fields[name] = np.array(fields[name], kind).ctypes
    fields["offset"] += storage.ctypes.data
    return device.driver.status("cuTensorMapEncodeTiled", *fields.values())


@pytest.mark.parametrize(
    "change",
    [
        *({"offset": 32}, {"type": 13}, {"type": 1}, {"rank": 0}, {"rank": 6}, {"address": 8}),
        *({"sizes": [0, 64]}, {"sizes": [64, 2**32 + 1]}, {"strides": [136]}, {"strides": [2**40]}),
        *({"box": [64, 0]}, {"box": [64, 257]}, {"box": [60, 8]}, {"box": [72, 8]}),
        *({"steps": [1, 0]}, {"steps": [1, 9]}, {"interleave": 1}, {"swizzle": 2}, {"swizzle": 4}),
        *({"promotion": 4}, {"fill": 2}),
    ],
    ids=str,
)
def test_tensor_map_rules(hopper: Device, change: dict[str, Any]) -> None:
    assert encode_status(hopper, {}) == 0
    assert encode_status(hopper, change) == cu.INVALID_VALUE


def test_ampere_has_no_tensor_maps(ampere: Device) -> None:
    assert encode_status(ampere, {}) == cu.NOT_SUPPORTED
