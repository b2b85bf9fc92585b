"""Emulation in a process that already uses warptune. These tests run in order."""

import sys

import pytest

import warptune

SHAPE = {"M": 64, "N": 64, "K": 64}


def test_the_package_loads_lazily():
    assert "warptune.triton" not in sys.modules
    assert warptune.triton.emulated_architecture() is None
    assert "torch" not in sys.modules


def test_an_unknown_architecture_is_refused():
    with pytest.raises(warptune.InvalidInput, match="choose sm_75, sm_80, sm_90a"):
        warptune.triton.emulate("sm_90")


def test_the_daemon_has_the_emulated_device():
    warptune.lookup("gemm", shape=SHAPE, dtype="f32", device="cpu")
    warptune.triton.emulate("sm_80")
    assert warptune.triton.emulated_architecture() == "sm_80"
    assert warptune.lookup("gemm", shape=SHAPE, dtype="f16", device="cuda:0").kernel


def test_a_process_has_one_architecture():
    warptune.triton.emulate("sm_80")
    with pytest.raises(warptune.InvalidInput, match="already emulates sm_80"):
        warptune.triton.emulate("sm_90a")


def test_kernels_run_although_line_information_was_turned_off():
    import torch
    from kernels import copy

    x, y = torch.arange(5.0), torch.zeros(5)
    copy[(1,)](x, y, 5, BLOCK=32)
    assert torch.equal(x, y)


def test_pytorch_itself_sees_no_gpu():
    import torch

    model = torch.nn.Linear(2, 2)
    with torch.random.fork_rng():
        model(torch.ones(2)).sum().backward()
        torch.optim.Adam(model.parameters()).step()
    assert torch.compile(torch.sin, backend="aot_eager", fullgraph=True)(torch.zeros(1)) == 0
