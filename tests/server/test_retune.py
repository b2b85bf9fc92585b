"""`retune` races old winners again, and searches only where it must."""

import shutil

import pytest
from doubling import LIBC, write_compiler, write_template
from program import Program

pytestmark = pytest.mark.heavy

# Of the nine, the best four and the default reach the race.
MANY = {"1, 2, 3": "1, 2, 3, 4, 5, 6, 7, 8, 9"}
BEST_AT = "usleep(V == {0} ? 0 : V >= 6 ? 3000 : 12000);"


def write(folder, body, **changes):
    return write_template(folder, body, top=LIBC, **{"replace": MANY, **changes})


@pytest.fixture(scope="module")
def tuned_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    warptune, template = Program(folder), write(folder, BEST_AT.format(9))
    for size in (64, 128):
        tuned = warptune.json("tune", template, "--shape", size, "--strategy", "exhaustive")
        assert tuned["config"] == {"V": 9}
    return warptune.home


@pytest.fixture
def template(warptune, tmp_path, tuned_home):
    shutil.copytree(tuned_home, warptune.home)
    return write(tmp_path, BEST_AT.format(9))


def outcomes(retuned):
    return [(one["status"], one.get("config", {}).get("V")) for one in retuned["results"]]


def match(warptune, template, **options):
    return warptune.json("lookup", template, "--shape", 64, **options)["match"]


@pytest.mark.heavy
@pytest.mark.parametrize("daemon", [False, True])
def test_a_new_toolchain_gets_exact_winners_without_a_search(warptune, tmp_path, template, daemon):
    assert warptune.json("retune", "--stale", template)["current"] == 2
    newer = '[[ $1 == --version ]] && echo "g++ (New) 99.0" && exit'
    warptune.env |= write_compiler(tmp_path, newer)
    if daemon:
        warptune.serve()
    before = warptune.trial_count()
    assert warptune.json("retune", "--stale", template, "--dry-run")["pending"] == 2
    assert match(warptune, template) == "sibling" and warptune.trial_count() == before

    retuned = warptune.json("retune", "--stale", template)
    assert outcomes(retuned) == [("kept", 9)] * 2
    for one in retuned["results"]:
        assert "99.0" in one["toolchain"] and "99.0" not in one["previous"]["toolchain"]
        assert one["evaluated"] == 5
    assert match(warptune, template) == "exact"
    assert warptune.run("retune", "--stale", template).stdout == "winners: 2 current\n"
    assert warptune.trial_count() == before + 10


@pytest.mark.heavy
def test_the_entrants_are_those_of_the_latest_toolchain(warptune, tmp_path, template):
    def retune(version):
        script = f'[[ $1 == --version ]] && echo "g++ (New) {version}" && exit'
        env = write_compiler(tmp_path, script)
        return warptune.json("retune", "--stale", template, "--budget", 9, env=env)

    write(tmp_path, BEST_AT.format(3), replace={"1, 2, 3": "1, 3"})
    assert outcomes(retune("98.0")) == [("changed", 3)] * 2
    write(tmp_path, BEST_AT.format(3))
    retuned = retune("97.0")
    assert outcomes(retuned) == [("kept", 3)] * 2
    assert [one["evaluated"] for one in retuned["results"]] == [2, 2]


@pytest.mark.parametrize("daemon", [False, True])
def test_results_mark_the_winners_of_an_older_source(warptune, tmp_path, template, daemon):
    def stale(*args):
        return [one["stale"] for one in warptune.json("results", *args)["results"]]

    if daemon:
        warptune.serve()
    assert stale(template) == [False, False] and "stale" not in warptune.run("results").stdout
    write(tmp_path, BEST_AT.format(7))
    warptune.run("tune", template, "--shape", 64, "--budget", 1)
    assert stale(template) == [False, True]
    assert warptune.run("results", template).stdout.count("(stale) only V=9") == 1
    assert stale() == [False, False]  # Nothing says where that template is.


def test_results_mark_by_installed_templates_and_by_toolchain(warptune, tmp_path, template):
    def stale(env):
        return [one["stale"] for one in warptune.json("results", env=env)["results"]]

    newer = write_compiler(tmp_path, '[[ $1 == --version ]] && echo "g++ (New) 99.0" && exit')
    assert stale(newer) == [True, True]
    assert stale(newer | {"WARPTUNE_CPU_THREADS": "77"}) == [False, False]  # another host's
    installed = {"WARPTUNE_TEMPLATES": str(tmp_path)}
    assert stale(installed) == [False, False]
    write(tmp_path, BEST_AT.format(7))
    assert stale(installed) == [True, True]


@pytest.mark.heavy
def test_a_runner_up_can_win_after_an_edit(warptune, tmp_path, template):
    write(tmp_path, BEST_AT.format(7))
    assert outcomes(warptune.json("retune", "--stale", template)) == [("changed", 7)] * 2
    assert match(warptune, template) == "exact"


@pytest.mark.heavy
@pytest.mark.parametrize(
    "body, values", [("if (V == 9) return;", "1, 3, 8, 9"), ("", "1, 3, 8")], ids=["wrong", "gone"]
)
def test_it_searches_if_the_old_winner_is_no_longer_valid(
    warptune, tmp_path, template, body, values
):
    write(tmp_path, body + BEST_AT.format(3), replace={"1, 2, 3": values})
    retuned = warptune.json("retune", "--stale", template, "--budget", 9)
    assert outcomes(retuned) == [("changed", 3)] * 2


@pytest.mark.heavy
def test_without_stale_every_winner_races_again(warptune, tmp_path, template):
    races = "SELECT count(*) FROM facts WHERE kind = 4"
    assert outcomes(warptune.json("retune", template)) == [("kept", 9)] * 2
    assert warptune.sql(races) == [(4,)]

    unnamed = warptune.run("retune")
    assert "give their paths: double" in unnamed.stderr and "no winners" in unnamed.stdout
    assert warptune.json("retune", template, env={"WARPTUNE_CPU_THREADS": "77"})["count"] == 0
    installed = warptune.json("retune", "--dry-run", env={"WARPTUNE_TEMPLATES": str(tmp_path)})
    assert installed["pending"] == 2
    assert "did you mean 'gemm'" in warptune.run("retune", "gem", status=2).stderr


def test_what_cannot_be_raced_is_reported(warptune, tmp_path, template):
    write(tmp_path, "return;", replace={'["f32"]': '["f32"]\nrequires = ["N < 100"]'})
    done = warptune.run("retune", "--stale", template, status=1)
    assert "left out double N=128" in done.stderr and "1 of 1 problems failed" in done.stderr
    assert "winners: 1 failed" in done.stdout
