"""The files for vLLM and SGLang, beside those that they ship and the code that loads them."""

import ast
import dataclasses
import functools
import json
import os
import re
import zipfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

import warptune

TILES = {"BLOCK_SIZE_M": 16, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 128, "GROUP_SIZE_M": 1}
H100 = {"E": 8, "N": 512, "device_name": "NVIDIA H100 80GB HBM3"}


def winner(config=TILES, **changes):
    usual = warptune.Choice("exact", "moe", config, True, 1, "none", False)
    return dataclasses.replace(usual, **changes)


def tuned_layer(name, **more):
    """Its best BLOCK_SIZE_M is the nearest to the number of tokens."""
    space = {"num_warps": [4], "maxnreg": [None], "num_ctas": [1], "USE_TMA": [False]}
    space |= {name: [value] for name, value in TILES.items()} | {"BLOCK_SIZE_M": [16, 64]}
    seconds = []

    def measure(run):
        run()
        return seconds[-1]

    @warptune.autotune(space, name=name, measure=measure, **more)
    def layer(x, **config):
        seconds.append(1e-3 * (1 + abs(config["BLOCK_SIZE_M"] - len(x))))
        return 2 * x

    return layer


def test_a_functions_winners_are_written_in_order(tmp_path):
    layer = tuned_layer("layer", reference=lambda x: x + x)
    layer.tune(np.ones(8))
    winners = {np.int64(100): layer.tune(np.ones(100)), 8: layer.lookup(np.ones(8))}
    warptune.save_moe_configs(tmp_path / "new", {1: winner()}, **H100)
    path = warptune.save_moe_configs(tmp_path / "new", winners, **H100, dtype=np.float16)
    assert list((tmp_path / "new").iterdir()) == [path]
    assert path.name == "E=8,N=512,device_name=NVIDIA_H100_80GB_HBM3.json"
    small = TILES | {"num_warps": 4, "USE_TMA": False}
    wanted = {"8": small, "100": small | {"BLOCK_SIZE_M": 64}}
    assert path.read_text() == json.dumps(wanted, indent=4) + "\n"
    with pytest.raises(warptune.InvalidInput, match="'nearest' answer"):
        warptune.save_moe_configs(tmp_path, {9: layer.lookup(np.ones(9))}, **H100)


def test_unverified_winners_need_consent(tmp_path):
    winners = {8: tuned_layer("unchecked", verify=False).tune(np.ones(8))}
    with pytest.raises(warptune.InvalidInput, match=r"winners\[8\] is unverified"):
        warptune.save_moe_configs(tmp_path, winners, **H100)
    assert warptune.save_moe_configs(tmp_path, winners, **H100, allow_unverified=True).exists()


