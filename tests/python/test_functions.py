"""`warptune.autotune` in this process. Times come from `measure`, so that winners are certain."""

import collections
import dataclasses
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warptune

_names = itertools.count()


class Clock:
    """A candidate says how long it takes."""

    def __init__(self):
        self.runs = []

    def takes(self, cost, config):
        self.cost = cost
        self.runs.append(config)

    def __call__(self, run):
        run()
        return self.cost * 1e-3


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def tuned(clock):
    name = f"function{next(_names)}"

    def decorator(space, **options):
        return warptune.autotune(space, **{"measure": clock, "name": name, **options})

    decorator.name = name
    return decorator


def test_the_fastest_legal_configuration_runs_and_changes_the_arrays_once(tuned, clock):
    @tuned(
        {"block": [16, 32, 64], "order": ["rows", "columns"]},
        constraints=["block <= N"],
        key=lambda a, b: {"N": len(a)},
    )
    def add(a, b, *, block, order):
        clock.takes(100 / block + (order == "rows"), (block, order))
        b += a
        return b.sum()

    a, b = np.arange(40.0), np.ones(40)
    assert add.lookup(a, b).match == "default"
    assert add(a, b) == b.sum() and list(b) == list(a + 1)
    assert clock.runs[-1] == (32, "columns") and {block for block, _ in clock.runs} == {16, 32}

    clock.runs.clear()
    add(a, b=b)
    assert clock.runs == [(32, "columns")] and list(b) == list(2 * a + 1)
    choice = add.lookup(a, b)
    assert (choice.match, choice.verified, choice.evidence) == ("exact", True, "problem")
    assert choice.time_us == pytest.approx(100 / 32 * 1e3)

    # The winner is not legal for a shorter array, and says nothing of another dtype.
    assert add.lookup(np.ones(20), np.ones(20)).config["block"] == 16
    assert add.lookup(np.ones(50), np.ones(50)).match == "nearest"
    assert add.lookup(np.ones(40, "f4"), np.ones(40, "f4")).match == "default"


@pytest.mark.parametrize("wrong", [{1}, {8}, {1, 2, 8}, {6, 7, 8}], ids=str)
@pytest.mark.parametrize("alike", [True, False], ids=["alike", "each_its_own"])
def test_wrong_configurations_lose_however_fast(tuned, clock, wrong, alike):
    @tuned({"n": range(1, 9)})
    def double(x, out, *, n):
        clock.takes(0.01 * n if n in wrong else n, n)
        out[:] = 2 * x
        out[-1] += (1 if alike else n) * (n in wrong)

    x, out = np.arange(1.0, 9), np.full(8, np.nan)
    result = double.tune(x, out)
    assert np.isnan(out).all()
    assert result.config == {"n": min(set(range(1, 9)) - wrong)} and result.verified
    assert result.failures == {"wrong_result": len(wrong)}


def test_a_search_that_prefers_the_wrong_does_not_make_them_a_majority(tuned, clock):
    @tuned({"a": range(10), "b": range(10)}, budget=25)
    def total(x, *, a, b):
        clock.takes(1 + a + b, (a, b))
        return x[: -1 if a < 3 else None].sum()

    assert total(np.ones(10)) == 10


def test_a_reference_overrules_the_majority(tuned, clock):
    @tuned({"n": range(5)}, reference=lambda x: (2 * x.astype("f8"), {"size": len(x)}))
    def double(x, *, n):
        clock.takes(1 + n, n)
        return (2 * x if n == 3 else x), {"size": len(x)}

    assert list(double(np.arange(4, dtype="f4"))[0]) == [0, 2, 4, 6]


def test_rounding_passes_but_small_elements_count(tuned, clock):
    @tuned({"how": ["exact", "rounded", "flushed"]}, reference=lambda x: np.exp(x))
    def exp(x, *, how):
        clock.takes({"exact": 3, "rounded": 2, "flushed": 1}[how], how)
        y = np.exp(x) * (1 + 1e-6 * (how != "exact"))
        return np.where(y < 1e-5, 0, y) if how == "flushed" else y

    x = np.linspace(-14, 0, 1000, dtype="f4")
    assert exp.tune(x).config == {"how": "rounded"}
    loose = tuned({"how": ["exact", "flushed"]}, reference=np.exp, atol=1e-4)(exp.__wrapped__)
    assert loose.tune(x).config == {"how": "flushed"}


