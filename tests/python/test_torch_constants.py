"""However a PyTorch tensor is changed, what was prepared from it is made again."""

import ctypes
import gc

import pytest
import torch
from program import ROOT

import warptune
from warptune import _constants

pytestmark = pytest.mark.heavy

X = torch.zeros(5)


@pytest.fixture
def add():
    with torch.no_grad():
        yield warptune.kernel(ROOT / "tests/data/reversed", constant=True)


@pytest.mark.parametrize(
    "change",
    [
        lambda w: w.mul_(2),
        lambda w: w.data.add_(1),
        lambda w: w.data[3:].zero_(),
        lambda w: setattr(w, "data", torch.ones(5)),
        lambda w: w.untyped_storage().fill_(0),
        lambda w: torch.from_dlpack(w.data).neg_(),
        lambda w: warptune.kernel("examples/scale")(torch.ones(5), factor=3, out=w.data),
        lambda w: w.data.resize_(100_000)[:5].fill_(7),
    ],
)
def test_a_change_is_noticed(add, change, monkeypatch):
    monkeypatch.chdir(ROOT)
    w = torch.nn.Parameter(torch.arange(5.0))
    before = add(X, w)
    change(w)
    assert torch.equal(add(X, w), w.flip(0)) and not torch.equal(before, w.flip(0))


def test_reading_is_no_change(add):
    w = torch.arange(5.0)
    address = w.data_ptr()
    expected = add(X, w)
    torch.nn.functional.embedding(torch.tensor([0]), w.view(1, 5)) @ w.clone()
    ctypes.memset(address, 0, 20)
    assert torch.equal(add(X, w), expected)
    compiled = torch.compile(
        warptune.torch.op(ROOT / "tests/data/reversed", constant=True), backend="aot_eager"
    )
    assert torch.equal(compiled(X, w), expected)


def test_views_of_one_storage_all_learn_of_a_change(add):
    with torch.inference_mode():
        both = torch.arange(16.0)
        for _ in range(2):
            for view in (both[:5], both[8:13]):
                assert torch.equal(add(X, view), view.flip(0))
            both += 1


def test_memory_that_numpy_shares_is_not_kept(add):
    w = torch.arange(5.0)
    add(X, w)
    alias = w.numpy()
    for value in (1, 2):
        alias[:] = value
        with pytest.warns(RuntimeWarning, match="clone"):
            assert torch.equal(add(X, w), X + value)


def test_it_goes_with_the_storage(add):
    w = torch.arange(5.0)
    add(X, w)
    owner = id(w.untyped_storage())
    assert owner in _constants._kept
    del w
    gc.collect()
    assert owner not in _constants._kept
