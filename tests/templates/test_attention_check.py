"""Every attention kernel against the reference: on the emulator, or on this CPU."""

import random

import pytest
from attention_problem import check, edited_attention, problem

pytestmark = pytest.mark.heavy

heavy = pytest.mark.heavy

# Each kernel has a quick case and then a heavy one, on the other GPU. Between them they have both
# alignments, windows on one and on both sides, split keys, and rows that see no key: those before
# the first key when there are more queries, or a window past the last.
CASES = [
    ("sm_90a", "mma", "2x4x2x37x150x64x100", "bf16", "causal alibi"),
    ("sm_80", "mma", "2x3x1x70x33x128", "f16", "causal"),
    ("sm_90a", "split_mma", "1x4x1x1x1300x32", "bf16", "causal"),
    ("sm_80", "split_mma", "1x7x1x3x400x80x290", "f16", "alibi"),
    ("sm_75", "mma", "2x4x2x37x90x128x70", "f16", "causal alibi"),
    ("sm_75", "split_mma", "1x7x1x3x400x80x290", "f16", "causal"),
    ("sm_80", "split", "1x6x2x2x400x40x270", "f32", "causal alibi"),
    ("sm_90a", "split", "2x2x2x9x3x128x2", "bf16", "top_left"),
    ("sm_80", "portable", "2x2x1x21x70x37x30", "f32", "top_left alibi"),
    ("sm_90a", "portable", "1x2x2x40x33x128", "f16", "causal"),
    ("cpu", "cpu_flash", "2x6x2x301x217x37x150", "f32", "causal alibi"),
    ("cpu", "cpu_flash", "1x5x1x3x2000x128x900", "f16", "top_left"),
    ("cpu", "cpu_decode", "1x14x2x2x1001x80x700", "bf16", "causal alibi"),
    ("cpu", "cpu_decode", "2x2x2x9x3x64x2", "f32", "top_left"),
]


@pytest.mark.parametrize(
    ("target", "kernel", "shape", "dtype", "options"),
    [pytest.param(*case, marks=[heavy] if i % 2 else []) for i, case in enumerate(CASES)],
)
def test_ragged_shapes_with_options(warptune, target, kernel, shape, dtype, options):
    flags = [*problem(shape, dtype, options), "--budget", 1]
    assert check(warptune, target, kernel, flags)["failures"] == {}


@heavy
@pytest.mark.parametrize(
    ("target", "kernel", "shape", "dtype"),
    [
        ("sm_90a", "mma", "1x3x1x47x270x32", "bf16"),
        ("sm_80", "split_mma", "1x5x1x7x270x16", "f16"),
        ("sm_75", "mma", "1x3x1x47x140x32", "f16"),
        ("sm_80", "split", "1x5x1x1x270x16", "f16"),
        ("sm_90a", "portable", "1x3x1x23x70x6", "f32"),
        ("cpu", "cpu_flash", "1x3x1x150x450x22", "f32"),
        ("cpu", "cpu_decode", "1x5x1x1x450x48", "f16"),
    ],
)
def test_each_value_of_each_parameter(warptune, target, kernel, shape, dtype):
    result = check(warptune, target, kernel, problem(shape, dtype, "causal"))
    assert result["failures"] == {} and result["checked"] >= 3


def test_the_merge_takes_many_parts(warptune):
    """Each of its eight slices has more parts than it loads at once."""
    flags = [*problem("1x1x1x1x5300x16", "f16"), "--budget", 1]
    assert check(warptune, "sm_90a", "split_mma", flags)["failures"] == {}


def on_three_blocks(folder, *edits):
    """With so few, each of the Hopper kernel's persistent blocks takes several jobs."""
    grid = ("hopper.toml", r"SPLITS, device.units\)", "SPLITS, 3)")
    return edited_attention(folder, grid, *edits)


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        # The first jobs see no key, and the last have a masked tile at each end.
        ("1x2x1x420x280x64x150", "bf16", "causal"),
        pytest.param("2x2x1x70x270x128", "f16", "", marks=heavy),
        pytest.param("1x2x1x140x200x256x90", "bf16", "top_left alibi", marks=heavy),
        pytest.param("2x2x1x70x140x64", "f16", "causal softcap lse", marks=heavy),
    ],
)
def test_hopper_runs_on_from_job_to_job(warptune, tmp_path, shape, dtype, options):
    flags = [*problem(shape, dtype, options), "--budget", 1]
    assert check(warptune, "sm_90a", "hopper", flags, on_three_blocks(tmp_path))["failures"] == {}


