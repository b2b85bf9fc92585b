"""Daemons that clients start: one for each environment, on one home."""

import os
import resource
import shutil
import signal
import socket
from pathlib import Path

import pytest
from application import Application
from doubling import LIBC, SHAPE, write_compiler, write_template
from program import BUILD, Program, wait_until

pytestmark = pytest.mark.heavy

TWINS = {"WARPTUNE_EMULATE": "sm_80,sm_80"}
EAGER = {"WARPTUNE_MISSES": "always"}


@pytest.fixture
def warptune(warptune):
    # Otherwise the Python package would set it, and its daemons would not be the command line's.
    warptune.env["WARPTUNE_NVIDIA_WHEELS"] = ""
    yield warptune
    warptune.stop_processes()


@pytest.fixture
def template(tmp_path):
    return write_template(tmp_path, replace={"1, 2, 3": "1"})


@pytest.fixture
def start(warptune, template):
    return lambda env=None, **options: Application(warptune, template, env, **options)


def daemons(warptune, **options):
    return warptune.json("status", **options)["daemons"]


def daemon_of(warptune, application):
    caller = f"({application.process.pid})"
    [daemon] = [one for one in daemons(warptune) if one["started_by"].endswith(caller)]
    return daemon


def has_gone(pid):
    return not Path(f"/proc/{pid}/exe").exists()


def log_of(warptune):
    return (warptune.home / "daemon.log").read_text()


def test_a_client_without_a_compiler_spoils_nothing_for_the_next(warptune, start, tmp_path):
    bare = {"PATH": str(tmp_path)}
    assert "no compiler" in start(bare).eval("doubles(64)")
    assert start().eval("doubles(64)") is True

    broken, sound = warptune.json("doctor", env=bare, status=1), warptune.json("doctor")
    assert broken["daemon"] and sound["daemon"] and broken["socket"] != sound["socket"]
    assert [one["backends"][-1]["reason"] for one in (broken, sound)] == ["no compiler", ""]


def test_clients_that_agree_share_a_daemon_whatever_has_gone_since(warptune, start, tmp_path):
    job = tmp_path / "job"
    job.mkdir()
    first = start({"TMPDIR": job, "PATH": f"{job}:{os.environ['PATH']}", "RANK": "0"}, cwd=job)
    assert first.eval("look_up(64, 'cpu')") == "default"
    first.finish()
    job.rmdir()
    assert start({"RANK": "1"}).eval("doubles(64)") is True
    [daemon] = daemons(warptune)
    assert daemon["current"] and daemon["started_by"].endswith(f"({first.process.pid})")


def test_a_daemon_leaves_with_its_virtualenv(warptune, start, tmp_path):
    venv = tmp_path / "venv"
    for folder in ("bin", "nvidia"):
        (venv / folder).mkdir(parents=True)
    program = shutil.copy(BUILD / "bin/warptune", venv / "bin")
    applications = [
        start({"WARPTUNE_PROGRAM": program}),
        start({"WARPTUNE_NVIDIA_WHEELS": venv / "nvidia"}),
        start(write_compiler(venv, "")),
    ]
    assert [each.eval("look_up(64, 'cpu')") for each in applications] == ["default"] * 3
    pids = [daemon_of(warptune, each)["pid"] for each in applications]
    shutil.rmtree(venv)
    assert start().eval("doubles(64)") is True
    wait_until(lambda: all(map(has_gone, pids)))
    assert log_of(warptune).count(f'reason="changed" file="{venv}/') == 3
    assert applications[1].eval("doubles(8)") is True


@pytest.mark.parametrize("part", [".", "tmp", "*.sock"])
def test_a_daemon_leaves_when_a_part_of_its_home_has_gone(warptune, start, part):
    application = start()
    assert application.eval("look_up(64, 'cpu')") == "default"
    [daemon] = daemons(warptune)
    gone = Path(daemon["address"]) if part == "*.sock" else warptune.home / part
    gone.rename(warptune.home.with_name("gone"))
    wait_until(lambda: has_gone(daemon["pid"]))
    assert application.eval("doubles(64)") is True


def test_a_client_on_one_core_has_the_others_tuned_for_all_of_theirs(warptune, start):
    cores = sorted(os.sched_getaffinity(0))[:2]
    pinned = start(under=["taskset", "-c", cores[0]])
    free = start(under=["taskset", "-c", ",".join(map(str, cores))])
    for application in (pinned, free):
        assert application.eval("kernel().tune(x[:64]).evaluated") == 1
    threads = [one["device_key"].split("/")[-1] for one in warptune.json("results")["results"]]
    assert sorted(threads) == ["1t", "2t"]

    # A process keeps the environment that its client was made in.
    free.eval(f"__import__('os').sched_setaffinity(0, [{cores[1]}])")
    free.eval("__import__('os').putenv('WARPTUNE_EMULATE', 'sm_80')")
    warptune.run("stop")
    assert free.eval("look_up(64, 'cpu')") == "exact"
    [daemon] = daemons(warptune)
    assert (daemon["cores"], daemon["devices"][-1:]) == (cores, ["cpu"])
    assert "WARPTUNE_EMULATE" not in daemon["environment"]


