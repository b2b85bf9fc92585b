"""Tuning on a call's own tensors, templates from dicts, and references in Python."""

import gzip
import os
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from doubling import write_template
from program import ROOT, Program

import warptune

X = np.linspace(1, 2, 64, dtype="f4")


@pytest.fixture(autouse=True)
def strict_and_at_home(daemon, monkeypatch):
    monkeypatch.setenv("WARPTUNE_HOME", str(daemon.home))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ResourceWarning)  # of any earlier test's garbage
        yield


@pytest.fixture
def scale(request):
    """y = factor * x, for any stride of x. `before` starts the tuned kernel's body."""

    def make(before="", values=(1, 2), reference=True, **options):
        signature = "(float* y, const float* x, float factor, int n, long long step)"
        loop = "for (int i = 0; i < n; ++i) y[i] = factor * x[i * step];"
        manifest = {
            "name": request.node.name,
            "shape": ["N"],
            "dtypes": [np.float32],
            "vouched": reference,
            "argument": [
                {"name": "y", "kind": "out", "dims": ["N"]},
                {"name": "x", "kind": "in", "dims": ["N"], "strides": ["step"]},
                {"name": "factor", "kind": "scalar", "example": 0.75},
                {"name": "n", "kind": "scalar", "type": "i32", "value": "N"},
                {"name": "step", "kind": "scalar", "type": "i64", "example": 3},
            ],
            "reference": {"source": "plain.cu", "entry": "plain", "grid": [1]}
            if reference
            else None,
            "kernel": {"source": "k.cu", "entry": "k", "grid": [1], "parameters": {"V": values}},
        }
        sources = {
            "plain.cu": f"__global__ void plain{signature} {{ {loop} }}",
            "k.cu": f"#include <stdio.h>\n__global__ void k{signature} {{ {before} {loop} }}",
        }
        return warptune.kernel(warptune.template(manifest, sources), **options)

    return make


SLOW = "for (volatile int i = 0; i < 100000; i = i + 1) {}"


def test_the_winner_follows_the_data_and_trials_are_reused_only_on_the_same(scale):
    kernel = scale(f"if ((x[0] > 5) == (V == 1)) {SLOW}")
    small, large, out = X.copy(), 10 * X, np.full(64, 7, "f4")
    results = [kernel.tune(x, 2.0, out=out) for x in (small, large, large.copy(), small)]
    assert [one.config["V"] for one in results] == [1, 2, 2, 1]
    assert [one.evaluated for one in results] == [2, 2, 0, 0]
    assert results[1].default_time_us > 10 * results[1].time_us
    assert (small == X).all() and (out == 7).all()
    assert kernel.prepare(small, 2.0).config == {"V": 1}
    assert (
        kernel.tune(small, 3.0).evaluated == kernel.tune(X, 2.0, real_inputs=False).evaluated == 2
    )


def test_real_scalars_and_strides_are_verified_and_so_are_the_examples(scale):
    body = """if (V == 1 && factor == 0) factor = 1;
              if (V == 2 && step == 2) { y[0] = 1; return; }
              if (V == 3) factor = 0;
              if (V == 4) step = 2;"""
    tuned = scale(body, values=range(1, 6)).tune(X[::2], 0.0)
    assert (tuned.config, sum(tuned.failures.values())) == ({"V": 5}, 4)


GARBAGE = np.random.default_rng(0).integers(0, 0x7F00_0000, 64, "u4").view("f4")


@pytest.mark.parametrize(
    ("x", "factor", "why"),
    [
        (np.where(X > 1.5, np.nan, X), 1.0, "holds NaNs"),
        (GARBAGE, 1.0, "never written"),
        (np.arange(64, dtype="i4").view("f4"), 1.0, "never written"),
        (X * np.inf, 1.0, "no element of 'y' is finite"),
        (X, np.inf, "'factor' is not finite"),
    ],
)
def test_placeholders_give_way_to_generated_inputs(scale, x, factor, why):
    with pytest.warns(UserWarning, match=f"tuned on generated inputs, since .*{why}"):
        tuned = scale(values=[1]).tune(x, factor)
    assert tuned.verified and not tuned.failures


