"""What the daemon does unasked: tuning its misses, and checking other nodes' winners."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from doubling import LIBC, write_compiler, write_template
from program import wait_until
from stock_client import Client, name_of

pytestmark = pytest.mark.heavy

PLENTY = 80 << 30


def look_up(client, template, size, device="cpu"):
    query = {"template_name": str(template), "dimensions": [size], "device": device}
    return client.call("Lookup", query=query)


def jobs(client):
    return [
        (job.context.problem.shape["N"], name_of(job, "state"))
        for job in client.call("ListJobs").jobs
    ]


@pytest.fixture(scope="module")
def nvml_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvml")
    source = Path(__file__).with_name("fake_nvml.cc")
    library = folder / "libnvidia-ml.so.1"
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", library], check=True)
    return folder


class Gpu:
    """An emulated GPU, whose load is what the test says."""

    def __init__(self, folder, nvml_folder):
        self.state, self.readings = folder / "nvml", folder / "readings"
        self.readings.touch()
        self.env = {
            "WARPTUNE_EMULATE": "sm_80",
            "LD_LIBRARY_PATH": str(nvml_folder),
            "FAKE_NVML": str(self.state),
            "FAKE_NVML_READINGS": str(self.readings),
        }

    def show(self, text):
        self.state.with_suffix(".new").write_text(text)
        self.state.with_suffix(".new").rename(self.state)

    def await_readings(self, count):
        enough = self.readings.stat().st_size + count
        wait_until(lambda: self.readings.stat().st_size >= enough)


@pytest.fixture
def gpu(tmp_path, nvml_folder):
    return Gpu(tmp_path, nvml_folder)


def test_misses_are_tuned_by_bucket_and_the_most_frequent_first(warptune, tmp_path):
    template = write_template(tmp_path, replace={"1, 2, 3": "1"})
    recorder = warptune.serve()
    client = Client(recorder)
    for size in [64] * 4 + [1001, 1002, 1003, 1003, 1005] + [9000]:
        look_up(client, template, size)
    recorder.terminate()
    recorder.wait()

    client = Client(warptune.serve("--misses", "always"))
    wait_until(lambda: jobs(client) == [(1003, "DONE"), (64, "DONE"), (9000, "DONE")])
    assert all(job["background"] for job in warptune.json("jobs")["jobs"])
    assert name_of(look_up(client, template, 1003), "match") == "EXACT"
    assert look_up(client, template, 1005).tuned_for.problem.shape["N"] == 1003
    wait_until(lambda: name_of(look_up(client, template, 1024), "match") == "EXACT")
    assert len(jobs(client)) == 4


def test_a_miss_that_cannot_be_tuned_is_tried_once_until_it_is_mended(warptune, tmp_path):
    template = write_template(tmp_path, "if (n == 64) return;", replace={"1, 2, 3": "1"})
    client = Client(warptune.serve("--misses", "always"))
    look_up(client, template, 64)
    wait_until(lambda: jobs(client) == [(64, "FAILED")])
    look_up(client, template, 56)
    look_up(client, template, 56)
    look_up(client, template, 4096)
    wait_until(lambda: jobs(client) == [(64, "FAILED"), (4096, "DONE")])
    write_template(tmp_path, replace={"1, 2, 3": "1"})
    wait_until(lambda: name_of(look_up(client, template, 64), "match") == "EXACT")


@pytest.mark.heavy
def test_a_callers_job_goes_first(warptune, tmp_path):
    body = f"""if (n == 64) close(open("{tmp_path}/started", O_CREAT, 0600));
        while (n == 64 && access("{tmp_path}/gate", F_OK) != 0) usleep(1000);"""
    template = write_template(tmp_path, body, top=LIBC)
    client = Client(warptune.serve("--misses", "always"))
    look_up(client, template, 64)
    wait_until((tmp_path / "started").exists)
    warptune.run("tune", template, "--shape", 4096, "--device", "cpu")
    (tmp_path / "gate").touch()
    wait_until(lambda: jobs(client) == [(64, "CANCELLED"), (4096, "DONE"), (64, "DONE")])


def background_winner(warptune, template):
    client = Client(warptune.serve("--misses", "always"))
    look_up(client, template, 64)
    wait_until(lambda: jobs(client) == [(64, "DONE")])
    found = look_up(client, template, 64)
    assert name_of(found, "match") == "EXACT"
    return found.candidate.config["V"].int_value


@pytest.mark.parametrize(("lasts", "winner"), [(True, 2), (False, 1)])
def test_a_gain_counts_only_if_it_holds_in_a_later_race(warptune, tmp_path, lasts, winner):
    # Only the first process that runs variant 2 creates the file.
    body = f"""static bool first = V == 2 && open("{tmp_path}/ran", O_CREAT | O_EXCL, 0600) >= 0;
        usleep(V == 1 ? 3000 : first || {int(lasts)} ? 0 : 6000);"""
    template = write_template(tmp_path, body, top=LIBC, replace={"1, 2, 3": "1, 2"})
    assert background_winner(warptune, template) == winner
    assert len(warptune.sql("SELECT id FROM facts WHERE kind = 4")) == 1


@pytest.mark.heavy
def test_contention_does_not_change_how_many_threads_a_kernel_takes(warptune, tmp_path):
    # Two threads share one core, so the one-block variant 3 wins every race, and 2 is the next.
    body = 'for (int i = 0; i < 200000 * (V == 1 ? 4 : 1); ++i) asm volatile("");'
    blocks = {"grid = [1]": 'grid = ["1 if V == 3 else 2"]'}
    template = write_template(tmp_path, body, replace=blocks)
    warptune.env["WARPTUNE_CPU_THREADS"] = "2"
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [max(cores)])
    try:
        assert background_winner(warptune, template) == 2
        assert warptune.json("tune", template, "--shape", 64)["config"] == {"V": 3}
    finally:
        os.sched_setaffinity(0, cores)


def test_only_an_idle_gpu_with_free_memory_is_used(warptune, tmp_path, gpu):
    template = write_template(tmp_path, replace={"1, 2, 3": "1"})
    client = Client(warptune.serve("--misses", "idle", "--idle-after", "200ms", env=gpu.env))
    look_up(client, template, 64, "cuda:0")
    needed = (1024 + 768 + 4 * 40) << 20  # to spare, for a context, and to flush an A100's L2
    for load in (f"40 {PLENTY}", "unknown", f"0 {needed}"):
        gpu.show(load)
        gpu.await_readings(12)
        assert jobs(client) == []
    assert warptune.json("misses")["misses"][0]["count"] == 1
    gpu.show(f"0 {needed + (1 << 20)}")
    wait_until(lambda: jobs(client) == [(64, "DONE")])
    assert name_of(look_up(client, template, 64, "cuda:0"), "match") == "EXACT"


@pytest.mark.parametrize(("mode", "policy"), [("mps", "always"), ("exclusive_process", "idle")])
def test_nothing_runs_unasked_under_mps_or_in_exclusive_mode(warptune, tmp_path, gpu, mode, policy):
    template = write_template(tmp_path, replace={"1, 2, 3": "1"})
    sharing = tmp_path / "sharing"
    sharing.touch()
    env = gpu.env | {"WARPTUNE_EMULATE_SHARING": str(sharing), "WARPTUNE_DEDICATED_GPUS": "all"}
    gpu.show(f"0 {PLENTY}")
    client = Client(warptune.serve("--misses", policy, "--idle-after", "50ms", env=env))
    sharing.write_text(mode)
    look_up(client, template, 64, "cuda:0")
    gpu.await_readings(3)  # It has come back after being refused.
    assert jobs(client) == []
    sharing.write_text("")
    wait_until(lambda: jobs(client) == [(64, "DONE")])


def test_a_gpu_is_watched_only_once_it_has_a_miss(warptune, tmp_path, gpu):
    template = write_template(tmp_path, replace={"1, 2, 3": "1"})
    gpu.show(f"40 {PLENTY}")
    daemon = warptune.serve("--misses", "idle", "--idle-after", "1h", env=gpu.env)
    look_up(Client(daemon), template, 64, "cpu")
    wait_until(lambda: warptune.sql("SELECT 1 FROM misses"))  # The GPU has had several turns.
    assert gpu.readings.read_text() == ""

    look_up(Client(daemon), template, 64, "cuda:0")
    gpu.await_readings(2)
    daemon.terminate()
    daemon.communicate()
    warptune.serve("--misses", "idle", env=gpu.env)
    gpu.await_readings(2)


@pytest.mark.heavy
def test_tuning_yields_when_work_returns_and_resumes_later(warptune, tmp_path, gpu):
    many = {'dtypes = ["f32"]': 'dtypes = ["f32"]\nsearch = { strategy = "exhaustive" }'}
    template = write_template(tmp_path, replace=many | {"[1, 2, 3]": '"range(5000)"'})
    client = Client(warptune.serve("--misses", "idle", "--idle-after", "200ms", env=gpu.env))
    gpu.show(f"0 {PLENTY}")
    look_up(client, template, 64, "cuda:0")
    wait_until(warptune.trial_count)
    gpu.show(f"90 {PLENTY}")
    wait_until(lambda: jobs(client) == [(64, "CANCELLED")])
    trials = warptune.trial_count()
    gpu.await_readings(5)
    assert warptune.trial_count() == trials

    gpu.show(f"0 {PLENTY}")
    wait_until(lambda: client.call("ListJobs").jobs[-1].progress.reused == trials)


@pytest.fixture
def foreign(warptune, tmp_path):
    """A template with a winner, V=2, that another node found. It fails as the named file says."""
    body = f"""if (V == 1) usleep(3000);
        if (V == 2 && access("{tmp_path}/wrong", F_OK) == 0) n = 1;
        if (V == 2 && unlink("{tmp_path}/wrong-once") == 0) n = 1;"""
    template = write_template(tmp_path, body, top=LIBC, replace={"1, 2, 3": "1, 2"})
    warptune.run("tune", template, "--shape", 64, "--device", "cpu")
    warptune.sql("UPDATE node SET origin = 'another name'")
    return template


def test_a_foreign_winner_is_served_unverified_and_then_checked(warptune, foreign):
    client = Client(warptune.serve("--misses", "always"))
    found = look_up(client, foreign, 64)
    assert name_of(found, "match") == "EXACT" and not found.verified
    wait_until(lambda: look_up(client, foreign, 64).verified)
    assert warptune.trial_count() == 2


def test_a_foreign_winner_that_is_wrong_twice_is_quarantined(warptune, tmp_path, foreign):
    (tmp_path / "wrong").touch()
    client = Client(warptune.serve("--misses", "always"))
    wait_until(lambda: look_up(client, foreign, 64).candidate.config["V"].int_value == 1)
    assert len(warptune.sql("SELECT id FROM facts WHERE kind = 8")) == 1


def test_a_winner_that_cannot_be_built_here_is_replaced_and_not_quarantined(
    warptune, tmp_path, foreign
):
    shutil.rmtree(warptune.home / "cache")
    env = write_compiler(tmp_path, "is_variant 2 && exit 1")
    client = Client(warptune.serve("--misses", "always", env=env))
    wait_until(lambda: look_up(client, foreign, 64).candidate.config["V"].int_value == 1)
    assert warptune.sql("SELECT id FROM facts WHERE kind = 8") == []
    wait_until(lambda: jobs(client) == [(64, "FAILED"), (64, "DONE")])


def test_a_failure_that_does_not_recur_condemns_nothing(warptune, tmp_path, foreign):
    (tmp_path / "wrong-once").touch()
    client = Client(warptune.serve("--misses", "always"))
    look_up(client, foreign, 64)
    wait_until(lambda: jobs(client) == [(64, "FAILED")])
    found = look_up(client, foreign, 64)
    assert found.candidate.config["V"].int_value == 2 and not found.verified
    assert warptune.sql("SELECT id FROM facts WHERE kind = 8") == []
