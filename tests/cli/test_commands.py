"""The command line's contract."""

import re
import shutil

import pytest
from program import BUILD, ROOT, Program

SCALE = ROOT / "examples/scale"


def test_tune_then_lookup_and_results(warptune):
    problem = ("gemm", "--shape", "M=96,N=80,K=64", "--dtype", "f32", "--device", "cpu")
    assert warptune.json("lookup", *problem)["match"] == "default"
    printed = warptune.run("tune", *problem, "--budget", 3)
    for word in ("winner", "GFLOP/s", "over the default", "warm cache"):
        assert word in printed.stdout
    assert "tried 1, failed 0, best" in printed.stderr and "s left" in printed.stderr

    tuned = warptune.json("tune", *problem, "--budget", 3)
    assert tuned["gflops"] == pytest.approx(2 * 96 * 80 * 64 / tuned["time_us"] / 1e3)
    found = warptune.json("lookup", *problem)
    assert (found["match"], found["verified"]) == ("exact", True)
    [listed] = warptune.json("results")["results"]
    for field in ("kernel", "config", "time_us"):
        assert found[field] == listed[field] == tuned[field]
    assert warptune.json("results", "GEMM")["results"] == [listed]
    assert warptune.json("results", "other")["results"] == []


@pytest.mark.parametrize(
    "spelling",
    [
        ("gemm", "--shape", "512x256x128", "--dtype", "half"),
        ("GEMM", "--shape", "m=512,k=128,n=256", "--dtype", "FP16"),
        ("gemm", "--shape=512,256,128", "--dtype", "float16", "--option", "Bias=no"),
        ("gemm", "--shape", "M = 512, N = 256, K = 128", "--dtype", "torch.float16"),
        ("--shape", "512 × 256 × 128", "--dtype", "f16", "gemm", "--device", "CPU"),
    ],
)
def test_peoples_spellings(warptune, spelling):
    found = warptune.json("lookup", *spelling)
    assert found["dtype"] == "f16"
    assert found["shape"].items() >= {"M": 512, "N": 256, "K": 128}.items()


BAD_CALLS = [
    ("tune gemm --shape M=8,N=8", "K is missing"),
    ("tune gemm --shape M=8,N=0,K=8", "N must be positive, not 0"),
    ("tune gemm --shape M=-8,N=8,K=8", "M must be positive, not -8"),
    ("tune gemm --shape M=8,m=8,N=8,K=8", "M is given twice"),
    ("tune gemm --shape M=8,N=8,KK=8", "did you mean 'K'?"),
    ("tune gemm --shape M=8.5,N=8,K=8", "'8.5' is not a whole number"),
    ("tune gemm --shape 8x8x8x8x8", "too many"),
    ("tune gemm --shape 99999999999999999999x8x8", "overflow"),
    ("tune gemm --shape 1000000x1000000x1000000", "too big for"),
    ("lookup gemm --shape 1000000x1000000x1000000", "too big for"),
    ("tune gemm --shape 8x8x8 --dtype f33", "did you mean 'f32'?"),
    ("tune gemm --shape 8x8x8 --dtype f64", "not f64"),
    ("tune gemm --shape 8x8x8 --option biass=1", "did you mean 'bias'?"),
    ("tune gemm --shape 8x8x8 --option layout=xyz", "expected one of: nn, nt"),
    ("tune gemm --shape 8x8x8 --budget 0", "--budget"),
    ("tune gemm --shape 8x8x8 --budgte 3", "did you mean '--budget'?"),
    ("tune gemm --shape 8x8x8 --time soon", "--time"),
    ("tune gemm --shape 8x8x8 --strategy randon", "did you mean 'random'?"),
    ("tune gemm --shape 8x8x8 --device cuda:99", "no device 'cuda:99'"),
    ("tune gem --shape 8x8x8", "did you mean 'gemm'?"),
    ("tune", "TEMPLATE is required"),
    ("tuen gemm", "did you mean 'tune'?"),
    ("compile gemm --shape 8x8x8 --arch sm80", "did you mean 'sm_80'?"),
    ("compile SCALE --shape 8 --config BLOCK=3", "expected one of: 64, 128"),
    ("check gemm --shape 8x8x8 --arch gfx90a", "unknown arch"),
    ("jobs --cancel 7", "no job 7"),
]


def test_bad_input_gets_one_message_and_changes_nothing(warptune):
    warptune.run("tune", SCALE, "--shape", 8, "--budget", 1)
    before = (warptune.home / "warptune.db").read_bytes()
    for call, message in BAD_CALLS:
        result = warptune.run(*(SCALE if w == "SCALE" else w for w in call.split()), status=2)
        assert message in result.stderr and result.stderr.count("\n") == 1, call
        assert result.stdout == ""
    assert "K is missing" in warptune.json("tune", "gemm", "--shape", "8x8", status=2)["error"]
    assert (warptune.home / "warptune.db").read_bytes() == before


