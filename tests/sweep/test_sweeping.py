"""Sweeps that tune."""

import json
import signal

import pytest
from doubling import LIBC, write_template
from program import wait_until

pytestmark = pytest.mark.heavy

CPU = ("--device", "cpu")


def write_sweep(folder, sizes, *body, **more):
    write_template(folder, *body, **more)
    (folder / "sweep.toml").write_text(f'template = "double"\ngrid = {{ N = {sizes} }}')
    return folder / "sweep.toml"


def statuses(report):
    return {each["problem"].split()[1]: each["status"] for each in report["results"]}


@pytest.mark.heavy
@pytest.mark.parametrize("through_daemon", [False, True])
def test_failures_stop_nothing_and_known_problems_are_skipped(warptune, tmp_path, through_daemon):
    sweep = write_sweep(tmp_path, [0, 8, 16, 32], "if (n == 16) return;")
    if through_daemon:
        warptune.serve()
    report = warptune.json("sweep", sweep, *CPU, status=1)
    assert statuses(report) == {"N=0": "failed", "N=8": "tuned", "N=16": "failed", "N=32": "tuned"}
    assert report["error"] == "2 of 4 problems failed"
    errors = [each["error"] for each in report["results"] if "error" in each]
    assert "must be positive" in errors[0] and "incomplete_output" in errors[1]
    # Three variants and the reference serve every shape.
    assert len(list(warptune.home.glob("**/binaries/*"))) == 4

    trials = warptune.trial_count()
    table = warptune.run("sweep", sweep, *CPU, status=1).stdout.splitlines()
    assert table[0].split() == ["PROBLEM", "DEVICE", "STATUS", "TIME", "GAIN", "WINNER"]
    assert table[-1] == "4 problems on cpu: 2 known, 2 failed"
    assert warptune.trial_count() == trials
    assert warptune.json("sweep", sweep, *CPU, "--retune", status=1)["tuned"] == 2


def test_alike_gpus_share_the_problems_and_another_kind_has_its_own(warptune, tmp_path):
    sweep = write_sweep(tmp_path, [8, 16, 32, 64], replace={"[1, 2, 3]": "[1, 2, 3, 4]"})
    report = warptune.json("sweep", sweep, env={"WARPTUNE_EMULATE": "sm_80,sm_80,sm_90a"})
    assert (report["devices"], report["tuned"]) == (["cuda:0", "cuda:1", "cuda:2"], 8)
    devices = [each["device"] for each in report["results"]]
    assert set(devices[:4]) == {"cuda:0", "cuda:1"} and devices[4:] == ["cuda:2"] * 4
    assert report["results"][-1]["priors"] >= 3


@pytest.mark.heavy
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_sweep_resumes(warptune, tmp_path, how):
    (tmp_path / "hang").touch()
    hang = f'access("{tmp_path}/hang", F_OK) == 0'
    body = f'while (n == 16 && {hang}) close(open("{tmp_path}/hung", 64, 0));'
    args = ("sweep", write_sweep(tmp_path, [8, 16, 32], body, top=LIBC), *CPU, "--timeout", "1h")
    sweep = warptune.start(*args, "--json")
    wait_until((tmp_path / "hung").exists)
    sweep.send_signal(how)
    output = sweep.communicate()[0]
    if how == signal.SIGTERM:
        assert sweep.returncode == 1
        assert statuses(json.loads(output)) == {
            "N=8": "tuned",
            "N=16": "pending",
            "N=32": "pending",
        }
    wait_until(lambda: not warptune.processes())

    (tmp_path / "hang").unlink()
    assert statuses(warptune.json(*args)) == {"N=8": "known", "N=16": "tuned", "N=32": "tuned"}
    assert warptune.trial_count() == 9


@pytest.mark.heavy
def test_misses_are_tuned_the_most_valuable_first_and_on_their_own_device(warptune, tmp_path):
    template = write_template(tmp_path)
    for size in (8, 64, 64, 64, 16, 16):
        warptune.run("lookup", template, "--shape", size, *CPU)
    warptune.run("lookup", template, "--shape", 32, env={"WARPTUNE_EMULATE": "sm_80"})

    def planned(*flags):
        return list(statuses(warptune.json("sweep", "--misses", *CPU, "--dry-run", *flags)))

    assert planned() == ["N=64", "N=16", "N=8"]
    assert sorted(planned("--shard", "0/2") + planned("--shard", "1/2")) == sorted(planned())
    assert planned("--template", "gemm") == []
    assert "1 misses of other devices" in warptune.run("sweep", "--misses", *CPU).stderr
    assert warptune.json("lookup", template, "--shape", 16, *CPU)["match"] == "exact"
    assert planned() == []


def test_a_bucket_of_misses_is_tuned_once(warptune, tmp_path):
    template = write_template(tmp_path, replace={"1, 2, 3": "1"})
    # 1000 is the most valuable of its bucket, which together outweighs 4001 but not 9001.
    for size in (1016, 1000, 1000, 520, 1024, 4001, 9001, 8, 8, 8):
        warptune.run("lookup", template, "--shape", size, *CPU)
    sweep = ("sweep", "--misses", *CPU)
    report = warptune.json(*sweep)
    assert list(statuses(report).items()) == [(f"N={n}", "tuned") for n in (9001, 1000, 4001, 8)]
    assert len(warptune.json("misses")["misses"]) == 3
    assert warptune.json(*sweep)["count"] == 0


def test_a_miss_is_worth_the_work_that_its_template_counts(warptune):
    # One row of A moves nearly as many bytes as 16 do, and is asked for twice.
    for shape in ["1x4096x4096"] * 2 + ["16x4096x4096"] + ["64x64x64"] * 3:
        warptune.run("lookup", "gemm", "--shape", shape, *CPU)
    planned = statuses(warptune.json("sweep", "--misses", *CPU, "--dry-run"))
    assert [problem.split(",")[2] for problem in planned] == ["M=1", "M=16", "M=64"]


@pytest.mark.parametrize("through_daemon", [False, True])
def test_a_deadline_ends_a_sweep_and_the_next_goes_on(warptune, tmp_path, through_daemon):
    (tmp_path / "hang").touch()
    body = f'while (n == 16 && access("{tmp_path}/hang", F_OK) == 0) usleep(1000);'
    if through_daemon:
        warptune.serve()
    args = ("sweep", write_sweep(tmp_path, [8], body, top=LIBC), *CPU, "--timeout", "1h")
    assert warptune.json(*args, "--deadline", "1h")["tuned"] == 1
    write_sweep(tmp_path, [8, 16, 32], body, top=LIBC)

    cut = warptune.run(*args, "--deadline", "3s", "--json")
    assert "the deadline has passed with 2 of 3 problems pending" in cut.stderr
    report = json.loads(cut.stdout)
    assert statuses(report) == {"N=8": "known", "N=16": "pending", "N=32": "pending"}
    assert 3 <= report["elapsed_s"] < 13

    (tmp_path / "hang").unlink()
    assert statuses(warptune.json(*args)) == {"N=8": "known", "N=16": "tuned", "N=32": "tuned"}
