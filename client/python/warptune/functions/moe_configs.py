"""The files from which vLLM and SGLang read their mixture-of-experts kernel's configurations."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from warptune._client import spell_dtype
from warptune._types import Choice, InvalidInput, Value
from warptune.functions.space import spell

_REQUIRED = ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K", "GROUP_SIZE_M")
_ORDER = (
    *_REQUIRED,
    *("SPLIT_K", "num_warps", "num_ctas", "num_stages"),
    *("waves_per_eu", "matrix_instr_nonkdim", "kpack"),
)

# A file's name has no dtype for these,
_USUAL_DTYPES = ("", "float16", "bfloat16")
# and an engine never opens one that has any but these.
_NAMED_DTYPES = {
    "vllm": ("float32", "fp8_w8a8", "fp8_w8a16", "int8_w8a16", "int4_w4a16", "nvfp4_emulation"),
    "sglang": ("float32", "fp8_w8a8", "int8_w8a8", "int8_w8a16", "int4_w4a16"),
}


def save_moe_configs(
    folder: str | os.PathLike[str],
    winners: Mapping[int, Choice],
    *,
    E: int,
    N: int,
    engine: Literal["vllm", "sglang"] = "vllm",
    dtype: Any = None,
    block_shape: Sequence[int] | None = None,
    per_channel_quant: bool = False,
    down: bool = False,
    device_name: str | None = None,
    allow_unverified: bool = False,
) -> Path:
    """Writes the file that the engine looks for in `folder`, and returns its path.

        winners = {len(x): moe.tune(x, w1, w2) for x in batches}
        warptune.save_moe_configs("tuned", winners, E=8, N=7168)

    folder             what $VLLM_TUNED_CONFIG_FOLDER or $SGLANG_MOE_CONFIG_DIR will name
    winners            for each number of tokens, what `tune` or `lookup` returned
    E, N               the number of experts on one GPU, and their intermediate size there
    dtype              of the activations, or the engine's name for a quantization
    block_shape        of block-wise quantization
    per_channel_quant  SGLang has separate files for it
    down               the file is for the second product alone
    device_name        by default, that of PyTorch's current GPU

    docs/formats.md describes all.
    """
    if engine not in _NAMED_DTYPES:
        raise InvalidInput(f"engine must be vllm or sglang, not {engine!r}")
    parts = [f"E={_positive('E', E)}", f"N={_positive('N', N)}"]
    parts.append(f"device_name={_spell_device(device_name, engine)}")
    if named := _spell_dtype(dtype, engine):
        parts.append(f"dtype={named}")
    if block_shape and all(block_shape):
        if len(block_shape) != 2:
            raise InvalidInput(f"block_shape must have two sizes, not {block_shape!r}")
        rows, columns = (_positive("block_shape", size) for size in block_shape)
        parts.append(f"block_shape=[{rows},{' ' if engine == 'sglang' else ''}{columns}]")
    if per_channel_quant and engine == "sglang":
        parts.append("per_channel_quant=True")

    if not isinstance(winners, Mapping) or not winners:
        raise InvalidInput("winners must be a dict with an entry for each number of tokens")
    entries = {
        _positive("a number of tokens", tokens): _entry(tokens, winner, allow_unverified)
        for tokens, winner in winners.items()
    }
    place = Path(folder, _sglang_subfolder()) if engine == "sglang" else Path(folder)
    path = place / f"{','.join(parts)}{'_down' if down else ''}.json"
    _replace(path, json.dumps(dict(sorted(entries.items())), indent=4) + "\n")
    return path


def _positive(what: str, value: Any) -> int:
    number = spell(value)
    if type(number) is not int or number < 1:
        raise InvalidInput(f"{what} must be a positive integer, not {value!r}")
    return number


def _spell_device(name: str | None, engine: str) -> str:
    if not name:
        import torch

        name = str(torch.cuda.get_device_name())
    if os.environ.get("WARPTUNE_EMULATE") and not name.startswith("Emulated"):
        raise InvalidInput(f"this process emulates its GPU, so its winners are not for '{name}'")
    name = re.sub(r"[\s/]+", "_", name)
    return "NVIDIA_H200" if engine == "vllm" and "H200" in name.split("_") else name


def _spell_dtype(dtype: Any, engine: str) -> str:
    name = spell_dtype(dtype).removeprefix("torch.")
    known = (*_USUAL_DTYPES, *_NAMED_DTYPES[engine])
    if name not in known:
        raise InvalidInput(f"{engine} reads no file for '{name}'; choose {', '.join(known[1:])}")
    return "" if name in _USUAL_DTYPES else name


def _sglang_subfolder() -> str:
    import triton

    return f"configs/triton_{triton.__version__.replace('.', '_')}"


def _entry(tokens: int, winner: Choice, allow_unverified: bool) -> dict[str, Value]:
    """The engines pass its items to their kernel as keywords."""
    if not isinstance(winner, Choice):
        raise InvalidInput(f"winners[{tokens}] must be what `tune` or `lookup` returned")
    if winner.match != "exact":
        raise InvalidInput(f"winners[{tokens}] is a '{winner.match}' answer; tune that problem")
    if not winner.verified and not allow_unverified:
        raise InvalidInput(
            f"winners[{tokens}] is unverified; give a reference, or allow_unverified=True"
        )
    config = {name: spell(value) for name, value in winner.config.items() if value is not None}
    if missing := [name for name in _REQUIRED if name not in config]:
        raise InvalidInput(f"winners[{tokens}] lacks {', '.join(missing)}, which the engines need")
    if config.get("num_ctas") == 1:  # Every triton.Config has it.
        del config["num_ctas"]
    return {name: config[name] for name in _ORDER if name in config} | config


def _replace(path: Path, text: str) -> None:
    """A server that starts meanwhile reads the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.write_text(text)
        draft.replace(path)
