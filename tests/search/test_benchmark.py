"""The benchmark beside Kernel Tuner can follow a search. What it measures is not tested."""

import os
import subprocess
import sys

import pytest
from program import BUILD, ROOT

pytestmark = pytest.mark.heavy

SCRIPT = """
import itertools, pathlib, sys, run
anything = set(itertools.product(*run.PARAMETERS.values()))
program, folder = map(pathlib.Path, sys.argv[1:])
print(run.time_tune(run.SHAPES[0], anything, program, folder / "tune")[1])
print(run.time_sweep(dict.fromkeys(run.SHAPES[:2], anything), program, folder / "sweep")[1])
"""


def test_it_runs_with_the_python_client_on_the_path(tmp_path):
    path = f"{BUILD}/python:{ROOT}/bench/search_vs_kernel_tuner"
    command = [sys.executable, "-B", "-c", SCRIPT, BUILD / "bin/warptune", tmp_path]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}, timeout=300)
    tuned, swept = map(int, output.split())
    assert tuned == 1 and swept >= 2
