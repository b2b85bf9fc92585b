"""Runs distilgpt2 as it is and on warptune's kernels, and compares logits and speed.

    pip install torch transformers
    python examples/accelerate_gpt2.py [--device cuda] [--dtype bfloat16]

The model, of 350 MB, comes from the Hugging Face hub. `--model` also takes a folder.
"""

import argparse
import functools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import warptune.torch

TEXT = "A matrix product is fastest when its tiles fit the caches of the machine that it runs on. "


def load(name: str, dtype: torch.dtype, device: str) -> Any:
    model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
    return model.to(device)


def run(model: Any, prompt: torch.Tensor, continuation: torch.Tensor) -> torch.Tensor:
    """Reads the prompt at once, then the rest a token at a time. Returns each step's logits."""
    cache, logits = None, []
    for tokens in (prompt, *continuation.split(1, dim=1)):
        step = model(tokens, past_key_values=cache, use_cache=True, logits_to_keep=1)
        cache = step.past_key_values
        logits.append(step.logits)
    return torch.cat(logits, dim=1).float().cpu()


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16", "float16"])
    parser.add_argument("--prompt", type=int, default=64, help="tokens that are read at once")
    parser.add_argument("--decode", type=int, default=8, help="tokens that follow one by one")
    parser.add_argument("--tune", type=float, default=2, help="seconds for each new problem")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()

    length = options.prompt + options.decode
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    text = tokenizer(TEXT * (length // 10 + 1), truncation=True, max_length=length)
    tokens = torch.tensor([text.input_ids], device=options.device)
    dtype = getattr(torch, options.dtype)
    original, ours = (load(options.model, dtype, options.device) for _ in range(2))
    both = [
        functools.partial(run, one, *tokens.split([options.prompt, options.decode], dim=1))
        for one in (original, ours)
    ]

    warptune.torch.accelerate(ours, both[1], time_s=options.tune)
    print(warptune.torch.report(ours))

    with torch.inference_mode():
        expected, got = (function() for function in both)
        rounds = [[seconds(function) for function in both] for _ in range(options.rounds)]
    before_s, after_s = (statistics.median(times) for times in zip(*rounds, strict=True))
    error = float((got - expected).abs().max() / expected.abs().max())
    same = int((got.argmax(-1) == expected.argmax(-1)).sum())
    print(f"\nlogits: off by at most {error:.1e} of the largest")
    print(f"tokens: the same at {same} of {got.shape[1]} steps")
    print(
        f"speed:  {before_s * 1e3:.1f} ms, then {after_s * 1e3:.1f} ms: {before_s / after_s:.2f}x"
    )
    if not error <= max(1e-4, 8 * torch.finfo(dtype).eps):
        sys.exit("the logits differ by more than rounding explains")


if __name__ == "__main__":
    main()
