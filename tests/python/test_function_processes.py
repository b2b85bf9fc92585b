"""Functions across processes and nodes: deaths, shared searches, exports, and the examples."""

import os
import signal
import subprocess
import sys

import pytest
from program import BUILD, ROOT, Program, wait_until

pytestmark = pytest.mark.heavy

# Each run leaves a line. The larger `n` is, the faster it claims to be.
SCRIPT = """
import os, sys, time, warptune
@warptune.autotune({"n": range(1, 6)}, measure=lambda run: 1 / int(os.environ["N"]) if run() else 0,
                   timeout_s=float(os.environ.get("TIMEOUT", 60)))
def work(size, *, n):
    os.environ["N"] = str(n)
    print(os.getpid(), n, file=open("runs", "a"))
    if n == 5:
        exec(os.environ.get("FAULT", ""))
    return size
work(int(os.environ.get("SIZE", 8)))
print(os.environ["N"])
"""


@pytest.fixture
def start(warptune, tmp_path):
    """With no address, as most programs run."""
    homes = [warptune]

    def start(script=SCRIPT, home=warptune, **env):
        homes.append(home)
        process = subprocess.Popen(
            [sys.executable, *([script] if isinstance(script, os.PathLike) else ["-c", script])],
            env=os.environ | home.env | {"PYTHONPATH": str(BUILD / "python")} | env,
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        home.started.append(process)
        return process

    yield start
    for home in homes:
        home.stop_processes()


def output(process):
    stdout, stderr = process.communicate(timeout=300)
    assert process.returncode == 0, stderr
    return stdout.strip()


def take_runs(folder):
    runs = [line.split() for line in (folder / "runs").read_text().splitlines()]
    (folder / "runs").unlink()
    return runs


def wait_for_fault(folder):
    wait_until(lambda: (folder / "runs").exists() and " 5" in (folder / "runs").read_text())


@pytest.mark.parametrize("fault", ["os.abort()", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_the_next_run_skips_the_candidate_that_killed_the_last(start, tmp_path, fault):
    assert start(FAULT=fault).communicate(timeout=300)[0] == ""
    assert take_runs(tmp_path)[-1][1] == "5"
    assert output(start(FAULT=fault)) == output(start(FAULT=fault, SIZE="9")) == "4"
    assert "5" not in {n for _, n in take_runs(tmp_path)}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_process_that_is_asked_to_stop_blames_no_candidate(start, tmp_path, number):
    process = start(FAULT="time.sleep(600)")
    wait_for_fault(tmp_path)
    process.send_signal(number)
    assert process.wait(timeout=60) == -number
    assert output(start()) == "5"


def test_a_candidate_that_was_interrupted_after_its_timeout_is_skipped(start, tmp_path):
    process = start(FAULT="time.sleep(2.5); open('late', 'w'); time.sleep(600)", TIMEOUT="2")
    wait_until((tmp_path / "late").exists)
    process.send_signal(signal.SIGINT)
    process.wait(timeout=60)
    assert output(start(FAULT="os.abort()", TIMEOUT="2")) == "4"


def test_processes_share_one_search_even_through_two_daemons(start, tmp_path):
    environments = [{"CUDA_VISIBLE_DEVICES": str(rank % 2)} for rank in range(4)]
    ranks = [start(WARPTUNE_LEASE_DIR=str(tmp_path), **env) for env in environments]
    assert [output(rank) for rank in ranks] == ["5"] * 4
    pids = [pid for pid, _ in take_runs(tmp_path)]
    assert sorted(pids.count(pid) > 1 for pid in set(pids)) == [False, False, False, True]


def test_another_node_measures_nothing(start, warptune, tmp_path):
    output(start())
    take_runs(tmp_path)
    warptune.run("export", tmp_path / "facts.wt")
    (tmp_path / "other").mkdir()
    other = Program(tmp_path / "other")
    other.run("import", tmp_path / "facts.wt")
    assert output(start(home=other)) == "5" and len(take_runs(tmp_path)) == 1


def test_a_function_needs_no_compiler(start):
    assert output(start(WARPTUNE_CXX="/nonexistent")) == "5"


def test_the_example_chooses_among_library_calls(start, warptune):
    assert output(start(ROOT / "examples/library_calls.py")).count(" taps: ") == 2
    assert [one["verified"] for one in warptune.json("results", "convolve")["results"]] == [
        True
    ] * 2


@pytest.mark.heavy
def test_the_example_tunes_opencl(start, warptune, tmp_path):
    output(start(ROOT / "examples/opencl_transpose.py", XDG_CACHE_HOME=str(tmp_path)))
    (result,) = warptune.json("results")["results"]
    assert result["verified"] and result["shape"] == {"M": 300, "N": 500}
    assert warptune.sql("SELECT count(*) FROM facts WHERE kind = 1") == [(5,)]
