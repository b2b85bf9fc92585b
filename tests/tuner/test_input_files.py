"""Manifests that name files of inputs and answers, list configurations, or have no reference."""

import io

import numpy as np
import pytest
from doubling import LIBC, MANIFEST, SHAPE, write_template

REFERENCE = MANIFEST[MANIFEST.index("[reference]") : MANIFEST.index("[[kernel]]")]
X = 1000 * np.arange(64, dtype="f4") + 271828


def with_files(folder, before="", *, x="x.npy", replace=None):
    """The doubling template, with files and no reference."""
    changes = {
        'kind = "in"': f'kind = "in"\ninput = {{ kind = "file", path = "{x}" }}',
        'kind = "out"': 'kind = "out"\nanswer = { kind = "file", path = "y.npy" }',
        "vouched = true\n": "",
        REFERENCE: "",
    }
    template = write_template(folder, before, top=LIBC, replace=changes | (replace or {}))
    np.save(template / "x.npy", X)
    np.save(template / "y.npy", 2 * X)
    return template


def check(warptune, template, *flags, status=0):
    flags = "--device", "cpu", "--budget", 1, *flags
    return warptune.run("check", template, *SHAPE, *flags, status=status)


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def test_answers_stand_in_for_the_reference_and_no_fact_shows_the_data(warptune, tmp_path):
    wrong = "if (V == 2) { for (int i = 0; i < n; ++i) y[i] = x[i]; return; }"
    loud = 'if (V == 3) { fprintf(stderr, "%f", x[0]); __builtin_trap(); }'
    template = with_files(tmp_path, wrong + loud)
    result = warptune.json("tune", template, *SHAPE)
    assert (result["config"], result["verified"]) == ({"V": 1}, True)
    assert result["failures"] == {"wrong_result": 1, "crash": 1}
    stored = b"".join(body for (body,) in warptune.sql("SELECT body FROM facts"))
    assert b"y[0] is outside its tolerance" in stored and b"27182" not in stored
    assert len(warptune.sql("SELECT id FROM contexts")) == 1  # No other shape was tried.

    found = check(warptune, template, "--all", status=1).stdout
    assert "y[0] is 271828, not 543656" in found


def test_an_edited_file_makes_results_stale_and_its_key_is_the_homes_own(warptune, tmp_path):
    template = with_files(tmp_path)

    def key(**env):
        return warptune.json("explain", template, *SHAPE, env=env)["kernels"][0]["key"]

    warptune.serve()
    warptune.run("tune", template, *SHAPE, "--budget", 1)
    first = key()
    np.save(template / "x.npy", X)
    assert warptune.json("lookup", template, *SHAPE)["match"] == "exact"
    assert key(WARPTUNE_HOME=str(tmp_path / "other")) != first
    np.save(template / "x.npy", X + 1)
    assert warptune.json("lookup", template, *SHAPE)["match"] == "sibling"
    assert (warptune.home / "warptune.secret").stat().st_mode & 0o77 == 0


MATRIX = X.reshape(4, 16)
AS_MATRIX = {'path = "x.npy" }\ndims = ["N"]': 'path = "x.npy" }\ndims = [4, "N // 4"]'}


@pytest.mark.parametrize("replace", [{}, AS_MATRIX], ids=["flat", "matrix"])
def test_npy_files_as_people_save_them(warptune, tmp_path, replace):
    template = with_files(tmp_path, replace=replace)
    python2 = saved(MATRIX).replace(b"(4, 16), }  ", b"(4L, 16L), }")
    for contents in [
        saved(X, (2, 0)),
        saved(np.asfortranarray(MATRIX.astype(">f4")), (3, 0)),
        saved(np.asfortranarray(MATRIX[:, None, :])),
        python2,
    ]:
        (template / "x.npy").write_bytes(contents)
        check(warptune, template)
    np.save(template / "x.npy", np.asfortranarray(X.reshape(16, 4).T))
    check(warptune, template, status=1)


