"""`autotune` and `patch`, on the emulator. The tests named `core` run under each release."""

import ctypes
import os
import re
import shutil
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kernels
import pytest
import torch
import triton
import triton.language as tl
from program import BUILD, Program
from triton.runtime.autotuner import Autotuner

import warptune
from warptune.triton import autotune
from warptune.triton._kernel import Kernel
from warptune.triton._launcher import Launcher

warptune.triton.emulate("sm_90a")
PROGRAM = Program(Path(os.environ["WARPTUNE_HOME"]).parent)

pytestmark = pytest.mark.filterwarnings("error:warptune")

N = 100
HONEST, WRONG, CRASHES, HANGS, STRAYS, LAZY, MALFORMED = range(7)


@triton.jit
def add_to(total, x, n, BLOCK: tl.constexpr, FAULT: tl.constexpr = 0):
    """In place. The honest variants waste time, so that every faulty one would beat them."""
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(total + i, mask=i < n) + tl.load(x + i, mask=i < n)
    if FAULT == 0:
        for _ in range(4):
            tl.debug_barrier()
            value += 0 * tl.load(x + i, mask=i < n, volatile=True)
    if FAULT == 1:
        value += 1
    if FAULT == 2:
        tl.store(total + i.to(tl.int64) + (1 << 34), value)
    if FAULT == 3:
        while tl.load(x, volatile=True) < 1e9:
            pass
    tl.static_assert(FAULT != 6)
    if FAULT != 5:
        tl.store(total + i, value, mask=(i < n) | (FAULT == 4))


def blocks(*sizes, **options):
    return [triton.Config({"BLOCK": size}, num_warps=1, **options) for size in sizes]


def faults(*kinds):
    return [triton.Config({"BLOCK": 128, "FAULT": kind}, num_warps=1) for kind in kinds]