def test_garbage_that_a_function_leaves_alone_does_not_widen_the_tolerance(tuned, clock):
    @tuned({"n": range(3)})
    def fill(out, *, n):
        clock.takes(3 - n, n)
        out[:4] = np.arange(4) + (n == 2)

    assert fill.tune(np.full(100, 1e30, "f4")).config == {"n": 1}


def test_without_a_majority_the_default_decides_unless_nothing_is_verified(tuned, clock, daemon):
    def partial_sums(x, *, parts, unroll):
        clock.takes(10 - parts - unroll, parts)
        return x.reshape(parts, -1).sum(1)

    space, x = {"parts": [1, 2, 4], "unroll": [1, 2]}, np.arange(8.0)
    careful = tuned(space)(partial_sums)
    with pytest.warns(UserWarning, match="keeps to the default's"):
        assert list(careful(x)) == [28]
    choice = careful.lookup(x)
    assert (choice.config["unroll"], choice.verified, choice.evidence) == (2, False, "none")
    assert len(tuned(space, verify=False)(partial_sums)(x)) == 4
    assert "(unverified)" in daemon.run("results", tuned.name).stdout


def test_outputs_that_differ_from_run_to_run_are_not_compared(tuned, clock):
    @tuned({"n": range(3)})
    def stamp(*, n):
        clock.takes(3 - n, n)
        return len(clock.runs)

    result = stamp.tune()
    assert (result.config, result.verified, result.failures) == ({"n": 2}, False, {})


def test_an_exception_fails_one_candidate_and_its_text_is_not_stored(tuned, clock, daemon):
    @tuned({"n": range(4)})
    def head(x, *, n):
        clock.takes(1 + n, n)
        if n < 2:
            raise ValueError(f"cannot take {x}")
        return x[:1]

    result = head.tune(np.array([271828.0]))
    assert (result.config, result.failures) == ({"n": 2}, {"exception": 2})
    stored = b"".join(body for (body,) in daemon.sql("SELECT body FROM facts"))
    assert b"ValueError at test_functions.py" in stored and b"271828" not in stored


def test_a_bad_call_raises_its_own_error_and_spoils_nothing(tuned, clock):
    @tuned({"n": range(3)}, key=lambda x: {"N": len(x)})
    def root(x, *, n):
        clock.takes(3 - n, n)
        if (x < 0).any():
            raise ArithmeticError("negative")
        return np.sqrt(x)

    with pytest.raises(ArithmeticError, match="negative"):
        root(-np.ones(2))
    assert list(root(np.full(2, 4.0))) == [2, 2]
    assert root.lookup(np.ones(2)).config == {"n": 2}


@dataclasses.dataclass
class State:
    values: np.ndarray
    steps: int = 0


def test_copies_keep_views_aliases_and_nests(tuned, clock):
    base = np.arange(25.0)[1:].reshape(4, 6)
    seen = set()

    def step(state, views, log, *, n):
        clock.takes(1 + n, n)
        evens, mirrored = views["evens"], views["mirrored"]
        seen.add((evens.strides, mirrored.strides, evens.ctypes.data % 64, state.steps, len(log)))
        evens += 1
        state.steps += 1
        log.append(mirrored[0, -1] - state.values[0, 0])

    state, log = State(base), []
    views = {"evens": base[:, ::2], "mirrored": base[:, ::-1]}
    tuned({"n": range(3)}, reference=lambda *a: step(*a, n=0))(step)(state, views, log)
    assert seen == {((48, 16), (48, -8), base.ctypes.data % 64, 0, 0)}
    assert (state.steps, log, list(base[0])) == (1, [0], [2, 2, 4, 4, 6, 6])


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


def test_any_argument_that_can_be_copied_changes_once(tuned, clock):
    @tuned({"n": range(3)})
    def visit(seen, queue, counter, generator, lock, *, n):
        clock.takes(1 + n, n)
        with lock:
            seen.add(len(seen))
        queue.append(generator.random())
        counter.value += 1

    seen, queue, counter = set(), collections.deque(), Slotted(0)
    arguments = seen, queue, counter, np.random.default_rng(0), threading.Lock()
    visit(*arguments)
    assert (seen, list(queue), counter.value) == ({0}, [np.random.default_rng(0).random()], 1)


def test_the_fields_of_a_result_are_compared(tuned, clock):
    @tuned({"n": range(3)})
    def boxed(*, n):
        clock.takes(3 - n, n)
        return Slotted(n == 2)

    assert boxed().value is False


