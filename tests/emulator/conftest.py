from collections.abc import Iterator

import pytest
from driver_api import Device, Driver


@pytest.fixture(scope="session")
def driver() -> Driver:
    return Driver.emulator("sm_90a,sm_80")


@pytest.fixture
def hopper(driver: Driver) -> Iterator[Device]:
    with Device(driver, 0) as device:
        yield device


@pytest.fixture
def ampere(driver: Driver) -> Iterator[Device]:
    with Device(driver, 1) as device:
        yield device