def grid(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


def add_in_place(total, x, n):
    total += x


def assert_adds_once(kernel, n=N, **more):
    total, x = torch.randn(n), torch.randn(n)
    wanted = total + x
    kernel[grid](total, x, n, **more)
    assert torch.equal(total, wanted)


@pytest.fixture
def tuned(request):
    """Tunes a kernel under a name of the test's own, so that it starts with no results."""

    def decorate(configs=None, key=("n",), *, kernel=add_to, **options):
        name = re.sub(r"\W", "_", request.node.name)
        return autotune(configs, list(key), **{"name": name, **options})(kernel)

    return decorate


@pytest.fixture
def launches(monkeypatch):
    """The grids of the launches in this process."""
    seen, launch = [], Launcher.__call__
    monkeypatch.setattr(Launcher, "__call__", lambda s, *a: (seen.append(a[:3]), launch(s, *a)))
    return seen


@pytest.fixture
def new_trials():
    """Says how many have been stored since it was last called."""
    counts = [PROGRAM.trial_count()]

    def count():
        counts.append(PROGRAM.trial_count())
        return counts[-1] - counts[-2]

    return count


def test_core_faulty_configurations_lose_and_harm_nothing(tuned, launches):
    configs = faults(WRONG, CRASHES, HANGS, STRAYS, LAZY, MALFORMED) + blocks(32, 64, 128)
    kernel = tuned(configs, timeout_s=1)
    assert_adds_once(kernel)
    assert kernel.best_config in configs[6:]
    assert len(launches) == 1

    result = kernel.tune(torch.randn(N), torch.randn(N), N, grid=grid)
    kinds = "wrong_result", "timeout", "incomplete_output", "compile_error"
    assert result.failures == dict.fromkeys(kinds, 1) | {"crash": 2}
    assert result.verified and result.evaluated == 0
    assert result.config == kernel.best_config.all_kwargs()


@pytest.mark.parametrize("hook", [None, lambda *_, **__: None], ids=["worker", "process"])
def test_a_reference_overrules_a_wrong_majority(tuned, hook):
    wrong = [triton.Config({"BLOCK": size, "FAULT": WRONG}, num_warps=1) for size in (64, 128)]
    kernel = tuned(wrong + blocks(32), reference=add_in_place, pre_hook=hook)
    assert_adds_once(kernel)
    assert kernel.lookup(torch.empty(N), torch.empty(N), N).verified


def test_a_reference_checks_even_a_lone_configuration(tuned, new_trials):
    kernel = tuned(blocks(32), reference=add_in_place)
    assert_adds_once(kernel)
    assert_adds_once(kernel)
    assert new_trials() == 1
    with pytest.raises(warptune.KernelError, match="wrong"):
        assert_adds_once(tuned(faults(WRONG), reference=add_in_place))


def test_a_reference_that_only_returns_is_refused(tuned):
    with pytest.raises(warptune.InvalidInput, match="must write into its arguments"):
        assert_adds_once(tuned(blocks(32, 64), reference=lambda total, x, n: total + x))


def test_if_none_is_valid_the_call_says_why_and_changes_nothing(tuned):
    total = torch.ones(N)
    with pytest.raises(warptune.Error, match="out-of-bounds write"):
        tuned(faults(STRAYS, CRASHES))[grid](total, torch.ones(N), N)
    assert total.eq(1).all()
    with pytest.raises(TypeError, match="missing 1 required"):
        tuned(blocks(32, 64))[grid](total, n=N)
    with pytest.raises(ValueError, match="cannot set BLOCK"):
        assert_adds_once(tuned(blocks(32, 64)), BLOCK=32)


def test_views_keep_their_aliasing_and_alignment(tuned, launches):
    def reference(total, x, n):
        assert (x.data_ptr() - total.data_ptr(), total.data_ptr() % 16) == (4 * N, 4)
        total += x

    storage = torch.randn(2 * N + 9)
    wanted = storage.clone()
    wanted[1 : N + 1] += wanted[N + 1 : 2 * N + 1]
    kernel = tuned(blocks(32, 64) + faults(STRAYS), reference=reference)
    kernel[grid](storage[1 : N + 1], storage[N + 1 : 2 * N + 1], N)
    assert torch.equal(storage, wanted) and len(launches) == 1


@triton.jit
def partial_sums(sums, x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(sums + tl.program_id(0), tl.sum(tl.load(x + i, mask=i < n, other=0)))


def test_outputs_that_depend_on_the_configuration_are_unverified(tuned):
    kernel = tuned(blocks(32, 64, 128), kernel=partial_sums)
    sums, x = torch.zeros(4), torch.ones(N)
    with pytest.warns(RuntimeWarning, match=r"is unverified for the key \(100,"):
        kernel[grid](sums, x, N)
    assert sums.sum() == N
    choice = kernel.lookup(sums, x, N)
    assert (choice.match, choice.verified) == ("exact", False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=["tf32", "f16"])
def test_honest_products_agree_with_an_exact_reference(tuned, dtype):
    def reference(a, b, c, M, N, K):
        c.copy_(a.double() @ b.double())

    configs = [triton.Config({"BLOCK_M": 32, "BLOCK_N": 32, "BLOCK_K": k}) for k in (16, 32)]
    kernel = tuned(configs, "MNK", kernel=kernels.matmul, reference=reference)
    a, b, c = torch.rand(3, 32, 32, dtype=dtype).unbind()
    assert kernel.tune(a, b, c, 32, 32, 32, grid=(1, 1)).failures == {}


def test_core_only_a_new_problem_is_searched(tuned, new_trials):
    configs = blocks(32, 64, 128)
    kernel = tuned(configs)
    assert_adds_once(kernel, 128)
    assert new_trials() == 3
    assert_adds_once(kernel, 128)
    assert_adds_once(tuned(configs), 128)
    assert new_trials() == 0
    assert kernel.cache == {(128, "torch.float32", "torch.float32"): kernel.best_config}

    misaligned = torch.ones(129)[1:], torch.ones(128), 128
    lent = kernel.lookup(*misaligned)
    assert (lent.match, lent.config) == ("nearest", kernel.best_config.all_kwargs())
    kernel[grid](*misaligned)
    assert new_trials() == 3
    assert kernel.lookup(*misaligned).match == "exact"


def test_each_specialization_is_a_problem(tuned):
    """Whenever Triton compiles anew, the call has to miss the answers of this process."""
    kernel = tuned(blocks(32, 64), key=())
    x = torch.ones(256)
    calls = [(x, x, n) for n in (32, 33, 1, 1 << 31, True, 2.0)]
    calls += [(x[1:], x, 32), (x, x.half(), 32), (x, None, 32), (x, (x, 16), 32), (x, (x, 1), 32)]
    tuning = warptune.triton._tuner._choices_of(kernel)
    assert len({tuning.identify(*call) for call in calls}) == len(calls)
    assert (
        tuning.identify(x, x, 48) == tuning.identify(x[4:], n=32, x=x) == tuning.identify(x, x, 32)
    )
    assert tuning.identify(x, x, 32, FAULT=1) != tuning.identify(x, x, 32, FAULT=0)
    assert tuning.identify(x, x, 32, enable_fp_fusion=False) != tuning.identify(x, x, 32)


@triton.jit
def fill(x, dtype: tl.constexpr, seed, label: tl.constexpr, f: tl.constexpr, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK) % 32, f(tl.full([BLOCK], 2, dtype)))


@triton.jit
def square(x):
    return x * x


@pytest.mark.parametrize(("seed", "label"), [(1 << 62, "a b,c=\n"), (-1, ""), (0.5, None)])
def test_a_key_can_hold_whatever_a_kernel_takes(tuned, new_trials, seed, label):
    x = torch.zeros(32)
    for _ in ("cold", "known"):
        kernel = tuned(blocks(32, 64), ("x", "dtype", "seed", "label", "f"), kernel=fill)
        kernel[(1,)](x, tl.float16, seed, label, square)
    assert x.eq(4).all() and new_trials() == 2


def test_a_new_key_starts_warm_and_an_added_configuration_gets_its_trial(tuned, new_trials):
    """Stages change nothing in a kernel without a pipelined loop, so the list is long but cheap."""
    configs = [one for stages in range(1, 25) for one in blocks(1024, num_stages=stages)]
    kernel = tuned(configs)
    x, y = torch.randn(2, 4096).unbind()
    kernel[grid](x, y, 1024)
    assert new_trials() == 20
    kernel[grid](x, y, 2048)
    assert new_trials() == 12

    added = blocks(32, 512)
    edited = tuned(configs[:9] + added + configs[9:])
    edited[grid](x, y, 2048)
    assert new_trials() == 2
    assert edited.best_config is added[0]


def test_each_trial_is_stored_with_the_size_of_its_launch(tuned):
    from fleet.facts import message

    assert_adds_once(tuned(blocks(16, 64)))
    assert_adds_once(tuned(space={"BLOCK": [32, 128], "num_warps": [2, 4]}), 200)
    rows = PROGRAM.sql("SELECT body FROM facts WHERE kind = 1 ORDER BY id DESC LIMIT 6")
    trials = [message("Fact").FromString(body).trial for (body,) in rows]
    sizes = {
        (one.candidate.config["BLOCK"].int_value, one.launch.blocks, one.launch.threads)
        for one in trials
    }
    spanned = {
        (block, count, threads) for block, count in ((32, 7), (128, 2)) for threads in (64, 128)
    }
    assert sizes == {(16, 7, 32), (64, 2, 32)} | spanned


def test_added_configurations_cannot_outvote_the_rest_of_the_list(tuned):
    def some(fault, *sizes):
        return [triton.Config({"BLOCK": size, "FAULT": fault}, num_warps=1) for size in sizes]

    honest = some(HONEST, 16, 32, 64, 128)
    assert_adds_once(tuned(honest))
    assert_adds_once(tuned(honest + some(WRONG, 32, 64, 128)))


SOURCE = """
import sys, triton, triton.language as tl
{above}
SCALE = tl.constexpr({scale})

@triton.jit
def scaled(x):
    return x * SCALE  {comment}

@triton.jit
def scale(x, BLOCK: tl.constexpr, TIMES: tl.constexpr = int(sys.argv[0])):
    tl.store(x + tl.arange(0, BLOCK) % 32, scaled({value}))
"""


def test_core_results_last_until_the_code_changes(tuned, tmp_path, monkeypatch):
    def match(**edits):
        path = tmp_path / f"version{len(list(tmp_path.iterdir()))}.py"
        path.write_text(
            SOURCE.format(**{"above": "", "scale": 2, "comment": "", "value": 1} | edits)
        )
        scope = {"__name__": "versions"}
        monkeypatch.setattr("sys.argv", [str(edits.get("times", 1))])
        exec(compile(path.read_text(), path, "exec"), scope)
        kernel = tuned(blocks(32, 64), key=(), kernel=scope["scale"])
        if not edits:
            kernel[(1,)](torch.ones(32))
        return kernel.lookup(torch.ones(32)).match

    assert match() == match(above="\n\n", comment="# Twice.") == "exact"
    assert "exact" not in (match(scale=3), match(value=2), match(comment="+ 1"), match(times=2))


def test_core_a_space_with_constraints(tuned, new_trials):
    space = {"BLOCK": [256, 16, 32, 64, 128], "num_warps": [1, 2]}
    kernel = tuned(space=space, constraints=["BLOCK <= n", "BLOCK >= 32 * num_warps"])
    assert_adds_once(kernel)
    assert new_trials() == 3
    assert kernel.best_config.kwargs["BLOCK"] in (32, 64)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "either configs, or a space"),
        ({"configs": [], "space": {"BLOCK": [32]}}, "takes no configs"),
        ({"space": {"BLOCK": 32}}, "needs a list"),
        ({"space": {"BLOCK": [32]}, "constraints": ["BLOCK <"]}, "no expression"),
        ({"configs": [], "key": "n"}, "list of the arguments"),
        ({"configs": [], "rtol": -1}, "negative"),
        ({"configs": [], "budget": 0}, "positive"),
    ],
)
def test_bad_options_are_refused(options, complaint):
    with pytest.raises(warptune.InvalidInput, match=complaint):
        autotune(**options)