def test_emulation_stays_with_the_client_that_asked_for_it(warptune, start):
    assert start(TWINS).eval("look_up(64, 'cuda:1')") == "default"
    plain = start()
    assert plain.eval("look_up(64, None)") == "default"
    assert "WARPTUNE_EMULATE" not in daemon_of(warptune, plain)["environment"]
    assert not any(one["emulated"] for one in warptune.json("devices")["devices"])


def test_relative_paths_mean_what_they_do_to_the_client(start, tmp_path):
    write_compiler(tmp_path, f"touch {tmp_path}/used")
    assert start({"WARPTUNE_CXX": "./compiler"}, cwd=tmp_path).eval("doubles(64)") is True
    assert (tmp_path / "used").exists()


def test_eight_ranks_each_keep_their_gpu_and_tune_a_miss_once(warptune, start):
    ranks = [start(EAGER | {"CUDA_VISIBLE_DEVICES": str(rank)}) for rank in range(8)]
    for rank in ranks:
        rank.send("doubles(64)")
    assert [rank.receive() for rank in ranks] == [True] * 8
    seen = [daemon_of(warptune, rank)["environment"]["CUDA_VISIBLE_DEVICES"] for rank in ranks]
    assert seen == list("01234567")
    for rank in ranks:
        wait_until(lambda rank=rank: rank.eval("kernel().prepare(x[:64]).match") == "exact")
    assert len(warptune.json("jobs")["jobs"]) == 1

    pids = {one["pid"] for one in daemons(warptune)}
    assert all(f"[warptune {pid}] [info] listening on" in log_of(warptune) for pid in pids)
    assert {one["pid"] for one in warptune.json("stop")["stopped"]} == pids
    assert all(map(has_gone, pids)) and list(warptune.home.glob("*.sock")) == []


def test_daemons_add_their_misses_up_and_one_syncs_for_all(warptune, start, tmp_path):
    hub = Program(tmp_path / "hub")
    try:
        warptune.env["WARPTUNE_UPSTREAM"] = hub.serve().address
        for rank in "01":
            assert start({"CUDA_VISIBLE_DEVICES": rank}).eval("look_up(64, 'cpu')") == "default"
        wait_until(lambda: [one["count"] for one in hub.json("misses")["misses"]] == [2])
        [line] = [line for line in log_of(warptune).splitlines() if "in step with" in line]
        [syncing] = [one["pid"] for one in daemons(warptune) if f" {one['pid']}]" in line]
        warptune.run("stop", syncing)
        wait_until(lambda: log_of(warptune).count("in step with") == 2)
    finally:
        hub.close()


def test_only_a_device_that_a_client_has_used_is_worked_on(warptune, start, template):
    for size in (8, 512):  # Either twin could tune these.
        warptune.run("lookup", template, "--shape", size, "--device", "cuda:0", env=TWINS)
    application = start(TWINS | EAGER)
    assert application.eval("doubles(64)") is True
    application.eval("look_up(64, None)")
    assert daemon_of(warptune, application)["background_devices"] == ["cpu"]

    application.eval("look_up(64, 'cuda:1')")
    wait_until(lambda: len(warptune.json("results")["results"]) == 4)
    assert {job["device"] for job in warptune.json("jobs")["jobs"]} == {"cpu", "cuda:1"}


def test_background_work_ends_soon_after_the_last_client(warptune, tmp_path):
    many = {'dtypes = ["f32"]': 'dtypes = ["f32"]\nsearch = { strategy = "exhaustive" }'}
    slow = write_template(
        tmp_path, "usleep(300000);", top=LIBC, replace=many | {"[1, 2, 3]": '"range(5000)"'}
    )
    application = Application(warptune, slow, EAGER)
    assert application.eval("doubles(64)") is True
    [daemon] = wait_until(lambda: [one for one in daemons(warptune) if one["jobs"]])
    assert daemon["jobs"][0]["background"] and daemon["exits_in_s"] is None
    assert "job 1 (background) on cpu: double N=64" in warptune.run("status").stdout

    application.finish()
    [daemon] = wait_until(lambda: [one for one in daemons(warptune) if one["exits_in_s"]], 20)
    assert (daemon["jobs"], daemon["clients"], daemon["background_devices"]) == ([], 0, [])
    assert [job["state"] for job in warptune.json("jobs")["jobs"]] == ["cancelled"]


def test_a_twin_stands_in_only_for_a_client_that_names_the_daemon(warptune, start):
    by_hand = warptune.serve(env={"WARPTUNE_EMULATE": "sm_80"})
    unasked = start(TWINS)
    assert unasked.eval("look_up(64, 'cuda:0')") == "default"
    assert "cannot see this process's cuda:1" in unasked.eval("look_up(64, 'cuda:1')")
    assert unasked.finish() == ""

    asked = start(TWINS | {"WARPTUNE_ADDRESS": by_hand.address})
    assert [asked.eval(f"look_up({size}, 'cuda:1')") for size in (8, 64)] == ["default"] * 2
    [note] = asked.finish().splitlines()
    assert "cuda:1" in note and "so it checks and tunes kernels on GPU-" in note
    [daemon] = daemons(warptune)
    assert (daemon["pid"], daemon["on_demand"]) == (by_hand.pid, False)


