#!/usr/bin/env python3
"""The linear layers of real models in f32 on a CPU, against libraries that pack their weights too.

The ratio is to the best of MKL and oneDNN, both with packed weights, and NumPy's OpenBLAS.
"""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from harness import Case, Contest, main
from timing import Call

import warptune

# A model, a layer's outputs and inputs, and the numbers of rows that it is timed on.
LAYERS = [
    ("SmolLM2-135M gate", 1536, 576, (1, 16, 256)),
    ("MiniLM-L6 expand", 1536, 384, (64, 2048)),
    ("GPT-2 attention", 2304, 768, (4, 128)),
    ("GPT-2 output", 50257, 768, (1,)),
    ("BERT-base contract", 768, 3072, (32, 512)),
    ("ViT-B/16 projection", 768, 768, (197,)),
    ("ResNet-50 3x3", 512, 4608, (49,)),
    ("Llama-3-8B projection", 4096, 4096, (1, 8, 128)),
]


def contest(m: int, n: int, k: int) -> Contest:
    x, weight, bias = torch.randn(m, k), torch.randn(n, k) / k**0.5, torch.randn(n)
    expected = torch.nn.functional.linear(x, weight, bias)
    theirs = weight.clone()
    for_mkl = torch.ops.mkl._mkl_reorder_linear_weight(theirs, m)
    for_onednn = torch.ops.mkldnn._reorder_linear_weight(theirs, m)
    rows, columns, offsets = x.numpy(), np.array(theirs.numpy()).T, bias.numpy()

    def openblas() -> object:
        result = rows @ columns
        result += offsets
        return result

    peers: dict[str, Call] = {
        "mkl": partial(torch.ops.mkl._mkl_linear.default, x, for_mkl, theirs, bias, m),
        "onednn": partial(
            torch.ops.mkldnn._linear_pointwise.default, x, for_onednn, bias, "none", [], ""
        ),
        "openblas": openblas,
    }
    return Contest(
        partial(warptune.kernel("gemm", layout="nt", constant_b=True), x, weight, bias),
        peers,
        partial(torch.testing.assert_close, expected=expected, rtol=1e-4, atol=1e-4),
    )


def suite(device: torch.device, rehearse: bool) -> Iterator[Case]:
    if device.type != "cpu":
        sys.exit("these peers run on a CPU; bench_gemm compares with cuBLAS")
    for layer, n, k, all_rows in LAYERS:
        for m in all_rows:
            yield Case("linear", f"{m}x{n}x{k} {layer}", partial(contest, m, n, k))


if __name__ == "__main__":
    sys.exit(main(__doc__, suite))