def test_core_pruning_and_heuristics_on_both_sides(tuned, new_trials):
    def early(configs, arguments, **keywords):
        assert (arguments["total"].shape, keywords["n"]) == ((N,), N)
        return [one for one in configs if one.kwargs["BLOCK"] != 128] + blocks(256)

    pruning = {"early_config_prune": early, "perf_model": lambda BLOCK, **_: -BLOCK, "top_k": 2}
    inner = triton.heuristics({"FAULT": lambda a: WRONG * (a["BLOCK"] == 256)})(add_to)
    kernel = tuned(
        blocks(32, 64, 128), kernel=inner, prune_configs_by=pruning, reference=add_in_place
    )
    outer = triton.heuristics({"n": lambda a: len(a["x"])})(kernel)
    total = torch.ones(N)
    outer[grid](total, torch.ones(N))
    assert total.eq(2).all()
    assert kernel.best_config.kwargs == {"BLOCK": 64}
    assert new_trials() == 2


@triton.jit
def shift(x, by, n, BLOCK: tl.constexpr, SHIFTS: tl.constexpr):
    """It forgets its place in the grid whenever it has work to do."""
    i = tl.arange(0, BLOCK) + (0 if SHIFTS else tl.program_id(0) * BLOCK)
    if (not SHIFTS) or tl.program_id(0) == 0:
        tl.store(x + i, tl.load(x + i, mask=i < n) + by, mask=i < n)


