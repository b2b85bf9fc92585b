"""Whatever the tensors' ranks, sizes and strides, a call gives what NumPy gives or is refused."""

import numpy as np
import pytest
from random_calls import Draw, assert_equal_or_refused, plain_gemm

import warptune

pytestmark = pytest.mark.heavy


def cases(kind, count):
    draw = Draw(reverses=True)
    return (kind(draw) for _ in range(count))


@pytest.fixture(scope="module")
def gemm(tmp_path_factory):
    return plain_gemm(tmp_path_factory.mktemp("shapes"))


def softmax(x):
    weights = np.exp(x)
    return weights / weights.sum(-1, keepdims=True)


def test_gemm(gemm):
    def theirs(a, b, bias=0, residual=0):
        return a @ b + bias + residual

    assert_equal_or_refused(cases(Draw.gemm, 600), gemm, theirs)


def test_rmsnorm():
    def theirs(x, residual, weight):
        summed = x + residual
        axes = tuple(range(-weight.ndim, 0))
        squares = (summed * summed).sum(axes, keepdims=True) / max(weight.size, 1)
        return summed / np.sqrt(squares + 1e-6) * weight, summed

    assert_equal_or_refused(cases(Draw.norm, 600), warptune.rmsnorm, theirs)


def test_attention():
    def theirs(q, k, v):
        # Attention also takes fewer heads of keys and values than of queries, and a lone vector.
        heads = q.shape[-3] if q.ndim > 2 else 1
        k, v = (np.atleast_2d(one) for one in (k, v))
        k, v = (
            x.repeat(max(heads // max(x.shape[-3], 1), 1), -3) if x.ndim > 2 else x for x in (k, v)
        )
        return softmax(q @ k.mT / np.float32(np.sqrt(k.shape[-1]))) @ v

    assert_equal_or_refused(cases(Draw.attention, 600), warptune.attention, theirs)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(warptune.softmax, softmax), (warptune.transpose, lambda x: x.mT)],
    ids=["softmax", "transpose"],
)
def test_one_operand(ours, theirs):
    assert_equal_or_refused(cases(Draw.single, 150), ours, theirs)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"a": (4, 1, 6, 8), "b": (1, 4, 8, 8)}, "splits BATCH"),
        ({"a": (8, 8), "b": (8, 8), "bias": (8, 1)}, "splits N"),
        ({"a": (2, 3, 8), "b": (8, 8), "residual": (3, 2, 8)}, "splits M"),
        ({"a": (2, 3, 8), "b": (8, 8), "out": (3, 2, 8)}, "splits M"),
        ({"a": (6, 1), "b": (8,)}, "needs an axis for K"),
    ],
)
def test_a_refusal_names_the_dimension(gemm, shapes, message):
    with pytest.raises(warptune.InvalidInput, match=message):
        gemm(**{name: np.ones(shape, np.float32) for name, shape in shapes.items()})


@pytest.mark.parametrize(
    ("shapes", "result"),
    [
        ({"a": (6, 8), "b": (8, 4), "bias": (1, 4)}, (6, 4)),
        ({"a": (6, 8), "b": (8, 4), "bias": (1, 1, 4)}, (1, 6, 4)),
        ({"a": (2, 6, 8), "b": (1, 2, 8, 4)}, (1, 2, 6, 4)),
        ({"a": (8,), "b": (8, 4)}, (4,)),
        ({"a": (2, 3, 8), "b": (8, 4), "out": (6, 4)}, (6, 4)),
    ],
)
def test_leading_axes_of_size_1_are_served(gemm, shapes, result):
    got = gemm(**{name: np.ones(shape, np.float32) for name, shape in shapes.items()})
    assert got.shape == result and (got == 8 + ("bias" in shapes)).all()
