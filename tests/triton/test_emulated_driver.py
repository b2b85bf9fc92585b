"""Triton's kernels on the emulator, after `warptune.triton.emulate`."""

import pytest

pytestmark = pytest.mark.heavy


def test_launches_on_an_h100(each_python):
    each_python.pytest("launches.py", WARPTUNE_EMULATE="sm_90a")


@pytest.mark.parametrize(
    ("python", "architecture"), [("3.6", "sm_75"), ("newest", "sm_80")], indirect=["python"]
)
def test_launches_on_older_cards(python, architecture):
    chosen = "test_matmul or descriptors_made_on_the_host or libraries_learn"
    python.pytest("launches.py", "-k", chosen, WARPTUNE_EMULATE=architecture)


def test_a_client_gets_a_daemon_with_the_same_device(python):
    python.pytest("beside_the_client.py", WARPTUNE_EMULATE="", TRITON_DISABLE_LINE_INFO="1")
