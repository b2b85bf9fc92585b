"""The kernels of softmax, the norms, reduce, transpose, fused and rotary, by `check`."""

import shlex
import shutil

import pytest
from foreign import AMD, HOST, output_of
from program import ROOT

CPU, SM80, SM90 = "--device cpu", "--arch sm_80", "--arch sm_90a"
NORM = "--option weight --option residual"
F32_WEIGHTS = "--option weight --option weight_dtype=f32"
COLUMN_MEANS = "--option over=columns --option op=mean"
BROADCAST = "--option 'expression=silu(a) * w[N] + r[L][M] * s[0] - q[K][N] / t[K]'"
GPT_J = "--option interleaved --option per_pair --option positions"
F32_TABLES = "--option table_dtype=f32"
MIXED = (
    "--option 'expression=where(keep[L][N], sin(a) * w[N], cos(step[M])) + count * rsqrt(b)' "
    "--option dtype0=bool --option dtype2=f32 --option dtype3=i32 --option dtype4=i64"
)


def check(warptune, template, flags, status=0):
    # Three threads divide nothing evenly.
    env = {"WARPTUNE_CPU_THREADS": "3"}
    return warptune.json("check", template, *shlex.split(flags), env=env, status=status)


def passes(warptune, template, kernel, flags):
    result = check(warptune, template, f"--kernel {kernel} {flags}")
    assert result["failures"] == {}
    assert result["kernels"] == {kernel: result["checked"]}
    return result["checked"]


def heavy(*row):
    return pytest.param(*row, marks=pytest.mark.heavy)


