"""One problem, tuned again and again in fresh homes, beside noisy neighbours."""

import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from doubling import SHAPE, write_template
from ordeal import LONG, audited_facts, print_figures, size
from program import BUILD, ON_ONE_CORE, Program

TOLERANCE = 1.05


@pytest.fixture
def neighbours():
    command = [sys.executable, Path(__file__).with_name("noise.py")]
    noisy = [subprocess.Popen([*command, str(seed)], stdin=subprocess.PIPE) for seed in range(2)]
    yield noisy
    for neighbour in noisy:
        if neighbour.poll() is None:
            neighbour.communicate()


def staircase(folder):
    """Variants of known work. The default does the most, and the second 40% over the best."""
    body = 'unsigned z = n; for (int i = 0; i < V * 200; ++i) asm volatile("" : "+r"(z *= z + 1));'
    values = {"[1, 2, 3]": "[300, 140, 160, 145, 100, 200, 150, 141]"}
    return write_template(folder, body, replace=values), *SHAPE


@pytest.mark.long
@pytest.mark.heavy
def test_every_winner_is_within_five_percent_of_the_best(warptune, tmp_path, neighbours):
    # How close real kernels are depends on the host, so only the long run may time them.
    problem = ("gemm", "--shape", "256x256x256", "--dtype", "f32") if LONG else staircase(tmp_path)
    (warptune.home / "cache").mkdir(parents=True)
    results, databases = [], []
    for seed in range(size(3, 10)):
        # Only binaries are shared.
        fresh = Program(tmp_path / str(seed))
        fresh.home.mkdir(parents=True)
        (fresh.home / "cache").symlink_to(warptune.home / "cache")
        results.append(fresh.json("tune", *problem, "--device", "cpu", "--seed", seed))
        databases.append(fresh.home / "warptune.db")
    for neighbour in neighbours:
        assert neighbour.poll() is None
        neighbour.communicate()

    referee = Program(tmp_path, BUILD / "bin/warptune_common_race")
    lines = referee.run(problem[0], size(5, 200), *databases).stdout.splitlines()
    laps = [[float(lap) for lap in line.split("\t")[1].split()] for line in lines]
    # Laps of one round met the same conditions.
    behind = [
        max(statistics.median(a / b for a, b in zip(own, other, strict=True)) for other in laps)
        for own in laps
    ]
    for line, result, ratio in zip(lines, results, behind, strict=True):
        gain = result["default_time_us"] / result["time_us"]
        print_figures(
            line.split("\t")[0],
            tried=result["evaluated"],
            over_the_default=f"{gain:.2f}x",
            behind_the_best=f"{ratio - 1:.1%}",
        )
    assert len(behind) == len(results) and max(behind) <= TOLERANCE
    assert LONG or {result["config"]["V"] for result in results} == {100}


def test_a_runner_up_whose_trial_met_a_slow_moment_still_wins(warptune, tmp_path):
    # Variant 6 is the slowest until another has run after it, and the fastest from then on.
    body = """
        static bool has_run, recovered;
        const char mine[] = {'0' + V, 0};
        recovered |= has_run && *getenv("LAST") != *mine;
        has_run = true;
        setenv("LAST", mine, 1);
        usleep(V < 6 ? 10000 : recovered ? 1000 : 11000);"""
    top = "#include <stdlib.h>\n#include <unistd.h>"
    template = write_template(tmp_path, body, top=top, replace={"[1, 2, 3]": '"range(1, 7)"'})
    assert warptune.json("tune", template, *SHAPE, "--device", "cpu")["config"] == {"V": 6}


def test_samples_are_marked_when_a_thread_misses_the_whole_run(warptune, tmp_path):
    # Of two threads on one core, one does all the work and never waits, and the other never runs.
    body = 'for (int i = 0; i < 50000; ++i) asm volatile("");'
    template = write_template(tmp_path, body, replace={"grid = [1]": "grid = [2]"})
    args = ("tune", template, *SHAPE, "--device", "cpu", "--budget", 1)
    warptune.run(*args, env={"WARPTUNE_CPU_THREADS": "2"}, under=ON_ONE_CORE)
    timing = audited_facts(warptune.home)[0][1].trial.timing
    assert timing.contended_samples >= timing.samples
