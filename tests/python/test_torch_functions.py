"""`warptune.autotune` with the arrays of PyTorch, JAX and pandas."""

import jax
import jax.numpy as jnp
import pandas as pd
import pytest
import torch

import warptune

pytestmark = pytest.mark.heavy


def test_views_of_one_tensor_stay_views_and_change_once():
    seen = set()

    @warptune.autotune({"n": range(4)})
    def shift(source, target, weight, *, n):
        seen.add((target.data_ptr() - source.data_ptr(), source.stride(), weight.requires_grad))
        target.copy_(source.clone() + (n == 0))
        return (weight * 2).bfloat16()

    base, weight = torch.arange(12.0).reshape(3, 4), torch.nn.Parameter(torch.ones(2))
    shift(base[:, :3], base[:, 1:], weight).sum().backward()
    assert base[0].tolist() == [0, 0, 1, 2] and weight.grad.tolist() == [2, 2]
    assert seen == {(4, (4, 1), True)}
    assert shift.tune(base[:, :3], base[:, 1:], weight).failures == {"wrong_result": 1}


def test_a_module_keeps_its_statistics_through_a_search():
    @warptune.autotune({"n": range(3)})
    def normalise(layer, x, *, n):
        return layer(torch.nn.functional.dropout(x))

    layer, x = torch.nn.BatchNorm1d(4), torch.rand(8, 4)
    normalise(layer, x)
    assert layer.num_batches_tracked == 1 and normalise.lookup(layer, x).verified


def test_a_function_is_tuned_under_torch_compile():
    @warptune.autotune({"n": range(3)}, key=lambda x: {"N": x.shape[0]})
    def compiled_double(x, *, n):
        return x * (2 if n else 3)

    compiled, x = torch.compile(lambda x: compiled_double(x) + 1, backend="eager"), torch.ones(4)
    assert compiled(x).tolist() == compiled(x).tolist() == [3] * 4


def test_jax_is_waited_for_and_donates_only_copies():
    @warptune.autotune({"n": range(2)}, key=lambda x: {"N": len(x)})
    def square(x, *, n):
        results.append("result" in latest and latest["result"].is_ready())
        latest["result"] = multiply(x)
        return latest["result"]

    multiply = jax.jit(lambda x: x @ x @ x @ x, donate_argnums=0)
    large, results, latest = jnp.eye(300), [], {}
    assert square.tune(large).verified and not large.is_deleted()
    assert len(results) > 4 and all(results[1:])
    # While it traces, nothing is run, so nothing is tuned.
    assert jax.jit(square)(jnp.eye(8)).trace() == 8
    assert square.lookup(jnp.eye(8)).match == "nearest"


def test_a_step_sees_its_parameters_gradients():
    @warptune.autotune({"n": range(2)})
    def descend(weight, *, n):
        weight.data -= weight.grad

    weight = torch.nn.Parameter(torch.ones(2))
    weight.sum().backward()
    descend(weight)
    assert weight.tolist() == [0, 0]


def test_tables_are_copied_and_compared():
    @warptune.autotune({"n": range(5)})
    def bump(table, *, n):
        table["x"] += 1
        result = table.assign(y=table["x"] * 2 + (n == 0))
        return result.rename(columns={"y": "z"}) if n == 1 else result

    table = pd.DataFrame({"x": [1.0, 2.0], "name": ["a", None]})
    assert bump(table)["y"].tolist() == [4, 6] and table["x"].tolist() == [2, 3]
    assert bump.tune(table).failures == {"wrong_result": 2}
