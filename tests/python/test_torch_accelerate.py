"""accelerate(). The tests choose who wins, by making the other side seem slow."""

import contextlib
import copy
import math
import pickle
import runpy
import sys

import pytest
import torch
import transformers
from program import ROOT
from torch import nn
from transformers.models.llama.modeling_llama import LlamaRMSNorm

import warptune
from warptune.torch import _accelerate, _contest, accelerate, report, restore

pytestmark = pytest.mark.heavy


@pytest.fixture
def launches(monkeypatch):
    """The problems that reach warptune."""
    seen, client = [], warptune.kernel("gemm")._client
    # A client has one observer, and with any its calls get the best kernel.
    monkeypatch.setattr(_accelerate, "best_kernels", contextlib.nullcontext)
    client.observe(seen.append)
    yield seen
    client.observe(None)


@pytest.fixture
def clock(monkeypatch, launches):
    """Everything takes a second, less the share that `gain` says each launch in it saves."""

    class Clock:
        gain = staticmethod(lambda template, shape: 0.1)

        def __init__(self, device):
            self.start = len(launches)

        def stop(self):
            self.during = launches[self.start :]

        def elapsed_us(self):
            return 1e6 * math.prod(1 - Clock.gain(*problem[:2]) for problem in self.during)

    monkeypatch.setattr(_contest, "Stopwatch", Clock)
    monkeypatch.setattr(_accelerate, "Stopwatch", Clock)
    return Clock


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(160, 200), nn.ReLU(), nn.Linear(200, 144, bias=False))


def used(model, launches, *inputs):
    launches.clear()
    with torch.no_grad():
        model(*inputs)
    return [problem[0] for problem in launches]


def test_only_winning_layers_are_swapped_and_only_for_like_inputs(clock, launches):
    clock.gain = lambda template, shape: 0.1 if shape["N"] == 200 else -0.1
    model, x = network(), torch.randn(2, 30, 160)
    expected, state = model(x), model.state_dict(keep_vars=True)
    assert accelerate(model, x, time_s=0) is model

    assert report(model).swapped == ["0"]
    assert [line.split()[-1] for line in str(report(model)).splitlines()[1:3]] == [
        "swapped",
        "kept",
    ]
    assert isinstance(model[0], nn.Linear) and type(model[2]) is nn.Linear and model.training
    after = model.state_dict(keep_vars=True)
    assert list(after) == list(state) and all(after[key] is state[key] for key in state)
    with torch.no_grad():
        torch.testing.assert_close(model(x), expected)

    assert used(model, launches, x) == used(model, launches, x[0]) == ["gemm"]
    assert used(model, launches, x[0, 0]) == used(model, launches, x.repeat(4, 1, 1)) == []
    with torch.autocast("cpu"):
        assert used(model, launches, x) == []
    model(x).sum().backward()
    assert model[0].weight.grad.any()

    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert used(twin, launches, x) == ["gemm"]
    assert used(torch.compile(model, fullgraph=True, backend="aot_eager"), launches, x) == ["gemm"]
    assert used(model.double(), launches, x.double()) == []
    assert type(restore(model)[0]) is nn.Linear


def test_without_an_example_the_usual_sizes_are_tried(clock, launches, monkeypatch):
    monkeypatch.setattr(_accelerate, "USUAL_ROWS", (40, 80, 512))
    clock.gain = lambda template, shape: 0.1 if shape["M"] == 80 else -0.1
    model = accelerate(network(), time_s=0)
    counts = [len(used(model, launches, torch.ones(rows, 160))) for rows in (50, 60, 200, 210)]
    assert counts == [0, 2, 2, 0]


def test_swaps_that_slow_the_whole_model_are_undone(clock, monkeypatch):
    class Contrary(clock):
        def elapsed_us(self):
            return 2e6 - super().elapsed_us()

    monkeypatch.setattr(_accelerate, "Stopwatch", Contrary)
    model = accelerate(network(), torch.ones(60, 160), time_s=0)
    assert type(model[0]) is nn.Linear and "undone" in str(report(model))


