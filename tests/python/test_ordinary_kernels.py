"""Calls a templated kernel that takes structs and small types, and adds into a zeroed output."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from program import ROOT, Program

import warptune

HISTOGRAM = ROOT / "tests/data/histogram"


def example(dtype):
    """The arguments, and the two results."""
    random = np.random.default_rng(1)
    limits = np.iinfo(dtype)
    values = random.integers(limits.min, limits.max, (3, 100), dtype)
    mask = random.random(values.shape) < 0.5
    weights = np.where(values > 0, 5, -2) * 3 * ~mask
    bins = (values.astype(int) - 3) & 7
    counts = [np.bincount(*row, minlength=8) for row in zip(bins, weights, strict=True)]
    arguments = {"values": values, "mask": mask, "invert": np.True_, "shift": -3}
    return arguments | {"low": -2, "high": 5, "scale": 3.0}, np.array(counts), ~mask


@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
def test_every_call_starts_from_zeros_and_leaves_the_gaps(dtype):
    histogram = warptune.kernel(HISTOGRAM)
    arguments, counts, counted = example(dtype)
    storage = np.full((3, 13), 99, np.int32)
    for _ in range(2):
        _, got = histogram(**arguments, out=(storage[:, :8], None))
        assert_array_equal(storage[:, :8], counts)
        assert_array_equal(storage[:, 8:], 99)
        assert_array_equal(got, counted, strict=True)


@pytest.mark.parametrize(("name", "value"), [("invert", 2), ("shift", 40000)])
def test_a_scalar_that_does_not_fit_is_refused(name, value):
    with pytest.raises(warptune.InvalidInput, match=f"{value} does not fit"):
        warptune.kernel(HISTOGRAM)(**example(np.int16)[0] | {name: value})


ON_A_GPU = f"""
    import os, sys
    sys.path[:0] = {[str(ROOT / "tests" / folder) for folder in ("", "python")]}
    import numpy as np, warptune
    from on_cuda import PlainTensor, open_device
    from test_ordinary_kernels import HISTOGRAM, example

    device = open_device()
    arguments, *wanted = example(np.int16)
    arguments |= {{name: PlainTensor(device, arguments[name]) for name in ("values", "mask")}}
    out = tuple(PlainTensor(device, np.ones(each.shape, t)) for each, t in zip(wanted, "i?"))
    warptune.kernel(HISTOGRAM)(**arguments, out=out)
    for got, each in zip(out, wanted):
        np.testing.assert_array_equal(got.get(), each)
    if "WARPTUNE_SNAPSHOT" not in os.environ:
        warptune.save_snapshot("job.snapshot")
"""


def test_a_gpu_gets_it_from_a_daemon_and_from_a_snapshot(python, tmp_path):
    emulated = {"WARPTUNE_EMULATE": "sm_80"}
    program = Program(tmp_path)
    try:
        python(ON_A_GPU, WARPTUNE_ADDRESS=program.serve(env=emulated).address, **emulated)
    finally:
        program.close()
    python(ON_A_GPU, WARPTUNE_SNAPSHOT=str(tmp_path / "job.snapshot"), **emulated)
