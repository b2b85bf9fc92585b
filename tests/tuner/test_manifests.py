"""What a manifest can say, and what happens when it says something wrong."""

import itertools

import pytest
from doubling import SHAPE, write_template
from program import ROOT

FEATURES = ROOT / "tests/data/row_sums"


@pytest.mark.parametrize("target", [("--device", "cpu"), ("--arch", "sm_80")])
@pytest.mark.parametrize(
    "problem",
    [
        ("--shape", "5x37"),
        ("--shape", "ROWS=3,COLUMNS=64", "--dtype", "bf16", "--option", "weighted"),
        ("--shape", "1x1", "--dtype", "f16", "--option", "sign=minus", "--alignment", "2"),
    ],
)
def test_options_strides_steps_workspace_and_specialisation(warptune, target, problem):
    report = warptune.json("check", FEATURES, *problem, *target)
    assert report["failures"] == {}
    assert report["kernels"].keys() >= {"two_steps", "atomic"}


def test_requirements_and_determinism_choose_the_default(warptune):
    def default(*args):
        return warptune.json("lookup", FEATURES, "--device", "cpu", "--shape", *args)["kernel"]

    assert default("4x64") == "unrolled"
    assert default("4x65") == "atomic"
    assert default("4x65", "--deterministic") == "two_steps"


def test_only_specialised_dimensions_need_another_binary(warptune):
    def key(shape):
        return warptune.json("lookup", FEATURES, "--device", "cpu", "--shape", shape)["build_key"]

    assert key("4x64") == key("9x64") != key("4x32")


@pytest.mark.parametrize(
    ("stray", "message"),
    [("partial[rows * PARTS] = 0", "outside its workspace"), ("sums[1] = 0", "between the rows")],
)
def test_stray_writes_near_workspace_and_strided_output(warptune, tmp_path, stray, message):
    for source in FEATURES.iterdir():
        text = source.read_text().replace("// STRAY", stray + ";")
        (tmp_path / source.name).write_text(text)
    args = ("--shape", "5x37", "--device", "cpu", "--kernel", "two_steps", "--budget", 1)
    assert message in warptune.run("check", tmp_path, *args, status=1).stdout


def test_constraints_select_what_brute_force_does(warptune, tmp_path):
    constraints = ["A % B == 0", "B != 0", "1 < A + B <= 6 or A == 0"]
    template = write_template(
        tmp_path,
        more=f"constraints = {constraints}",
        replace={"V = [1, 2, 3]": 'A = "range(5)", B = [0, 1, 3]'},
    )
    legal = [
        (a, b)
        for a, b in itertools.product(range(5), [0, 1, 3])
        if b != 0 and a % b == 0 and (1 < a + b <= 6 or a == 0)
    ]
    assert warptune.json("check", template, *SHAPE, "--all")["checked"] == len(legal)


@pytest.mark.parametrize("arch", ["cpu", "sm_80", "gfx90a"])
def test_an_entry_that_takes_other_arguments_does_not_compile(warptune, tmp_path, arch):
    template = write_template(tmp_path, replace={'type = "i32"': 'type = "i64"'})
    result = warptune.run("compile", template, *SHAPE, "--arch", arch, status=1)
    assert "the manifest passes (wt::f32*, wt::f32*, wt::i64) to kernel" in result.stderr


def test_a_barrier_on_the_cpu_is_refused_by_name(warptune, tmp_path):
    template = write_template(tmp_path, "__syncthreads();")
    result = warptune.run("compile", template, *SHAPE, "--arch", "cpu", status=1)
    assert "the cpu backend has no barriers" in result.stderr


def test_a_bom_and_crlf_change_nothing(warptune, tmp_path):
    template = write_template(tmp_path)
    clean = warptune.json("lookup", template, *SHAPE)
    for path in template.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert warptune.json("lookup", template / "template.toml", *SHAPE) == clean
    assert warptune.json("compile", template, *SHAPE)["build_key"] == clean["build_key"]


BAD_MANIFESTS = [
    ("parameters =", "paramters =", ":31: kernel[0].paramters:", "did you mean 'parameters'?"),
    ('kind = "out"', 'knid = "out"', ":7: argument[0].knid:", "did you mean 'kind'?"),
    ('"out"', '"output"', ":7: argument[0].kind:", "unknown value 'output'"),
    ('["f32"]', '["f23"]', ":3: dtypes[0]:", "did you mean 'f32'?"),
    ('"i32"', '"int33"', ":18: argument[2].type:", "unknown dtype"),
    ("grid = [1]", 'grid = ["NN"]', ":32: kernel[0].grid[0]:", "unknown name 'NN'"),
    ("grid = [1]", 'grid = ["N // (3 - V)"]', ":32: kernel[0].grid[0]:", "division by zero"),
    ("grid = [1]", 'grid = ["N ** 40"]', ":32: kernel[0].grid[0]:", "overflow"),
    ("grid = [1]", 'grid = ["N / 3"]', ":32: kernel[0].grid[0]:", "expected an integer"),
    ("grid = [1]", 'grid = ["-N"]', ":32: kernel[0].grid[0]:", "is negative"),
    ("grid = [1]", "grid = [1", ":3", "Error while parsing"),
    ("grid = [1]", "", ":27: kernel[0]:", "'grid' is missing"),
    ('value = "N"', 'value = "N * 2 ** 30"', ":19: argument[2].value:", "does not fit in i32"),
    ("[1, 2, 3]", "[]", ":31: kernel[0].parameters.V:", "the space is empty"),
    ("[1, 2, 3]", '["1; evil()"]', ":31: kernel[0].parameters.V:", "is not a number"),
    ("V = [1, 2, 3]", "N = [1]", ":31: kernel[0].parameters.N:", "already taken"),
    ("[1]", "[1]\ndefault = { V = 9 }", ":33: kernel[0].default.V:", "is not among"),
    ("[1]", '[1]\nconstraints = ["V > 1", "V < 2"]', ":33: kernel[0].constraints[1]:", "V < 2"),
    ("[1]", '[1]\nconstraints = ["1 // (V - 2)"]', ":33: kernel[0].constraints[0]:", "V=2"),
    ("[1]", '[1]\nrequires = ["N > 99"]', ":27: kernel[0]:", "only requires N > 99"),
    ('"kernel.cu"', '"kernal.cu"', ":29: kernel[0].source:", "cannot read"),
    ('"kernel"', '"f(); int g"', ":30: kernel[0].entry:", "is not a name"),
]


@pytest.mark.parametrize(("old", "new", "place", "message"), BAD_MANIFESTS)
def test_a_bad_manifest_names_file_line_and_field(warptune, tmp_path, old, new, place, message):
    template = write_template(tmp_path, replace={old: new})
    result = warptune.run("tune", template, *SHAPE, "--device", "cpu", status=2)
    assert result.stderr.count("\n") == 1
    assert f"{template}/template.toml{place}" in result.stderr
    assert message in result.stderr
    assert not warptune.home.exists()


def test_utf16_is_named(warptune, tmp_path):
    manifest = write_template(tmp_path) / "template.toml"
    manifest.write_text(manifest.read_text(), encoding="utf-16")
    assert "save it as UTF-8" in warptune.run("lookup", manifest, *SHAPE, status=2).stderr


def test_the_guide_shows_the_example_as_it_is():
    guide = (ROOT / "docs/templates.md").read_text()
    assert (ROOT / "examples/scale/template.toml").read_text() in guide
