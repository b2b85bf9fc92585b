"""The handler of XLA's custom calls, under a stand-in for XLA."""

import subprocess

import numpy as np
import pytest
from program import ROOT, Program
from xla_stand_in import Failure, Runtime

import warptune
from warptune import _native

SCALE = ROOT / "examples/scale"
HERE = ROOT / "tests/python"


def buffers(*arrays):
    return [(array.ctypes.data, array.shape) for array in arrays]


def test_on_the_second_of_two_emulated_gpus(python, tmp_path):
    emulated = {"WARPTUNE_EMULATE": "sm_80,sm_80"}
    program = Program(tmp_path)
    try:
        python(
            f"import sys; sys.path.insert(0, {str(HERE)!r})\n"
            "import xla_on_cuda; xla_on_cuda.driver_xla()",
            WARPTUNE_ADDRESS=program.serve(env=emulated).address,
            **emulated,
        )
    finally:
        program.close()


def test_a_new_shape_needs_no_gil_even_on_the_main_thread(python, tmp_path):
    """Another thread holds the GIL until the handler has returned."""
    source = """
        #include <sched.h>
        volatile int stage;
        extern "C" void* call_once_held(void* (*handler)(void*), void* frame) {
          for (stage = 1; stage != 2;) sched_yield();
          void* const status = handler(frame);
          stage = 3;
          return status;
        }
        extern "C" void await_call() { while (stage != 1) sched_yield(); }
        extern "C" void hold() { for (stage = 2; stage != 3;) sched_yield(); }
    """
    command = ["g++", "-shared", "-fPIC", "-xc++", "-", "-o", tmp_path / "holder.so"]
    subprocess.run(command, input=source, text=True, check=True)
    script = f"""
        import ctypes, faulthandler, sys, threading, numpy as np, warptune
        sys.path.insert(0, {str(HERE)!r})
        from xla_stand_in import Runtime

        faulthandler.dump_traceback_later(120, exit=True)
        warptune._native.name_for_xla(warptune.kernel({str(SCALE)!r}), "scale")
        x, y = np.arange(77, dtype=np.float32), np.zeros(77, np.float32)
        xla = Runtime("cpu")
        frame = xla.frame("scale", "*,*,2.0,", [(x.ctypes.data, (77,))], [(y.ctypes.data, (77,))])
        without_gil, with_gil = ctypes.CDLL("./holder.so"), ctypes.PyDLL("./holder.so")
        threading.Thread(target=lambda: (without_gil.await_call(), with_gil.hold())).start()
        assert without_gil.call_once_held(xla.handler, ctypes.c_void_p(frame)) == 0
        assert list(y) == list(2 * x)
    """
    python(script)


@pytest.mark.parametrize(
    ("name", "arguments", "operands", "size", "message"),
    [
        ("unknown", "*,*,2,", 1, 8, "has not traced the kernel unknown"),
        ("scale", "*,*,", 1, 8, "too few arguments"),
        ("scale", "*,*,2,3,", 1, 8, "too many arguments"),
        ("scale", "*,*,2,", 0, 8, "too few buffers"),
        ("scale", "*,*,2,", 2, 8, "too many arguments"),
        ("scale", "*,*,two,", 1, 8, "a scalar is no number"),
        ("scale", "*,*,2,", 1, 7, "prepared for f32"),
    ],
)
def test_a_call_that_does_not_fit_its_kernel_writes_nothing(
    name, arguments, operands, size, message
):
    _native.name_for_xla(warptune.kernel(SCALE), "scale")
    x, y = np.ones(8, np.float32), np.zeros(size, np.float32)
    with pytest.raises(Failure, match=message) as failure:
        Runtime("cpu").call(name, arguments, buffers(*[x] * operands), buffers(y))
    assert failure.value.args[0] == 3 and not y.any()
