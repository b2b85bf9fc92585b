"""Tuning runs that are repeated, interrupted, or run side by side."""

import fcntl
import json
import signal

import pytest
from doubling import LIBC, SHAPE, write_template
from program import ROOT, wait_until

EMULATED = {"WARPTUNE_EMULATE": "sm_80,sm_90a"}


def read_until(stream, text):
    assert any(text in line for line in stream), f"never saw {text!r}"


def test_nothing_is_measured_twice_unless_asked(warptune, tmp_path):
    args = ("tune", write_template(tmp_path), *SHAPE)
    first = warptune.json(*args, "--budget", 2)
    facts = warptune.sql("SELECT * FROM facts")
    again = warptune.json(*args, "--budget", 2)
    assert (first["evaluated"], again["evaluated"], again["reused"]) == (2, 0, 2)
    assert (again["config"], again["time_us"]) == (first["config"], first["time_us"])
    assert warptune.sql("SELECT * FROM facts") == facts

    write_template(tmp_path, replace={"[1, 2, 3]": "[1, 2, 3, 4]"})
    assert warptune.json(*args)["evaluated"] == 2
    assert warptune.json(*args, "--retune", "--budget", 3)["evaluated"] == 3


def test_a_killed_run_resumes_and_leaves_no_process(warptune, tmp_path):
    (tmp_path / "hang").touch()
    body = f'while (V == 3 && access("{tmp_path}/hang", F_OK) == 0) open("{tmp_path}/hung", 64, 0);'
    args = ("tune", write_template(tmp_path, body, top=LIBC), *SHAPE, "--timeout", "1h")
    warptune.run(*args, "--budget", 1)
    tuning = warptune.start(*args)
    wait_until((tmp_path / "hung").exists)
    tuning.kill()
    tuning.communicate()
    wait_until(lambda: not warptune.processes())

    kept = warptune.trial_count()
    (tmp_path / "hang").unlink()
    result = warptune.json(*args)
    assert (result["reused"], result["evaluated"]) == (kept, 3 - kept)
    assert warptune.sql("PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize("through_daemon", [False, True])
def test_ctrl_c_cancels_a_hung_kernel(warptune, tmp_path, through_daemon):
    template = write_template(tmp_path, f'open("{tmp_path}/hung", 64, 0); pause();', top=LIBC)
    if through_daemon:
        warptune.serve()
    tuning = warptune.start("tune", template, *SHAPE, "--timeout", "1h", "--budget", 1)
    wait_until((tmp_path / "hung").exists)
    tuning.send_signal(signal.SIGINT)
    # A program that has not stopped in two seconds ends itself without a word.
    assert "error: cancelled" in tuning.communicate()[1]
    assert tuning.returncode == 1
    if through_daemon:
        wait_until(lambda: warptune.json("jobs")["jobs"][0]["state"] == "cancelled")
    else:
        assert warptune.processes() == {}


def test_tuning_waits_for_the_device_lease(warptune, tmp_path):
    with open(tmp_path / "warptune-cpu.lease", "w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        tuning = warptune.start("tune", write_template(tmp_path), *SHAPE, "--device", "cpu")
        read_until(tuning.stderr, "waiting for the device")
        assert warptune.trial_count() == 0
    assert "winner" in tuning.communicate()[0]


def test_ranks_that_start_together_share_the_work_and_agree(warptune, tmp_path):
    args = ("tune", write_template(tmp_path), *SHAPE, "--json")
    ranks = [warptune.start(*args) for _ in range(4)]
    results = [json.loads(rank.communicate()[0]) for rank in ranks]
    assert sorted(result["evaluated"] for result in results) == [0, 0, 0, 3]
    assert len({str(result["config"]) for result in results}) == 1


def test_the_time_limit_ends_a_search(warptune, tmp_path):
    template = write_template(tmp_path, replace={"[1, 2, 3]": '"range(10000)"'})
    assert 1 <= warptune.json("tune", template, *SHAPE, "--time", "200ms")["evaluated"] < 100


def test_tuning_is_put_off_while_the_gpu_lacks_memory(warptune):
    env = EMULATED | {"WARPTUNE_EMULATE_MEMORY": "1000"}
    tuning = warptune.start("tune", ROOT / "examples/scale", "--shape", 4096, env=env)
    read_until(tuning.stderr, "waiting for memory")
    assert warptune.trial_count() == 0


def test_two_emulated_gpus_tune_at_once_and_survive_illegal_addresses(warptune, tmp_path):
    warptune.serve(env=EMULATED)
    args = (ROOT / "tests/data/faults", "--shape", 200)
    devices = ["cuda:0", "cuda:1"]
    runs = [
        warptune.start("tune", *args, "--timeout", "3s", "--device", device, "--json")
        for device in devices
    ]
    wait_until(lambda: [job["state"] for job in warptune.json("jobs")["jobs"]] == ["running"] * 2)
    for device, run in zip(devices, runs, strict=True):
        result = json.loads(run.communicate()[0])
        assert result["config"] == {"FAULT": "honest"}
        assert result["emulated"] and result["cache"] == "cold"
        # The emulator stops a write past a buffer as the illegal address that it is.
        assert result["failures"]["crash"] == 3
        assert sum(result["failures"].values()) == 10
        assert warptune.json("lookup", *args, "--device", device)["match"] == "exact"
    assert warptune.json("lookup", *args, "--device", "cpu")["match"] == "default"


def test_emulated_times_are_never_exported(warptune, tmp_path):
    args = ("tune", write_template(tmp_path), *SHAPE)
    warptune.run(*args, "--device", "cuda:0", env=EMULATED)
    warptune.run(*args, "--device", "cpu", "--budget", 1)
    assert warptune.trial_count() == 4
    assert warptune.json("export", tmp_path / "out.csv", "--format", "csv")["records"] == 1


def test_check_names_the_source_line_and_stores_nothing(warptune, tmp_path):
    template = write_template(tmp_path, "if (V == 3) y[n] = 0;")
    report = warptune.json("check", template, *SHAPE, "--arch", "sm_90a", status=1)
    assert (report["checked"], report["failures"]) == (3, {"crash": 1})
    assert "kernel.cu:3" in report["findings"][0]["message"]
    assert not (warptune.home / "warptune.db").exists()


def test_check_covers_each_value_of_each_parameter(warptune, tmp_path):
    values = {"V = [1, 2, 3]": 'A = "range(4)", B = "range(3)", C = [0, 1]'}
    template = write_template(tmp_path, "return;", replace=values)
    configs = [
        one["config"] for one in warptune.json("check", template, *SHAPE, status=1)["findings"]
    ]
    assert len(configs) == 4
    assert [len({config[name] for config in configs}) for name in "ABC"] == [4, 3, 2]
