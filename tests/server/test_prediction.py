"""Lookups, searches, sweeps and reports that draw on a model of the tuned problems."""

import shutil
import sys

import pytest
from doubling import LIBC, write_template
from program import BUILD, ROOT, Program, wait_until

sys.path.insert(0, str(ROOT / "tests/pages"))
from homes import Story, add, write  # noqa: E402

pytestmark = pytest.mark.heavy

# Odd sizes like one configuration, and even ones another. Each size lies between two of the other
# sort, so the nearest winner is always the wrong one.
KERNEL = "if (V != (n % 2 ? 2 : 3)) usleep(1000); if (V == 2 && n == 77) return;"
TUNED = [2**k + 1 + k % 2 for k in range(3, 17)]
ODD, EVEN = 2**9 + 5, 2**10 + 6  # beside an even and an odd one that are tuned
CPU = ("--device", "cpu")


def write_sweep(template, sizes):
    path = template.parent / "sweep.toml"
    path.write_text(f'template = "double"\ngrid = {{ N = {sizes} }}')
    return path


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    program, template = Program(folder), write_template(folder, KERNEL, top=LIBC)
    program.run("sweep", write_sweep(template, TUNED), *CPU)
    program.run("export", folder / "all.wt")
    return folder


@pytest.fixture
def template(tuned, tmp_path):
    return write_template(tmp_path, KERNEL, top=LIBC)


@pytest.fixture
def home(warptune, tuned):
    """As the sweep has left it."""
    shutil.copytree(tuned / "home", warptune.home)
    return warptune


def answer(program, template, size):
    found = program.json("lookup", template, "--shape", size, *CPU)
    return found["match"], found["predicted"], found["config"]["V"]


def test_an_untuned_shape_gets_the_models_choice(home, template):
    assert answer(home, template, ODD) == ("nearest", True, 2)
    assert answer(home, template, EVEN) == ("nearest", True, 3)
    assert answer(home, template, TUNED[1]) == ("exact", False, 2)
    assert "predicted by a model" in home.run("lookup", template, "--shape", ODD, *CPU).stdout
    assert len(home.json("misses")["misses"]) == 2

    explained = home.json("explain", template, "--shape", ODD, *CPU)
    model, (chosen, *others) = explained["model"], explained["candidates"]
    assert (model["problems"], model["held_out"], model["in_use"]) == (14, 14, True)
    assert model["nearest_fraction"] < 0.5 < model["model_fraction"]
    assert (chosen["verdict"], chosen["predicted"], chosen["config"]) == ("chosen", True, {"V": 2})
    nearest = next(one for one in others if one["tuned_for"])
    assert (nearest["reason"], nearest["config"]) == ("the model prefers another", {"V": 3})


def test_a_prediction_has_to_be_legal_and_never_wrong(home, template, tmp_path):
    constrained = {"grid = [1]": 'grid = [1]\nconstraints = ["V != 2 or N < 500"]'}
    write_template(tmp_path, KERNEL, top=LIBC, replace=constrained)
    assert answer(home, template, ODD)[2] != 2 == answer(home, template, 131)[2]
    assert home.json("tune", template, "--shape", 77, *CPU)["failures"] == {"incomplete_output": 1}
    assert answer(home, template, 131)[2] != 2


def test_a_choice_that_is_built_goes_before_one_that_is_barely_faster(warptune, tmp_path):
    template = write_template(tmp_path, replace={"[1, 2, 3]": "[1, 2, 3, 4]"})
    about = warptune.json("explain", template, "--shape", ODD, *CPU)
    kernel, story = {"kernel": "only", "key": about["kernels"][0]["key"]}, Story(1)
    for size in TUNED:
        times = {1: 300, 2: 100, 3: 300, 4: 100.5} if size % 2 else {1: 300, 2: 300, 3: 100, 4: 300}
        problem = {"shape": {"N": size}, "dtype": "f32", "cache": "WARM", "alignment": 16}
        context = {name: about[name] for name in ("device_key", "toolchain")}
        trials = [story.timed(time_us, **kernel, V=value) for value, time_us in times.items()]
        add(warptune, (context | {"template_name": "double", "problem": problem}, *trials))
    assert warptune.json("explain", template, "--shape", ODD, *CPU)["config"] == {"V": 2}
    for value, served in ((3, 2), (4, 4)):
        warptune.run("compile", template, "--shape", ODD, *CPU, "--config", f"V={value}")
        assert answer(warptune, template, ODD) == ("default", True, served)


