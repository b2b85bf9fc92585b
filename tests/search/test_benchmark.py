"""The benchmark beside Kernel Tuner can follow a search. What it measures is not tested."""

import os
import re
import subprocess
import sys

import pytest
from program import BUILD, ROOT

pytestmark = pytest.mark.heavy


def test_it_stops_both_tuners_at_a_good_configuration(tmp_path):
    command = [sys.executable, ROOT / "bench/search_vs_kernel_tuner/run.py", "--quick"]
    settings = {"PYTHONPATH": str(BUILD / "python"), "WARPTUNE_LEASE_DIR": str(tmp_path)}
    output = subprocess.check_output(command, env=os.environ | settings, text=True, timeout=300)
    rows = [line.split("|") for line in output.splitlines() if line.startswith("| (")]
    assert len(rows) == 2 and all(1 <= int(row[column]) <= 8 for row in rows for column in (4, 6))
    assert re.search(r"Gain: [\d.]+x for one shape, [\d.]+x for the sweep", output)
