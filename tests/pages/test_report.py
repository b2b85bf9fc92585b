"""`warptune report`, by the data in the file that it writes."""

import fcntl
import re

import pytest
from fleet.facts import context
from homes import MARKUP, Story, add, add_hostile, write
from program import ROOT, wait_until

SCALE = ROOT / "examples/scale"


def test_an_empty_home_gives_a_page_that_needs_nothing_else(warptune):
    page = write(warptune, "--ceilings", "auto")
    assert page.rows == [] and page.summary["ceilings"] == {}
    assert [device["id"] for device in page.data["status"]["devices"]] == ["cpu"]
    assert not (warptune.home / "warptune.db").exists()
    addresses = {tag.get("href") or tag.get("src") for _, tag in page.tags}
    assert addresses == {None, "#", "data:,"}
    (policy,) = [tag["content"] for _, tag in page.tags if "http-equiv" in tag]
    assert "default-src 'none'" in policy and "connect-src 'none'" in policy
    assert "unsafe" not in policy


def test_standard_output_gets_only_the_page(warptune):
    assert warptune.run("report", "-o", "/dev/stdout").stdout.endswith("</html>\n")


def test_a_problem_is_summed_up(warptune):
    add(warptune, Story(1).search())
    page = write(warptune)
    (row,) = page.rows
    expected = {"shape": "N=64", "config": "PAD=0,TILE=32", "time_us": 20, "default_us": 80}
    assert (expected | {"trials": 8, "failed": 2}).items() <= row.items()

    trials = page.problem()["trials"]
    assert trials["records"] == [[1, 80, 0], [2, 20, 0]]
    assert [time_us for _, time_us, _ in trials["dots"]] == [80, 20, 40] * 2 + [None] * 2
    spread = trials["spread"]
    assert (spread["low_us"], spread["median_us"], spread["worst_us"]) == (20, 40, 80)
    assert spread["near_best"] == 2 and sum(spread["counts"][0]) == 6
    assert [each["time_us"] for each in trials["fastest"]] == [20, 20, 40, 40, 80, 80]

    tile, pad = trials["kernels"][0]["parameters"]
    assert (tile["name"], tile["share"], pad["name"], pad["share"]) == ("TILE", 1, "PAD", 0)
    assert [(v["value"], v["timed"], v["failed"]) for v in tile["values"]] == [
        ("8", 2, 0),
        ("16", 2, 0),
        ("32", 2, 0),
        ("128", 0, 2),
    ]
    assert pad["values"][0]["quartiles_us"] == [20, 20, 40, 80]
    ((example,),) = [failure["examples"] for failure in trials["failures"]]
    assert example["count"] == 2 and example["log"].endswith("\n  Tile<128> tile;")


def test_other_versions_of_a_kernel_are_not_mixed_in(warptune):
    story = Story(1)
    add(warptune, (*story.search(), story.timed(1, key="2" * 32, TILE=8)))
    trials = write(warptune).problem()["trials"]
    assert (trials["count"], trials["left_out"], trials["spread"]["low_us"]) == (8, 1, 20)


def test_a_winner_of_another_source_is_stale(warptune):
    story = Story(1)
    add(warptune, story.search(template="softmax"), story.search())
    assert {row["template"]: "stale" in row for row in write(warptune).rows} == {
        "softmax": True,
        "scale": False,
    }


def test_the_size_does_not_grow_with_the_trials(warptune):
    story = Story(1)
    falling = [story.timed(1e4 - i, TILE=i) for i in range(5000)]
    failures = [story.failed("CRASH", f"at {i}", TILE=-i) for i in range(1000)]
    add(warptune, (context(), *falling, *failures))
    page = write(warptune)
    trials = page.problem()["trials"]
    assert trials["count"] == 6000 and trials["records"][-1] == [5000, 5001, 0]
    assert trials["failures"][0]["count"] == 1000
    (tile,) = trials["kernels"][0]["parameters"]
    assert tile["share"] is None and tile["values"][-1]["value"] == "4999"
    assert page.summary["bytes"] < 100_000


def test_flags_choose_what_is_in_the_file(warptune):
    story = Story(1)
    add(warptune, *story.sweep(30), story.search(3, template="other"))

    def shapes(*flags):
        return [row["shape"] for row in write(warptune, *flags).rows]

    assert shapes("--filter", "n=3") == ["N=3", "N=3"]
    assert shapes("--filter", "N=3,SCA", "--filter", "sm_90") == ["N=3"]
    assert shapes("other") == ["N=3"] and len(shapes(SCALE)) == 30
    page = write(warptune, "scale", "--problems", 5, "--details", 2)
    assert [row["shape"] for row in page.rows] == [f"N={n}" for n in (30, 29, 28, 27, 26)]
    assert page.data.keys() == {"status", "problems"} | {
        f"problem/{row['key']}" for row in page.rows[:2]
    }
    assert {"problems": 30, "listed": 5, "detailed": 2}.items() <= page.summary.items()