@pytest.mark.parametrize("fill", [0, 1, 0.3])
def test_constant_tensors_suit_a_built_in_template(fill):
    x = np.full((4, 100), fill, "f4")
    kernel = warptune.kernel("layernorm", tag="constant")
    assert kernel.tune(x, budget=1).failures == {}


def test_a_python_reference_needs_no_other(scale):
    kernel = scale("if (V == 1) factor = -factor;", reference=False)
    for attempt in (kernel, kernel.tune):
        with pytest.raises(warptune.InvalidInput, match=r"kernel.tune\(inputs, reference="):
            attempt(X, 2.0)
    with pytest.raises(warptune.InvalidInput, match=r"gives 'y' the shape \[1\]"):
        kernel.tune(X, 2.0, reference=lambda x, factor: x[:1])
    with pytest.raises(warptune.Error, match="can verify nothing"):
        kernel.tune(0 * X, 2.0, reference=np.multiply)
    with pytest.raises(warptune.KernelError, match="wrong_result"):  # That must condemn nothing.
        kernel.tune(X, 2.0, reference=np.add)

    def reference(x, factor):
        x *= factor
        return x.astype("f8")

    x = X.copy()
    tuned = kernel.tune(x, factor=2.0, reference=reference)
    assert (tuned.config, tuned.verified, tuned.failures) == ({"V": 2}, True, {"wrong_result": 1})
    assert (x == X).all() and (kernel(x, 3.0) == 3 * X).all()
    with pytest.raises(warptune.InvalidInput, match="has no reference"):
        kernel(X[:33], 2.0)


def test_a_corrected_reference_overturns_what_the_mistaken_one_chose(scale):
    kernel = scale("if (V == 1) factor = -factor;", reference=False)
    assert kernel.tune(X, 2.0, reference=lambda x, factor: -factor * x).config == {"V": 1}
    with pytest.raises(warptune.KernelError, match="1 of them are from earlier searches"):
        kernel.tune(X + 1, 2.0, reference=np.multiply)
    tuned = kernel.tune(X, 2.0, reference=np.multiply)
    assert tuned.config == {"V": 2} and "on the given inputs alone" in tuned.notes[0]
    assert (kernel(X, 2.0) == 2 * X).all()


GATHER = """__global__ void add(float* y, const int* key, const float* x) {
  if (key[0] != 1234) __builtin_trap();
  for (int i = 0; i < 64; ++i) y[i] += x[i];
}"""


def test_a_reference_that_takes_no_generated_inputs(tmp_path):
    def opened(name, key):
        arguments = [
            {"name": "y", "kind": "inout", "dims": ["N"]},
            {"name": "key", "kind": "in", "dtype": "i32", "dims": [1], "input": key},
            {"name": "x", "kind": "in", "dims": ["N"]},
        ]
        launch = {"entry": "add", "grid": [1]}
        manifest = {"name": name, "shape": ["N"], "dtypes": ["f32"], "argument": arguments}
        return warptune.kernel(
            warptune.template(manifest | {"reference": launch, "kernel": launch}, GATHER)
        )

    add, y, key = opened("keyed", "integers"), X.copy(), np.array([1234], "i4")
    with pytest.raises(warptune.Error, match=r"tune it on real tensors"):
        add(y, key, X)
    with pytest.raises(warptune.Error, match="the reference fails on the given inputs"):
        add.tune(y, key + 1, X)
    assert "given inputs alone" in add.tune(y, key, X).notes[0]
    assert add.tune(y, key, X, reference=lambda y, key, x: y.__iadd__(x)).evaluated == 1
    assert add.tune(y, key, X, reference=lambda y, key, x: y.fill(0) or y + 2 * x).evaluated == 0
    add(y, key, X)
    assert (y == 2 * X).all()

    np.save(tmp_path / "key.npy", np.array([1234, 1234], "i4"))
    unsuited = opened("unsuited", {"kind": "file", "path": tmp_path / "key.npy"})
    assert unsuited.prepare(y, key, X).match == "reference"


