"""The files that Triton's own tuner writes, as priors."""

import json
import re
import subprocess

import pytest
from program import ROOT

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("python", ["newest"], indirect=True)
def test_tritons_winner_is_the_first_trial(python):
    winner = json.loads(python.run(ROOT / "tests/triton/emulated/after_tritons_tuner.py").stdout)
    trials = python.program.sql("SELECT body FROM facts WHERE kind = 1 ORDER BY id")
    assert len(trials) == 4 + 2  # the imported ones, and the search's
    decode = ["protoc", f"-I{ROOT}/proto", "--decode=warptune.v1.Fact", "warptune/v1/facts.proto"]
    first = subprocess.check_output(decode, input=trials[4][0]).decode()
    settings = re.findall(r'key: "(\w+)"\s+value {\s+int_value: (\d+)', first)
    assert {name: int(value) for name, value in settings} == winner