def test_each_value_of_a_heuristic_below_the_tuner_is_a_problem(tuned):
    heuristics = triton.heuristics({"SHIFTS": lambda a: a["by"] != 0})
    kernel = tuned(blocks(32, 128, 256, 512), kernel=heuristics(shift))
    for by in (0.0, 0.5):
        x = torch.ones(128)
        kernel[grid](x, by, 128)
        assert x.eq(1 + by).all() and (kernel.best_config.kwargs["BLOCK"] == 32) == (by == 0)


@triton.jit
def total_of(total, x, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(total, tl.sum(tl.load(x + i, mask=i < n, other=0)))


def test_what_pruning_removed_for_the_first_call_of_a_key_stays_removed(tuned):
    """The second size is another specialization, and the third is that again."""
    pruning = {
        "early_config_prune": lambda cs, a, **_: [c for c in cs if c.kwargs["BLOCK"] >= a["n"]]
    }
    kernel = tuned(blocks(32, 128, 256), (), kernel=total_of, prune_configs_by=pruning)
    for n in (120, 16, 112):
        total = torch.zeros(1)
        kernel[(1,)](total, torch.ones(n), n)
        assert total == n


@pytest.mark.parametrize("hook", [None, lambda _: None], ids=["worker", "process"])
def test_reset_to_zero_and_restore_value_do_as_in_triton(tuned, hook):
    def reference(total, x, n):
        assert not total.any()
        total += x

    options = {"reset_to_zero": ["total"], "restore_value": ["x"]}
    configs = blocks(32, 64, pre_hook=hook)
    ours = [tuned(configs, reference=reference, **options) for _ in ("cold", "known")]
    for kernel in [*ours, triton.autotune(configs, ["n"], **options)(add_to)]:
        total, x = torch.full((N,), 5.0), torch.ones(N)
        for calls in (1, 2):
            kernel[grid](total, x, N)
            assert total.eq(calls).all() and x.eq(1).all()


def test_core_hooks_run_around_candidates_on_copies(tuned):
    total, events, saved = torch.ones(N), [], []

    def pre_hook(arguments, reset_only=False):
        events.append("reset" if reset_only else "pre")
        assert (arguments["total"] is total) == reset_only
        saved.append(arguments["total"].clone())

    def post_hook(arguments, exception):
        events.append("post" if exception is None else "failed")
        arguments["total"].copy_(saved.pop())

    configs = faults(WRONG, CRASHES) + blocks(32, 64, pre_hook=lambda a: events.append("own"))
    kernel = tuned(configs, pre_hook=pre_hook, post_hook=post_hook)
    kernel[grid](total, torch.ones(N), N)
    assert total.eq(2).all() and kernel.best_config in configs[2:]
    assert events.count("pre") == events.count("post") + events.count("failed")
    assert "failed" in events and "own pre post" in " ".join(events)
    assert events[-2:] == ["reset", "own"]
    events.clear()
    kernel[grid](total, torch.ones(N), N)
    assert events == ["own"]


def test_core_a_timer_of_the_users_decides(tuned, launches):
    def do_bench(run, quantiles):
        run()
        return [1 / launches[-1][0]] * len(quantiles)

    kernel = tuned(blocks(128, 32, 64), do_bench=do_bench)
    assert_adds_once(kernel)
    assert kernel.best_config.kwargs == {"BLOCK": 32}
    assert kernel.configs_timings == {kernel.best_config: [0.25] * 3}


@triton.jit
def add_through(table, x, n, BLOCK: tl.constexpr, FAULT: tl.constexpr = 0):
    total = tl.load(table + 1).to(tl.pointer_type(tl.float32))
    add_to(total, x.to(tl.int64).to(tl.pointer_type(tl.float32)), n, BLOCK, FAULT)


def test_core_memory_behind_pointers_is_compared_and_changes_once(tuned):
    kernel = tuned(faults(WRONG) + blocks(32, 64), kernel=add_through)
    total, x = torch.ones(N + 4), torch.ones(N)
    table = torch.tensor([0, total[4:].data_ptr()])
    kernel[grid](table, x.data_ptr(), N)
    assert total.tolist() == [1] * 4 + [2] * N
    assert table.tolist() == [0, total[4:].data_ptr()]
    assert "FAULT" not in kernel.best_config.kwargs


@triton.jit
def double_tiles(x, ROWS: tl.constexpr):
    for row in range(0, 32, ROWS):
        x.store([row, 0], 2 * x.load([row, 0]))


@triton.jit
def double_own_tiles(x, ROWS: tl.constexpr):
    double_tiles(tl.make_tensor_descriptor(x, [32, 32], [32, 1], [ROWS, 32]), ROWS)


@pytest.mark.parametrize("made", ["by_the_host", "by_a_hook", "by_the_kernel"])
def test_tensor_descriptors(tuned, launches, made):
    from triton.tools.tensor_descriptor import TensorDescriptor

    def shape(arguments):
        arguments["x"].block_shape = [arguments["ROWS"], 32]

    x = torch.randn(40, 32)[8:]
    wanted, argument, kernel = 2 * x, TensorDescriptor.from_tensor(x, [16, 32]), double_tiles
    configs = [triton.Config({"ROWS": 16}, num_warps=warps) for warps in (1, 2)]
    if made == "by_a_hook":
        configs = [triton.Config({"ROWS": rows}, pre_hook=shape) for rows in (8, 32)]
    if made == "by_the_kernel":
        triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8))
        argument, kernel = x, double_own_tiles
    kernel = tuned(configs, (), kernel=kernel, reference=lambda x: getattr(x, "base", x).mul_(2))
    kernel[(1,)](argument)
    assert torch.equal(x, wanted)
    assert (len(launches) == 1) == (made != "by_a_hook")