def test_a_daemon_fits_in_the_background_and_gets_the_same_model(warptune, tuned, template):
    warptune.serve()
    assert answer(warptune, template, ODD) == ("default", False, 1)
    warptune.run("import", tuned / "all.wt")
    wait_until(lambda: answer(warptune, template, ODD) == ("nearest", True, 2))
    problem = "explain", template, "--shape", ODD, *CPU
    assert warptune.json(*problem)["model"] == Program(tuned).json(*problem)["model"]


def test_a_lookup_never_waits_for_a_model_that_is_lost_or_damaged(home, template):
    (file,) = (home.home / "models").iterdir()
    whole = file.read_bytes()
    for damaged in (b"", whole[:-1], whole[:900] + bytes(100) + whole[1000:]):
        file.write_bytes(damaged)
        assert answer(home, template, ODD) == ("nearest", False, 3)
        assert answer(home, template, ODD) == ("nearest", True, 2)


def test_a_model_goes_with_the_facts_of_a_revoked_node(warptune, tuned, template):
    warptune.run("import", tuned / "all.wt")
    assert warptune.json("explain", template, "--shape", ODD, *CPU)["predicted"]
    ((origin,),) = Program(tuned).sql("SELECT origin FROM node")
    warptune.run("revoke", origin)
    assert answer(warptune, template, ODD) == ("default", False, 1)


def test_a_search_opens_with_the_first_choice(home, template):
    flags = "tune", template, *CPU, "--budget", 2
    advised = home.json(*flags, "--shape", ODD)
    assert advised["advised"] and advised["config"] == {"V": 2}
    assert not home.json(*flags, "--shape", EVEN, "--no-priors")["advised"]


def test_clients_and_snapshots_get_the_prediction(home, template, tmp_path):
    home.run("lookup", template, "--shape", ODD, *CPU)
    home.run("snapshot", tmp_path / "pinned")
    script = f"""if True:
        import numpy, warptune
        kernel, x = warptune.kernel("{template}"), numpy.ones({ODD}, "f4")
        choice = kernel.prepare(x)
        print(choice.match, choice.predicted, choice.config["V"], kernel(x).sum() / len(x))"""
    python = Program(tmp_path, sys.executable)
    for settings in ({"WARPTUNE_SNAPSHOT": str(tmp_path / "pinned")}, {}):
        done = python.run("-c", script, env={"PYTHONPATH": str(BUILD / "python"), **settings})
        assert done.stdout.split() == ["nearest", "True", "2", "2.0"]


def test_the_report_shows_the_model_and_ranks_misses_by_their_value(home, template):
    for size in (11, 11, 11, 3_000_001):
        home.run("lookup", template, "--shape", size, *CPU)
    status = write(home).data["status"]
    (model,) = status["models"]
    assert model["in_use"] and model["model_fraction"] > model["nearest_fraction"]
    far, near = status["misses"]["rows"]
    assert (far["count"], near["count"]) == (1, 3)
    assert far["gain"] > near["gain"] > 0 and far["saving_us"] > near["saving_us"] > 0


def test_a_total_goes_where_the_least_is_known(home, template):
    beside, far = [size + 2 for size in TUNED[6:]], 3_000_000
    before = home.trial_count()
    report = home.json("sweep", write_sweep(template, [*beside, far]), *CPU, "--total-budget", 3)
    assert home.trial_count() - before == 3
    assert [one["shape"] for one in report["results"] if one["status"] == "tuned"] == [{"N": far}]
    assert report["pending"] == len(beside) and report["estimate_s"] < 10


def test_misses_can_be_chosen_by_their_templates_path(home, template):
    home.run("lookup", template, "--shape", 3_000_000, *CPU)
    assert home.json("sweep", "--misses", "--template", template, "--dry-run", *CPU)["count"] == 1


def test_totals_end_a_sweep_and_so_does_having_tried_all(home, template):
    sweep = "sweep", write_sweep(template, list(range(100, 3000, 10))), *CPU
    timed = home.json(*sweep, "--total-time", "1s")
    assert timed["tuned"] > 0 and timed["pending"] > 0
    assert (
        home.json("sweep", write_sweep(template, [5, 6]), *CPU, "--total-budget", 99)["tuned"] == 2
    )
    assert "--retune" in home.run(*sweep, "--total-budget", 9, "--retune", status=2).stderr
