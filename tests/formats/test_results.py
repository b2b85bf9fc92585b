"""Importing, exporting and replaying files of results."""

import csv
import gzip
import importlib.metadata
import json
import resource

import pytest

TABLE = "tile,order,time_ms,status\n8,rows,1.5,ok\n16,rows,0.25,ok\n32,cols,,compile_error\n"
ROWS = [
    ("8", "rows", "1.5", "ok"),
    ("16", "rows", "0.25", "ok"),
    ("32", "cols", "", "compile_error"),
]
CONFIGS = [{"tile": int(tile), "order": order} for tile, order, *_ in ROWS]


def cache(failure):
    head = {"device_name": "", "kernel_name": "blur", "problem_size": [64, 64]}
    head["tune_params_keys"] = ["tile", "order"]
    entries = zip(CONFIGS, [{"time": 1.5}, {"time": 0.25}, failure], strict=True)
    lines = [f'"{c["tile"]},{c["order"]}": {json.dumps(c | e)}' for c, e in entries]
    return json.dumps(head)[:-1] + ',\n"cache": {\n' + ",\n".join(lines) + "}\n}"


def t4(name, unit, scale, **more):
    values = [1.5 * scale, 0.25 * scale, "CompilationFailedConfig"]
    results = [
        {
            "configuration": config,
            "times": {},
            "invalidity": "compile" if isinstance(value, str) else "correct",
            "correctness": 0,
            "measurements": [{"name": name, "value": value, "unit": unit}],
        }
        for config, value in zip(CONFIGS, values, strict=True)
    ]
    return json.dumps({**more, "results": results}, indent=1)


def ktt(unit, scale):
    outcomes = [("Ok", 1.5 * scale), ("Ok", 0.25 * scale), ("CompilationFailed", 0)]
    results = [
        {
            "KernelName": "blur_kernel",
            "Status": status,
            "TotalDuration": duration,
            "CompilationOverhead": 840 * scale,
            "ComputationResults": [{"KernelFunction": "first", "Duration": duration / 2}] * 2,
            "Configuration": [{"Name": name, "Value": value} for name, value in config.items()],
        }
        for config, (status, duration) in zip(CONFIGS, outcomes, strict=True)
    ]
    metadata = {"Device": "Some GPU", "TimeUnit": unit}
    return json.dumps({"Metadata": metadata, "Results": results}, indent=1)


