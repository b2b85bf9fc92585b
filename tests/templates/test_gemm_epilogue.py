"""The user's epilogue: what it computes, by Python's account, and what it refuses."""

import ctypes
import math
import struct

import numpy as np
import pytest
from gemm_problem import edited_gemm

M, N, K, BATCH = 7, 19, 5, 2
PROBLEM = ["gemm", "--shape", f"{M}x{N}x{K}x{BATCH}"]

FUNCTIONS = {
    **{name: getattr(math, name) for name in ("floor", "sqrt", "exp", "log", "erf", "tanh")},
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "silu": lambda x: x / (1 + math.exp(-x)),
    "relu": lambda x: max(x, 0),
    "gelu": lambda x: x / 2 * (1 + math.erf(x / math.sqrt(2))),
    "gelu_tanh": lambda x: x / 2 * (1 + math.tanh((2 / math.pi) ** 0.5 * (x + 0.044715 * x**3))),
}


def run_on_cpu(library, a, b, bias, residual):
    """Launches a build of cpu_packed, one block for each product of the batch."""
    c = np.full((BATCH, M, N), np.nan, np.float32)
    scratch = np.empty(1 << 22, np.float32)
    values = [ctypes.c_void_p(x.ctypes.data) for x in (c, a, b, bias, residual)]
    values += [ctypes.c_void_p()] * 4 + [*map(ctypes.c_int, (M, N, K, BATCH))]
    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    launch = (1, 1, BATCH, 1, 1, 1, 0, BATCH, ctypes.addressof(pointers), scratch.ctypes.data)
    ctypes.CDLL(library).wt_blocks_gemm_cpu_packed(struct.pack("6I4Q", *launch))
    return c


@pytest.mark.parametrize(
    ("epilogue", "meaning"),
    [
        ("gelu", "gelu(acc + bias) + residual"),
        ("max(acc + bias, 0) * 0.5 - min(acc, bias, residual) / 3", None),
        ("-acc ** 2 + (-bias) ** 3 - (residual - acc) + 2 ** -abs(bias) - (acc / 2) / 3", None),
        ("acc // 0.75 + 10 * (acc % -1.5) + floor(bias)", None),
        ("(acc if 0 < acc <= 2 != bias else -1) + 4 * (acc and bias or 7) + (not acc) * 32", None),
        ("exp(acc) * 0.01 + log(abs(acc) + 1) + sqrt(abs(bias)) + erf(acc) + tanh(acc / 8)", None),
        ("sigmoid(40 * acc) + silu(acc) + gelu_tanh(acc + bias) + relu(residual)", None),
    ],
)
def test_it_means_what_python_means(warptune, tmp_path, epilogue, meaning):
    flags = ["--option", f"epilogue={epilogue}", "--option", "bias", "--option", "residual"]
    library = tmp_path / "gemm.so"
    warptune.run(
        "compile", *PROBLEM, *flags, "--arch", "cpu", "--kernel", "cpu_packed", "-o", library
    )

    # Halves make every sum exact, so both sides take the same branches.
    random = np.random.default_rng(0)
    shapes = (BATCH, M, K), (BATCH, K, N), N, (BATCH, M, N)
    a, b, bias, residual = ((random.integers(-3, 4, s) / 2).astype(np.float32) for s in shapes)

    def evaluate(*values):
        variables = dict(zip(("acc", "bias", "residual"), map(float, values), strict=True))
        return eval(meaning or epilogue, FUNCTIONS | variables)

    want = np.vectorize(evaluate, [float])(a @ b, bias, residual)
    np.testing.assert_allclose(run_on_cpu(library, a, b, bias, residual), want, 2e-6, 2e-6)


def test_spellings_of_one_epilogue_are_one_problem(warptune):
    def run(command, epilogue, *more):
        return warptune.json(
            command, *PROBLEM, "--device", "cpu", "--option", f"epilogue={epilogue}", *more
        )

    run("tune", "max(acc + bias, 0) * 0.5", "--budget", 1)
    assert run("lookup", " (max((acc+bias),0.0))*5e-1")["match"] == "exact"
    assert run("lookup", "max(acc + bias, 0) * .5", "--option", "bias")["match"] == "exact"
    assert run("lookup", "max(acc + bias, 0) * 0.25")["match"] == "default"
    assert run("lookup", "max(acc + bias, 0 * 0.5)")["match"] == "default"


@pytest.mark.parametrize(
    ("epilogue", "message"),
    [
        ("gleu", "did you mean 'gelu'?"),
        ("acc + bais", "unknown name 'bais'; did you mean 'bias'?"),
        ("acc + M", "unknown name 'M'"),
        ("printf(acc)", "unknown function 'printf'"),
        ("acc; } #include <x>", "expected an operator at column 4"),
        ("acc > 0 ? acc : 0", "expected an operator at column 9"),
        ("'acc'", "'acc' is not a number"),
        ("[acc][0]", "not with lists"),
        ("acc ^ 2", "no bit operators; write ** for a power"),
        ("~acc", "no bit operators"),
        ("acc in {1, 2}", "not with lists"),
        ("round(acc)", "unknown function 'round'"),
        ("max(acc)", "max() takes two or more arguments"),
        ("exp(acc, 2)", "exp() takes one argument"),
        ("acc * 1e39", "too large for f32"),
        ("", "expected a value"),
        ("(" * 100 + "acc" + ")" * 100, "nests over"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_epilogues_are_refused(warptune, epilogue, message):
    flags = ["--device", "cpu", "--option", f"epilogue={epilogue}"]
    stderr = warptune.run("lookup", *PROBLEM, *flags, status=2).stderr
    assert "epilogue" in stderr and message in stderr


def test_using_a_variable_that_is_switched_off_is_refused(warptune):
    flags = ["--device", "cpu", "--option", "epilogue=acc + bias", "--option", "bias=false"]
    assert "the option bias is off" in warptune.run("lookup", *PROBLEM, *flags, status=2).stderr


def test_a_bad_preset_names_its_place(warptune, tmp_path):
    template = edited_gemm(tmp_path, "template.toml", "silu(acc + bias)", "silu(acc + bais)")
    stderr = warptune.run("lookup", template, *PROBLEM[1:], "--device", "cpu", status=2).stderr
    assert "template.toml:" in stderr and "presets.silu: unknown name 'bais'" in stderr
