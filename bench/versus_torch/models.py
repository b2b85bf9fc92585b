#!/usr/bin/env python3
"""Whole models in f32 on a CPU, loaded as their cards say, against eager PyTorch and torch.compile.

Each contender has a model of its own. Ours is accelerated on the very work that is then timed. That
tunes it, so pass `--tune 0`.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from harness import Case, Contest, main
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

import warptune.torch

NEW_TOKENS = 24
QUESTION = "Explain, in a few plain sentences, why a matrix product is faster when it uses tiles."
WORDS = QUESTION.split()


def generating(name: str) -> tuple[Callable[[], Any], Callable[[Any], Any]]:
    tokenizer = AutoTokenizer.from_pretrained(name)
    text: Any = QUESTION
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": QUESTION}]
        text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    inputs = tokenizer(text, return_tensors="pt")
    limits = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}

    def run(model: Any) -> Any:
        return model.generate(
            **inputs, **limits, do_sample=False, pad_token_id=tokenizer.eos_token_id
        )

    return partial(AutoModelForCausalLM.from_pretrained, name, dtype=torch.float32), run


def embedding(name: str) -> tuple[Callable[[], Any], Callable[[Any], Any]]:
    """Sixteen texts of 8 to 113 words, padded to the longest."""
    texts = [" ".join((WORDS * 8)[row : row + 8 + 7 * row]) for row in range(16)]
    inputs = AutoTokenizer.from_pretrained(name)(texts, padding=True, return_tensors="pt")
    return partial(AutoModel.from_pretrained, name), lambda model: model(**inputs)[0]


def contest(task: Callable[[str], Any], name: str) -> Contest:
    load, run = task(name)
    ours, eager, compiled = load(), load(), load()
    if task is generating:  # as transformers advises
        compiled.generation_config.cache_implementation = "static"
    compiled.forward = torch.compile(compiled.forward, options={"freezing": True})
    warptune.torch.accelerate(ours, partial(run, ours), progress=False)
    print(warptune.torch.report(ours), file=sys.stderr)
    return Contest(
        partial(run, ours),
        {"eager": partial(run, eager), "compiled": partial(run, compiled)},
        partial(torch.testing.assert_close, expected=run(eager), rtol=0, atol=1e-4),
    )


def suite(device: torch.device, rehearse: bool) -> Iterator[Case]:
    if device.type != "cpu":
        sys.exit("this suite runs on a CPU")
    for task, name in [
        (generating, "HuggingFaceTB/SmolLM2-135M-Instruct"),
        (generating, "openai-community/gpt2"),
        (embedding, "sentence-transformers/all-MiniLM-L6-v2"),
    ]:
        yield Case(task.__name__, name, partial(contest, task, name))


if __name__ == "__main__":
    sys.exit(main(__doc__, suite))
