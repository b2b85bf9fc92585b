"""Liger and flash-linear-attention from PyPI, forward and backward, tuned on the emulator."""

import pytest

pytestmark = pytest.mark.heavy

PATCHED = ("-m", "warptune.triton", "--emulate", "sm_90a")


@pytest.mark.long
def test_operations_equal_their_references(python):
    assert "24 passed" in python.pytest("libraries.py", through=PATCHED).stdout
    results = python.program.json("results")["results"]
    assert len(results) > 20


@pytest.mark.parametrize("python", ["3.3", "newest"], indirect=True)
def test_a_few_under_other_releases(python):
    chosen = "cross_entropy or layer_norm or l2norm or hgrn"
    assert "4 passed" in python.pytest("libraries.py", "-k", chosen, through=PATCHED).stdout
    assert python.program.trial_count() > 0