def test_hopper_needs_its_fence_before_new_queries_arrive(warptune, tmp_path):
    template = on_three_blocks(tmp_path, ("hopper.cu", r"tma::fence_reads\(\);", ""))
    flags = [*problem("1x4x1x70x40x64", "bf16"), "--budget", 1]
    (finding,) = check(warptune, "sm_90a", "hopper", flags, template, status=1)["findings"]
    assert "no fence.proxy.async orders this asynchronous write" in finding["message"]


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "only"),
    [
        # The first queries see one tile of keys, so their other part is empty.
        ("1x2x1x70x520x64", "bf16", "causal top_left lse", "LONGEST_FIRST"),
        pytest.param(
            "2x2x1x130x800x64x700", "f16", "causal alibi", "not LONGEST_FIRST", marks=heavy
        ),
        pytest.param("1x1x1x70x1300x128", "bf16", "", "not HOLD_QUERIES", marks=heavy),
        pytest.param("1x1x1x40x520x256", "f16", "causal", "OVERLAP", marks=heavy),
    ],
)
def test_hopper_splits_keys(warptune, tmp_path, shape, dtype, options, only):
    constraint = ("hopper.toml", '"TURNS or OVERLAP",', f'"SPLIT_ROUNDS > 0 and {only}",')
    template, flags = on_three_blocks(tmp_path, constraint), problem(shape, dtype, options)
    assert check(warptune, "sm_90a", "hopper", [*flags, "--budget", 1], template)["failures"] == {}


@pytest.mark.parametrize(
    ("shape", "kernel", "rounds"),
    [
        ("1x32x8x128x32768x128", "hopper", 1),  # 32 jobs in four parts.
        ("1x32x8x384x32768x128", "hopper", 3),  # 96 jobs in four parts.
        ("1x32x8x512x32768x128", "hopper", 0),  # 128 jobs fill the GPU.
        ("1x32x8x256x512x128", "hopper", 0),  # Merging would cost more than it saves.
        ("1x8x8x128x256x128", "split_mma", None),
    ],
)
def test_hopper_splits_keys_by_default_where_that_pays(warptune, shape, kernel, rounds):
    warptune.serve(env={"WARPTUNE_EMULATE": "sm_90a"})
    plan = warptune.json("lookup", "attention", *problem(shape, "bf16"), "--device", "cuda:0")
    assert (plan["kernel"], plan["config"].get("SPLIT_ROUNDS")) == (kernel, rounds)


@pytest.mark.parametrize(
    ("kernel", "shape"),
    [
        ("split", "1x1x1x1x300x16"),
        ("split_mma", "1x1x1x1x300x16"),
        pytest.param("hopper", "1x1x1x40x1100x64", marks=heavy),
    ],
)
def test_the_merge_overlaps_and_so_needs_its_wait(warptune, tmp_path, kernel, shape):
    template = edited_attention(tmp_path, ("split_keys.cuh", r"wt::await_previous_step\(\);", ""))
    flags = [*problem(shape, "f16"), "--budget", 1]
    (finding,) = check(warptune, "sm_90a", kernel, flags, template, status=1)["findings"]
    assert "race between launches" in finding["message"]


@heavy
@pytest.mark.parametrize("shape", ["1x3x1x200x370x64", "1x2x2x200x370x128"])
def test_each_value_of_each_hopper_parameter(warptune, tmp_path, shape):
    flags = problem(shape, "bf16", "causal")
    result = check(warptune, "sm_90a", "hopper", flags, on_three_blocks(tmp_path))
    assert result["failures"] == {} and result["checked"] >= 3


@heavy
@pytest.mark.parametrize(
    ("scale", "guard"),
    [("-0.125", r"\(gain > 0\)"), ("1e7", r"\(fabsf\(top\) <= kLargestFused\)")],
)
def test_hopper_needs_its_guards_for_odd_scales(warptune, tmp_path, scale, guard):
    flags = [*problem("1x1x1x70x384x64", "f16"), "--budget", 1]
    # Many keys then tie for the highest logit, which the large scale rounds up in f32.
    edits = [
        ("template.toml", r"HEAD_SIZE \*\* -0.5", scale),
        ("template.toml", "= 16 }", "= 15 }"),
    ]
    template = edited_attention(tmp_path / "with", *edits)
    assert check(warptune, "sm_90a", "hopper", flags, template)["failures"] == {}
    template = edited_attention(tmp_path / "without", *edits, ("hopper_softmax.cuh", guard, "true"))
    result = check(warptune, "sm_90a", "hopper", flags, template, status=1)
    assert result["failures"] == {"wrong_result": 1}


