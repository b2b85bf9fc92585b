"""Progress, the stored trials as rows, and what a notebook shows."""

import json
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from doubling import write_compiler, write_template
from program import BUILD, Program

import warptune

SECOND_DOES_NOTHING = "if (V == 2) return;"


@pytest.fixture
def template(tmp_path):
    return write_template(tmp_path, SECOND_DOES_NOTHING, replace={'"double"': f'"{tmp_path.name}"'})


@pytest.fixture
def slow_host(tmp_path):
    """The environment of a daemon whose searches last long enough to show their progress."""
    server = Program(tmp_path)
    address = server.serve(env=write_compiler(tmp_path, "is_variant 3 && sleep 3")).address
    yield {"WARPTUNE_ADDRESS": address, "WARPTUNE_PROGRESS": ""}
    server.close()


def test_a_long_search_shows_its_progress_on_standard_error(template, slow_host, python):
    script = f"import warptune; warptune.tune({str(template)!r}, {{'N': 64}})"
    stdout, stderr = python.start(script, **slow_host).communicate()
    assert stdout == "" and re.match(r"tuning double \[\d+ s\]: ", stderr), stderr


def test_progress_can_be_turned_off(template, slow_host, python):
    script = f"import warptune; warptune.tune({str(template)!r}, {{'N': 64}})"
    assert python.start(script, **slow_host | {"WARPTUNE_PROGRESS": "0"}).communicate() == ("", "")


def test_each_trial_is_a_row(template):
    assert warptune.results(template) == []
    tuned = {size: warptune.tune(template, {"N": size}, budget=3) for size in (32, 64)}
    rows = warptune.results(template)
    assert sorted((row["N"], row["V"]) for row in rows) == [
        (n, v) for n in tuned for v in (1, 2, 3)
    ]
    for row in rows:
        assert row["failure"] == ("incomplete_output" if row["V"] == 2 else None)
        assert (row["time_us"] is None) == (row["V"] == 2)
        assert row["winner"] == (row["V"] == tuned[row["N"]].config["V"])
        assert row["race_us"] == (tuned[row["N"]].time_us if row["winner"] else None)
    assert warptune.results(rows[0]["template"]) == rows
    assert all(row in warptune.results() for row in rows)


def test_the_trials_of_an_older_source_are_stale(template):
    warptune.tune(template, {"N": 32}, budget=1)
    with open(template / "kernel.cu", "a") as source:
        source.write("// changed")
    warptune.tune(template, {"N": 64}, budget=1)
    assert {(row["N"], row["stale"]) for row in warptune.results(template)} == {
        (32, True),
        (64, False),
    }


def test_an_unknown_name_is_no_empty_table():
    with pytest.raises(warptune.InvalidInput, match="nothing is called 'gemn'"):
        warptune.results("gemn")


def test_a_parameter_cannot_hide_a_column():
    @warptune.autotune(space={"kernel": [3, 5]}, key=lambda n: {"tag": n}, name="columns")
    def blur(n, *, kernel):
        return n

    blur(7)
    assert {(row["tag_"], row["kernel_"]) for row in warptune.results("columns")} == {
        (7, 3),
        (7, 5),
    }


def test_a_users_text_stays_text_in_html():
    @warptune.autotune(space={"style": ["<b>&", "</table>"]}, name="markup")
    def shout(*, style):
        return 1

    page = ElementTree.fromstring(shout.tune()._repr_html_())
    assert page.find(".//b") is None
    assert sum("<b>&" in title.text for title in page.iter("title")) == 1


@pytest.mark.heavy
def test_in_a_notebook(template, slow_host, tmp_path):
    cells = [
        f"import pandas, warptune; warptune.tune({str(template)!r}, {{'N': 64}})",
        "pandas.DataFrame(warptune.results()).dropna(subset='time_us').V.sort_values().tolist()",
    ]
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {}}
    file = tmp_path / "tuning.ipynb"
    file.write_text(json.dumps(notebook | {"cells": [blank | {"source": one} for one in cells]}))
    subprocess.run(
        [sys.executable, "-c", "from nbclient.cli import main; main()", "--inplace", file],
        env=os.environ | slow_host | {"PYTHONPATH": str(BUILD / "python"), "HOME": str(tmp_path)},
        check=True,
    )
    (*progress, tuned), [listed] = (one["outputs"] for one in json.loads(file.read_text())["cells"])
    assert "\rtuning double" in "".join("".join(one["text"]) for one in progress)
    page = ElementTree.fromstring("".join(tuned["data"]["text/html"]))
    assert {row[0].text: row[1].text for row in page.iter("tr")}[
        "failures"
    ] == "1 incomplete_output"
    assert len(page.findall("svg/circle")) == 3
    assert listed["data"]["text/plain"] == ["[1, 3]"]
