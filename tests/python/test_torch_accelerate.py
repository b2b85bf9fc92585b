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
from warptune.torch import _accelerate, _contest, _unhandled, accelerate, report, restore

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
    """Everything takes a second, less the share that `gain` says each launch in it saves.

    A launch with an epilogue saves a tenth more.
    """

    class Clock:
        gain = staticmethod(lambda template, shape: 0.1)

        def __init__(self, device):
            self.start = len(launches)

        def stop(self):
            self.during = launches[self.start :]

        def elapsed_us(self):
            fused = sum("epilogue" in problem[3] for problem in self.during)
            return 1e6 * 0.9**fused * math.prod(1 - Clock.gain(*one[:2]) for one in self.during)

    monkeypatch.setattr(_contest, "Stopwatch", Clock)
    monkeypatch.setattr(_accelerate, "Stopwatch", Clock)
    return Clock


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(160, 200), nn.Tanh(), nn.Linear(200, 144, bias=False))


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
    lines = str(report(model)).splitlines()
    assert lines[1].endswith("swapped") and lines[2].endswith("kept: PyTorch is faster")
    assert lines[-1].endswith("1.11x, the lesser gain of two measurements.")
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
    assert report(model).measurements[0].reason == "the whole example was no faster"


def test_a_gain_that_a_second_measurement_does_not_show_is_not_claimed(clock, monkeypatch):
    runs = iter(range(100))

    class Lucky(clock):
        def elapsed_us(self):
            return super().elapsed_us() if next(runs) < 2 * _accelerate.ROUNDS else 1e6

    monkeypatch.setattr(_accelerate, "Stopwatch", Lucky)
    outcome = report(accelerate(network(), torch.ones(60, 160), time_s=0))
    assert not outcome.confirmed and outcome.swapped == [] and "no clear gain" in str(outcome)


def test_what_has_no_kernel_is_listed_with_its_share(clock, monkeypatch, capsys):
    monkeypatch.delenv("WARPTUNE_PROGRESS")
    now = [0]

    class Ticks:
        def __init__(self, device):
            self.start = now[0]

        def stop(self):
            self.end = now[0]

        def elapsed_us(self):
            return self.end - self.start

    class Slow(nn.Module):
        def __init__(self, ticks, inner):
            super().__init__()
            self.ticks, self.inner = ticks, inner

        def forward(self, x):
            now[0] += self.ticks
            return self.inner(x)

    def example():
        now[0] += 25
        model(torch.ones(60, 160))

    monkeypatch.setattr(_unhandled, "Stopwatch", Ticks)
    model = Slow(50, Slow(25, network()))
    shares = report(accelerate(model, example, time_s=0)).unhandled
    assert [(one.layer[:4], one.count, one.share) for one in shares] == [
        ("Slow", 2, 0.75),
        ("Code", 1, 0.25),
    ]
    assert "75%" in str(report(model))
    assert "preparing Linear 160->200 + bias on 60x160" in capsys.readouterr().err
    accelerate(model, example, time_s=0, progress=False)
    assert capsys.readouterr().err == ""


def packed(launches):
    return [problem[3].get("constant_b") == "true" for problem in launches]


def test_weights_from_a_mapped_file_are_moved_and_packed(clock, launches, tmp_path):
    model, x = network(), torch.randn(60, 160)
    model.append(nn.Linear(144, 144)).append(nn.Linear(144, 144))
    model[4].weight = model[3].weight
    for parameter in model.parameters():  # As unaligned as in GPT-2's checkpoint.
        memory = bytearray(b"x" + parameter.detach().numpy().tobytes())
        parameter.data = torch.frombuffer(memory, dtype=torch.float32, offset=1).view_as(parameter)
    saved = copy.deepcopy(model.state_dict())
    accelerate(model, x, time_s=0)

    assert len(used(model, launches, x)) == 4 and all(packed(launches))
    assert model[4].weight is model[3].weight and model[0].bias.data_ptr() % 16 == 0
    torch.testing.assert_close(model.state_dict(), saved, rtol=0, atol=0)
    accelerate(model, x, time_s=0, pack=False)
    assert len(used(model, launches, x)) == 4 and not any(packed(launches))


@pytest.mark.parametrize("quantize", [None, "int8"])
def test_packed_and_quantised_weights_follow_every_change(clock, quantize):
    model, x = network(), torch.randn(60, 160)
    accelerate(model, x, time_s=0, quantize=quantize)
    other = {key: torch.randn_like(value) / 20 for key, value in model.state_dict().items()}
    for change in (
        lambda: model[0].weight.data.mul_(-1),
        lambda: model.load_state_dict(other),
        lambda: model[2].weight.detach().numpy().fill(0.01),
    ):
        change()
        expected = model(x)
        with torch.no_grad():
            torch.testing.assert_close(model(x), expected, rtol=0, atol=0.03 if quantize else 1e-5)


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.c = nn.Linear(160, 200), nn.Linear(160, 200), nn.Linear(200, 144)
        self.scale = None

    def forward(self, x):
        return self.c(self.b(x) * nn.functional.silu(self.a(x)))