def test_nothing_is_tuned_without_a_real_launch(tuned, new_trials, monkeypatch):
    kernel = tuned(faults(MALFORMED) + blocks(32, 64), key=())
    device = triton.runtime.driver.active.get_device_interface()
    with monkeypatch.context() as capturing:
        capturing.setattr(device, "is_current_stream_capturing", lambda: True)
        assert_adds_once(kernel)
    assert_adds_once(kernel, 0)
    x = torch.ones(N)
    assert kernel.run(x, x, N, grid=grid, warmup=True).name == "add_to"
    assert len(tuned(blocks(32, 64)).warmup(torch.float32, torch.float32, N, grid=grid)) == 2
    assert new_trials() == 0 and x.eq(1).all()
    assert_adds_once(kernel)
    assert new_trials() == 3


def test_core_a_kernel_works_under_torch_compile(tuned, new_trials):
    kernel = tuned(blocks(32, 64))

    @torch.compile(backend="eager")
    def add(total, x):
        kernel[grid](total, x + 1, N)
        return total * 2

    total = torch.ones(N)
    assert add(total, torch.ones(N)).eq(6).all() and add(total, torch.ones(N)).eq(10).all()
    assert new_trials() == 2


def test_pytorch_can_trace_it_into_a_graph(tuned, monkeypatch):
    """As it does where it sees a GPU."""
    monkeypatch.setattr("torch.utils._triton.has_triton", lambda: True)
    kernel = tuned(space={"BLOCK": [32, 64, 128]}, constraints=["BLOCK > 32"], key=())

    @torch.compile(backend="eager", fullgraph=True)
    def add(total, x):
        kernel[grid](total, x, N)
        return total * 2

    assert add(torch.ones(N), torch.ones(N)).eq(4).all()
    assert sorted(config.kwargs["BLOCK"] for config in kernel.configs) == [64, 128]