# Each GPU kernel runs on both architectures, and each template in every dtype. Widths are 1,
# primes, powers of two and 100,000.
@pytest.mark.parametrize(
    ("template", "kernel", "target", "shape", "dtype", "options"),
    [
        ("softmax", "warp", SM80, "9x331", "bf16", ""),
        ("softmax", "passes", SM90, "2x10007", "f16", ""),
        ("softmax", "cpu_rows", CPU, "9x331", "f32", ""),
        ("rmsnorm", "block", SM80, "3x4096", "bf16", NORM),
        ("layernorm", "few_rows", SM90, "5x776", "f16", f"{NORM} --option bias"),
        ("rmsnorm", "cpu_passes", CPU, "5x100000", "f16", NORM),
        ("layernorm", "cluster", SM90, "2x10007", "f32", f"{NORM} --option bias"),
        ("layernorm", "cpu_rows", CPU, "101x3", "bf16", "--option bias"),
        ("reduce", "fold", SM90, "2x100000", "bf16", ""),
        ("reduce", "columns", SM80, "1031x40x2", "f16", "--option over=columns --option op=min"),
        ("reduce", "cpu_fold", CPU, "331x331x2", "f32", "--option over=all --option op=max"),
        ("reduce", "cpu_columns", CPU, "331x4099x2", "bf16", "--option over=columns"),
        ("transpose", "portable", SM90, "72x136x2", "bf16", ""),
        ("transpose", "cpu_tiles", CPU, "173x331x2", "f32", ""),
        ("transpose", "cpu_direct", CPU, "1031x131x2", "f32", ""),
        ("fused", "map", SM80, "3x77x2x2", "f16", BROADCAST),
        ("fused", "cpu_map", CPU, "3x77x2x5", "bf16", BROADCAST),
        ("rotary", "portable", SM80, "2x3x5x64x24x9", "bf16", f"{GPT_J} {F32_TABLES}"),
        ("rotary", "cpu_heads", CPU, "2x3x5x41x19", "bf16", ""),
        heavy("softmax", "warp", SM90, "133x1", "f32", ""),
        heavy("softmax", "block", SM90, "5x1031", "f16", "--alignment 2"),
        heavy("softmax", "cluster", SM90, "2x100000", "bf16", ""),
        heavy("softmax", "cpu_rows", CPU, "7x1", "bf16", ""),
        heavy("softmax", "cpu_passes", CPU, "5x100003", "f16", ""),
        heavy("rmsnorm", "warp", SM90, "67x3", "f16", "--option residual"),
        heavy("rmsnorm", "few_rows", SM80, "67x3", "bf16", "--option weight --alignment 2"),
        heavy("rmsnorm", "passes", SM80, "1x100000", "f32", "--option weight"),
        heavy("rmsnorm", "cpu_rows", CPU, "7x1", "f32", ""),
        heavy("rmsnorm", "few_rows", SM90, "3x776", "bf16", F32_WEIGHTS),
        # The weights' runs are wider than the buffers are aligned.
        heavy("rmsnorm", "warp", SM80, "5x332", "f16", f"{F32_WEIGHTS} --alignment 8"),
        heavy("layernorm", "block", SM80, "5x1031", "bf16", f"{F32_WEIGHTS} --option bias"),
        heavy("layernorm", "warp", SM80, "67x2", "f32", ""),
        heavy("layernorm", "block", SM90, "3x1031", "f16", f"{NORM} --option bias"),
        # So many tiles are merged in a launch of their own.
        heavy("layernorm", "passes", SM90, "1x132096", "f32", "--alignment 4"),
        # The first row's last tile is empty.
        heavy("layernorm", "passes", SM90, "2x8191", "bf16", "--option residual"),
        heavy("layernorm", "cpu_passes", CPU, "2x100000", "f32", f"{NORM} --option bias"),
        heavy("layernorm", "cpu_rows", CPU, "2x100000", "f16", "--option weight"),
        heavy("reduce", "fold", SM80, "131x331x2", "f16", "--option over=all --option op=max"),
        heavy("reduce", "fold", SM80, "133x1", "f32", "--option op=min"),
        heavy("reduce", "columns", SM90, "100000x1", "f32", "--option over=columns"),
        heavy("reduce", "cpu_fold", CPU, "5x7", "f16", ""),
        heavy("reduce", "cpu_fold", CPU, "7x3", "f32", "--option op=max"),
        heavy("reduce", "cpu_columns", CPU, "100000x3", "f16", "--option over=columns"),
        heavy("reduce", "fold", SM80, "1x40001", "f16", "--option op=mean"),
        heavy("reduce", "columns", SM90, "2051x32", "f32", COLUMN_MEANS),
        heavy("reduce", "cpu_columns", CPU, "331x259", "bf16", COLUMN_MEANS),
        heavy("transpose", "portable", SM80, "331x3x2", "f32", ""),
        heavy("transpose", "portable", SM80, "1x1", "f16", ""),
        heavy("transpose", "cpu_tiles", CPU, "1x100000", "f16", ""),
        heavy("fused", "map", SM90, "1x100003", "f32", ""),
        heavy("fused", "fold", SM90, "3x77x2x2", "bf16", f"{BROADCAST} --option reduce=max"),
        heavy("fused", "fold", SM80, "1x100000", "f16", "--option reduce=sum"),
        heavy("fused", "map", SM80, "3x77x2", "bf16", MIXED),
        heavy(
            "fused", "fold", SM90, "3x76x2", "f16", f"{MIXED} --option reduce=mean --alignment 8"
        ),
        heavy("fused", "cpu_map", CPU, "3x77x2", "f32", f"{MIXED} --option dtype1=f16"),
        heavy("fused", "cpu_map", CPU, "7x1", "f16", ""),
        heavy("fused", "cpu_fold", CPU, "3x100000x2", "f32", f"{BROADCAST} --option reduce=min"),
        heavy("rotary", "portable", SM90, "2x3x5x11x3", "f32", "--option interleaved"),
        heavy("rotary", "portable", SM80, "1x2x3x32x16", "f16", f"{F32_TABLES} --alignment 8"),
        heavy("rotary", "portable", SM80, "2x1x3x16x8", "f32", "--option per_pair"),
        heavy("rotary", "cpu_heads", CPU, "2x3x5x7x3x9", "f16", GPT_J),
    ],
)
def test_defaults(warptune, template, kernel, target, shape, dtype, options):
    flags = f"{target} --shape {shape} --dtype {dtype} {options} --budget 1"
    assert passes(warptune, template, kernel, flags) == 1


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("template", "kernel", "flags"),
    [
        ("softmax", "warp", f"{SM80} --shape 9x61 --dtype f16"),
        ("rmsnorm", "block", f"{SM90} --shape 2x1500 {NORM}"),
        ("layernorm", "few_rows", f"{SM80} --shape 3x644 --option bias"),
        ("rmsnorm", "cluster", f"{SM90} --shape 1x8192"),
        ("rmsnorm", "passes", f"{SM80} --shape 2x9001"),
        ("softmax", "cpu_rows", f"{CPU} --shape 257x1028"),
        ("reduce", "fold", f"{SM80} --shape 2x3001"),
        ("reduce", "columns", f"{SM90} --shape 331x72 --option over=columns"),
        ("reduce", "cpu_columns", f"{CPU} --shape 77x1031 --option over=columns"),
        ("transpose", "portable", f"{SM80} --shape 72x136 --dtype f16"),
        ("transpose", "cpu_tiles", f"{CPU} --shape 1032x521 --dtype bf16"),
        ("transpose", "cpu_direct", f"{CPU} --shape 521x259 --dtype bf16"),
        ("fused", "map", f"{SM90} --shape 3x516"),
        ("fused", "cpu_map", f"{CPU} --shape 31x20008 --dtype f16"),
        ("rotary", "portable", f"{SM90} --shape 2x5x3x40x16 --dtype f16"),
        ("rotary", "cpu_heads", f"{CPU} --shape 2x5x7x40x17 --option interleaved"),
    ],
)
def test_each_value_of_each_parameter(warptune, template, kernel, flags):
    assert passes(warptune, template, kernel, flags) >= 2


