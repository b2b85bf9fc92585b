"""Importing Triton's *.autotune.json. tests/triton has Triton itself write them."""

import csv
import gzip
import json
import math

import pytest


def entry(kwargs, times, **more):
    usual = {"num_warps": 4, "num_ctas": 1, "num_stages": 3, "maxnreg": None}
    return [{"kwargs": kwargs, **usual, "pre_hook": None, "ir_override": None, **more}, times]


ENTRIES = [
    entry({"BLOCK": 32, "HINT": None}, [0.5, 0.25, 0.75]),
    entry({"BLOCK": 64, "HINT": (1, True)}, 2, maxnreg=128, num_warps=8),
    entry({"BLOCK": 128, "HINT": "ieee"}, [math.inf] * 3),
    entry({"BLOCK": 256, "HINT": None}, [0.125] * 3, ir_override="other.ptx"),
]
TEXT = json.dumps({"key": [500, None, "torch.float16"], "configs_timings": ENTRIES})
COLUMNS = ("BLOCK", "HINT", "num_warps", "maxnreg", "time_ms", "status")
ROWS = {
    ("32", "None", "4", "None", "0.5", "ok"),
    ("64", "(1, True)", "8", "128", "2", "ok"),
    ("128", "ieee", "4", "None", "", "launch_error"),
}


def write(path, text=TEXT):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def exported(warptune, *columns):
    warptune.run("export", warptune.home / "out.csv")
    with open(warptune.home / "out.csv", newline="") as file:
        return {tuple(row[column] for column in columns) for row in csv.DictReader(file)}


@pytest.mark.parametrize(
    ("name", "kernel"),
    [("copy.autotune.json", "copy"), ("copy.autotune.json.gz", "copy"), ("renamed.json", "")],
)
def test_a_file_gives_medians_failures_and_its_kernels_name(warptune, tmp_path, name, kernel):
    assert warptune.json("import", write(tmp_path / name))["added"] == 3
    assert exported(warptune, *COLUMNS) == ROWS
    assert exported(warptune, "wt_template", "wt_problem") == {(kernel, "500, None, torch.float16")}
    assert warptune.json("replay", tmp_path / name, "--budget", 3)["best_time_us"] == 500


def test_a_cut_file_gives_its_whole_records(warptune, tmp_path):
    read = warptune.json("import", write(tmp_path / "cut", TEXT[: TEXT.index("Infinity")]))
    assert (read["records"], read["interrupted"]) == (2, True)


def test_a_folder_gives_its_timings_and_nothing_else(warptune, tmp_path):
    cache = tmp_path / "cache"
    write(cache / "A/copy.json", '{"hash": "0"}')
    write(cache / "A/tmp.pid_7_0/copy.autotune.json", "")
    assert "TRITON_CACHE_AUTOTUNING=1" in warptune.run("import", cache, status=2).stderr
    write(cache / "B/copy.autotune.json")
    write(cache / "B2/copy.autotune.json")
    write(cache / "rank1/C/scale.autotune.json")
    assert [warptune.json("import", cache)["added"] for _ in range(2)] == [6, 0]
    assert exported(warptune, "wt_template") == {("copy",), ("scale",)}


REFUSED = {
    "[0][1][0]: a time must be positive": TEXT.replace("0.5", "-0.5"),
    "[0][1][0]: expected a number, got 'NaN'": TEXT.replace("0.5", "NaN"),
    "[0][1]: expected a time": TEXT.replace("0.5, 0.25, 0.75", ""),
    "[0]: expected a configuration and its times": TEXT.replace(", [0.5, 0.25, 0.75]", ""),
    "[0][0]: 'kwargs' is missing": TEXT.replace("kwargs", "args"),
    "[0][0].kwargs: expected an object": TEXT.replace('{"BLOCK": 32, "HINT": null}', "32"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_in_a_folder_is_named_and_nothing_is_stored(warptune, tmp_path, message):
    write(tmp_path / "cache/A/copy.autotune.json")
    bad = write(tmp_path / "cache/B/scale.autotune.json", REFUSED[message])
    complaint = warptune.run("import", tmp_path / "cache", status=2).stderr
    assert f"{bad}:1: configs_timings{message}" in complaint
    assert warptune.trial_count() == 0