KTT = ktt("Microseconds", 1000)
CACHE = cache({"time": "CompilationFailedConfig"})
T4 = t4("time", "", 1, metadata={"timeunit": "miliseconds"})
SAME = {
    "csv": TABLE,
    "csv from Windows": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "csv with decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "csv in UTF-16": TABLE.replace(",", "\t").encode("utf-16"),
    "csv in big-endian UTF-16, with half a character": ("\ufeffBlur \ud83d\n" + TABLE).encode(
        "utf-16-be", "surrogatepass"
    ),
    "csv in two gzip members": gzip.compress(TABLE[:30].encode())
    + gzip.compress(TABLE[30:].encode()),
    "csv under a title that names a column": "Best time_ms\n" + TABLE,
    "csv under a title": 'Blur, "tuned\n\n' + TABLE + ",,,\n",
    "csv with parameters last": "status,tile,time_ms,order\nok,8,1.5,rows\nok,16,0.25,rows\n"
    "compile_error,32,,cols\n",
    "csv from pandas": ",tile,order,time_ms,status\n4,8,rows,1.5,ok\n0,16,rows,0.25,ok\n"
    "9,32,cols,,compile_error\nbest,16,rows,0.25,ok\n",
    "csv from pandas twice": ",Unnamed: 0,tile,order,time_ms,status\n0,0,8,rows,1.5,ok\n"
    "1,1,16,rows,0.25,ok\n2,2,32,cols,,compile_error\n",
    "csv with summaries": TABLE + "Total,,1.75,\nMean:,,0.875,\n",
    "cache": CACHE,
    "cache of a rate": CACHE.replace("{", '{"objective": "GFLOP/s", ', 1),
    "cache with __error__": cache({"__error__": "CompilationFailedConfig"}),
    "cache interrupted": CACHE[:-3] + ",",
    "cache cut in a record": CACHE[:-3] + ',\n"64,rows": {"tile": 64, "order": "rows", "time": 1',
    "cache gzipped": gzip.compress(CACHE.encode()),
    "cache gzipped and cut": gzip.compress(CACHE.encode())[:-8],
    "t4": T4,
    "t4 of two objectives": T4.replace('"times"', '"objectives": ["energy", "Time"], "times"'),
    "t4 from KTT": t4("TotalDuration", "us", 1000),
    "t4 from KTT, with numbers as text": T4.replace('"tile": 8', '"tile": "8"'),
    "ktt": KTT,
    "ktt in seconds": ktt("Seconds", 0.001),
    "ktt cut in a record": KTT[: KTT.rindex("]")] + ', {"Status": "Ok", "TotalDuration": 1',
}
REFUSED = {
    "is empty": " \n",
    "holds no results": "tile,time_ms\n",
    "no CSV header": "tile,time_us\n1,2\n",
    ":3: time_ms: expected a plain number": TABLE.replace("0.25", "0.25 ms"),
    ":2: time_ms: the comma in '1,500'": TABLE.replace("1.5", '"1,500"'),
    ":1: GFLOP/s: does not look like a parameter": TABLE.replace("status", "GFLOP/s"),
    ":1: Remarks: does not look like": TABLE.replace("status", "Remarks"),
    ":2: rate: does not look like": "tile,time_ms,rate\n8,1,0.5\n",
    ":3: why: does not look like": "tile,time_ms,why\n8,1,slow\n9,2,too slow\n",
    ":3: the row has 2 cells": "time_ms,tile,order\n1,8,rows\n2,16\n",
    "inside another heading's quotes": '"tile,time_ms"\n1\n',
    "a decimal comma needs quotes": TABLE.replace("1.5", "1,5"),
    ":2: time_ms: a time must be positive": TABLE.replace("1.5", "-1.5"),
    "did you mean 'compile_error'": TABLE.replace("compile_error", "compile_eror"),
    "objectives[0]: the objective is 'score'": T4.replace(
        '"times": {}', '"objectives": ["score"], "times": {"runtimes": [1]}'
    ),
    "objective: the objective is 'energy'": CACHE.replace("{", '{"objective": "energy", ', 1),
    ":2: cell 2 has no heading": "tile,,time_ms\n8,1,2\n",
    "the time has no unit": t4("time", "", 1),
    "no measurement named 'time'": t4("energy", "J", 1),
    "results[0].invalidity: unknown value": T4.replace('"correct"', '"fine"'),
    ":3: expected ',' or '}'": CACHE.replace('"time": 1.5', '"time": 1.5 ms'),
    "Results[0].Status: unknown status 'Fine'": KTT.replace('"Ok"', '"Fine"'),
    "Metadata: 'TimeUnit' is missing": KTT.replace("TimeUnit", "Unit"),
    "Configuration[1].Name: tile is given twice": KTT.replace('"order"', '"tile"'),
    "is XML": "<?xml version='1.0'?><Metadata/>",
    "nested too deeply": "[" * 100_000,
    "gzip data is damaged": gzip.compress(TABLE.encode()) + b"64,rows,2,ok\n",
    "damaged": gzip.compress(CACHE.encode())[:-8] + bytes(8),
}


def write(folder, contents):
    (folder / "file").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return folder / "file"


