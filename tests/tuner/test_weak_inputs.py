"""Verification can fail: on an integer's high bits, on small outputs, and on a dull reference."""

import pytest

pytestmark = pytest.mark.heavy

TARGETS = {"cpu": ("--device", "cpu"), "gpu": ("--arch", "sm_80")}
both_targets = pytest.mark.parametrize("target", TARGETS)

MANIFEST = """\
name = "weak"
shape = ["N", "K"]
shape_defaults = {{ K = 1 }}
dtypes = ["f32"]
vouched = true
argument = [
  {buffers},
  {{ name = "n", kind = "scalar", type = "i32", value = "N" }},
  {{ name = "k", kind = "scalar", type = "i32", value = "K" }},
]
reference = {{ source = "reference.cu", entry = "run", grid = [{blocks}], block = [64] }}

[[kernel]]
name = "only"
source = "kernel.cu"
entry = "run"
parameters = {{ V = {variants} }}
grid = [{blocks}]
block = [64]
"""

SOURCE = """\
extern "C" __global__ void run({parameters}, int n, int k) {{
  for (int i = blockIdx.x * 64 + threadIdx.x; i < n; i += gridDim.x * 64) {{ {body} }}
}}
"""


def buffer(name, dtype, dims='"N"', more="", kind=None):
    kind = kind or ("out" if name in "yz" else "in")
    keys = f'name = "{name}", kind = "{kind}", dtype = "{dtype}", dims = [{dims}]'
    return name, f"{{ {keys}{more and ', ' + more} }}"


def uniform(low, high):
    return f'input = {{ kind = "uniform", low = {low}, high = {high} }}'


def write(folder, buffers, reference, *kernels, blocks=1):
    """Each body computes element `i`. The kernel's variant V is the Vth of `kernels`."""
    names, tables = zip(*buffers, strict=True)
    parameters = ", ".join(f"T_{name}* {name}" for name in names)
    kernels = kernels or (reference,)
    body = "".join(f"if (V == {v}) {{ {text} }}" for v, text in enumerate(kernels))
    (folder / "reference.cu").write_text(SOURCE.format(parameters=parameters, body=reference))
    (folder / "kernel.cu").write_text(SOURCE.format(parameters=parameters, body=body))
    (folder / "template.toml").write_text(
        MANIFEST.format(buffers=",".join(tables), variants=list(range(len(kernels))), blocks=blocks)
    )
    return folder


def assert_wrong(warptune, template, shape, target, wrong):
    """Exactly the variants `wrong` fail, and by their results. Gives their messages."""
    flags = ("--shape", shape, *TARGETS[target])
    findings = warptune.json("check", template, *flags, status=1 if wrong else 0)["findings"]
    assert {f["config"]["V"]: f["kind"] for f in findings} == dict.fromkeys(wrong, "wrong_result")
    return [finding["message"] for finding in findings]


def total(sum_type, term):
    return f"{sum_type} s = 0; for (int j = 0; j < k; ++j) s += {term};"


@pytest.mark.parametrize("dtype", ["u8", "i8", "u32", "i32", "u64", "i64"])
def test_the_top_bits_of_an_integer_are_verified(warptune, tmp_path, dtype):
    # For small numbers, a bit equals the one below it.
    lossy = "T_x top = T_x(1) << (8 * sizeof(T_x) - 2); y[i] = x[i] & ~top | x[i] << 1 & top;"
    buffers = [buffer("y", dtype), buffer("x", dtype)]
    template = write(tmp_path, buffers, "y[i] = x[i];", "y[i] = x[i];", lossy)
    (message,) = assert_wrong(warptune, template, 100, "cpu", [1])
    assert "with large integers in 'x'" in message


@both_targets
@pytest.mark.parametrize("dtype", ["u8", "u32"])
def test_packed_weights_are_verified_beside_an_index(warptune, tmp_path, target, dtype):
    buffers = [
        buffer("y", "f32"),
        buffer("a", "u32"),
        buffer("w", dtype),
        buffer("t", "f32", 5),
    ]
    right = "y[i] = t[a[i]] * (w[i] % 16 + (w[i] >> (8 * sizeof(T_w) - 4)));"
    template = write(tmp_path, buffers, right, right, "y[i] = t[a[i]] * (w[i] % 16);")
    (message,) = assert_wrong(warptune, template, 100, target, [1])
    assert "with large integers in 'a', 'w';" in message


@both_targets
@pytest.mark.parametrize("dtype", ["u8", "i32"])
def test_an_index_stays_small(warptune, tmp_path, target, dtype):
    """The kernel has its own copy of the table, so it does not read the reference's garbage."""
    buffers = [buffer("y", "f32"), buffer("a", dtype), buffer("t", "f32", 9)]
    place = "a[i] + 4"
    cached = f"float own[9]; for (int j = 0; j < 9; ++j) own[j] = t[j]; y[i] = own[{place}];"
    assert_wrong(warptune, write(tmp_path, buffers, f"y[i] = t[{place}];", cached), 100, target, [])


