"""warptune.kernel_tuner, on the CPU and on the emulator, and beside Kernel Tuner itself."""

import inspect
import json
import re
import struct
import warnings

import numpy as np
import pytest
from program import ROOT, Program

import warptune
from warptune.kernel_tuner import run_kernel, tune_kernel

CPU = {"device": "cpu", "quiet": True}
X = np.linspace(1, 2, 100, dtype="f4")
ARGUMENTS = [np.zeros(100, "f4"), X, np.int32(100)]
ANSWER = [2.0 * X.astype("f8"), None, None]


@pytest.fixture(autouse=True)
def strict_and_at_home(daemon, monkeypatch, tmp_path):
    monkeypatch.setenv("WARPTUNE_HOME", str(daemon.home))
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ResourceWarning)  # of any earlier test's garbage
        yield


@pytest.fixture
def tune(request):
    """Tunes y += 2 * x under the test's name. `before` starts the kernel's body."""
    name = re.sub(r"\W", "_", request.node.name)

    def run(params, before="", **more):
        source = f"""__global__ void {name}(float* y, const float* x, int n) {{
          const int i = blockIdx.x * block_size_x + threadIdx.x;
          {before}
          if (i < n) y[i] += 2 * x[i];
        }}"""
        return tune_kernel(
            name, source, 100, ARGUMENTS, {"block_size_x": [32]} | params, **CPU | more
        )

    return run


def test_the_manuals_ports_run_as_written(python, tmp_path):
    page = (ROOT / "docs/kernel-tuner.md").read_text()
    start, *ports = re.findall(r"```python\n(.*?)```", page, re.S)
    check = "print('passed', env['verified'], sum('time' in one for one in results))\n"
    program = Program(tmp_path)
    try:
        settings = {"WARPTUNE_ADDRESS": "", "WARPTUNE_EMULATE": "sm_90a", **program.env}
        output = python(start + "".join(port + check for port in ports), **settings)
    finally:
        program.stop_processes()
    assert re.findall("passed (.*)", output) == ["True 6", "True 4", "True 4"]


def test_results_have_kernel_tuners_form_and_mistakes_never_win(tune, daemon, capsys):
    body = "if (v == 1) return; if (v == 2) y[n] = 1; static_assert(v != 3);"
    metrics = {"GB/s": lambda p: 800e-6 / p["time"], "twice": "2 * time"}
    with pytest.warns(UserWarning, match="3 configurations have failed.*v=1.*incomplete_output"):
        results, env = tune(
            {"v": np.arange(1, 5)}, body, answer=ANSWER, metrics=metrics, quiet=False
        )
    errors = ["RuntimeFailedConfig", "RuntimeFailedConfig", "CompilationFailedConfig", None]
    assert [(one["v"], one.get("__error__")) for one in results] == list(enumerate(errors, 1))
    best = env["best_config"]
    assert best is results[3] and best["twice"] == 2 * best["time"] > 0 and env["verified"]
    assert "block_size_x=32, v=4, time=" in capsys.readouterr().out and not ARGUMENTS[0].any()

    count = daemon.trial_count()
    with pytest.warns(UserWarning):
        again, _ = tune({"v": np.arange(1, 5)}, body, answer=ANSWER)
    assert daemon.trial_count() == count and again[3]["time"] == best["time"]


def test_a_wrong_answer_raises_and_does_not_spoil_the_next_call(tune):
    off = [ANSWER[0] + 1e-3, None, None]
    with pytest.raises(RuntimeError, match=r"arg0\[0\] is outside its tolerance"):
        tune({}, answer=off)
    assert tune({}, answer=ANSWER)[1]["verified"] and tune({}, answer=off, atol=2e-3)[1]["verified"]
    assert not tune({})[1]["verified"]
    with pytest.raises(
        warptune.KernelError, match="wrote past the end of 'arg0', at byte 40. of 400"
    ):
        tune({}, "y[n] = 1;")


