"""Two correct GEMMs, and each with one line broken. Whatever the warp order, the bug is caught."""

import driver_api as cu
import pytest
from anchor import Trial
from driver_api import CudaError, Device, Driver
from nvrtc_api import KERNELS
from small_gemms import ampere_gemm, hopper_gemm

AMPERE_SHAPE, HOPPER_SHAPE = (70, 90, 128), (70, 20, 328)


@pytest.fixture(scope="module", params=range(4), ids="seed{}".format)
def driver(request: pytest.FixtureRequest) -> Driver:
    return Driver.emulator("sm_90a,sm_80", seed=request.param)


def line(file: str, comment: str) -> str:
    """Where the line that ends in this comment is, as a finding would put it."""
    lines = (KERNELS / file).read_text().splitlines()
    (number,) = (i for i, text in enumerate(lines, 1) if text.endswith(f"// {comment}"))
    return f"{file}:{number}"


def finding(device: Device, trial: Trial, status: int) -> str:
    with pytest.raises(CudaError) as caught:
        trial.run(device)
    assert caught.value.status == status, caught.value.text
    return caught.value.text


@pytest.mark.parametrize("shape", [AMPERE_SHAPE, (1, 1, 32)], ids=str)
def test_the_ampere_kernel_is_right(ampere: Device, shape: tuple[int, ...]) -> None:
    trial = ampere_gemm(shape)
    assert trial.agrees(trial.run(ampere), trial.expected)


@pytest.mark.parametrize("shape", [HOPPER_SHAPE, (1, 4, 8)], ids=str)
def test_the_hopper_kernel_is_right(hopper: Device, shape: tuple[int, ...]) -> None:
    trial = hopper_gemm(shape)
    assert trial.agrees(trial.run(hopper), trial.expected)


@pytest.mark.parametrize("bug", ["NO_BARRIER_BEFORE_READING", "NO_BARRIER_BEFORE_REFILLING"])
def test_dropped_syncthreads(ampere: Device, bug: str) -> None:
    text = finding(ampere, ampere_gemm(AMPERE_SHAPE, bug), cu.LAUNCH_FAILED)
    assert "shared-memory race" in text or "unwritten shared memory" in text
    assert "ampere_gemm.cu:" in text


@pytest.mark.parametrize("output", ["CUBIN", "PTX"])
def test_dropped_wait_group(ampere: Device, output: str) -> None:
    text = finding(ampere, ampere_gemm(AMPERE_SHAPE, "NO_WAIT", output), cu.LAUNCH_FAILED)
    reader, writer = text.split("after the asynchronous write")
    assert "shared-memory race: no wait" in reader
    assert line("ampere_gemm.cu", "read A") in reader
    assert line("ampere_gemm.cu", "fetch") in writer


def test_off_by_one_edge(ampere: Device) -> None:
    text = finding(ampere, ampere_gemm((70, 64, 32), "OFF_BY_ONE"), cu.ILLEGAL_ADDRESS)
    assert f"offset {70 * 32 * 2} of an allocation of {70 * 32 * 2} bytes" in text
    assert line("ampere_gemm.cu", "fetch") in text
    assert "block (1,0,0), thread (24,0,0)" in text


def test_wrong_phase_that_hangs(hopper: Device) -> None:
    text = finding(hopper, hopper_gemm(HOPPER_SHAPE, "WRONG_PRODUCER_PHASE"), cu.DEADLOCK)
    assert line("hopper_gemm.cu", "stuck") in text


def test_wrong_phase_that_passes_early(hopper: Device) -> None:
    text = finding(hopper, hopper_gemm(HOPPER_SHAPE, "WRONG_CONSUMER_PHASE"), cu.LAUNCH_FAILED)
    assert "shared-memory race" in text
    assert line("hopper_gemm.cu", "use") in text
    assert line("hopper_gemm.cu", "load A") in text


def test_wrong_swizzle(hopper: Device) -> None:
    trial = hopper_gemm(HOPPER_SHAPE, "WRONG_SWIZZLE")
    assert (trial.run(hopper) != trial.expected).mean() > 0.8


def test_wrong_byte_count(hopper: Device) -> None:
    text = finding(hopper, hopper_gemm(HOPPER_SHAPE, "WRONG_BYTE_COUNT"), cu.DEADLOCK)
    assert "short of 0 arrivals and 2048 bytes" in text


def test_stage_released_while_wgmma_reads_it(hopper: Device) -> None:
    text = finding(hopper, hopper_gemm(HOPPER_SHAPE, "EARLY_RELEASE"), cu.LAUNCH_FAILED)
    writer, reader = text.split("after the asynchronous read")
    assert line("hopper_gemm.cu", "load A") in writer
    assert line("hopper_gemm.cu", "use") in reader


def test_dropped_wgmma_wait(hopper: Device) -> None:
    text = finding(hopper, hopper_gemm(HOPPER_SHAPE, "NO_WGMMA_WAIT"), cu.LAUNCH_FAILED)
    assert "accumulator in flight" in text
    assert line("hopper_gemm.cu", "C") in text


def test_dropped_proxy_fence(hopper: Device) -> None:
    text = finding(hopper, hopper_gemm(HOPPER_SHAPE, "NO_PROXY_FENCE"), cu.LAUNCH_FAILED)
    assert "no fence.proxy.async" in text
    assert line("hopper_gemm.cu", "store C") in text
