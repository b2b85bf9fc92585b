"""Sweeps of a model, and where its config comes from. Real models are in tests/python."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

CPU = ("--dry-run", "--device", "cpu")
GEMM = (*CPU, "--template", "gemm", "--tokens", 5)
TOKEN = "hf_madeUpForThisTest"

LLAMA = {
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 160,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "vocab_size": 1001,
    "torch_dtype": "bfloat16",
}
GPT2 = {"model_type": "gpt2", "n_embd": 32, "n_head": 2, "n_positions": 100, "vocab_size": 50}


def write(folder, config):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(config if isinstance(config, str) else json.dumps(config))
    return folder


def results(warptune, *arguments, **options):
    report = warptune.json("sweep", *arguments, **options)
    assert report["failed"] == 0
    return report["results"]


def names(warptune, *arguments, **options):
    return sorted(each["problem"] for each in results(warptune, *arguments, **options))


def test_one_rank_of_several(warptune, tmp_path):
    """There are more ranks than heads of keys, and the vocabulary does not divide."""
    model = write(tmp_path / "model", LLAMA | {"attention_bias": True})
    flags = "--tokens", 1, "--batch", 3, "--tensor-parallel", 4, "--dry-run"
    heads = "BATCH=3,HEADS=2,HEAD_SIZE=8"
    assert names(warptune, model, *flags, env={"WARPTUNE_EMULATE": "sm_80"}) == [
        f"attention {heads},KEYS=1,KV_HEADS=1,QUERIES=1 bf16 align=top_left",
        f"attention {heads},KEYS=2,KV_HEADS=1,QUERIES=1 bf16 align=top_left",
        "gemm K=16,M=3,N=64 bf16 layout=nt",
        "gemm K=40,M=3,N=64 bf16 layout=nt",
        "gemm K=64,M=3,N=16 bf16 bias=true,layout=nt",
        "gemm K=64,M=3,N=251 bf16 layout=nt",
        "gemm K=64,M=3,N=40 bf16 epilogue=silu(acc) * residual,layout=nt,residual=true",
        "gemm K=64,M=3,N=40 bf16 layout=nt",
        "gemm K=64,M=3,N=8 bf16 bias=true,layout=nt",
        "rmsnorm M=3,N=64 bf16 weight=true",
    ]


def test_only_a_cpu_packs_its_weights_and_shards_agree_on_all_devices(warptune, tmp_path):
    model, env = write(tmp_path, GPT2), {"WARPTUNE_EMULATE": "sm_80"}
    listed = {"cpu": [], "cuda:0": []}
    for shard in ("0/2", "1/2"):
        for each in results(warptune, model, *GEMM, "--device", "cuda", "--shard", shard, env=env):
            assert ("constant_b=true" in each["problem"]) == (each["device"] == "cpu")
            listed[each["device"]].append((shard, each["problem"].replace("constant_b=true,", "")))
    assert len(listed["cpu"]) == 11 and sorted(listed["cpu"]) == sorted(listed["cuda:0"])


def test_the_usual_lengths_stop_at_the_last_position(warptune, tmp_path):
    found = results(warptune, write(tmp_path, GPT2), *CPU, "--template", "attention")
    sizes = sorted((each["shape"]["QUERIES"], each["shape"]["KEYS"]) for each in found)
    assert sizes == [(1, 17), (16, 16), (100, 100)]


def test_a_model_is_tuned_like_any_sweep(warptune, tmp_path):
    sweep = "sweep", write(tmp_path / "model", LLAMA), "--device", "cpu", "--budget", 1
    flags = "--template", "rmsnorm", "--tokens", 1, "--dtype", "float32", "--tag", "mine"
    assert warptune.json(*sweep, *flags)["tuned"] == warptune.json(*sweep, *flags)["known"] == 1
    problem = "rmsnorm", "--shape", "1x64", "--option", "weight", "--tag", "mine"
    assert warptune.json("lookup", *problem, "--device", "cpu")["match"] == "exact"


def test_a_nested_config_has_defaults_and_says_what_is_left_out(warptune, tmp_path):
    nested = {"model_type": "llama", "hidden_act": "mish"}
    config = {"text_config": nested, "dtype": "float16", "quantization_config": {}}
    done = warptune.run("sweep", write(tmp_path, config) / "config.json", *GEMM)
    assert "gemm K=11008,M=5,N=4096 f16" in done.stdout and "N=32000 f16" in done.stdout
    for note in (
        "only the language model",
        "quantization_config is ignored",
        "'mish' cannot be fused",
    ):
        assert note in done.stderr


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        ({"model_type": "mamba"}, (), "the layers of 'mamba' are unknown"),
        ({"text_config": {"model_type": "t5"}}, (), "text_config.model_type: the layers of 't5'"),
        ({"peft_type": "LORA"}, (), "'model_type' is missing"),
        (LLAMA | {"hidden_size": None}, (), "config.json:1: "),
        ({"model_type": "llama"}, (), "'hidden_size' is missing"),
        (LLAMA | {"vocab_size": 0}, (), "vocab_size: expected a whole number from 1"),
        (LLAMA | {"vocab_size": 2**62}, (), "vocab_size: expected a whole number from 1"),
        (LLAMA | {"intermediate_size": 1.5}, (), "intermediate_size: expected a whole number"),
        (LLAMA | {"num_key_value_heads": 3}, (), "8 heads do not go with"),
        (LLAMA | {"torch_dtype": "float33"}, (), "torch_dtype: unknown dtype"),
        (LLAMA | {"layer_types": ["linear_attention"]}, (), "layer_types[0]: unknown value"),
        (json.dumps(LLAMA)[:-20], (), "ends early"),
        ("[]", (), "expected an object"),
        (LLAMA, ("--tensor-parallel", 3), "num_attention_heads is 8, which cannot be divided"),
        (LLAMA, ("--tokens", "1,024"), "--tokens: expected numbers"),
        (LLAMA, ("--batch", "1,x"), "--batch: expected numbers"),
        (LLAMA, ("--template", "softmax"), "uses attention, gemm, rmsnorm, and not softmax"),
        (LLAMA, ("--quantize", "int3"), "--quantize: expected int4 or int8"),
        (LLAMA, ("--option", "bias"), "set their own options"),
        (LLAMA, ("--tokens", ",".join(map(str, range(1, 3000)))), "over 20000 problems"),
        (GPT2, ("--tokens", 101), "at most 100 tokens"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_model_names_the_cause(warptune, tmp_path, config, flags, message):
    model = write(tmp_path, config)
    assert message in warptune.run("sweep", model, *CPU, *flags, status=2).stderr


def test_a_models_flags_need_a_model(warptune, tmp_path):
    (tmp_path / "a.csv").write_text("M,N,K\n1,2,3\n")
    for source in (tmp_path / "a.csv", "--misses"):
        assert "only for a model" in warptune.run("sweep", source, "--batch", 2, status=2).stderr


class Hub(HTTPServer):
    """`answers` has a config, a status or a place to go for each path."""

    def __init__(self, host):
        super().__init__((host, 0), Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.answers, self.requests, self.command_lines = {}, [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append((self.path, self.headers["Authorization"]))
        hub.command_lines += [Path(f"/proc/{pid}/cmdline").read_text() for pid in hub.callers()]
        answer = hub.answers.get(self.path, 404)
        self.send_response({dict: 200, str: 307}.get(type(answer), answer))
        if isinstance(answer, str):
            self.send_header("Location", answer)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def hubs(warptune, tmp_path):
    """The endpoint, and a server on another host."""
    with Hub("127.0.0.1") as hub, Hub("127.0.0.2") as other:
        hub.callers = other.callers = warptune.processes
        warptune.env |= dict.fromkeys(["HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"], "")
        warptune.env |= {"HF_ENDPOINT": hub.url + "/", "HF_HOME": str(tmp_path / "hf")}
        warptune.env |= {"no_proxy": "*", "TMPDIR": str(tmp_path)}
        yield hub, other
        hub.shutdown(), other.shutdown()


def test_a_name_fetches_one_file_and_the_token_stays_with_the_hub(warptune, tmp_path, hubs):
    hub, other = hubs
    first = "/org/tiny-1.5/resolve/main/config.json"
    hub.answers = {first: "/moved", "/moved": other.url + "/blob"}
    other.answers = {"/blob": LLAMA}
    (tmp_path / ".curlrc").write_text("location-trusted\n")
    env = {"HF_TOKEN": TOKEN + "\n", "CURL_HOME": str(tmp_path)}
    fetched = names(warptune, "org/tiny-1.5", *GEMM, env=env)
    assert fetched == names(warptune, write(tmp_path / "model", LLAMA), *GEMM)
    assert hub.requests == [(first, f"Bearer {TOKEN}"), ("/moved", f"Bearer {TOKEN}")]
    assert other.requests == [("/blob", None)]
    lines = "".join(hub.command_lines)
    assert "curl" in lines and TOKEN not in lines
    assert not list(tmp_path.glob("warptune-tmp-*/headers")) and not (tmp_path / "hf").exists()


def test_the_token_may_be_stored_or_absent(warptune, tmp_path, hubs):
    hubs[0].answers = {"/tiny/resolve/main/config.json": LLAMA}
    warptune.run("sweep", "tiny", *GEMM)
    (tmp_path / "hf").mkdir()
    (tmp_path / "hf/token").write_text(TOKEN + "\n")
    warptune.run("sweep", "tiny", *GEMM)
    warptune.run("sweep", "tiny", *GEMM, env={"HF_TOKEN": "a\nX-Other: b"}, status=2)
    assert [token for _, token in hubs[0].requests] == [None, f"Bearer {TOKEN}"]


@pytest.mark.parametrize(
    ("variable", "cache"),
    [("HF_HUB_CACHE", "."), ("HF_HOME", "hub"), ("XDG_CACHE_HOME", "huggingface/hub")],
)
def test_the_cache_comes_before_the_hub(warptune, tmp_path, hubs, variable, cache):
    model = tmp_path / "there" / cache / "models--org--tiny"
    write(model / "snapshots/0ld", GPT2)
    write(model / "snapshots/c0ffee", LLAMA)
    (model / "refs").mkdir()
    (model / "refs/main").write_text("c0ffee")
    env = {"HF_HOME": "", variable: str(tmp_path / "there")}
    assert "N=1001" in warptune.run("sweep", "org/tiny", *GEMM, env=env).stdout
    assert hubs[0].requests == []


@pytest.mark.parametrize(
    ("answer", "status", "message"),
    [
        (401, 2, "set HF_TOKEN"),
        (404, 2, "gives no config.json"),
        (503, 1, "HTTP 503"),
        ("/org/tiny/resolve/main/config.json", 1, "redirects"),
        ({"model_type": "mamba"}, 2, "org/tiny/config.json:1: model_type"),
    ],
)
def test_a_hub_that_does_not_give_the_config(warptune, hubs, answer, status, message):
    hubs[0].answers = {"/org/tiny/resolve/main/config.json": answer}
    hubs[0].callers = dict
    assert message in warptune.run("sweep", "org/tiny", *CPU, status=status).stderr


def test_neither_a_mistyped_path_nor_an_offline_user_asks_the_hub(warptune, tmp_path, hubs):
    (tmp_path / "models").mkdir()
    for path in ("shapes.csv", "sweeps/a.toml", "models/tiny", "models", "./tiny", "a/b/c", "a?b"):
        assert "cannot" in warptune.run("sweep", path, cwd=tmp_path, status=2).stderr
    offline = warptune.run("sweep", "org/tiny", env={"HF_HUB_OFFLINE": "1"}, status=2)
    assert "HF_HUB_OFFLINE is set" in offline.stderr and hubs[0].requests == []