def test_transposed_folded_and_broadcast_tensors_reach_the_worker():
    random = np.random.default_rng(0)
    a, b = random.random((2, 3, 8), "f4"), random.random((5, 8), "f4").T
    assert warptune.kernel("gemm").tune(a, b, budget=1, reference=np.matmul).verified
    rows = np.broadcast_to(X, (3, 64))
    assert warptune.kernel("transpose").tune(rows, budget=1, reference=np.transpose).verified


def test_users_data_is_in_no_fact_log_or_export_and_is_gone_afterwards(scale, daemon, tmp_path):
    body = """if (V == 2) factor = 1;
              if (V == 3) y[n + (int)x[0] % 1000] = 1;
              if (V == 4) { fprintf(stderr, "saw %.0f", x[0]); __builtin_trap(); }"""
    x = np.full(64, 271828, "f4")
    assert len(scale(body, values=range(1, 5)).tune(x, 2.0).failures) == 3
    with pytest.raises(warptune.KernelError, match="saw 271828"):  # Only its owner sees that.
        scale(body + ";", values=[4]).tune(x, 2.0)

    daemon.run("export", tmp_path / "all")
    exported = (tmp_path / "all").read_bytes()
    kept = [gzip.decompress(exported) if exported[:2] == b"\x1f\x8b" else exported]
    assert b"wrote past the end of 'y'" in kept[0]
    kept += [path.read_bytes() for path in daemon.home.rglob("*") if path.is_file()]
    kept.append(daemon.run("jobs", "--json").stdout.encode())
    stray_byte = f"byte {4 * (64 + 828)}".encode()
    for secret in (b"271828", b"543656", stray_byte, x[:2].tobytes()):
        assert not any(secret in contents for contents in kept)
    links = [os.path.realpath(fd) for fd in Path("/proc/self/fd").iterdir()]
    assert not any("warptune-capture" in link for link in links)


def test_a_daemon_that_cannot_read_the_tensors(
    tmp_path, tmp_path_factory, monkeypatch, reconfigured
):
    (tmp_path / "installed").mkdir()
    write_template(tmp_path / "installed")
    program, socket = Program(tmp_path), tmp_path_factory.mktemp("run") / "shared.sock"
    flags = (
        "--shared-socket",
        socket,
        "--shared-role",
        "tune",
        "--templates",
        tmp_path / "installed",
    )
    try:
        own = program.serve(*flags).address
        monkeypatch.setattr(os, "readlink", lambda path: "0")  # as on another host
        for address, why in [(f"unix:{socket}", "admin role"), (own, "the caller's host")]:
            warptune.configure(address=address)
            with pytest.warns(UserWarning, match=f"generated inputs, since .*{why}"):
                assert warptune.kernel("double").tune(X, budget=1).verified
            with pytest.raises(warptune.Error, match=why):
                warptune.kernel("double").tune(X, reference=lambda x: 2 * x)
    finally:
        program.close()


@pytest.fixture
def reconfigured(daemon):
    warptune.configure(address=daemon.address)
    yield
    warptune.configure(address=daemon.address)


def test_a_calls_scalars_stay_out_of_the_log(scale, tmp_path, reconfigured):
    program = Program(tmp_path)
    try:
        server = program.serve()
        warptune.configure(address=server.address)
        scale().tune(X, 314159.0)
        server.terminate()
        log = server.stderr.read()
    finally:
        program.close()
    assert "Tune" in log and "314159" not in log


def test_tags_keep_winners_apart_in_a_snapshot_too(scale, tmp_path, reconfigured):
    def opened(tag):
        return scale(f"if ((x[0] > 5) == (V == 1)) {SLOW}", tag=tag)

    for tag, x in [("small", X), ("large", 10 * X)]:
        opened(tag).tune(x, 1.0)
        opened(tag)(x, 1.0)
    path = opened("")._recipe.template
    assert warptune.lookup(path, {"N": 64}, tag="large").config == {"V": 2}
    warptune.save_snapshot(tmp_path / "snapshot")
    warptune.configure(snapshot=tmp_path / "snapshot")
    choices = [opened(tag).prepare(X, 1.0) for tag in ("large", "small", "other", "")]
    found = [(one.match, one.config["V"]) for one in choices]
    assert found == [("exact", 2), ("exact", 1), ("default", 1), ("default", 1)]


