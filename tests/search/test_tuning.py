"""The search inside real tuning runs. The emulator's times are the same in every run."""

import json
import re
import subprocess

from doubling import SHAPE, write_template
from program import ROOT, Program

EMULATED = {"WARPTUNE_EMULATE": "sm_80"}
SPIN = "for (volatile int i = 0; i < 20 * (abs(A - 5) + abs(B - 2)); i = i + 1) {}"


def write_valley(folder):
    parameters = '{ A = "range(8)", B = "range(8)" }'
    return write_template(folder, SPIN, replace={"{ V = [1, 2, 3] }": parameters})


def trials(warptune):
    """The A and B of each trial, in order. The text format sorts a map by its keys."""
    decode = ["protoc", f"-I{ROOT}/proto", "--decode=warptune.v1.Fact", "warptune/v1/facts.proto"]
    bodies = warptune.sql("SELECT body FROM facts WHERE kind = 1 ORDER BY id")
    texts = [subprocess.check_output(decode, input=body).decode() for (body,) in bodies]
    return [tuple(re.findall(r"int_value: (\d+)", text)) for text in texts]


def test_a_search_starts_from_other_shapes_devices_and_sources(warptune, tmp_path):
    template = write_valley(tmp_path)

    def tune(size, budget, *more, env=EMULATED):
        args = ("--shape", f"N={size}", "--budget", budget, *more)
        result = warptune.json("tune", template, *args, env=env)
        return result["priors"], result["config"]

    best = {"A": 5, "B": 2}
    assert tune(64, 24, "--seed", 1) == (0, best)
    assert tune(128, 2) == (1, best)
    assert tune(64, 2, env={"WARPTUNE_EMULATE": "sm_90a"}) == (1, best)
    assert tune(256, 2, "--no-priors")[0] == 0
    with open(template / "kernel.cu", "a") as source:
        source.write("// edited\n")
    assert tune(64, 2) == (1, best)


def test_a_search_starts_from_an_import_that_is_never_served(warptune, tmp_path):
    template = write_valley(tmp_path)
    rows = [f"{a},{b},{1 + abs(a - 5) + abs(b - 2)}\n" for a in range(8) for b in range(8)]
    (tmp_path / "other.csv").write_text("A,B,time_ms\n" + "".join(rows))
    warptune.run("import", tmp_path / "other.csv")
    found = warptune.json("lookup", template, *SHAPE, env=EMULATED)
    assert (found["match"], found["verified"]) == ("default", False)
    result = warptune.json("tune", template, *SHAPE, "--budget", 2, env=EMULATED)
    assert (result["priors"], result["evaluated"], result["config"]) == (1, 2, {"A": 5, "B": 2})


def test_of_many_imports_the_kernels_own_and_nearest_leads(warptune, tmp_path):
    def write(place, kernel, size, best):
        configs = [{"A": a, "B": b} for a, b in [best, (0, 7), (7, 0), (6, 6)]]
        timings = [[{"kwargs": config}, [1 + rank]] for rank, config in enumerate(configs)]
        file = tmp_path / "cache" / place / f"{kernel}.autotune.json"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps({"key": [size, "torch.float32"], "configs_timings": timings}))

    write("A", "double", 2, (1, 1))
    write("B", "double", 80, (5, 2))
    write("C", "double", 4096, (2, 2))
    for other in range(40):
        write(f"D{other}", f"other{other}", 64, (3, 3))
    warptune.run("import", tmp_path / "cache")
    result = warptune.json("tune", write_valley(tmp_path), *SHAPE, "--budget", 2, env=EMULATED)
    assert (result["evaluated"], result["config"]) == (2, {"A": 5, "B": 2})


def test_a_seed_repeats_the_trials(warptune, tmp_path):
    template = write_valley(tmp_path)
    runs = []
    (tmp_path / "second").mkdir()
    for program in (warptune, Program(tmp_path / "second")):
        program.run("tune", template, *SHAPE, "--budget", 14, "--seed", 3, env=EMULATED)
        runs.append(trials(program))
    assert runs[0] == runs[1]
    assert len(set(runs[0])) == 14


def test_a_trillion_points_tune_in_little_memory(warptune, tmp_path):
    parameters = "{ " + ", ".join(f'P{i} = "range(10)"' for i in range(12)) + " }"
    more = 'constraints = ["P0 + P1 < 15"]\n'
    template = write_template(tmp_path, replace={"{ V = [1, 2, 3] }": parameters}, more=more)
    args = ("tune", template, *SHAPE, "--device", "cpu")
    assert warptune.peak_memory_kb(*args, "--budget", 12) < 500_000
    assert warptune.trial_count() == 12
    assert "too large" in warptune.run(*args, "--strategy", "exhaustive", status=2).stderr


def test_the_compilers_report_rules_a_variant_out(warptune, tmp_path):
    body = "__shared__ volatile char fixed[V * 4096]; fixed[n] = 1; if (!fixed[n]) return;"
    more = 'shared_bytes = "device.shared_bytes - 8192"\n'
    template = write_template(tmp_path, body, more=more)
    checked = warptune.json("check", template, *SHAPE, "--arch", "sm_80", status=1)
    (finding,) = checked["findings"]
    assert finding["config"] == {"V": 3}
    assert "12288 bytes of static" in finding["message"]