def test_iterators_are_refused(tuned):
    numbers = iter(range(4))
    with pytest.raises(warptune.InvalidInput, match="use up the iterator or file in 'items'"):
        tuned({"n": [1, 2]})(lambda items, *, n: sum(items))(numbers)
    assert next(numbers) == 0
    with pytest.raises(warptune.InvalidInput, match="cannot return an iterator"):
        tuned({"n": [1, 2]})(lambda *, n: (i for i in range(n)))()


def test_a_mode_or_a_closure_makes_another_problem(tuned, clock):
    def make(factor):
        @tuned({"shortcut": [False, True]}, reference=lambda x, mode: factor * len(mode) * x)
        def scale(x, mode, *, shortcut):
            clock.takes(2 - shortcut, shortcut)
            return 4 * x if shortcut else factor * len(mode) * x

        return scale

    x = np.ones(1)
    assert [make(2)(x, "ab"), make(2)(x, "abc"), make(3)(x, "ab")] == [4, 6, 6]


def test_a_search_leaves_the_random_numbers_as_they_were(tuned, clock):
    @tuned({"n": range(3)})
    def noise(*, n):
        clock.takes(1 + n, n)
        return np.random.rand(3) + random.random()

    np.random.seed(1), random.seed(1)
    got = noise()
    np.random.seed(1), random.seed(1)
    assert list(got) == list(np.random.rand(3) + random.random()) and noise.lookup().verified


def test_values_can_be_any_that_have_a_lasting_name(tuned, clock):
    choices = [None, (2, 3), np.float32, np.add, "a b,'c", 0.5, True, lambda: 1, lambda: 2]

    @tuned({"choice": choices}, verify=False)
    def pick(*, choice=0.5):
        clock.takes(1 if choice is choices[-1] else 2, choice)
        return choice

    assert pick.lookup().config == {"choice": 0.5}
    assert pick() is choices[-1] and len({id(one) for one in clock.runs}) == len(choices)


def test_what_is_known_outlives_an_edit_of_the_space_but_not_of_the_code(tuned, clock):
    def first(*, n):
        clock.takes(10 - n, n)

    def second(*, n):
        clock.takes(11 - n, n)

    assert tuned({"n": [1, 2]})(first).tune().evaluated == 2
    wider = tuned({"n": [1, 2, 3]})(first)
    wider()
    assert wider.lookup().config == {"n": 3} and wider.tune().evaluated == 0
    assert tuned({"n": [1, 2, 3]})(second).lookup().match == "sibling"
    assert tuned({"n": [1, 2, 3]}, versions="2")(first).lookup().match == "sibling"


def test_a_new_key_starts_at_the_nearest_winner(tuned, clock):
    @tuned({"a": range(12), "b": range(12)}, key=lambda size: {"N": size}, verify=False, budget=30)
    def bowl(size, *, a, b):
        clock.takes(1 + (a - 7) ** 2 + (b - 4) ** 2, (a, b))

    best = bowl.tune(100).config
    clock.runs.clear()
    bowl(200)
    assert clock.runs[0] == (best["a"], best["b"]) != (0, 0)


def test_lookup_only_runs_nothing_else_and_records_the_miss(tuned, clock, daemon):
    @tuned({"n": [1, 2]})
    def count(size, *, n):
        clock.takes(3 - n, n)

    count(8)
    clock.runs.clear()
    warptune.configure(address=daemon.address, lookup_only=True)
    try:
        count(8), count(9)
    finally:
        warptune.configure(address=daemon.address)
    assert clock.runs == [2, 2]
    assert [miss["shape"] for miss in daemon.json("misses", tuned.name)["misses"]] == [{"size": 9}]
    assert tuned.name in daemon.run("sweep", "--misses", "--template", tuned.name).stderr


def test_a_model_answers_for_new_sizes_and_shortens_their_searches(tuned, clock, daemon):
    @tuned({"n": list(range(20))}, key=lambda size, mode="plain": locals())
    def count(size, mode="plain", *, n):
        clock.takes(1 + abs(n - (7 if size % 2 else 13)), n)

    for k in range(3, 19):  # Each lies between two of the other sort.
        count(2**k + 1 + k % 2)
    assert daemon.json("explain", tuned.name, "--shape", "size=517")["model"]["in_use"]
    choice = count.lookup(517)
    assert (choice.match, choice.predicted, choice.config) == ("nearest", True, {"n": 7})
    other = count.lookup(517, "other")
    assert (other.match, other.predicted, other.config) == ("default", False, {"n": 0})
    result = count.tune(517)
    assert result.config == {"n": 7} and result.evaluated < 12