@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        ([], 2, "--output is required"),
        (["gemn", "-o", "page.html"], 2, "did you mean 'gemm'"),
        (["-o", "page.html", "--details", "-1"], 2, "--details: expected a whole number"),
        (["-o", "page.html", "--ceilings", "guess"], 2, "expected one of"),
        (["-o", "missing/page.html"], 2, "its folder is missing"),
        (["-o", "home/warptune.db"], 2, "the database itself"),
    ],
)
def test_mistakes(warptune, tmp_path, flags, status, complaint):
    warptune.home.mkdir()
    assert complaint in warptune.run("report", *flags, status=status, cwd=tmp_path).stderr
    assert not list(tmp_path.glob("*.html"))


def test_names_and_logs_stay_text(warptune):
    plain = [tag for tag, _ in write(warptune).tags]
    add_hostile(warptune)
    page = write(warptune)
    assert [tag for tag, _ in page.tags] == plain + ["script"] * 2
    problem = page.problem(template=MARKUP)
    assert problem["kernel"] == problem["trials"]["failures"][0]["examples"][0]["log"] == MARKUP

    raw = page.problem(shape="N=8")
    assert raw["template"].startswith("raw??[2J") and raw["template"].endswith("W...")
    assert "???" in [kernel["name"] for kernel in raw["trials"]["kernels"]]
    assert re.fullmatch(r"\?\?[log ]+\.\.\.", raw["trials"]["failures"][0]["examples"][0]["log"])
    assert page.summary["bytes"] < 100_000


def test_jobs_and_misses_come_from_the_daemon(warptune, tmp_path):
    warptune.serve()
    for size in (5, 6, 6):
        warptune.run("lookup", SCALE, "--shape", size)
    with open(tmp_path / "warptune-cpu.lease", "w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        warptune.start("tune", SCALE, "--shape", 7)
        wait_until(lambda: [job for job in warptune.json("jobs")["jobs"] if job["phase"]])
        status = write(warptune).data["status"]
    (job,) = status["jobs"]
    assert (job["shape"], job["state"], job["phase"]) == (
        "N=7",
        "running",
        "waiting for the device",
    )
    assert [(m["shape"], m["count"]) for m in status["misses"]["rows"]] == [("N=6", 2), ("N=5", 1)]


def test_only_this_hosts_real_devices_have_ceilings(warptune):
    emulated = {"WARPTUNE_EMULATE": "sm_80"}
    warptune.run("tune", SCALE, "--shape", 64, "--budget", 1, env=emulated)
    add(warptune, Story(1).search(5))
    warptune.env |= emulated
    page = write(warptune, "--ceilings", "auto")
    assert "no measurements" in page.problem(shape="N=64")["roof"]["absent"]
    assert "no such device" in page.problem(shape="N=5")["roof"]["absent"]
    assert not (warptune.home / "ceilings").exists()


@pytest.mark.heavy
def test_ceilings_are_measured_once_and_never_beside_a_tuner(warptune, tmp_path):
    warptune.run("tune", SCALE, "--shape", 4096, "--budget", 1)
    with open(tmp_path / "warptune-cpu.lease", "w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        assert "in use" in write(warptune, "--ceilings", "auto").problem()["roof"]["absent"]

    page = write(warptune, "--ceilings", "auto")
    survey = page.problem()["roof"]["survey"]
    assert page.problem()["bytes"] == 2 * 4096 * 4 and survey == page.summary["ceilings"]["cpu"]
    measured = {(each["dtype"], each["method"]) for each in survey["ceilings"] if each["per_s"] > 0}
    assert measured - {("bf16", "dot")} == {
        ("", "read"),
        ("", "copy"),
        ("f32", "fma"),
        ("f64", "fma"),
    }
    assert write(warptune, "--ceilings", "auto").summary["ceilings"] == {"cpu": survey}

    warptune.env["WARPTUNE_CPU_THREADS"] = "3"  # Which makes it another kind of device.
    assert write(warptune).summary["ceilings"] == {}
    del warptune.env["WARPTUNE_CPU_THREADS"]
    (file,) = (warptune.home / "ceilings").iterdir()
    file.write_text('{"ceilings": 7')
    assert "not measured yet" in write(warptune).problem()["roof"]["absent"]