def test_emulated_winners_get_no_real_name(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPTUNE_EMULATE", "sm_90a")
    with pytest.raises(warptune.InvalidInput, match="emulates its GPU"):
        warptune.save_moe_configs(tmp_path, {1: winner()}, **H100)


REFUSED = {
    "engine must be": {"engine": "vLLM"},
    "N must be a positive integer": {"N": 512.0},
    "vllm reads no file for 'bf16'": {"dtype": "bf16"},
    "two sizes": {"block_shape": [128]},
    "an entry for each": {"winners": {}},
    "number of tokens must be": {"winners": {"1": winner()}},
    "what `tune` or `lookup` returned": {"winners": {1: TILES}},
    "lacks BLOCK_SIZE_M, BLOCK_SIZE_N": {"winners": {1: winner({"BLOCK_M": 16})}},
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_file_that_no_engine_could_use_is_refused(tmp_path, message):
    with pytest.raises(warptune.InvalidInput, match=message):
        warptune.save_moe_configs(tmp_path, **H100 | {"winners": {1: winner()}} | REFUSED[message])
    assert list(tmp_path.iterdir()) == []


@functools.cache
def wheel(engine):
    (file,) = Path(os.environ["WARPTUNE_ENGINE_WHEELS"]).glob(f"{engine}-*.whl")
    return zipfile.ZipFile(file)


SHIPPED = re.compile(
    r"E=(?P<E>\d+),N=(?P<N>\d+),device_name=(?P<device>[^,]+?)(,dtype=(?P<dtype>\w+?))?"
    r"(,block_shape=(?P<block>\[.*\]))?(?P<channel>,per_channel_quant=True)?(?P<down>_down)?\.json"
)


@pytest.mark.heavy
@pytest.mark.parametrize(("engine", "count"), [("vllm", 335), ("sglang", 454)])
def test_the_shipped_files_can_be_written_again(tmp_path, engine, count):
    """But for those of other kernels and vendors, and those that the engine no longer opens."""
    unopened = ("float8", "bf16", "int8_w8a8") if engine == "vllm" else ()
    compared = 0
    for member in wheel(engine).namelist():
        name = member.rpartition("/")[2]
        if not (parts := SHIPPED.fullmatch(name)) or parts["dtype"] in unopened or "Intel" in name:
            continue
        shipped = json.loads(wheel(engine).read(member))
        shipped.pop("triton_version", None)  # vLLM drops it too.
        shipped = {
            tokens: {key: value for key, value in config.items() if (key, value) != ("num_ctas", 1)}
            for tokens, config in sorted(shipped.items(), key=lambda item: int(item[0]))
        }
        if not all(TILES.keys() <= config.keys() for config in shipped.values()):
            continue
        path = warptune.save_moe_configs(
            tmp_path,
            {int(n): winner(dict(sorted(shipped[n].items()))) for n in reversed(shipped)},
            E=int(parts["E"]),
            N=int(parts["N"]),
            engine=engine,
            dtype=parts["dtype"],
            block_shape=json.loads(parts["block"] or "null"),
            per_channel_quant=bool(parts["channel"]),
            down=bool(parts["down"]),
            device_name=parts["device"].replace("_", " "),
        )
        assert (path.name, path.read_text()) == (name, json.dumps(shipped, indent=4) + "\n")
        compared += 1
    assert compared == count


def functions_of(engine, member, scope):
    """Defines a module's functions in `scope`, without the imports that would need a GPU."""
    body = ast.parse("from __future__ import annotations").body
    for node in ast.parse(wheel(engine).read(f"{engine}/{member}")).body:
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []
            node.body = [line for line in node.body if not isinstance(line, ast.ImportFrom)]
            body.append(node)
    exec(compile(ast.Module(body, []), member, "exec"), scope)


def loader(engine, folder, device, monkeypatch):
    """The engine's own `get_moe_configs`, as on that device."""
    import torch
    import triton

    scope = {"os": os, "re": re, "json": json, "torch": torch, "triton": triton, "logger": Mock()}
    scope["__file__"] = str(folder / "engine/loader.py")
    if engine == "vllm":
        scope["MoEActivation"] = Mock()
        scope["current_platform"] = SimpleNamespace(get_device_name=lambda _: device)
        scope["envs"] = SimpleNamespace(VLLM_BATCH_INVARIANT=0, VLLM_TUNED_CONFIG_FOLDER=folder)
        functions_of(engine, "utils/platform_utils.py", scope)
        functions_of(engine, "model_executor/layers/fused_moe/fused_moe.py", scope)
    else:
        monkeypatch.setenv("SGLANG_MOE_CONFIG_DIR", str(folder))
        settings = Mock(**{"deterministic.enable_deterministic_inference": False})
        scope |= {"get_device_name": lambda: device, "get_exec": lambda: settings}
        module = "srt/layers/moe/moe_runner/triton_utils/fused_moe_triton_config.py"
        functions_of(engine, module, scope)
    return scope["get_moe_configs"], scope["logger"]


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ["vllm", "sglang"])
@pytest.mark.parametrize("device", ["NVIDIA A100-SXM4-80GB", "NVIDIA H200 NVL"])
def test_the_engine_loads_what_is_written(tmp_path, monkeypatch, engine, device):
    load, log = loader(engine, tmp_path, device, monkeypatch)
    layers = [
        (None, [0, 0], False),
        ("float32", [0, 0], False),
        ("int4_w4a16", [0, 128], False),
        ("fp8_w8a8", [128, 64], False),
        ("fp8_w8a8", [128, 64], True),
    ]
    for tokens, (dtype, block, down) in enumerate(layers, 1):
        layer = {"E": 8, "N": 512, "dtype": dtype, "block_shape": block, "down": down}
        winners = {tokens: winner()}
        warptune.save_moe_configs(tmp_path, winners, **layer, engine=engine, device_name=device)
        assert load(8, 512, dtype, *block, down_moe=down) == {tokens: TILES}
    log.warning.assert_not_called()  # as SGLang would, of a file for another Triton