def test_compile_takes_a_configuration(warptune, tmp_path):
    args = ("compile", SCALE, "--shape", 8, "--arch", "sm_90a", "-o", tmp_path / "out.cubin")
    result = warptune.json(*args, "--config", "block=64,ITEMS=4")
    assert (result["kernel"], result["config"]) == ("portable", {"BLOCK": 64, "ITEMS": 4})
    assert (tmp_path / "out.cubin").stat().st_size == result["binary_bytes"]


def test_doctor_says_why_a_backend_is_off(warptune):
    env = {"WARPTUNE_CUDA_DRIVER": "/nowhere/libcuda.so", "WARPTUNE_NVRTC": "/nowhere/nvrtc.so"}
    backends = {one["backend"]: one for one in warptune.json("doctor", env=env)["backends"]}
    assert backends["cpu"]["on"] and not backends["cuda"]["on"]
    assert "/nowhere/libcuda.so" in backends["cuda"]["driver"]
    assert "/nowhere/nvrtc.so" in backends["cuda"]["compiler"]

    env["WARPTUNE_CXX"] = "/nowhere/g++"
    assert "cpu         off: no compiler" in warptune.run("doctor", env=env, status=1).stdout
    assert "/nowhere/g++" in warptune.run("tune", SCALE, "--shape", 8, env=env, status=1).stderr


def test_a_host_without_a_compiler_is_told_how_to_get_one(warptune):
    error = warptune.run("tune", SCALE, "--shape", 8, env={"PATH": "/nowhere"}, status=1).stderr
    [line] = error.splitlines()
    assert "apt install g++" in line and "conda install" in line


def test_the_help_groups_commands_with_the_everyday_ones_first(warptune):
    groups = re.findall(
        r"^(\w.*):\n((?:  [a-z]+ .*\n(?:   .*\n)*)+)", warptune.run("-h").stdout, re.M
    )
    commands = {title: re.findall(r"^  ([a-z]+) ", lines, re.M) for title, lines in groups}
    assert next(iter(commands)) == "Everyday" and commands["Everyday"][:2] == ["tune", "lookup"]
    assert len(commands) > 3 and max(map(len, commands.values())) <= 8


def test_a_mistyped_emulator_is_not_replaced_by_the_cpu(warptune):
    env = {"WARPTUNE_EMULATE": "sm90a"}
    assert "WARPTUNE_EMULATE" in warptune.run("tune", SCALE, "--shape", 8, env=env, status=2).stderr


def test_a_folder_stands_for_its_template_whatever_it_is_called(warptune, tmp_path):
    shutil.copytree(SCALE, tmp_path / "mine")
    warptune.run("tune", "mine", "--shape", 8, "--budget", 1, cwd=tmp_path)
    warptune.run("report", "mine", "-o", "page.html", "--ceilings", "stored", cwd=tmp_path)
    for file in ("results.wt", "results.csv"):
        assert warptune.json("export", file, "--template", "mine", cwd=tmp_path)["records"] > 0


def test_devices_lists_gpus_first(warptune):
    devices = warptune.json("devices", env={"WARPTUNE_EMULATE": "sm_90a,sm_80"})["devices"]
    assert [one["id"] for one in devices] == ["cuda:0", "cuda:1", "cpu"]
    assert [one["arch"] for one in devices[:2]] == ["sm_90a", "sm_80"]


def test_the_program_alone_works_anywhere(tmp_path):
    folder = tmp_path / "a 'strange' place; $HOME"
    folder.mkdir()
    moved = Program(folder, shutil.copy(BUILD / "bin/warptune", folder))
    moved.env["TMPDIR"] = str(folder)
    assert "gemm" in [one["name"] for one in moved.json("templates", cwd="/")["templates"]]
    assert moved.json("tune", "gemm", "--shape", "9x9x9", "--budget", 1, cwd="/")["evaluated"] == 1
    assert not list(folder.glob("warptune-tmp-*"))


def test_commands_without_a_service_find_an_installed_template(warptune, tmp_path):
    shutil.copytree(SCALE, tmp_path / "installed/scale")
    problem = ("scale", "--shape", 64, "--device", "cpu")
    assert "no template" in warptune.run("space", *problem, status=2).stderr
    warptune.home.mkdir(exist_ok=True)
    settings = warptune.home / "warptune.toml"
    settings.write_text(f'templates = "{tmp_path}/installed"')
    assert warptune.json("space", *problem) == warptune.json("space", SCALE, *problem[1:])
    assert warptune.json("compile", *problem)["binary_bytes"] > 0
    assert warptune.json("check", *problem, "--budget", 1)["checked"] == 1

    settings.write_text("what = 1")  # A path and a built-in name need no settings.
    warptune.run("space", SCALE, *problem[1:])
    warptune.run("space", "transpose", "--shape", "8x8", "--device", "cpu")
