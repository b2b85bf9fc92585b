"""However shapes broadcast, what `fused` passes to its template means what NumPy means."""

import random
import re

import numpy as np
import pytest

from warptune.ops import fused as module


def template_in_numpy(name, expression, reduce, **dtypes):
    """Holds its arguments to the template's rules, and compiles nothing."""
    variables = re.findall(r"[abc]((?:\[.\])*)", expression)

    def run(**tensors):
        arrays = [t.reshape((1,) * (4 - t.ndim) + t.shape) for t in tensors.values()]
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        for array, subscripts in zip(arrays, variables, strict=True):
            axes = subscripts or "KLMN"
            assert array.shape == tuple(
                n if x in axes else 1 for x, n in zip("KLMN", shape, strict=True)
            )
        result = arrays[0] * arrays[1] - arrays[2]
        return result.sum(-1, keepdims=True) if reduce == "sum" else result

    return run


@pytest.mark.parametrize("reduce", [None, "sum"])
def test_random_shapes(monkeypatch, reduce):
    monkeypatch.setattr(module, "kernel", template_in_numpy)
    function, draw = module.fused("a * b - c", reduce), random.Random(0)
    for _ in range(1000):
        full = [draw.choice([1, 2, 3]) for _ in range(draw.randrange(7))] + [
            draw.choice([1, 5, 256])
        ]
        shapes = [[draw.choice([1, n]) for n in full[draw.randrange(3) :]] for _ in range(3)]
        a, b, c = (np.arange(np.prod(shape, dtype=int)).reshape(shape) % 97 for shape in shapes)
        want = np.asarray(a * b - c)
        np.testing.assert_array_equal(
            function(a, b, c), want.sum(-1) if reduce else want, strict=True
        )