def test_any_other_file_is_raw(warptune, tmp_path):
    template = with_files(tmp_path, x="x.bin")
    X.tofile(template / "x.bin")
    check(warptune, template)
    X.astype("f8").tofile(template / "x.bin")
    assert (
        "512 bytes, and 'x' is f32 [64], which takes 256"
        in check(warptune, template, status=2).stderr
    )
    (template / "x.bin").write_bytes(saved(X))
    assert "must end in .npy" in check(warptune, template, status=2).stderr


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (saved(X.astype("f8")), "holds float64, and 'x' is f32"),
        (saved(X.astype("i4")), "holds int32"),
        (saved(X.astype(object)), "holds Python objects"),
        (saved(np.zeros(64, "f4,f4")), "holds records"),
        (saved(X.reshape(16, 4)), "has the shape [16, 4], and 'x' is f32 [4, 16]"),
        (saved(X[:63]), "has the shape [63]"),
        (saved(X)[:-1], "ends before its last element"),
        (saved(X)[:40], "damaged header"),
        (saved(X).replace(b"\1\0", b"\4\0", 1), "version 4"),
        (X.tobytes(), "was not written by numpy.save"),
        (b"PK\3\4" + saved(X), "is an archive"),
        (None, "cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_does_not_suit_is_refused_with_the_cause(warptune, tmp_path, contents, message):
    template = with_files(tmp_path, replace=AS_MATRIX)
    (template / "x.npy").write_bytes(contents) if contents else (template / "x.npy").unlink()
    error = warptune.run("tune", template, *SHAPE, status=2).stderr
    assert message in error and "x.npy" in error and "argument[1]" in error


def test_formulas_give_answers_at_every_shape(warptune, tmp_path):
    formulas = {
        '{ kind = "file", path = "x.npy" }': '{ kind = "formula", value = "i" }',
        '{ kind = "file", path = "y.npy" }': '{ kind = "formula", value = "2 * i" }',
    }
    template = with_files(tmp_path, "n -= n % 2;", replace=formulas)
    assert "at N=65: incomplete_output" in check(warptune, template, status=1).stdout


def test_without_a_reference_only_crashes_and_stray_writes_fail(warptune, tmp_path):
    body = "if (V == 1) return; if (V == 2) y[n] = 1;"
    template = write_template(
        tmp_path, body, replace={REFERENCE: "", "vouched": 'reference = "none"\nvouched'}
    )
    result = warptune.json("tune", template, *SHAPE)
    assert (result["verified"], result["failures"]) == (False, {"out_of_bounds": 1})
    assert "unverified" in result["notes"][0] and "(unverified)" in warptune.run("results").stdout
    assert not warptune.json("lookup", template, *SHAPE)["verified"]


SECOND_OUTPUT = '[[argument]]\nname = "z"\nkind = "inout"\ndims = [1]\n'


@pytest.mark.parametrize(
    ("replace", "message"),
    [
        ({"[[kernel]]": SECOND_OUTPUT + "[[kernel]]"}, "needs an `answer` too"),
        ({"dtypes": 'reference = "none"\ndtypes'}, "has no effect"),
        ({', path = "x.npy"': ""}, "'path' is missing"),
        ({'"y.npy" }': '"y.npy", when = "N == 1" }'}, "no `answer` applies"),
        ({'{ kind = "file", path = "x.npy" }': '["uniform", "integers"]'}, "one set of inputs"),
        ({"grid = [1]": "grid = [1]\nconfigs = []"}, "configs: is empty"),
        ({"grid = [1]": "grid = [1]\nconfigs = [{ V = 1 }, {}]"}, "'V' is missing"),
        ({"grid = [1]": "grid = [1]\nconfigs = [{ V = 1, W = 1 }]"}, "unknown key 'W'"),
        ({"grid = [1]": "grid = [1]\nconfigs = [{ V = 4 }]"}, "4 is not among the values"),
    ],
)
def test_mistakes_in_the_manifest(warptune, tmp_path, replace, message):
    assert (
        message
        in warptune.run("tune", with_files(tmp_path, replace=replace), *SHAPE, status=2).stderr
    )


def test_only_listed_configurations_are_tried_and_the_first_is_the_default(warptune, tmp_path):
    listed = 'configs = [{ V = 3, W = "b" }, { V = 1, W = "a" }, { V = 3, W = "a" }]'
    replace = {"parameters = { V = [1, 2, 3] }": listed + '\nconstraints = ["V > 1 or N > 64"]'}
    template = write_template(tmp_path, "static_assert(V == 3);", replace=replace)
    assert warptune.json("lookup", template, *SHAPE)["config"] == {"V": 3, "W": "b"}
    result = warptune.json("tune", template, *SHAPE)
    assert (result["evaluated"], result["failures"]) == (2, {})
