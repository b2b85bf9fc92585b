"""The package's CUDA paths, on two emulated GPUs."""

import pytest
from program import ROOT, Program


@pytest.mark.parametrize(
    "check", ["driver_dlpack", "driver_streams", "driver_constants", "driver_negative_strides"]
)
def test_on_the_emulator(check, python, tmp_path):
    emulated = {"WARPTUNE_EMULATE": "sm_80,sm_80"}
    program = Program(tmp_path)
    try:
        python(
            f"import sys; sys.path.insert(0, {str(ROOT / 'tests/python')!r})\n"
            f"import on_cuda; on_cuda.{check}()",
            WARPTUNE_ADDRESS=program.serve(env=emulated).address,
            **emulated,
        )
    finally:
        program.close()
