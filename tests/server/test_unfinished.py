"""A search that stopped early is continued by whoever has more to give it, but not for ever."""

import pytest
from doubling import SHAPE, write_template
from fleet.facts import read_export, write_export
from program import Program, wait_until

CPU = ("--device", "cpu")


def another_node(tmp_path):
    (tmp_path / "other").mkdir()
    return Program(tmp_path / "other")


def tune(program, template, *flags):
    return program.json("tune", template, *SHAPE, *CPU, *flags)


def sweep(program, template, *flags):
    shapes = template.with_name("shapes.csv")
    shapes.write_text(f"template,N\n{template},64\n")
    [result] = program.json("sweep", shapes, *CPU, *flags)["results"]
    return result["status"]


def is_missed(program, template):
    program.run("lookup", template, *SHAPE, *CPU)
    return bool(program.json("misses")["misses"])


def test_a_sweep_continues_a_search_that_has_had_less(warptune, tmp_path):
    template = write_template(tmp_path)
    assert tune(warptune, template, "--budget", 1)["unfinished"]
    assert sweep(warptune, template, "--budget", 1) == "known"
    assert [sweep(warptune, template, "--budget", 2) for _ in range(2)] == ["tuned", "known"]
    assert is_missed(warptune, template)
    assert warptune.json("sweep", "--misses", *CPU, "--dry-run")["pending"] == 1
    assert sweep(warptune, template) == "tuned"
    assert sweep(warptune, template, "--time", "1h") == "known"
    assert warptune.trial_count() == 3 and not is_missed(warptune, template)


def test_a_manifest_says_how_much_search_is_usual(warptune, tmp_path):
    template = write_template(tmp_path, more="[search]\nbudget = 1\n")
    assert not tune(warptune, template)["unfinished"]
    assert sweep(warptune, template) == "known" and not is_missed(warptune, template)
    assert sweep(warptune, template, "--budget", 2, "--dry-run") == "pending"


def test_a_search_crosses_the_fleet_and_speaks_only_for_its_own_space(warptune, tmp_path):
    template = write_template(tmp_path, replace={"1, 2, 3": "1"})
    other = another_node(tmp_path)
    tune(other, template)
    other.run("export", tmp_path / "other.wt")
    warptune.run("import", tmp_path / "other.wt")
    assert sweep(warptune, template) == "known"
    write_template(tmp_path)
    assert sweep(warptune, template, "--dry-run") == "pending"


def test_racing_again_keeps_how_far_the_search_got(warptune, tmp_path):
    template = write_template(tmp_path, replace={"1, 2, 3": "1"})
    tune(warptune, template)
    write_template(tmp_path, "// edited", replace={"1, 2, 3": "1"})
    warptune.run("retune", template, *CPU)
    assert sweep(warptune, template) == "known"


def test_the_background_continues_a_search_that_is_in_use(warptune, tmp_path):
    template = write_template(tmp_path)
    tune(warptune, template, "--budget", 1)
    warptune.serve("--misses", "always")
    wait_until(lambda: not is_missed(warptune, template))
    assert warptune.trial_count() == 3


@pytest.mark.parametrize(("entrants", "status"), [(1, "pending"), (4, "known")])
def test_a_race_without_its_search_is_judged_by_its_entrants(warptune, tmp_path, entrants, status):
    template = write_template(tmp_path, replace={"1, 2, 3": "1, 2, 3, 4, 5"})
    other = another_node(tmp_path)
    tune(other, template, "--budget", 1)
    other.run("export", tmp_path / "new.wt")
    where, fact = next(
        each for each in read_export(tmp_path / "new.wt") if each[1].HasField("race")
    )
    fact.race.ClearField("search")
    for value in range(2, entrants + 1):
        fact.race.entrants.append(fact.race.entrants[0])
        fact.race.entrants[-1].candidate.config["V"].int_value = value
    warptune.run("import", write_export(tmp_path / "old.wt", (where, fact)))
    assert sweep(warptune, template, "--dry-run") == status
