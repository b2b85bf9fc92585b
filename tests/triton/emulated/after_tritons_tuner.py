"""Triton tunes a kernel, its cache is imported, and warptune tunes it. Prints Triton's winner."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import torch
import triton
from kernels import copy

import warptune

with_disk_cache = triton.runtime.Autotuner.check_disk_cache
warptune.triton.emulate("sm_80")
configs = [
    triton.Config({"BLOCK": 2**log}, num_warps=warps, maxnreg=registers)
    for log, warps, registers in itertools.product(range(5, 11), (1, 2, 4), (64, None))
]
x = torch.arange(2000.0)


def launch(kernel):
    kernel[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, torch.zeros_like(x), len(x))


def reference(source, target, n):
    target.copy_(source)


launch(triton.autotune(configs[5::8], key=["n"], cache_results=True)(copy))
assert not list(Path(os.environ["TRITON_CACHE_DIR"]).rglob("*.autotune.json"))

triton.runtime.Autotuner.check_disk_cache = with_disk_cache  # as on a GPU
theirs = triton.autotune(configs[5::8], key=["n"], cache_results=True)(copy)
launch(theirs)
subprocess.run(
    [sys.executable, "-m", "warptune", "import", os.environ["TRITON_CACHE_DIR"]],
    check=True,
    stdout=sys.stderr,
)
launch(warptune.triton.autotune(configs, key=["n"], reference=reference, budget=2, seed=0)(copy))
print(json.dumps(theirs.best_config.all_kwargs()))
