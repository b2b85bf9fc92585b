"""Triton's kernels, tuned by warptune on the emulator."""

import pytest

pytestmark = pytest.mark.heavy


def test_tuning(python):
    python.pytest("tuning.py")


@pytest.mark.parametrize("python", ["3.3", "newest"], indirect=True)
def test_the_core_under_other_releases(python):
    python.pytest("tuning.py", "-k", "test_core")