def edited(folder, template, file, old, new):
    """A copy of a template with one change, to a file of its own or to a shared header."""
    copy = shutil.copytree(ROOT / "templates" / template, folder / template)
    shared = ROOT / "templates/include"
    if not (copy / file).exists():
        for name in (file, "warptune/normalize/kernels.toml", "warptune/fold/kernels.toml"):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            text = (shared / name).read_text()
            (copy / name).write_text(text.replace("\nsource =", '\ninclude_dirs = ["."]\nsource ='))
    text = (copy / file).read_text()
    assert text.count(old) == 1
    (copy / file).write_text(text.replace(old, new))
    return copy


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["softmax", "fused"])
def test_sixteen_lanes_lowered_to_the_host(warptune, tmp_path, name):
    template = edited(tmp_path, name, "warptune/rows.toml", "device.vector_bytes // 4", "16")
    result = check(warptune, template, f"{CPU} --shape 5x331 --dtype bf16 --budget 1")
    assert result["failures"] == {}


@pytest.mark.heavy
@pytest.mark.parametrize(("team", "block"), [(64, 128), (256, 256)])
def test_wavefronts_of_64_on_a_model(tmp_path, team, block):
    macros = {"TEAM": team, "BLOCK": block, "ITEMS": 2, "VECTOR": 4, "RAGGED": 1, "CLUSTER": 1}
    assert output_of("softmax", tmp_path, HOST, AMD | macros) == "0 wrong\n"


# Statistics lose the last element of each row. It is still read, and its result is still written.
DROP = (
    "warptune/row_tile.cuh",
    "total = has(item, lane) ? next : total;",
    "total = has(item, lane) && offset(item) + lane + 1 != end_ ? next : total;",
)


def only_random_inputs(template):
    manifest = template / "template.toml"
    lines = manifest.read_text().splitlines()
    first = next(i for i, line in enumerate(lines) if line.rstrip().endswith("input = ["))
    last = next(i for i in range(first, len(lines)) if lines[i].strip().startswith("]"))
    random = '{ kind = "uniform", low = 0.5, high = 1 },'
    manifest.write_text("\n".join([*lines[: first + 1], random, *lines[last:]]))


@pytest.mark.parametrize("name", ["softmax", heavy("rmsnorm"), heavy("layernorm"), "reduce"])
def test_a_dropped_element_shows_in_bf16_where_random_inputs_hide_it(warptune, tmp_path, name):
    template = edited(tmp_path, name, *DROP)
    flags = f"{SM80} --shape 1x8000 --dtype bf16 --budget 1"
    assert check(warptune, template, flags, status=1)["failures"] == {"wrong_result": 1}
    only_random_inputs(template)
    assert check(warptune, template, flags)["failures"] == {}


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "flags", "file", "old", "new"),
    [
        ("fused", "--option reduce=sum --dtype bf16", *DROP),
        ("reduce", "--option op=max --dtype bf16", *DROP),
        # Large logits, with no maximum taken off.
        ("softmax", "", "kernels.cu", "(x - max) *", "x *"),
        # A tile of nothing but -inf.
        ("softmax", "--kernel passes", "kernels.cu", "-0x1.fffffep127f", "wt::Max::identity()"),
        # The mean of the squares less the square of the mean.
        (
            "layernorm",
            "",
            "kernels.cu",
            "return deviation(x) * deviation(x);",
            "return x * x - origin * origin;",
        ),
        ("rmsnorm", "--dtype bf16", "kernels.cu", " + eps", ""),
        # A maximum that passes over NaN.
        ("reduce", "--option op=max", "warptune/reductions.cuh", "max.NaN.f32", "max.f32"),
    ],
    ids=lambda text: text[-20:],
)
def test_planted_mistakes_are_rejected(warptune, tmp_path, name, flags, file, old, new):
    template = edited(tmp_path, name, file, old, new)
    result = check(warptune, template, f"{SM80} --shape 1x9000 {flags} --budget 1", status=1)
    assert result["failures"] == {"wrong_result": 1}