class Clamped(Gated):
    def forward(self, x):
        return self.c(self.b(x) * nn.functional.silu(self.a(x)).clamp(max=100))


class MaybeScaled(Gated):
    def forward(self, x):
        y = self.b(x) * nn.functional.silu(self.a(x))
        return self.c(y if self.scale is None else y * self.scale)


class Remembering(Gated):
    def forward(self, x):
        self.last = self.b(x) * nn.functional.silu(self.a(x))
        return self.c(self.last)


def test_a_gated_mlp_is_fused_until_its_gate_gets_a_hook_or_an_adapter(clock, launches):
    model, x = Gated(), torch.randn(60, 160)
    expected = model(x)
    accelerate(model, x, time_s=0)

    def epilogues():
        assert len(used(model.eval(), launches, x)) == 3
        return [problem[3]["epilogue"] for problem in launches if "epilogue" in problem[3]]

    assert epilogues() == ["silu(acc + bias) * residual"]
    with torch.no_grad():
        torch.testing.assert_close(model(x), expected)
    with model.a.register_forward_hook(lambda *_: None):
        assert epilogues() == []
    model.a = nn.Sequential(model.a, nn.Tanh())
    assert epilogues() == []


@pytest.mark.parametrize("kind", [Clamped, MaybeScaled, Remembering])
def test_an_mlp_that_may_do_more_than_the_example_shows_is_not_fused(clock, kind):
    assert report(accelerate(kind(), torch.randn(60, 160), time_s=0)).swapped == ["b", "a", "c"]


def test_a_class_that_is_patched_later_runs_its_new_code(clock, monkeypatch):
    x = torch.randn(60, 160)
    model = accelerate(Gated().eval(), x, time_s=0)
    monkeypatch.setattr(Gated, "forward", lambda self, x: x)
    with torch.no_grad():
        assert "" in report(model).swapped and model(x) is x


@pytest.mark.parametrize(
    "formula",
    [
        lambda w, x, mean, eps: w * x / (mean.sqrt() + eps),
        lambda w, x, mean, eps: w * (x * (mean + eps).rsqrt()).clamp(-6, 6),
        lambda w, x, mean, eps: w.abs() * x * (mean + eps).rsqrt(),
    ],
)
def test_a_norm_that_only_looks_like_llamas_is_kept(clock, formula):
    class OtherRMSNorm(LlamaRMSNorm):
        def forward(self, x):
            return formula(self.weight, x, x.pow(2).mean(-1, keepdim=True), self.variance_epsilon)

    outcome = report(accelerate(OtherRMSNorm(64), torch.randn(24, 64), time_s=0))
    assert "differs" in outcome.measurements[0].reason


def test_quantising_spares_an_output_layer_and_odd_rows_and_outlasts_a_cast(clock, launches):
    inner = nn.Sequential(nn.Linear(63, 160), *network())
    inner.get_output_embeddings = lambda: inner[3]
    model, x = nn.Sequential(inner), torch.randn(60, 63)
    accelerate(model, x, time_s=0, quantize="int4")
    assert used(model, launches, x) == ["gemm", "quantized_gemm", "gemm"]
    assert used(model.bfloat16(), launches, x.bfloat16()) == ["quantized_gemm"]


@pytest.mark.parametrize("settings", [{"time_s": -1}, {"budget": 0}, {"quantize": "int3"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(warptune.InvalidInput, match=next(iter(settings))):
        accelerate(network(), **settings)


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
    options = {"layout": "nt", "bias": True, "constant_b": True}
    found = warptune.lookup("gemm", {"M": 48, "N": 136, "K": 72}, options=options)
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
    assert "attention" in used(model, launches, tokens, padding)
    assert {"model.layers.0.mlp", "model.layers.0.self_attn"} <= set(report(model).swapped)
    assert model.config._attn_implementation == "sdpa"
    for twin in (model, pickle.loads(pickle.dumps(model))):
        with torch.no_grad():
            got = [twin(tokens, mask).logits for mask in (None, padding)]
        torch.testing.assert_close(got, expected)

    model.set_attn_implementation("eager")
    assert "attention" not in used(model, launches, tokens)
    accelerate(model, {"input_ids": tokens}, time_s=0, quantize="int4")
    assert used(model, launches, tokens[:1, :1]).count("quantized_gemm") == 7
    assert "in int4" in str(report(model))
    with torch.no_grad():
        error = (model(tokens).logits - expected[0]).norm() / expected[0].norm()
    assert 0.001 < error < 0.25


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
    assert "GPT2MLP 768->3072, fusing its gelu_tanh" in printed