def test_ports_are_left_to_the_daemon_that_is_started_by_hand(warptune, start):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        warptune.env["WARPTUNE_METRICS"] = str(free.getsockname()[1])
    application = start()
    assert application.eval("look_up(64, 'cpu')") == "default"
    assert 'takes this setting key="metrics.address"' in log_of(warptune)
    by_hand = warptune.serve()
    assert [one["on_demand"] for one in daemons(warptune)] == [False, True]

    warptune.run("stop", daemon_of(warptune, application)["pid"])
    assert application.eval("doubles(64)") is True
    assert [one["pid"] for one in daemons(warptune)] == [by_hand.pid]


def test_a_job_is_cancelled_in_the_daemon_that_has_it(warptune, tmp_path):
    template = write_template(tmp_path, "pause();", top=LIBC)
    ranks = [Application(warptune, template, {"CUDA_VISIBLE_DEVICES": rank}) for rank in "01"]
    for rank in ranks:
        rank.send("warptune.tune(template, {'N': 64}, device='cpu', timeout_s=600)")
    wait_until(lambda: [job["id"] for job in warptune.json("jobs")["jobs"]] == [1, 1])
    assert "choose one with --pid" in warptune.run("jobs", "--cancel", 1, status=2).stderr
    pid = daemon_of(warptune, ranks[1])["pid"]
    assert warptune.json("jobs", "--cancel", 1, "--pid", pid) == {"cancelled": True}
    cancelled = wait_until(
        lambda: [job["pid"] for job in warptune.json("jobs")["jobs"] if job["state"] == "cancelled"]
    )
    assert cancelled == [pid]


def test_looking_at_a_daemon_does_not_keep_it_running(warptune, start):
    assert start({"WARPTUNE_EXIT_WHEN_IDLE": "2s"}).eval("look_up(64, 'cpu')") == "default"

    def has_left():
        warptune.start("jobs").communicate()
        return warptune.start("status").communicate()[0] == "no daemon is running\n"

    wait_until(has_left)
    assert 'reason="idle"' in log_of(warptune)


def test_stop_ends_a_suspended_daemon_and_no_other_process(warptune):
    assert warptune.run("stop").stdout == "no daemon is running\n"
    daemon = warptune.serve()
    for other in (os.getpid(), 0, "all"):
        assert "has the process id" in warptune.run("stop", other, status=2).stderr
    daemon.send_signal(signal.SIGSTOP)
    assert warptune.run("stop").stdout == f"stopped daemon {daemon.pid}\n"
    assert daemon.wait(timeout=10) == 0


def test_a_killed_daemons_socket_and_a_large_log_are_cleared_away(warptune, start):
    assert start({"CUDA_VISIBLE_DEVICES": ""}).eval("look_up(64, 'cpu')") == "default"
    [killed] = daemons(warptune)
    os.kill(killed["pid"], signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{killed['pid']}/task/{killed['pid']}/fd/0").exists())
    with open(warptune.home / "daemon.log", "a") as log:
        log.write("x" * 2**20)

    assert start().eval("look_up(64, 'cpu')") == "default"
    assert not Path(killed["address"]).exists()
    wait_until((warptune.home / "daemon.log.1").exists)
    warptune.run("stop")
    assert log_of(warptune).count("\n") == 1


@pytest.mark.parametrize("part", ["compiler", "tmp"])
def test_doctor_finds_what_a_daemon_has_lost_since_it_started(warptune, template, tmp_path, part):
    (tmp_path / "tmp").mkdir()
    warptune.serve(env=write_compiler(tmp_path, "") | {"TMPDIR": str(tmp_path / "tmp")})
    assert warptune.json("doctor")["backends"][-1]["on"]
    (tmp_path / part).rename(tmp_path / "gone")
    cpu = warptune.json("doctor", status=1)["backends"][-1]
    assert not cpu["on"] and cpu["reason"].startswith("compiling fails")
    warptune.run("tune", template, *SHAPE, "--device", "cpu", status=1)


def test_one_clients_limit_on_open_files_binds_no_other(warptune, start):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    for limits in ("64:64", f"64:{hard}", f"{hard}:{hard}"):
        assert start(under=["prlimit", f"--nofile={limits}"]).eval("doubles(64)") is True
    limits = [resource.prlimit(one["pid"], resource.RLIMIT_NOFILE) for one in daemons(warptune)]
    assert sorted(limits) == [(64, 64), (hard, hard)]


def test_doctor_names_other_daemons_and_settings_that_would_stop_one(warptune, start):
    assert start(TWINS).eval("look_up(64, 'cpu')") == "default"
    assert "1 for other environments" in warptune.run("doctor").stdout
    (warptune.home / "warptune.toml").write_text('mises = "off"')
    assert "did you mean 'misses'" in warptune.json("doctor", status=1)["settings_error"]