def test_what_no_kernel_takes_is_reported(clock):
    model = accelerate(network().double(), torch.ones(60, 160).double(), time_s=0)
    assert report(model).swapped == [] and "f64" in report(model).measurements[0].obstacle


def test_a_failing_example_leaves_the_model_as_it_was(clock):
    model, runs = network(), iter(range(20))
    with pytest.raises(StopIteration):
        accelerate(model, lambda: (next(runs), model(torch.ones(60, 160))), time_s=0)
    assert type(model[0]) is nn.Linear and "forward" not in vars(model[0]) and model.training


def test_it_tunes_what_it_measures():
    accelerate(nn.Linear(72, 136), torch.ones(48, 72), budget=1)
    found = warptune.lookup("gemm", {"M": 48, "N": 136, "K": 72}, layout="nt", bias=True)
    assert found.match == "exact"


def test_norms_and_softmax(clock, launches):
    class ShiftedRMSNorm(LlamaRMSNorm):
        def forward(self, x):
            return super().forward(x) + 1

    model = nn.Sequential(
        nn.LayerNorm(48, eps=0.1),
        nn.LayerNorm((5, 48), elementwise_affine=False),
        nn.RMSNorm(48),
        ShiftedRMSNorm(48),
        nn.Softmax(-1),
    )
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    x = torch.randn(3, 5, 48)
    expected = model(x)
    accelerate(model, x, time_s=0)
    assert used(model, launches, x) == ["layernorm", "layernorm", "rmsnorm", "softmax"]
    assert "differs" in str(report(model))
    with torch.no_grad():
        torch.testing.assert_close(model(x), expected)


def test_a_llama_with_grouped_queries(clock, launches):
    sizes = {"hidden_size": 256, "intermediate_size": 144, "vocab_size": 160}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "num_hidden_layers": 1}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, **heads)).eval()
    tokens = torch.arange(80).reshape(2, 40)
    padding = (tokens % 40 > 3).long()
    expected = [model(tokens, mask).logits for mask in (None, padding)]
    accelerate(model, {"input_ids": tokens}, time_s=0)

    assert set(used(model, launches, tokens)) == {"gemm", "rmsnorm", "attention"}
    assert "attention" not in used(model, launches, tokens, padding)
    with torch.no_grad():
        torch.testing.assert_close(
            [model(tokens, mask).logits for mask in (None, padding)], expected
        )


def test_attention_stays_swapped_under_torch_compile(clock, launches):
    class Attend(nn.Module):
        def forward(self, q, kv):
            return nn.functional.scaled_dot_product_attention(q, kv, kv, is_causal=True)

    model, inputs = Attend(), (torch.randn(1, 12, 20, 64), torch.randn(1, 12, 30, 64))
    expected = model(*inputs)
    compiled = torch.compile(accelerate(model, inputs, time_s=0), fullgraph=True, backend="eager")
    assert used(compiled, launches, *inputs) == ["attention"]
    with torch.no_grad():
        torch.testing.assert_close(compiled(*inputs), expected)


def test_the_example_with_every_layer_of_distilgpt2_swapped(clock, monkeypatch, capsys):
    for module in (_accelerate, _contest):
        monkeypatch.setattr(module, "ROUNDS", 1)
    sizes = ["--prompt", "20", "--decode", "1", "--tune", "0", "--rounds", "1"]
    monkeypatch.setattr(sys, "argv", ["example", *sizes])
    runpy.run_path(str(ROOT / "examples/accelerate_gpt2.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "the same at 2 of 2 steps" in printed and "kept" not in printed
    for layer in ("Conv1D 768->2304 + bias", "Linear 768->50257", "LayerNorm 768", "GPT2Attention"):
        assert layer in printed
