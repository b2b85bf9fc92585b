"""`compare` judges two exports, devices or toolchains."""

import pytest
from facts import H100, Origin, context, timed, write_export

A100 = "cuda/sm_80/108u/80GiB"


def race(origin, time_us, spread_us=0, supersedes=()):
    winner = timed(time_us, time_us)  # Each time is that of another configuration.
    winner["timing"]["spread_us"] = spread_us
    return origin.fact(race={"entrants": [winner], "supersedes": [f.id for f in supersedes]})


def export(path, times, origin=None, **about):
    """`times` has each size's time, or its time and spread."""
    origin = origin or Origin(1)
    groups = [
        (context(size, **about), race(origin, *(time if isinstance(time, tuple) else [time])))
        for size, time in times.items()
    ]
    return write_export(path, *groups)


def verdicts(compared):
    return {
        (one["baseline"] or one["other"])["shape"]["N"]: one["verdict"]
        for one in compared["problems"]
    }


@pytest.fixture
def sides(tmp_path):
    before = {1: 100, 2: 100, 3: 100, 4: 100, 5: (100, 20), 6: (100, 20), 7: 100}
    after = {1: 106, 2: 104, 3: 96, 4: 50, 5: (119, 20), 6: (121, 20), 8: 100}
    return export(tmp_path / "before.wt", before), export(tmp_path / "after.wt", after)


def test_each_problem_is_faster_slower_or_too_close(warptune, sides):
    compared = warptune.json("compare", *sides)
    assert list(verdicts(compared).items()) == [
        (6, "slower"),
        (5, "too_close"),  # The spreads meet.
        (1, "slower"),
        (2, "too_close"),
        (3, "too_close"),
        (4, "faster"),
        (7, "missing"),
        (8, "new"),
    ]
    product = 1.06 * 1.04 * 0.96 * 0.5 * 1.19 * 1.21
    assert compared["geomean_ratio"] == pytest.approx(product ** (1 / 6))
    assert "2 slower, 1 faster, 3 too close" in warptune.run("compare", *sides).stdout
    assert not warptune.home.exists()

    mirror = {"slower": "faster", "faster": "slower", "missing": "new", "new": "missing"}
    swapped = verdicts(warptune.json("compare", *reversed(sides)))
    assert swapped == {size: mirror.get(was, was) for size, was in verdicts(compared).items()}
    assert verdicts(warptune.json("compare", *sides, "--threshold", "3%"))[2] == "slower"


@pytest.mark.parametrize(
    ("block", "contended", "about", "verdict", "caveat"),
    [
        (64, 0, {}, "too_close", "same_kernel"),
        (64, 0, {"toolchain": "nvrtc 12.4"}, "slower", None),
        (64, 0, {"device": A100}, "slower", None),
        (32, 2, {}, "slower", None),
        (32, 60, {}, "too_close", "contended"),
    ],
)
def test_noise_is_no_regression(warptune, tmp_path, block, contended, about, verdict, caveat):
    winner = timed(block, 128)
    winner["timing"] |= {"samples": 24, "contended_samples": contended}
    group = (context(1, **about), Origin(2).fact(race={"entrants": [winner]}))
    sides = export(tmp_path / "before.wt", {1: 64}), write_export(tmp_path / "after.wt", group)
    [one] = warptune.json("compare", *sides)["problems"]
    assert (one["verdict"], one["caveat"], one["ratio"]) == (verdict, caveat, 2)
    assert warptune.json("compare", *reversed(sides))["too_close"] == (caveat is not None)
    assert ("too close (" in warptune.run("compare", *sides).stdout) == (caveat is not None)


def test_a_regression_can_fail_a_job(warptune, sides):
    failed = warptune.json("compare", *sides, "--fail-on-regression", status=1)
    assert failed["slower"] == 2 and "slower on 2 of 8" in failed["error"]
    warptune.run("compare", *sides, "--fail-on-regression", "--threshold", 25)
    warptune.run("compare", *sides, "--fail-on-missing", status=1)
    warptune.run("compare", sides[0], sides[0], "--fail-on-regression", "--fail-on-missing")


def test_devices_and_toolchains_of_one_home(warptune, tmp_path):
    old = export(tmp_path / "old.wt", {1: 10}, Origin(1), toolchain="nvrtc 12.4")
    new = export(tmp_path / "new.wt", {1: 20}, Origin(2, unix_ms=1_800_000_000_000))
    ampere = export(tmp_path / "a100.wt", {1: 60}, Origin(3), device=A100)
    warptune.run("import", old, new, ampere)

    def ratio(*args):
        return warptune.json("compare", *args)["geomean_ratio"]

    assert ratio("--toolchain", "nvrtc 12", "--toolchain", "nvrtc 13.0") == pytest.approx(2)
    assert ratio("--device", H100, "--device", "cuda/sm_80") == pytest.approx(3)  # the latest
    assert ratio(old) == pytest.approx(2)  # The A100's problem is new.
    assert ratio(old, ampere) == pytest.approx(6)  # Each has only one device.
    for flags, message in [
        (("--device", "cuda", "--device", A100), "could be any of"),
        (("--toolchain", "nvrtc 1", "--toolchain", "nvrtc 13"), "select no winner"),
        (("--device", "", "--device", A100), "--device is empty"),
        ((), "give one or two exports"),
    ]:
        assert message in warptune.run("compare", *flags, status=2).stderr


def test_only_the_deciding_race_counts(warptune, tmp_path):
    origin = Origin(1)
    first = race(origin, 10)
    again = write_export(
        tmp_path / "again.wt", (context(1), first), (context(1), race(origin, 30, 0, [first]))
    )
    assert warptune.json("compare", export(tmp_path / "a.wt", {1: 10}), again)["slower"] == 1


def test_a_real_export_matches_its_home(warptune, tmp_path):
    warptune.run("tune", "gemm", "--shape", "8x8x8", "--budget", 1, "--device", "cpu")
    warptune.run("export", tmp_path / "all.wt.gz")
    [same] = warptune.json("compare", tmp_path / "all.wt.gz")["problems"]
    assert same["baseline"] == same["other"] and same["verdict"] == "too_close"


def test_a_job_cannot_pass_by_comparing_nothing(warptune, tmp_path, sides):
    (tmp_path / "cut.wt").write_bytes(sides[1].read_bytes()[:-40])
    (tmp_path / "text.csv").write_text("BLOCK,time_ms\n64,1\n")
    for other, message in [
        ([export(tmp_path / "apart.wt", {99: 1})], "no problem in common"),
        ([write_export(tmp_path / "empty.wt")], "has no measured winner"),
        ([], "this home has no measured winner"),
        ([tmp_path / "cut.wt"], "truncated"),
        ([tmp_path / "text.csv"], "is no export"),
        ([tmp_path / "absent.wt"], "cannot read"),
        ([sides[1], "--threshold", "nan"], "expected a percentage"),
    ]:
        assert message in warptune.run("compare", sides[0], *other, status=2).stderr
