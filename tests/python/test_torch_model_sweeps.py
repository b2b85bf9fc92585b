"""`warptune sweep MODEL` lists what accelerate() poses on transformers' own models."""

import json

import pytest
import torch
import transformers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

import warptune
from warptune.ops.grouped_gemm import grouped_gemm

pytestmark = pytest.mark.heavy

BATCH, TOKENS = 3, 7
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 4,
    "num_hidden_layers": 1,
    "vocab_size": 104,
    "pad_token_id": 0,
    "bos_token_id": None,
    "eos_token_id": None,
}
GROUPED = SIZES | {"num_key_value_heads": 2}
WIDE_HEADS = GROUPED | {"head_dim": 24}
EXPERTS = {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 40}
TWO_LAYERS = {"num_hidden_layers": 2}

CONFIGS = {
    "llama": WIDE_HEADS | {"attention_bias": True, "mlp_bias": True, "dtype": "bfloat16"},
    "granite": GROUPED,
    "mistral": GROUPED | {"sliding_window": TOKENS + 1},
    "qwen2": GROUPED | {"attention_bias": True},  # It ignores that key.
    "qwen3": WIDE_HEADS,
    "gemma": WIDE_HEADS | {"hidden_act": "gelu"},
    "gemma2": WIDE_HEADS,
    "gemma3_text": WIDE_HEADS | TWO_LAYERS | {"sliding_window": 4, "sliding_window_pattern": 2},
    "phi": GROUPED | {"qk_layernorm": True},
    "phi3": GROUPED,
    "mixtral": GROUPED | {"num_local_experts": 5},
    "olmoe": GROUPED | {"num_experts": 5, "num_experts_per_tok": 3},
    "qwen2_moe": GROUPED | EXPERTS | {"shared_expert_intermediate_size": 56},
    "qwen3_moe": WIDE_HEADS | EXPERTS | TWO_LAYERS | {"mlp_only_layers": [0]},
    "gpt2": {key: size for key, size in SIZES.items() if key != "intermediate_size"},
    "gpt_neox": SIZES | {"attention_bias": False, "hidden_act": "gelu_fast"},
    "bert": SIZES,
    "roberta": SIZES | {"hidden_act": "relu"},
    "xlm-roberta": SIZES,
    "distilbert": {"dim": 32, "hidden_dim": 48, "n_heads": 4, "n_layers": 1, "vocab_size": 104},
}


@pytest.fixture
def posed(monkeypatch):
    """The queries of all calls. Nothing is compiled or launched."""
    queries = {}

    def call(kernel, x, *inputs, **named):
        query = json.loads(kernel._capture((x, *inputs), named, lambda *_: None, False)[0])
        queries[repr([query[key] for key in ("template_name", "shape", "options")])] = query
        if kernel.name != "attention":
            return x.new_zeros(*x.shape[:-1], int(query["shape"]["N"]))
        # Layers with and without a window share a contest, which a wrong result would end early.
        return torch.nn.functional.scaled_dot_product_attention(
            x,
            *inputs,
            attn_mask=named["mask"],
            is_causal=query["options"]["causal"] == "true",
            scale=named["scale"],
            enable_gqa=True,
        )

    monkeypatch.setattr(warptune.Kernel, "__call__", call)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # Others would only spin.
    yield queries.values()
    torch.set_num_threads(threads)


def call_experts(experts, arguments):
    """As a user would: the rows of each token, once for each of its experts."""
    x, chosen = arguments[:2]
    offsets = torch.zeros(experts.num_experts, dtype=torch.int32)
    for weight in (experts.gate_up_proj, experts.down_proj):
        grouped_gemm(x.new_zeros(chosen.numel(), weight.shape[2]), weight.mT, offsets)


def saved_model(model_type, folder):
    config = AutoConfig.for_model(model_type, **CONFIGS[model_type])
    config.save_pretrained(folder)
    return (AutoModel if "bert" in model_type else AutoModelForCausalLM).from_config(config)


def accelerate(model, **options):
    for module in model.modules():
        if type(module).__name__.endswith("Experts"):
            module.register_forward_pre_hook(call_experts)
    tokens = torch.ones(BATCH, TOKENS, dtype=torch.long)
    example = {"input_ids": tokens, "attention_mask": tokens}
    generate = lambda: model.generate(**example, max_new_tokens=2, do_sample=False)  # noqa: E731
    workload = generate if model.can_generate() else example
    warptune.torch.accelerate(model, workload, time_s=0, progress=False, **options)