def test_the_cache_can_be_filled_and_cleared(tuned, new_trials):
    kernel = tuned(blocks(32, 64))
    (given,) = blocks(128)
    kernel.cache[N, "torch.float32", "torch.float32"] = given
    for _ in range(2):
        assert_adds_once(kernel)
        assert kernel.best_config is given and new_trials() == 0
    kernel.cache.clear()
    assert_adds_once(kernel)
    assert kernel.best_config is not given and new_trials() == 2
    kernel.configs = [given]
    assert_adds_once(kernel)
    assert kernel.best_config is given


def test_lookup_only_and_a_snapshot_never_search(tuned, new_trials, tmp_path):
    configs = blocks(512, 32, 64)
    first = tuned(configs)
    assert_adds_once(first)
    assert first.best_config is not configs[0] and new_trials() == 3
    warptune.save_snapshot(tmp_path / "pinned")
    try:
        for settings in ({"lookup_only": True}, {"snapshot": tmp_path / "pinned"}):
            warptune.configure(**settings)
            kernel = tuned(configs)
            for total, n in ((torch.ones(N), N), (torch.ones(N)[1:], N - 1)):
                kernel[grid](total, torch.ones(N), n)
                assert total.eq(2).all() and kernel.best_config is first.best_config
                match = kernel.lookup(total, torch.ones(N), n).match
                assert match == ("exact" if n == N else "nearest")
    finally:
        warptune.configure()
    assert new_trials() == 0


def test_commands_and_the_usual_message_show_it(tuned, monkeypatch, capsys):
    monkeypatch.setenv("TRITON_PRINT_AUTOTUNING", "1")
    kernel = tuned(blocks(32, 64) + faults(WRONG), name="shown")
    for _ in range(2):
        kernel[grid](torch.ones(N + 1)[1:], torch.ones(N), N)
    assert capsys.readouterr().out.count(f"best config selected: {kernel.best_config};") == 1
    for command in ("results", "explain"):
        shown = PROGRAM.run(command, "shown").stdout
        assert "BLOCK=32" in shown and "total%16" in shown and "n=100" in shown


def test_on_an_exclusive_gpu_candidates_run_in_the_process(tuned, launches, tmp_path, monkeypatch):
    (tmp_path / "sharing").write_text("exclusive_process")
    monkeypatch.setenv("WARPTUNE_EMULATE_SHARING", str(tmp_path / "sharing"))
    # A copy, because a driver reads its environment once in a process.
    driver = ctypes.CDLL(shutil.copy(BUILD / "lib/libwarptune_emulator.so", tmp_path))
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
    program = Program(tmp_path)
    daemon = program.serve()
    try:
        warptune.configure(address=daemon.address)
        kernel = tuned(faults(WRONG) + blocks(32, 64))
        assert_adds_once(kernel)
        assert len(launches) > 3 and program.trial_count() == 3
    finally:
        warptune.configure()
        program.stop_processes()