@both_targets
@pytest.mark.parametrize(("dtype", "length"), [("i32", 1000), ("i64", 70), ("u32", 3)])
def test_an_index_covers_its_table_and_is_never_negative(warptune, tmp_path, target, dtype, length):
    buffers = [buffer("y", "f32"), buffer("a", dtype), buffer("t", "f32", '"K"')]
    clamped = "y[i] = t[a[i] < 0 ? 0 : a[i] < k ? a[i] : k - 1];"
    halved = "y[i] = t[a[i] % (k / 2 + 1)];"
    template = write(tmp_path, buffers, "y[i] = t[a[i]];", clamped, halved)
    assert_wrong(warptune, template, f"100x{length}", target, [1])


def test_a_wrong_integer_is_spelt_in_full(warptune, tmp_path):
    buffers = [buffer("y", "i64"), buffer("x", "i64")]
    large = "y[i] = 1024 * i - (1LL << 60)"
    template = write(tmp_path, buffers, f"{large};", f"{large} + 1;")
    (message,) = assert_wrong(warptune, template, 100, "cpu", [0])
    assert f"y[0] is {1 - 2**60}, not {-(2**60)}" in message


def test_a_count_of_turns_stays_small(warptune, tmp_path):
    body = "float s = x[i]; for (T_a j = 0; j < a[i]; ++j) s = s / 2 + 1; y[i] = s;"
    buffers = [buffer("y", "f32"), buffer("a", "u64"), buffer("x", "f32")]
    assert_wrong(warptune, write(tmp_path, buffers, body), 100, "cpu", [])


@pytest.mark.parametrize("output", ["i32", "f32", "f16"])
def test_integers_are_as_large_as_their_sums_have_room_for(warptune, tmp_path, output):
    buffers = [buffer("y", output), buffer("x", "i32", '"N", "K"')]
    exact = total("double", "x[i * k + j]")
    honest = total("int", "x[i * k + j]")
    short = total("int", "wt::i8(x[i * k + j])")
    store = "y[i] = s;" if output == "i32" else "y[i] = float(s);"
    template = write(tmp_path, buffers, exact + store, honest + store, short + store)
    assert_wrong(warptune, template, "40x100", "cpu", [1])


def test_a_named_generator_is_not_widened(warptune, tmp_path):
    reference, low_byte = "y[i] = x[i];", "y[i] = x[i] & 255;"
    for bits, wrong in [(8, []), (9, [0])]:
        more = f'input = {{ kind = "bits", count = {bits} }}'
        buffers = [buffer("y", "u32"), buffer("x", "u32", more=more)]
        assert_wrong(warptune, write(tmp_path, buffers, reference, low_byte), 100, "cpu", wrong)


@pytest.mark.parametrize(
    ("dtype", "low", "high", "lost_below"),
    [
        ("bf16", -10, 10, -4),
        ("f16", -10, 10, -5),
        ("f32", -10, 10, -6),
        ("f32", -20, 0, -13),
        ("f32", -20, 20, -5),
        ("f8e5m2", -10, 10, 3),
    ],
)
def test_small_outputs_count(warptune, tmp_path, dtype, low, high, lost_below):
    buffers = [buffer("y", dtype), buffer("x", "f32", more=uniform(low, high))]
    reference, honest = "y[i] = float(exp(double(x[i])));", "y[i] = exp2f(x[i] * 1.44269504f);"
    lossy = f"y[i] = x[i] < {lost_below} ? 0 : expf(x[i]);"
    template = write(tmp_path, buffers, reference, honest, lossy)
    (message,) = assert_wrong(warptune, template, 2000, "cpu", [1])
    assert "small and far off" in message


def test_a_masks_huge_value_hides_no_other_output(warptune, tmp_path):
    buffers = [buffer("y", "f32"), buffer("x", "f32")]
    right, wrong = (f"y[i] = i % 2 ? -1e18f : {value};" for value in ("x[i]", "-x[i]"))
    assert_wrong(warptune, write(tmp_path, buffers, right, right, wrong), 200, "cpu", [1])


@pytest.mark.parametrize(
    ("dtype", "terms", "ending"),
    [
        ("f32", 4096, "s"),
        ("f32", 16, "s * (1 + erf(s * 0.70710678f))"),
        ("f16", 256, "s / (1 + exp(-s))"),
        ("bf16", 1024, "s * (1 + erf(s * 0.70710678f))"),
        ("bf16", 256, "s / (1 + i % 1000)"),
        ("f8e4m3", 64, "s"),
    ],
)
def test_honest_sums_that_cancel_pass(warptune, tmp_path, dtype, terms, ending):
    """The kernel sums in f32, and for a narrow result rounds each term first."""
    buffers = [buffer("y", dtype), buffer("x", "f32", '"N", "K"')]
    rounded = "float(wt::f16(x[i * k + j]))" if dtype in ("bf16", "f8e4m3") else "x[i * k + j]"
    in_f32 = ending.replace("erf", "erff").replace("exp", "expf")
    reference = total("double", "x[i * k + j] * 3.0") + f"y[i] = float({ending});"
    kernel = total("float", f"{rounded} * 3") + f"y[i] = {in_f32};"
    assert_wrong(warptune, write(tmp_path, buffers, reference, kernel), f"1000x{terms}", "cpu", [])


