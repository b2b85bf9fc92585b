"""T1 files, written with the quirks of real ones."""

import copy
import json

import pytest

DEVICES = {"cpu": {}, "cuda:0": {"WARPTUNE_EMULATE": "sm_80"}}

# Not extern "C". A tile of 3 is wrong, and zeros in `weights` would hide that.
SOURCE = """
__constant__ float weights[4];
static_assert(kernel_tuner == 1 && block_size_y == 1 && SCALE == 2, "");
static_assert(grid_size_x == (100 + block_size_x * tile - 1) / (block_size_x * tile), "");
__global__ void blur(float* out, const float* in, const float*, int n) {
  const int first = (blockIdx.x * block_size_x + threadIdx.x) * tile;
  for (int i = first; i < first + tile && i < n; ++i) {
#pragma unroll loop_unroll_factor_w
    for (int w = 0; w < 4; ++w) out[i] += in[i + w] * weights[tile == 3 ? 0 : w];
  }
}
"""

VECTOR = {"Type": "float", "MemoryType": "Vector", "AccessType": "ReadOnly", "FillType": "Random"}
OUTPUT = VECTOR | {"AccessType": "WriteOnly", "FillType": "Constant", "FillValue": 0, "Output": 1}
KERNEL_TUNER = {
    "ConfigurationSpace": {
        "TuningParameters": [
            {"Name": "block_size_x", "Type": "int", "Values": ["32", 64], "Default": [32]},
            {"Name": "tile", "Type": "int", "Values": "[1] + list(range(3, 4))", "Default": 7},
            {"Name": "width", "Type": "int", "Values": "[4]"},
            {"Name": "loop_unroll_factor_w", "Type": "int", "Values": "[2*i for i in range(2)]"},
        ],
        "Conditions": [{"Expression": "1 <= block_size_x / 32 * tile < 6", "Parameters": []}],
    },
    "KernelSpecification": {
        "Language": "CUDA",
        "KernelName": "blur",
        "KernelFile": "blur.cu",
        "CompilerOptions": ["-std=c++11", "", "-DSCALE=2"],
        "GlobalSize": {"X": "1"},
        "LocalSize": {"X": "unknown"},
        "ProblemSize": [100],
        "GridDivX": ["block_size_x", "tile"],
        "SharedMemory": None,
        "Arguments": [
            OUTPUT | {"Name": "out", "Size": "ProblemSize[0]"},
            VECTOR | {"Name": "in", "Size": "ProblemSize[0] + max(width) - 1"},
            VECTOR | {"Name": "weights", "Size": "4", "MemType": "Constant"},
            {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": "100"},
        ],
    },
}


def write_t1(folder, change=None, source=SOURCE):
    problem = copy.deepcopy(KERNEL_TUNER)
    if change:
        change(problem, problem["KernelSpecification"])
    text = "\ufeff" + json.dumps(problem, indent=1).replace("\n", "\r\n")
    (folder / "blur.json").write_bytes(text.encode())
    if source:
        (folder / "blur.cu").write_text(source)
    return folder / "blur.json"


@pytest.mark.parametrize("device", DEVICES)
def test_kernel_tuners_dialect_tunes(warptune, tmp_path, device):
    args = (write_t1(tmp_path), "--device", device)
    result = warptune.json("tune", *args, env=DEVICES[device])
    assert (result["evaluated"], result["failures"]) == (6, {"wrong_result": 2})
    assert result["config"]["tile"] == 1
    notes = " ".join(result["notes"])
    assert "compared with the default" in notes and "-std=c++11" in notes and "Default" in notes
    assert warptune.json("lookup", *args, env=DEVICES[device])["match"] == "exact"


@pytest.mark.heavy
def test_an_unroll_factor_of_zero_drops_its_pragma(warptune, tmp_path):
    assert warptune.json("compile", write_t1(tmp_path), "--arch", "gfx90a")["binary_bytes"] > 0


@pytest.mark.parametrize(
    ("kind", "size"), [("OpenCL", "256 // tile"), ("CUDA", "8 // tile"), (None, "8 >> tile // 2")]
)
def test_ktts_dialect_tunes(warptune, tmp_path, kind, size):
    def change(problem, kernel):
        tile = {"Name": "tile", "Type": "uint", "Values": "[1, 2, 4]"}
        problem["ConfigurationSpace"] = {"TuningParameters": [tile]}
        problem["Budget"] = {"Type": "ConfigurationCount", "BudgetValue": 2}
        del kernel["ProblemSize"], kernel["GridDivX"]
        kernel.update(GlobalSizeType=kind, GlobalSize={"X": size}, LocalSize={"X": 32})
        generated = {"Size": 8, "FillType": "Generator", "DataSource": "1 + i // 2 if i else 9"}
        kernel["Arguments"] = [OUTPUT | {"Size": 1}, VECTOR | generated]

    source = """__global__ void blur(float* out, const float* in) {
      if (gridDim.x * tile != 8 || blockDim.x != 32 || in[0] != 9 || in[7] != 4) __builtin_trap();
      *out = 1;
    }"""
    result = warptune.json("tune", write_t1(tmp_path, change, source), "--device", "cpu")
    assert (result["evaluated"], result["failures"]) == (2, {})


def test_space_needs_no_source_and_takes_any_language(warptune, tmp_path):
    file = write_t1(tmp_path, lambda _, kernel: kernel.update(Language="OpenCL"), source=None)
    assert warptune.json("space", file)["count"] == 6


REFUSED = {
    "Language: 'OpenCL'": lambda p, k: k.update(Language="OpenCL"),
    "no output is named 'in'": lambda p, k: k.update(ReferenceArguments=[{"TargetName": "in"}]),
    "needs an output": lambda p, k: k.pop("Arguments"),
    "no output can equal random": lambda p, k: k.update(
        ReferenceArguments=[{"TargetName": "out", "FillType": "Random"}]
    ),
    "Arguments[1].DataSource: cannot read": lambda p, k: k["Arguments"][1].update(
        FillType="BinaryRaw", DataSource="gone.bin"
    ),
    "Arguments[1].FillType: 'Script'": lambda p, k: k["Arguments"][1].update(FillType="Script"),
    "Arguments[1].Type: ": lambda p, k: k["Arguments"][1].update(Type="custom"),
    "write max(tile)": lambda p, k: k["Arguments"][1].update(Size="tile * 2"),
    "Budget[1].BudgetValue: is given twice": lambda p, k: p.update(
        Budget=[{"Type": "TuningDuration", "BudgetValue": 1}] * 2
    ),
    "decimal point": lambda p, k: k["Arguments"][0].update(FillValue="0,5"),
    "Objective: 'energy'": lambda p, k: p.update(General={"Objective": "energy"}),
    "did you mean 'GridDivY'": lambda p, k: k.update(GridDivy=["tile"]),
    "KernelSpecification.KernelFile: cannot read": lambda p, k: k.update(KernelFile="gone.cu"),
    "SharedMemory: unknown name 'tyle'": lambda p, k: k.update(SharedMemory="tyle"),
    "Arguments[0].Stride: unknown key": lambda p, k: k["Arguments"][0].update(Stride=2),
    "Conditions: belongs in": lambda p, k: p.update(Conditions=["tile == 1"]),
    "unknown function 'exec'": lambda p, k: k.update(SharedMemory="exec('1')"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_honoured_is_refused_by_name(warptune, tmp_path, message):
    stderr = warptune.run("tune", write_t1(tmp_path, REFUSED[message]), status=2).stderr
    assert message in stderr and "blur.json:" in stderr
    assert warptune.trial_count() == 0


def test_what_cannot_change_the_result_is_passed_over_with_a_note(warptune, tmp_path):
    def change(problem, kernel):
        problem.update(General={"Site": "lab"}, Search={}, budget=3, verification={"path": "a.c"})
        problem["ConfigurationSpace"].update(Constraints=[], _why="taste")
        kernel.update(Profiling=True, Stream=3, SimulationInput="old", Remark="for people")
        kernel["Arguments"][1].update(TypeSize=1, Comment="pixels")

    result = warptune.json("tune", write_t1(tmp_path, change), "--device", "cpu", "--budget", 1)
    noted = {note.split(":")[0].split(".")[-1] for note in result["notes"]}
    assert noted >= {"Site", "budget", "verification", "Constraints", "_why", "Profiling", "Stream"}
    assert noted >= {"SimulationInput", "Remark", "TypeSize", "Comment"}
    assert "budget: is not used; did you mean 'Budget'?" in result["notes"]


def test_init_leaves_out_and_lists_all_that_it_cannot_take(warptune, tmp_path):
    def change(problem, kernel):
        space = problem["ConfigurationSpace"]
        space["TuningParameters"].append({"Name": "odd", "Type": "int", "Values": "primes(3)"})
        space["Conditions"].append({"Expression": "odd > 2"})
        problem["Budget"] = [{"Type": "Joules", "BudgetValue": 5}]
        kernel["Modifiers"] = [{"Action": "Divide"}]
        kernel["Arguments"][1]["FillType"] = "Noise"

    file = write_t1(tmp_path, change)
    notes = warptune.json("init", tmp_path / "native", "--from", file)["notes"]
    left_out = [note for note in notes if note.startswith("left out")]
    places = ["[4].Values", "Conditions[1]", "Modifiers", "Budget[0].Type", "[1].FillType"]
    assert all(place in note for place, note in zip(places, left_out, strict=True))
    assert f"# {left_out[2]}\n" in (tmp_path / "native/template.toml").read_text()
    result = warptune.json("tune", tmp_path / "native", "--device", "cpu", "--budget", 1)
    assert result["failures"] == {}


def test_a_compiler_option_runs_no_program(warptune, tmp_path):
    options = ["-DSCALE=2", f"-wrapper touch,{tmp_path}/ran"]
    file = write_t1(tmp_path, lambda _, kernel: kernel.update(CompilerOptions=options))
    assert "NVRTC only" in warptune.run("tune", file, "--device", "cpu", "--budget", 1).stdout
    assert not (tmp_path / "ran").exists()


def test_init_translates_to_the_same_kernel(warptune, tmp_path):
    file = write_t1(tmp_path)
    warptune.run("init", tmp_path / "native", "--from", file)
    result = warptune.json("tune", tmp_path / "native", "--device", "cpu")
    assert (result["evaluated"], result["failures"]) == (6, {"wrong_result": 2})


def test_a_blank_template_tunes_and_is_not_overwritten(warptune, tmp_path):
    folder = tmp_path / "2 squares"
    warptune.run("init", folder)
    assert warptune.json("space", folder, "--device", "cpu")["count"] == 15
    args = ("--shape", 1001, "--device", "cpu", "--budget", 2)
    assert warptune.json("tune", folder, *args)["failures"] == {}
    (folder / "kernel.cu").write_text("mine")
    assert "already exists" in warptune.run("init", folder, status=2).stderr
    assert (folder / "kernel.cu").read_text() == "mine"