def odd_strides(folder, step):
    """No two strides are alike, and each is a multiple of `step` and not of twice that."""
    edits = []
    for i, name in enumerate("oqkv"):
        row = f"(HEAD_SIZE + {step * (2 * i + 1)})"
        head = f"({row} * 2 * max(QUERIES, KEYS) + {step})"
        for axis, size in {"row": row, "head": head, "batch": f"{head} * (2 * HEADS + 1)"}.items():
            scalar = rf'(name = "{name}_{axis}"\n.*\n.*\nexample = ).*'
            edits.append(("template.toml", scalar, rf'\1"{size}"'))
    return edited_attention(folder, *edits)


@heavy
def test_strides_and_alignment(warptune, tmp_path):
    flags = [*problem("2x4x2x17x70x32", "bf16"), "--budget", 1]
    aligned, unaligned = odd_strides(tmp_path / "a", 8), odd_strides(tmp_path / "u", 1)
    assert check(warptune, "sm_80", "mma", flags, aligned)["failures"] == {}
    prefill = [*problem("2x4x2x70x40x64", "bf16"), "--budget", 1]
    assert check(warptune, "sm_90a", "hopper", prefill, aligned)["failures"] == {}
    result = warptune.json("check", unaligned, *flags[:-1], 2, "--arch", "sm_80")
    assert (result["kernels"], result["failures"]) == ({"portable": 2}, {})


def test_one_dropped_key_in_100000_shows_in_bf16(warptune, tmp_path):
    drop = (
        "cpu_decode.cu",
        r"int begin = work.keys.begin;",
        "int begin = max(work.keys.begin, 1);",
    )
    flags = [*problem("1x1x1x1x100000x16", "bf16"), "--budget", 1]
    template = edited_attention(tmp_path / "all", drop)
    result = check(warptune, "cpu", "cpu_decode", flags, template, status=1)
    assert result["failures"] == {"wrong_result": 1}

    only_uniform = ("template.toml", r"input = \[[^]]*\]", "")
    template = edited_attention(tmp_path / "uniform", drop, only_uniform)
    assert check(warptune, "cpu", "cpu_decode", flags, template)["failures"] == {}


@heavy
@pytest.mark.parametrize(
    ("target", "kernel", "edit"),
    [
        # Weights that overflow, because the maximum is never raised once it is set.
        ("sm_80", "mma", ("mma.cu", "kSlack = 8", "kSlack = 1e30")),
        ("cpu", "cpu_flash", ("cpu_lanes.cuh", "ahead < window", "ahead <= window")),
        ("cpu", "cpu_flash", ("softmax.cuh", r"total == 0 \? 0 : ", "")),
    ],
)
def test_planted_faults_are_found(warptune, tmp_path, target, kernel, edit):
    flags = [*problem("1x1x1x140x130x32x100", "bf16", "causal"), "--budget", 1]
    result = check(warptune, target, kernel, flags, edited_attention(tmp_path, edit), status=1)
    assert result["failures"] == {"wrong_result": 1}


@pytest.mark.parametrize(
    ("shape", "complaint"),
    [
        ("1x6x4x8x8x64", "HEADS % KV_HEADS == 0"),
        ("1x1x1x8x8x513", "HEAD_SIZE <= 512"),
        ("1x1x1x8x8x64x0", "WINDOW must be positive"),
    ],
)
def test_impossible_shapes(warptune, shape, complaint):
    done = warptune.run("lookup", "attention", "--shape", shape, "--device", "cpu", status=2)
    assert complaint in done.stderr


def test_any_shape_has_a_default_that_suits_it(warptune):
    warptune.serve(env={"WARPTUNE_EMULATE": "sm_90a"})
    draw = random.Random(1).choice
    for _ in range(40):
        kv_heads, group, queries = draw([1, 2, 8]), draw([1, 3, 4, 16]), draw([1, 2, 17, 300, 4096])
        head_size, dtype = draw([1, 8, 37, 64, 80, 128, 256, 512]), draw(["f32", "bf16"])
        shape = (
            f"{draw([1, 5])}x{kv_heads * group}x{kv_heads}x{queries}x{draw([1, 999])}x{head_size}"
        )
        gpu, cpu = (
            warptune.json("lookup", "attention", *problem(shape, dtype), "--device", device)[
                "kernel"
            ]
            for device in ("cuda:0", "cpu")
        )
        on_matrix_cores = gpu in ("hopper", "mma", "split_mma")
        assert on_matrix_cores == (dtype == "bf16" and head_size in (64, 80, 128, 256)), shape
        if queries == 4096 and dtype == "bf16" and head_size in (64, 128, 256):
            assert gpu == "hopper" or kv_heads * group == 1, shape
        if group * queries <= 4 and head_size in (64, 128):
            assert "split" in gpu and cpu == "cpu_decode", shape