def test_commands_take_a_function_by_its_name(tuned, clock, daemon, tmp_path):
    @tuned(
        {"n": [1, 2, 3]}, constraints=["n < 3 or mode == 'big'"], key=lambda size, mode: locals()
    )
    def count(size, mode, *, n):
        clock.takes(4 - n, n)

    count(8, "big")
    (result,) = daemon.json("results", tuned.name)["results"]
    assert (result["config"], result["stale"], result["verified"]) == ({"n": 3}, False, True)
    assert daemon.json("explain", tuned.name)["match"] == "exact"
    near = daemon.json("explain", tuned.name, "--shape", "size=9")
    assert (near["match"], near["config"], "build_key" in near) == ("nearest", {"n": 3}, False)
    assert daemon.json("lookup", tuned.name, "--option", "mode=small")["match"] == "default"
    assert "did you mean" in daemon.run("lookup", tuned.name, "--shape", "sise=1", status=2).stderr
    assert "its own program" in daemon.run("tune", tuned.name, status=2).stderr
    daemon.run("report", tuned.name, "-o", tmp_path / "report.html")
    assert tuned.name in (tmp_path / "report.html").read_text()


def test_a_snapshot_pins_functions(tuned, clock, daemon, tmp_path):
    @tuned({"n": [1, 2, 4]}, constraints=["n <= size"])
    def count(size, *, n):
        clock.takes(5 - n, n)

    count(8)
    warptune.save_snapshot(tmp_path / "pinned")
    clock.runs.clear()
    warptune.configure(snapshot=tmp_path / "pinned")
    try:
        count(8), count(16), count(2)
        assert [count.lookup(size).match for size in (8, 16, 2)] == ["exact", "nearest", "default"]
    finally:
        warptune.configure(address=daemon.address)
    assert clock.runs == [4, 4, 1]


@pytest.mark.parametrize("on_thread", [False, True])
def test_a_tuned_function_can_call_another(tuned, clock, on_thread):
    @warptune.autotune({"m": [1, 2]}, name=tuned.name + "_inner")
    def inner(x, *, m):
        return x + 1

    @tuned({"n": [1, 2]})
    def outer(x, *, n):
        with ThreadPoolExecutor() as pool:
            result = pool.submit(inner, x).result() if on_thread else inner(x)
        clock.takes(n, n)
        return result

    assert outer(1) == 2
    assert outer.lookup(1).match == inner.lookup(1).match == "exact"


def test_threads_take_turns(tuned, clock):
    @tuned({"n": [1, 2]})
    def count(size, *, n):
        clock.takes(3 - n, n)
        return size

    barrier = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda size: (barrier.wait(), count(size))[1], [1, 1, 2, 3])
    assert list(results) == [1, 1, 2, 3]
    assert {count.lookup(size).match for size in (1, 2, 3)} == {"exact"}


def test_a_method_is_tuned_like_a_function(tuned, clock):
    class Counter:
        def __init__(self):
            self.counts = np.zeros(2)

        @tuned({"n": [1, 2]})
        def bump(self, *, n):
            clock.takes(n, n)
            self.counts += 1

    counter = Counter()
    counter.bump()
    assert list(counter.counts) == [1, 1] and Counter.bump.lookup(counter).match == "exact"
    with pytest.raises(TypeError, match="'self'"):
        counter.bump.lookup()


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ({"m": [1]}, {}, "no parameter 'm'"),
        ({"n": []}, {}, "there are no values"),
        ({"n": "abc"}, {}, "needs a list of values"),
        ({"n": [object()]}, {}, "no name that lasts"),
        ({"n": [1]}, {"constraints": ["n < sise"]}, "did you mean 'size'"),
        ({"n": [1]}, {"constraints": [lambda n: n]}, "list of expressions"),
        ({"n": [1]}, {"constraints": ["n > size"]}, "the space is empty"),
        ({"n": [1]}, {"key": lambda size: size}, "key must return a dict"),
        ({"n": [1]}, {"key": lambda size: {"n": size}}, "already taken"),
        ({"n": [1]}, {"key": lambda size: {"N": "\x1b[2J"}}, "control character"),
        ({"n": [1]}, {"measure": lambda run: None}, "measure must return the seconds"),
        ({"n": [1]}, {"name": "../x"}, "cannot be a function's name"),
        ({"n": [1]}, {"budget": 0}, "must be a positive number"),
    ],
)
def test_mistakes_are_named(tuned, space, options, message):
    with pytest.raises(warptune.InvalidInput, match=message):
        tuned(space, **options)(lambda size, *, n: None)(4)
