"""How the command line spells fused expressions, and the manifest keys behind that."""

import shutil

import pytest
from doubling import SHAPE, write_template
from program import ROOT

PROBLEM = ["--shape", "4x64", "--device", "cpu"]


def look_up(warptune, expression, **options):
    return warptune.json(
        "lookup", "fused", *PROBLEM, f"--option=expression={expression}", **options
    )


@pytest.mark.parametrize(
    ("expression", "canonical"),
    [
        ("silu(gate)*(up)", "silu(x0) * x1"),
        ("y", "x0"),
        ("x1 - b - x0", "x1 - x2 - x0"),
        ("a if keep else b", "x0 if x1 else x2"),
        ("w * a + w[N] + r[K][M] * s[0]", "x0[N] * x1 + x0[N] + x2[K][M] * x3[0]"),
        ("a[K][L][M][N]", "x0"),
        # These mean something to a compiler, which never sees them.
        ("int + Real + wt_v0 + exp(exp)", "x0 + x1 + x2 + exp(x3)"),
    ],
)
def test_names_are_the_users_own(warptune, expression, canonical):
    found = look_up(warptune, expression)
    assert found["options"]["expression"] == canonical
    assert look_up(warptune, canonical)["build_key"] == found["build_key"]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("a + w[C]", "the subscripts of 'w' must be 0, or some of [K][L][M][N] in that order"),
        ("w[N][M]", "in that order"),
        ("w[N][N]", "in that order"),
        ("w[1]", "must be 0"),
        ("w[N] + w[M]", "'w' is both w[N] and w[M]"),
        ("(a + b)[N]", "not with lists"),
        ("+".join("abcdefghi"), "it names 9 tensors, and the limit is 8"),
        ("a" + " + a" * 256, "nests over 256 levels"),
        ("abs(" * 65 + "a" + ")" * 65, "nests over 64 levels"),
        ("where(a, b)", "where() takes a condition and two values"),
        ("a * ~keep", "write 'and', 'or' and 'not' for masks"),
        ("sillu(a)", "did you mean 'silu'?"),
        ("a; } #include <x>", "expected an operator at column 2"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_expressions_are_refused(warptune, expression, message):
    flags = [*PROBLEM, f"--option=expression={expression}"]
    assert message in warptune.run("lookup", "fused", *flags, status=2).stderr


def test_a_tuned_expression_is_found_under_other_names(warptune):
    warptune.json("tune", "fused", *PROBLEM, "--budget", 1)
    assert look_up(warptune, "silu(gate) * up")["match"] == "exact"
    assert look_up(warptune, "silu(gate) * up[N]")["match"] != "exact"


def test_a_copy_of_a_built_in_template_is_the_same_kernel(warptune, tmp_path):
    copy = shutil.copytree(ROOT / "templates/fused", tmp_path / "mine")
    keys = {warptune.json("lookup", one, *PROBLEM)["build_key"] for one in (copy, "fused")}
    assert len(keys) == 1


def test_included_kernels_follow_the_manifests_own(warptune, tmp_path):
    template = write_template(tmp_path, replace={"dtypes": 'include = ["more.toml"]\ndtypes'})
    more = '[[kernel]]\nname = "more"\nsource = "kernel.cu"\nentry = "kernel"\ngrid = ["one"]\n'
    flags = [*SHAPE, "--device", "cpu"]

    def complaint():
        return warptune.run("lookup", template, *flags, status=2).stderr

    assert "template.toml:3: include[0]: cannot read" in complaint()
    (template / "more.toml").write_text(more)
    assert "more.toml:5: kernel[0].grid[0]: unknown name 'one'" in complaint()
    (template / "more.toml").write_text('name = "other"\n')
    assert "more.toml:1" in complaint()
    (template / "more.toml").write_text("derived = { one = 1 }\n" + more)
    assert warptune.json("lookup", template, *flags)["kernel"] == "only"
    assert warptune.json("check", template, *flags, "--budget", 2)["kernels"] == {
        "only": 1,
        "more": 1,
    }


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        ('{ kind = "spikes", count = "N - 64" }', "count: must be positive"),
        ('{ kind = "spikes", high = 3 }', "high"),
        ('{ kind = "uniform", mask = "infinity" }', "mask"),
        ('{ kind = "one_hot", stride = 2 }', "'length' is missing"),
        ('{ kind = "cancelling", high = 0 }', "the range is empty"),
    ],
)
def test_bad_generators_are_refused(warptune, tmp_path, generator, message):
    template = write_template(tmp_path, replace={'"in"': f'"in"\ninput = {generator}'})
    stderr = warptune.run("check", template, *SHAPE, "--device", "cpu", status=2).stderr
    assert "template.toml:13" in stderr and message in stderr