def exported(warptune, folder):
    warptune.run("export", folder / "out.csv")
    with open(folder / "out.csv", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_the_same(warptune, tmp_path, form):
    file = write(tmp_path, SAME[form])
    first, again = warptune.json("import", file), warptune.json("import", file)
    assert (first["records"], first["added"], again["added"]) == (3, 3, 0)
    assert first["interrupted"] == ("cut" in form or "interrupted" in form)
    rows = exported(warptune, tmp_path)
    assert [(row["tile"], row["order"], row["time_ms"], row["status"]) for row in rows] == ROWS
    assert warptune.json("replay", file, "--budget", 3)["best_time_us"] == 250
    assert warptune.json("results")["results"] == []


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_names_its_fault_and_stores_nothing(warptune, tmp_path, message):
    assert message in warptune.run("import", write(tmp_path, REFUSED[message]), status=2).stderr
    assert warptune.trial_count() == 0


@pytest.mark.parametrize("escaped", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_names_keep_their_characters(warptune, tmp_path, escaped, encoding):
    name = 'é "中" 😀'
    text = CACHE.replace('"blur"', json.dumps(name, ensure_ascii=escaped))
    warptune.run("import", write(tmp_path, text.encode(encoding)))
    assert exported(warptune, tmp_path)[0]["wt_template"] == name


def test_a_grown_file_adds_only_its_new_records(warptune, tmp_path):
    assert warptune.json("import", write(tmp_path, CACHE[: CACHE.index('"32')]))["added"] == 2
    assert warptune.json("import", write(tmp_path, CACHE))["added"] == 1


@pytest.mark.parametrize("name", ["out.json", "out.json.gz", "all.csv"])
def test_an_export_reads_back(warptune, tmp_path, name):
    warptune.run("import", write(tmp_path, CACHE))
    warptune.run("import", write(tmp_path, TABLE.replace("1.5", "9")))
    before = exported(warptune, tmp_path)
    assert warptune.json("export", tmp_path / name)["records"] == 6
    warptune.env["WARPTUNE_HOME"] = str(tmp_path / "other")
    assert warptune.json("import", tmp_path / name)["added"] == 6
    assert exported(warptune, tmp_path) == before


@pytest.mark.parametrize(
    ("status", "failure"),
    [("ValidationFailed", "wrong_result"), ("DeviceLimitsExceeded", "launch_error")],
)
def test_ktts_results_keep_their_subject_and_failures(warptune, tmp_path, status, failure):
    warptune.run("import", write(tmp_path, KTT.replace("CompilationFailed", status)))
    row = exported(warptune, tmp_path)[2]
    got = [row[column] for column in ("wt_template", "wt_device", "status", "compile_ms")]
    assert got == ["blur_kernel", "Some GPU", failure, "840"]


@pytest.mark.parametrize("name", ["out.json", "all.csv"])
def test_each_kind_of_failure_reads_back(warptune, tmp_path, name):
    kinds = ["exception", "crash", "timeout", "compile_timeout", "out_of_bounds", "wrong_result"]
    rows = "".join(f"{tile},,{kind}\n" for tile, kind in enumerate(kinds))
    warptune.run("import", write(tmp_path, "tile,time_ms,status\n" + rows))
    warptune.run("export", tmp_path / name)
    warptune.env["WARPTUNE_HOME"] = str(tmp_path / "other")
    warptune.run("import", tmp_path / name)
    assert [row["status"] for row in exported(warptune, tmp_path)] == kinds


def test_a_home_gains_nothing_from_its_own_export(warptune, tmp_path):
    warptune.run("init", tmp_path / "squares")
    warptune.run("tune", tmp_path / "squares", "--shape", 64, "--device", "cpu", "--budget", 2)
    warptune.run("import", write(tmp_path, TABLE))
    # It names no subject either, and shares two rows, but is another run.
    assert warptune.json("import", write(tmp_path, TABLE.replace("1.5", "9")))["added"] == 3
    for name in ("own.csv", "own.json"):
        assert warptune.json("export", tmp_path / name)["records"] == 8
        assert warptune.json("import", tmp_path / name)["added"] == 0


@pytest.mark.heavy
def test_importing_and_exporting_take_linear_time(warptune, tmp_path):
    def cpu_s(*args):
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        warptune.run(*args)
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before

    def costs(count):
        warptune.env["WARPTUNE_HOME"] = str(tmp_path / str(count))
        rows = "".join(f"8,1,{size:0200}\n" for size in range(count))
        file = write(tmp_path, "tile,time_ms,wt_problem\n" + rows)
        return cpu_s("import", file), cpu_s("export", tmp_path / "out.csv")

    for small_s, large_s in zip(costs(2_000), costs(16_000), strict=True):
        assert large_s < 16 * max(small_s, 0.02)


@pytest.mark.heavy
def test_t4_passes_the_schema_that_kernel_tuner_ships(warptune, tmp_path):
    warptune.run("import", write(tmp_path, CACHE))
    warptune.run("export", tmp_path / "out", "--format", "t4")
    jsonschema = importlib.import_module("jsonschema")
    package = importlib.metadata.distribution("kernel_tuner")
    schema = package.locate_file("kernel_tuner/schema/T4/1.0.0/results-schema.json").read_text()
    document = json.loads((tmp_path / "out").read_text())
    jsonschema.validate(document, json.loads(schema))
    assert [result["configuration"] for result in document["results"]] == CONFIGS


def test_csv_holds_no_formula(warptune, tmp_path):
    hostile = CACHE.replace("blur", "=1+1").replace("rows", "@x;-2").replace("order", "+order")
    warptune.run("import", write(tmp_path, hostile.replace('"tile": 8', '"tile": -8')))
    row = exported(warptune, tmp_path)[0]
    assert (row["wt_template"], row["'+order"], row["tile"]) == ("'=1+1", "'@x;'-2", "-8")