def swept(daemon, *arguments):
    """As the daemon spells them, with every default."""
    report = daemon.json("sweep", *arguments, "--dry-run", "--device", "cpu")
    assert report["failed"] == 0
    keys = "template", "shape", "dtype", "options", "alignment"
    return {json.dumps([one[key] for key in keys], sort_keys=True) for one in report["results"]}


def assert_listed(daemon, folder, posed, *flags):
    def table(pairs, spell):
        return "{" + ", ".join(f"{key} = {spell(value)}" for key, value in pairs.items()) + "}"

    (folder / "posed.toml").write_text(
        "".join(
            f"[[sweep]]\ntemplate = '{one['template_name']}'\ndtype = '{one['dtype']}'\n"
            f"alignment = {one['alignment']}\nshapes = [{table(one['shape'], int)}]\n"
            f"options = {table(one['options'], json.dumps)}\n"
            for one in posed
        )
    )
    listed = swept(daemon, folder, "--batch", BATCH, "--tokens", TOKENS, *flags)
    assert listed == swept(daemon, folder / "posed.toml")


@pytest.mark.parametrize("model_type", CONFIGS)
def test_each_family(model_type, posed, daemon, tmp_path):
    accelerate(saved_model(model_type, tmp_path))
    assert_listed(daemon, tmp_path, posed)


@pytest.mark.parametrize(
    ("model_type", "to"), [("llama", "int4"), ("gpt2", "int8"), ("bert", "int4")]
)
def test_quantised(model_type, to, posed, daemon, tmp_path):
    accelerate(saved_model(model_type, tmp_path), quantize=to)
    assert_listed(daemon, tmp_path, posed, "--quantize", to)


def test_no_family_is_untested(daemon, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "unknown"}')
    known = daemon.run("sweep", tmp_path, status=2).stderr.split("known: ")[-1]
    assert known.strip().split(", ") == sorted(CONFIGS)


def test_a_rank_poses_what_a_narrower_model_does(posed, daemon, tmp_path):
    rank = CONFIGS["qwen3_moe"]
    divided = "intermediate_size", "moe_intermediate_size", "vocab_size"
    whole = {key: 2 * rank[key] for key in (*divided, "num_attention_heads", "num_key_value_heads")}
    AutoConfig.for_model("qwen3_moe", **rank | whole).save_pretrained(tmp_path)
    accelerate(AutoModelForCausalLM.from_config(AutoConfig.for_model("qwen3_moe", **rank)))
    assert_listed(daemon, tmp_path, posed, "--tensor-parallel", 2)


def test_the_language_model_of_a_multimodal_one(posed, daemon, tmp_path):
    vision = {"hidden_size": 16, "intermediate_size": 8, "num_attention_heads": 2}
    config = transformers.LlavaConfig(
        text_config={"model_type": "llama", **GROUPED},
        vision_config={"model_type": "clip_vision_model", "num_hidden_layers": 1, **vision},
    )
    config.save_pretrained(tmp_path)
    accelerate(transformers.LlavaForConditionalGeneration(config))
    assert_listed(daemon, tmp_path, posed)


@pytest.mark.parametrize("model_type", [one for one in CONFIGS if "bert" not in one])
def test_a_key_that_is_left_out_has_the_default_of_transformers(model_type, daemon, tmp_path):
    """A nested config may be almost empty, and any other has at least the main sizes."""
    whole = json.loads(AutoConfig.for_model(model_type).to_json_string(use_diff=False))
    kept = ["model_type"]
    if model_type not in ("llama", "mistral", "qwen2", "qwen3", "gemma", "gemma2", "gemma3_text"):
        kept += ["hidden_size", "intermediate_size", "num_attention_heads", "vocab_size"]
        kept += ["n_embd", "n_head"]
    sparse = {key: whole[key] for key in kept if key in whole}
    listed = []
    for config in (whole, {"text_config": sparse}):
        (tmp_path / "config.json").write_text(json.dumps(config))
        listed.append(swept(daemon, tmp_path, "--tokens", 1000 if "n_embd" in whole else 5000))
    assert listed[0] == listed[1]