def test_verify_judges_each_configuration(tune):
    limit = 3

    def verify(answer, outputs, atol=None):
        assert (answer, outputs[1:], atol) == (ANSWER, [None, None], 0.5)
        return np.abs(outputs[0] - answer[0]).max() < limit

    body = "if (i < n) y[i] = v;"
    with pytest.warns(UserWarning, match="verify has rejected"):
        _, env = tune({"v": [4, 2]}, body, answer=ANSWER, verify=verify, atol=0.5)
    assert env["best_config"]["v"] == 2
    limit = 5
    assert all(
        "time" in one
        for one in tune({"v": [4, 2]}, body, answer=ANSWER, verify=verify, atol=0.5)[0]
    )
    with pytest.raises(ZeroDivisionError):
        tune({"v": [4]}, body, verify=lambda answer, outputs: outputs[1].size / 0)


GEOMETRY = """
#include "extra.h"
struct Pair { char tag; double weight; };
__constant__ short table[3];
namespace ns {
template <class E, int K>
__global__ void probe(long long* out, float* columns, Pair pair, uint64_t big, float low) {
  const long long seen[] = {gridDim.x, gridDim.y, blockDim.x, blockDim.y, grid_size_x, block_size_z,
    sizeof(E), K, sizeof(dtype), (long long)(10 * ratio), kernel_tuner, EXTRA, FLAG, table[2],
    (long long)(pair.tag * pair.weight), (long long)(big >> 60), low < -3e38f && low == 2 * low};
  for (int i = 0; i < 17; ++i) out[i] = seen[i];
  columns[1] = 9;
}}"""


def test_run_kernel_launches_as_kernel_tuner_would(tmp_path):
    (tmp_path / "extra.h").write_text("#define EXTRA 11\n")
    (tmp_path / "probe.cu").write_text("\ufeff" + GEOMETRY)
    pair = np.frombuffer(struct.pack("bd", 4, 2.5), np.dtype((np.void, 16)))[0]
    columns = np.zeros((2, 3), "f4", order="F")
    arguments = [np.zeros(17, "i8"), columns, pair, np.uint64(15 << 60), np.float32("-inf")]
    params = {
        "bx": 4,
        "by": 2,
        "tile": 3,
        "kind": "unsigned short",
        "dtype": "double",
        "ratio": "0.5f",
    }
    out, columns, *scalars = run_kernel(
        *("ns::probe<kind, tile>", "probe.cu", (100, "7 * tile"), arguments, params),
        grid_div_x=["bx", "tile / 2"],
        grid_div_y=lambda p: p["by"] * 1.25,
        block_size_names=["bx", "by"],
        cmem_args={"table": np.array([1, 2, 13], "i2")},
        compiler_options=["-std=c++11", "-D", "FLAG=12"],
        **CPU,
    )
    assert out.tolist() == [25, 9, 4, 2, 25, 1, 2, 3, 8, 5, 1, 11, 12, 13, 10, 15, 1]
    assert columns.tolist() == [[0, 0, 0], [9, 0, 0]] and scalars == arguments[2:]
    assert not arguments[0].any()