def test_a_template_from_a_dict_is_private_and_keeps_its_text(daemon):
    text = 'say "\\n"\x7f é\n[[kernel]]'
    manifest = {
        "name": "text",
        "description": text,
        "shape": ("N",),
        "dtypes": [np.dtype("f2")],
        "argument": {"name": "y", "kind": "out", "dims": [np.int64(1)]},
        "kernel": {
            "entry": "k",
            "grid": [1],
            "parameters": {"B": np.arange(2), "A": range(2)},
            "default": {"A": "B + 1"},
        },
    }
    folder = Path(warptune.template(manifest, "__global__ void k(T* y) {}"))
    assert folder.is_relative_to(daemon.home) and folder.stat().st_mode & 0o77 == 0
    assert str(folder) == warptune.template(manifest, "__global__ void k(T* y) {}")
    assert str(folder) != warptune.template(manifest, "__global__ void k(T* z) {}")
    assert warptune.lookup(folder, {"N": 1}, dtype="f16").config == {"A": 1, "B": 0}
    for name in ("../k.cu", "/k.cu", "template.toml"):
        with pytest.raises(warptune.InvalidInput, match="cannot name a source"):
            warptune.template(manifest, {name: ""})
    with pytest.raises(TypeError, match="write an expression as a string"):
        warptune.template(manifest | {"flops": len}, "")


def test_the_manuals_template_runs_as_written():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/real-inputs.md").read_text(), re.S)
    names = {"np": np, "warptune": warptune}
    exec(next(block for block in blocks if "warptune.template(" in block), names)
    assert (names["y"] == names["x"] ** 2).all()


def test_a_call_on_the_emulator(python, tmp_path):
    program = Program(tmp_path)
    script = """
        import numpy as np, pytest, warptune
        def opened(index, barrier):
            arguments = [{"name": name, "kind": kind, "dims": ["N"]}
                         for name, kind in [("y", "out"), ("x", "inout")]]
            kernel = {"entry": "flip", "grid": [1], "block": [64], "backends": ["cuda"]}
            source = f'''__global__ void flip(float* y, float* x) {{
              __shared__ float tile[64];
              tile[threadIdx.x] = x[threadIdx.x]++; {barrier}
              y[{index}] = tile[63 - threadIdx.x];
            }}'''
            manifest = {"name": "flip", "shape": ["N"], "dtypes": ["f32"]}
            manifest |= {"argument": arguments, "kernel": kernel}
            return warptune.kernel(warptune.template(manifest, source))

        x = np.arange(128, dtype="f4")[::2]
        before = x.copy()
        with pytest.raises(warptune.KernelError, match="kernel.cu:.: .*shared.memory"):
            opened("threadIdx.x", "").emulate(x)
        with pytest.raises(warptune.KernelError, match="offset 256 of an allocation of 256 bytes"):
            opened("threadIdx.x + 1", "__syncthreads();").emulate(x)
        assert (x == before).all()
        right = opened("threadIdx.x", "__syncthreads();")
        assert (right.emulate(x) == before[::-1]).all() and (x == before + 1).all()
        y = np.zeros(64, "f4")
        assert right.emulate(x, out=y[::-1]) is not None and (y == before + 1).all()
        """
    try:
        python(script, WARPTUNE_ADDRESS="", **program.env)
        assert program.sql("SELECT id FROM facts") == []
    finally:
        program.stop_processes()


@pytest.mark.heavy
def test_torch_tensors(scale):
    import torch

    a, b = torch.randn(2, 5, 16, dtype=torch.bfloat16), torch.randn(8, 16, dtype=torch.bfloat16).T
    tuned = warptune.kernel("gemm").tune(
        a, b, budget=1, reference=lambda a, b: a.float() @ b.float()
    )
    assert tuned.verified and not tuned.failures
    warnings.simplefilter("ignore")  # Whether it warns depends on what the memory held.
    assert scale(values=[1]).tune(torch.empty(1000), 2.0).verified
