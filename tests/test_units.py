"""Runs the C++ unit tests, a suite at a time."""

import re
import subprocess

import pytest
from program import BUILD

PROGRAM = BUILD / "bin/warptune_tests"


def pytest_generate_tests(metafunc):
    listing = subprocess.run([PROGRAM, "--gtest_list_tests"], capture_output=True, check=True)
    metafunc.parametrize("suite", re.findall(r"^(\S+)\.", listing.stdout.decode(), re.MULTILINE))


def test_unit_suite(suite):
    result = subprocess.run([PROGRAM, f"--gtest_filter={suite}.*"], capture_output=True, text=True)
    if result.returncode != 0 or "SKIPPED" in result.stdout:
        pytest.fail(result.stdout + result.stderr, pytrace=False)
    assert re.search(r"PASSED +\] [1-9]", result.stdout)