def test_functions_of_the_parameters_are_evaluated_for_each_configuration():
    def source(p):
        assert p["a"] != 3, "it is restricted"
        return f"""__global__ void generated(int* out) {{
          int a = {p["a"]}, t = 0;  // With `defines`, the parameters are no macros.
          out[0] = a, out[1] = gridDim.x, out[2] = sizeof(TYPE), out[3] = TWICE + t;
        }}"""

    seen = set()
    params = {"block_size_x": [1], "a": [1, 2, 3], "t": ["long long", "char"]}
    tune_kernel(
        *("generated", source, lambda p: 12 // (3 - p["a"]), [np.zeros(4, "i4")], params),
        restrictions=[lambda p: p["a"] < 3, "t == 'long long' or a == 2"],
        defines={"TYPE": "t", "TWICE": lambda p: 2 * p["a"]},
        verify=lambda answer, outputs: not seen.add(tuple(outputs[0])),
        **CPU,
    )
    assert seen == {(1, 6, 8, 2), (2, 12, 8, 4), (2, 12, 1, 4)}


def test_budgets_and_objectives(tune):
    params = {"v": range(20)}
    options = {"fraction": 0.1}
    assert len(tune(params, strategy="random_sample", strategy_options=options, seed=1)[0]) == 2
    results, env = tune(
        params,
        strategy="genetic_algorithm",
        strategy_options={"max_fevals": 3},
        metrics={"v/s": "v"},
        objective="v/s",
    )
    assert len(results) == 3 and env["best_config"]["v"] == max(one["v"] for one in results)


def test_a_full_cache_file_is_enough_though_some_blocks_are_too_large(tune):
    first, second = (tune({"block_size_x": [32, 1 << 20]}, cache="all")[0] for _ in range(2))
    assert [one["time"] for one in first] == [one["time"] for one in second] and len(first) == 1


def test_a_cache_file_is_continued(tune, tmp_path):
    tune({"v": [1]}, cache="known")
    stored = json.loads((tmp_path / "known.json").read_text())
    stored["cache"]["32,1"]["time"] = 1e-9
    stored["cache"]["32,3"] = {"block_size_x": 32, "v": 3, "time": "InvalidConfig"}
    (tmp_path / "known.json").write_text(json.dumps(stored)[:-2] + ",")  # as if it was interrupted
    for _ in range(2):
        results, env = tune({"v": [1, 2, 3]}, "static_assert(v == 2);", cache="known.json")
        assert [one.get("__error__") for one in results] == [None, None, "InvalidConfig"]
        assert env["best_config"]["time"] == 1e-9 and not env["verified"]
    assert len(json.loads((tmp_path / "known.json").read_text())["cache"]) == 3
    with pytest.raises(ValueError, match="has the tune_params_keys"):
        tune({"w": [1]}, cache="known")
    (tmp_path / "other.json").write_text("[1]")
    with pytest.raises(ValueError, match="not a cache file"):
        tune({}, cache="other")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"observers": [print]}, "observers is not supported"),
        ({"texmem_args": {"t": X}}, "texmem_args is not supported"),
        ({"simulation_mode": True}, "simulation_mode is not supported"),
        ({"lang": "OpenCL"}, "lang='OpenCL' is not supported"),
        ({"strategy": "nsga2"}, "strategy='nsga2' is not supported"),
        ({"strategy": "pso", "strategy_options": {"popsize": 3}}, "'popsize'"),
        ({"strategy_options": {"max_fevals": 0}}, "must be positive"),
        ({"objective": "energy"}, "objective='energy'"),
        ({"device": 77}, "no device cuda:77.*emulate=True"),
        ({"answer": [X]}, "for each of the arguments"),
        ({"answer": [X[:5], None, None]}, r"answer\[0\] has 5 elements"),
        ({"restrictions": lambda p: False}, "no configuration meets"),
        ({"restrictions": ["block_size_x > 32"]}, "empty"),
        ({"restrictions": ["block_size > 32"]}, "'block_size' is not defined"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(tune, more, message):
    with pytest.raises((ValueError, TypeError, NameError), match=message):
        tune({}, **more)


def test_shared_memory_and_findings_on_the_emulator(python, tmp_path):
    script = """
        import numpy as np, pytest, warptune
        from warptune.kernel_tuner import run_kernel
        source = '''__global__ void flip(int* x) {
          extern __shared__ int tile[];
          tile[threadIdx.x] = x[threadIdx.x];
          __syncthreads();
          x[threadIdx.x] = tile[block_size_x - 1 - threadIdx.x];
        }'''
        def run(size):
            x, params = np.arange(64, dtype="i4"), {"block_size_x": 64}
            return run_kernel("flip", source, 64, [x], params, smem_args={"size": size},
                              compiler_options=["-O3", "-use_fast_math"], emulate="sm_80")[0]
        assert list(run(lambda p: 4 * p["block_size_x"])) == list(range(64))[::-1]
        with pytest.raises(warptune.KernelError, match=r"cu:3: out-of-bounds"):
            run("block_size_x")
        """
    program = Program(tmp_path)
    try:
        assert "Emulated A100" in python(script, WARPTUNE_ADDRESS="", **program.env)
    finally:
        program.stop_processes()


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore")
def test_beside_kernel_tuner(tmp_path):
    warnings.simplefilter("ignore")
    import kernel_tuner

    for ours, theirs in [
        (tune_kernel, kernel_tuner.tune_kernel),
        (run_kernel, kernel_tuner.run_kernel),
    ]:
        wanted = [(one.name, one.default) for one in inspect.signature(theirs).parameters.values()]
        taken = [(one.name, one.default) for one in inspect.signature(ours).parameters.values()]
        assert taken[: len(wanted)] == wanted

    # Its host backend sees the same macros, and has the same space.
    body = "out[0] = grid_size_x, out[1] = grid_size_y, out[2] = block_size_y, out[3] = sizeof(t);"
    params = {"block_size_x": [48, 2048], "tile": [1, 3, 4], "t": ["short", "unsigned int"]}
    common = {
        "grid_div_x": ["block_size_x / 32", "tile"],
        "grid_div_y": lambda p: p["tile"] / 2,
        "restrictions": ["tile % 2 == 1 or t == 'short'", "tile > 1"],
        "answer": [np.zeros(4, "i4")],
        "quiet": True,
    }

    def run(function, source, seen, **more):
        def note(answer, outputs):
            return not seen.add(tuple(outputs[0]))

        arguments = [np.zeros(4, "i4")]
        results, env = function(
            "sizes", source, (100, 7), arguments, params, verify=note, **common | more
        )
        return [[one[name] for name in params] for one in results], results, env

    ours, theirs = set(), set()
    cuda, c = (
        f"__global__ void sizes(int* out) {{ {body} }}",
        f'extern "C" float sizes(int* out) {{ {body} return 1; }}',
    )
    configs, results, env = run(tune_kernel, cuda, ours, device="cpu", cache="ours")
    their_configs, their_results, _ = run(
        kernel_tuner.tune_kernel, c, theirs, lang="C", cache="theirs"
    )
    assert configs == their_configs and ours == theirs and len(ours) == 3
    assert results[0].keys() == their_results[0].keys()

    # Each reads the other's cache file.
    params["block_size_x"] = [48]  # Its simulation knows no limit on threads.
    _, replayed, _ = run(kernel_tuner.tune_kernel, cuda, set(), cache="ours", simulation_mode=True)
    assert [one["time"] for one in replayed] == [one["time"] for one in results]
    file = tmp_path / "theirs.json"
    file.write_text(file.read_text().replace('""', json.dumps(env["device_name"]), 1))
    assert [one["time"] for one in run(tune_kernel, cuda, set(), device="cpu", cache=file)[1]] == [
        1
    ] * 3


@pytest.mark.heavy
def test_torch_tensors_as_arguments():
    import torch

    source = "__global__ void halve(wt::bf16* x) { x += threadIdx.x, *x = wt::bf16(*x / 2.0f); }"
    x, params = torch.arange(8, dtype=torch.bfloat16), {"block_size_x": 8}
    assert torch.equal(run_kernel("halve", source, 8, [x], params, **CPU)[0], x / 2)
    answer = [np.arange(8) / 2]
    assert tune_kernel("halve", source, 8, [x], {"block_size_x": [8]}, answer=answer, **CPU)[1][
        "verified"
    ]