def test_core_without_a_daemon_tritons_tuner_takes_over(tuned):
    warptune.configure(address=f"unix:{PROGRAM.home.parent}/absent")  # A socket's path is short.
    listed = tuned(blocks(512, 64))
    spanned = tuned(space={"BLOCK": [128, 32], "num_warps": [1]}, constraints=["BLOCK < n"])
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for kernel in (listed, listed, spanned):
                assert_adds_once(kernel)
    finally:
        warptune.configure()
    (message,) = [str(one.message) for one in caught if "warptune" in str(one.message)]
    assert "Triton's own tuner takes over" in message
    assert listed.best_config.kwargs == {"BLOCK": 64}
    assert spanned.best_config.kwargs == {"BLOCK": 32}


def test_core_a_release_that_does_not_fit_is_left_to_its_own_tuner(tuned, monkeypatch, new_trials):
    """This Triton's tuner never reads the attribute, which could be renamed."""
    kernel = tuned(blocks(32, 64))
    del kernel.user_defined_pre_hook
    with pytest.raises(AttributeError):
        assert_adds_once(kernel)
    monkeypatch.setattr(triton, "__version__", "4.0.0")
    with pytest.warns(RuntimeWarning, match="Triton 4.0.0 does not fit"):
        assert_adds_once(kernel)
    assert_adds_once(kernel, 50)
    assert len(kernel.cache) == 2 and new_trials() == 0


def test_without_room_for_copies_the_tensors_still_change_once(tuned, monkeypatch):
    def copy(_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("warptune.functions.spans.Span.copy", copy)
    kernel = tuned(blocks(512, 64), post_hook=lambda *_, **__: None)
    with pytest.warns(RuntimeWarning, match="no room for copies"):
        assert_adds_once(kernel)
    assert kernel.best_config.kwargs == {"BLOCK": 64}


def test_ctrl_c_ends_a_search_and_blames_nothing(tuned):
    def interrupted_grid(meta):
        if meta["BLOCK"] == 64:
            raise KeyboardInterrupt
        return grid(meta)

    kernel, total = tuned(blocks(32, 64)), torch.ones(N)
    with pytest.raises(KeyboardInterrupt):
        kernel[interrupted_grid](total, total, N)
    assert total.eq(1).all()
    assert kernel.tune(total, total, N, grid=grid).failures == {}


def test_threads_that_meet_a_problem_at_once_share_a_search(tuned, new_trials):
    kernel = tuned(blocks(32, 64, 128))
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(assert_adds_once, [kernel] * 3))
    assert new_trials() == 3


def test_core_configurations_compile_side_by_side(tuned, monkeypatch):
    """Neither build can go on until the other has begun."""
    together, compile = threading.Barrier(2, timeout=60), Kernel.compile
    monkeypatch.setattr(Kernel, "compile", lambda *a: (together.wait(), compile(*a))[1])
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    filters = list(warnings.filters)
    kernel = tuned(blocks(32, 64, num_stages=1))
    assert kernel.tune(torch.ones(N), torch.ones(N), N, grid=grid).failures == {}
    assert warnings.filters == filters


def test_core_patch_takes_over_kernels_and_subclasses(new_trials, monkeypatch):
    class Logging(Autotuner):
        calls = 0

        def run(self, *arguments, **keywords):
            self.calls += 1
            return super().run(*arguments, **keywords)

    for name in ("run", "lookup", "tune", "_warptune_options"):  # So that it ends with the test.
        monkeypatch.setattr(Autotuner, name, getattr(Autotuner, name, None), raising=False)
    del Autotuner._warptune_options
    configs = faults(WRONG) + blocks(32, 64)
    earlier = triton.autotune(configs, ["n"])(add_to)
    warptune.triton.patch()
    later = Logging(add_to, add_to.arg_names, configs, ["n"], None, None)
    assert_adds_once(earlier)
    assert_adds_once(later, 50)
    assert new_trials() == 6 and later.calls == 1

    # A library's kernel that reaches past its tensors works on a GPU, so it is given its chance.
    straying = triton.autotune(faults(STRAYS, CRASHES), ["n"])(add_to)
    with pytest.warns(RuntimeWarning, match="out-of-bounds write"):
        with pytest.raises(warptune.triton.KernelError):
            assert_adds_once(straying, 70)
