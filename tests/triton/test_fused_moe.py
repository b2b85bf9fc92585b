"""The example that tunes a mixture-of-experts layer."""

import json

import pytest
from program import ROOT

pytestmark = pytest.mark.heavy

# No block divides these, and with 40 tokens an expert has several blocks.
SIZES = ("--experts", 3, "--hidden", 72, "--intermediate", 40, "--tokens", 40, 1)


def test_the_example_writes_its_verified_winners_under_the_emulators_name(python):
    example = ("-m", "warptune.triton", "--emulate", "sm_80", ROOT / "examples/fused_moe.py")
    printed = python.run(*example, "tuned", *SIZES, "--budget", 3).stdout
    assert printed.count("failed: none") == 2
    written = json.loads(
        (python.folder / "tuned/E=3,N=40,device_name=Emulated_A100.json").read_text()
    )
    results = python.program.json("results")["results"]
    assert written == {str(one["shape"]["M"]): one["config"] for one in results}
    assert list(written) == ["1", "40"]
