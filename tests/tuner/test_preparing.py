"""Steps that prepare an unchanging input, and options that are listed only once they are set."""

import shutil

import pytest
from program import ROOT

REVERSED = ROOT / "tests/data/reversed"
ON_CPU = ("--shape", "N=75", "--device", "cpu")
CONSTANT = ("--option", "constant")


def edited(folder, file, old, new):
    copy = shutil.copytree(REVERSED, folder / "reversed")
    text = (copy / file).read_text()
    assert old in text
    (copy / file).write_text(text.replace(old, new, 1))
    return copy


def test_the_preparation_is_timed_only_if_its_input_may_change(warptune):
    """The emulator's times count instructions."""
    tune = ("tune", REVERSED, "--shape", "N=75", "--device", "cuda:0", "--budget", 1)
    each_time, once = (
        warptune.json(*tune, *option, env={"WARPTUNE_EMULATE": "sm_80"})
        for option in ((), CONSTANT)
    )
    assert once["verified"] and each_time["verified"]
    assert once["time_us"] < 0.75 * each_time["time_us"]


@pytest.mark.parametrize(
    ("old", "new", "failure"),
    [
        ("y[i] = sums[i];", "y[i] = sums[i], turned[i] = 0;", "wrong_result"),
        ("if (i < n) turned", "if (i < n - 1) turned", None),
        ("if (i < n) turned[i]", "if (i < n) turned[n] = turned[i]", "out_of_bounds"),
    ],
)
def test_mistakes_with_what_is_prepared_are_found(warptune, tmp_path, old, new, failure):
    template = edited(tmp_path, "kernels.cu", old, new)
    found = warptune.json("check", template, *ON_CPU, *CONSTANT, "--budget", 1, status=1)
    assert found["failures"] and failure in (None, *found["failures"])


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('["turned", "w",', '["turned", "sums",', "and not 'sums'"),
        ("prepares = true\n", "", "no step has `prepares = true`"),
        ("prepared = true", "prepared = true, zeroed = true", "excludes 'zeroed'"),
        ("prepared_by = []", 'prepared_by = ["BLOCKS"]', "BLOCK"),
        (
            "[[kernel.step]]",
            '[[kernel.step]]\nentry = "add"\ngrid = [1]\n[[kernel.step]]',
            "before",
        ),
    ],
)
def test_a_manifest_that_cannot_be_kept_to_is_refused(warptune, tmp_path, old, new, complaint):
    template = edited(tmp_path, "template.toml", old, new)
    assert complaint in warptune.run("space", template, *ON_CPU, status=2).stderr


def test_adding_an_implicit_option_leaves_the_problems_as_they_were(warptune, tmp_path):
    added = '{ name = "constant", implicit = true }'
    template = edited(tmp_path, "template.toml", added, added + ', { name = "b", implicit = true }')
    warptune.run("tune", REVERSED, *ON_CPU, "--budget", 1)
    for options in ((), ("--option", "b=false")):
        found = warptune.json("lookup", template, *ON_CPU, *options)
        assert (found["match"], found["options"]) == ("exact", {})
    found = warptune.json("lookup", template, *ON_CPU, "--option", "b")
    assert found["match"] != "exact" and found["options"] == {"b": True}