@pytest.mark.parametrize("key", ["absolute = 30", "noise = 0.01"])
def test_a_manifest_can_say_that_small_outputs_do_not_matter(warptune, tmp_path, key):
    y = buffer("y", "bf16", more=f"tolerance = {{ {key} }}")
    buffers = [y, buffer("x", "f32", more=uniform(-10, 10))]
    template = write(tmp_path, buffers, "y[i] = expf(x[i]);", "y[i] = x[i] < 3 ? 0 : expf(x[i]);")
    assert_wrong(warptune, template, 2000, "cpu", [])


@pytest.mark.heavy
@both_targets
def test_a_gpu_counts_small_errors_as_the_host_does(warptune, tmp_path, target):
    """Of 250,000 elements, 0.5% and 4 more may be imprecise."""
    right = "y[i] = i % 2 ? 1000 + x[i] : 0.01f;"
    lose = [f"{right} if (i % 2 == 0 && i < 2 * {count}) y[i] = 0;" for count in (1254, 1255)]
    template = write(tmp_path, [buffer("y", "f32"), buffer("x", "f32")], right, *lose, blocks=8)
    (message,) = assert_wrong(warptune, template, 250_000, target, [1])
    assert "1255 of 250000" in message and "at most 1254" in message
    binaries = (warptune.home / "cache/binaries").iterdir()
    assert any(b"wt_compare_f32" in path.read_bytes() for path in binaries) == (target == "gpu")


ZEROS = 'input = { kind = "formula", value = "0" }'


@pytest.mark.parametrize(
    ("outputs", "inputs", "body", "size", "reason"),
    [
        ([buffer("y", "f32")], ZEROS, "y[i] = sinf(x[i]);", 200, "every element of 'y' is 0"),
        ([buffer("y", "f32")], ZEROS, "y[i] = sinf(x[i]);", 1, "every element of 'y' is 0"),
        ([buffer("y", "f32")], "", "y[i] = x[i] < 2;", 200, "every element of 'y' is 1"),
        (
            [buffer("y", "f32"), buffer("z", "i32")],
            "",
            "y[i] = x[i], z[i] = 7;",
            200,
            "every element of 'z' is 7",
        ),
        ([buffer("y", "f32", kind="inout")], ZEROS, "y[i] += x[i];", 200, "'y' stays as it was"),
        (
            [buffer("y", "f32", more="tolerance = { absolute = 2 }")],
            "",
            "y[i] = x[i];",
            200,
            "every element of 'y' is within its tolerance of 0",
        ),
    ],
)
def test_a_dull_reference_is_refused(warptune, tmp_path, outputs, inputs, body, size, reason):
    template = write(tmp_path, [*outputs, buffer("x", "f32", more=inputs)], body)
    result = warptune.run("tune", template, "--shape", size, "--device", "cpu", status=1)
    assert f"{reason}, so these inputs can verify nothing" in result.stderr
    assert warptune.trial_count() == 0


@pytest.mark.parametrize(
    ("buffers", "body", "size"),
    [
        ([buffer("y", "f32")], "y[i] = 1;", 200),
        ([buffer("y", "f32"), buffer("x", "f32")], "y[i] = x[i] < 2;", 3),
        ([buffer("y", "f32"), buffer("x", "f32", '"N", "K"')], "y[i] = x[i] / x[i];", 200),
        ([buffer("y", "f32", more="may_be_constant = true"), buffer("x", "f32")], "y[i] = 0;", 200),
        ([buffer("y", "u8"), buffer("x", "u8")], "y[i] = x[i] >> 4;", 200),
        (
            [buffer("y", "f32"), buffer("x", "f32"), buffer("c", "f32", more=ZEROS, kind="inout")],
            "y[i] = x[i] + c[i];",
            200,
        ),
    ],
    ids=["no input", "few results", "one column", "declared", "varies if wide", "only read"],
)
def test_a_constant_that_can_be_right_is_accepted(warptune, tmp_path, buffers, body, size):
    assert_wrong(warptune, write(tmp_path, buffers, body), size, "cpu", [])


@pytest.mark.parametrize(
    ("template", "shape", "options"),
    [
        ("softmax", "1x1", []),
        ("layernorm", "100x1", []),
        ("reduce", "1x1", ["op=max"]),
        ("gemm", "100x1x1", ["bias", "epilogue=relu(acc + bias - 9)"]),
        ("fused", "100x64", ["expression=a > 0", "reduce=max"]),
    ],
)
def test_built_in_templates_pass_where_a_constant_is_right(warptune, template, shape, options):
    flags = [f"--option={option}" for option in options]
    report = warptune.json(
        "check", template, "--shape", shape, *flags, *TARGETS["cpu"], "--budget=1"
    )
    assert (report["checked"], report["failures"]) == (1, {})
