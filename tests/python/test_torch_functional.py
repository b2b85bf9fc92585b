"""warptune.torch.functional gives what PyTorch gives, on a kernel wherever one can take it."""

import inspect

import pytest
import torch
from torch.nn import functional as theirs

import warptune
from warptune.torch import functional as ours

pytestmark = pytest.mark.heavy

SDPA = "scaled_dot_product_attention"


def r(*shape, **options):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)), **options)


Q, K, V = r(2, 4, 9, 16), r(2, 4, 13, 16), r(2, 4, 13, 16).flip(2)
PADDING = (torch.arange(13) < torch.tensor([[13], [5]]))[:, None, None]


def call(name, *args, **kwargs):
    return pytest.param(name, args, kwargs, id=name)


def outcomes(name, args, kwargs):
    """Ours, PyTorch's, and the number of launches."""

    def outcome(function):
        torch.manual_seed(0)
        try:
            return function(*args, **kwargs)
        except Exception as error:
            return type(error), str(error)

    seen, client = [], warptune.kernel("gemm")._client
    client.observe(seen.append)
    try:
        got = outcome(getattr(ours, name))
    finally:
        client.observe(None)
    return got, outcome(getattr(theirs, name, None) or torch.matmul), len(seen)


@pytest.mark.parametrize(
    ("name", "args", "kwargs"),
    [
        call("linear", r(2, 20, 40), r(24, 40), r(24)),
        call("linear", r(40), weight=r(24, 40)),
        call("matmul", r(2, 20, 40), r(40, 24)),
        call("matmul", r(2, 3, 40, 20).mT, r(2, 3, 24, 40).mT),
        call("matmul", r(40), r(40)),
        call("matmul", r(40), r(40, 24)),
        call("matmul", r(2, 20, 40), r(40)),
        call(SDPA, Q, K, V, None, 0.0, True),
        call(SDPA, Q, K[:, :2], V[:, :2], PADDING, scale=0.3, enable_gqa=True),
        call(SDPA, Q, K, V, attn_mask=r(9, 13)),
        call("softmax", r(3, 5, 7), 1),
        call("softmax", r(3, 7).bfloat16(), dim=-1, dtype=torch.float32),
        call("rms_norm", r(3, 5, 8) * 1e-4, (5, 8)),
        call("rms_norm", r(3, 40), [40], r(40), 0.1),
        call("layer_norm", r(3, 40) * 1e-2, torch.Size([40]), r(40), r(1, 40)[0]),
        call("layer_norm", r(3, 5, 8), (5, 8), bias=r(5, 8)),
    ],
)
def test_on_a_kernel(name, args, kwargs):
    got, expected, launches = outcomes(name, args, kwargs)
    torch.testing.assert_close(got, expected)
    assert launches > 0


@pytest.mark.parametrize(
    ("name", "args", "kwargs"),
    [
        call("linear", r(3, 8), r(4, 8, requires_grad=True)),
        call("linear", r(3, 8).double(), r(4, 8).double()),
        call("linear", r(3, 8), r(4, 8), r(3, 4)),
        call("linear", r(3, 0), r(4, 0)),
        call("linear", r(3, 8), r(4, 9)),
        call("linear", r(3, 8), r(4, 8).half()),
        call("matmul", r(2, 1, 3, 8), r(5, 8, 4)),
        call("matmul", r(3, 8), r(8, 4), out=torch.empty(0)),
        call("matmul", r(3, 8), r()),
        call(SDPA, Q, K, V, dropout_p=0.5),
        call(SDPA, Q, K, V[..., :8]),
        call(SDPA, Q, K[:, :2], V[:, :2]),
        call(SDPA, Q, K, V, r(3, 9, 13)),
        call("softmax", r(3, 7), 2),
        call("softmax", r(), 0),
        call("rms_norm", r(3, 8), (3,)),
        call("layer_norm", r(3, 8), (8,), r(1)),
    ],
)
def test_left_to_pytorch(name, args, kwargs):
    got, expected, launches = outcomes(name, args, kwargs)
    assert launches == 0
    if isinstance(expected, tuple):
        assert got == expected
    else:
        assert torch.equal(got, expected) and got.requires_grad == expected.requires_grad


def test_autocast_is_obeyed():
    with torch.autocast("cpu"):
        assert ours.linear(r(3, 8), r(4, 8)).dtype == torch.bfloat16


@pytest.mark.parametrize("name", ["softmax", "rms_norm", "layer_norm"])
def test_the_signatures_that_python_can_see_are_the_same(name):
    def parameters(module):
        found = inspect.signature(getattr(module, name)).parameters.values()
        return [(one.name, one.kind, one.default) for one in found]

    assert parameters(ours) == parameters(theirs)


def test_under_torch_compile():
    def block(functions):
        x = functions.layer_norm(functions.linear(Q, V[0, 0]), (13,))
        return functions.softmax(x, -1), getattr(functions, SDPA)(Q, K, V, PADDING)

    compiled = torch.compile(lambda: block(ours), backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(), block(theirs))
