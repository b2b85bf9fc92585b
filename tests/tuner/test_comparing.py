"""Large buffers are compared on the GPU, to the same verdicts as on the host."""

import pytest

ELEMENTS = 400_000

MANIFEST = """\
name = "copy"
shape = ["N"]
dtypes = ["f32", "f16", "bf16", "i32"]
reference = { source = "reference.cu", entry = "reference", grid = [8], block = [128] }

[[argument]]
name = "y"
kind = "out"
dims = ["N"]
strides = [STRIDE]
tolerance = { relative = 0.1, absolute = 0 }

[[argument]]
name = "x"
kind = "in"
dims = ["N"]
input = { kind = "integers", low = 40, high = 60 }

[[argument]]
name = "n"
kind = "scalar"
type = "i32"
value = "N"

[[kernel]]
name = "only"
source = "kernel.cu"
entry = "kernel"
parameters = { LAST = ["exact", "near", "far", "nan", "unwritten", "clobber", "beside"] }
grid = [8]
block = [128]
"""

COPY = """\
extern "C" __global__ void NAME(T* y, T* x, int n) {
  for (int i = blockIdx.x * 128 + threadIdx.x; i < n; i += 1024) {
    if (i < n - 1) y[i * STRIDE] = x[i];
    else { T& last = y[i * STRIDE]; ENDING }
  }
}
"""

ENDING = """
  if (!LAST_unwritten) last = T(float(x[i]) + 2 * LAST_near + 8 * LAST_far);
  if (LAST_nan) last = T(wt::bit_cast<float>(0x7fc00000));
  if (LAST_clobber) x[i] = T(float(x[i]) + 1);
  if (LAST_beside && STRIDE > 1) y[1] = T(float(y[1]) * 1.01f);
"""


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("dtype", "stride"), [("f32", 1), ("f16", 1), ("bf16", 1), ("i32", 1), ("f32", 2)]
)
def test_one_element_in_a_large_buffer_decides(warptune, tmp_path, dtype, stride):
    files = {
        "template.toml": MANIFEST,
        "reference.cu": COPY.replace("NAME", "reference").replace("ENDING", "last = x[i];"),
        "kernel.cu": COPY.replace("NAME", "kernel").replace("ENDING", ENDING),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text.replace("STRIDE", str(stride)))
    problem = ("--shape", ELEMENTS, "--dtype", dtype, "--arch", "sm_80")
    report = warptune.json("check", tmp_path, *problem, status=1)

    assert {found["config"]["LAST"]: found["kind"] for found in report["findings"]} == {
        "far": "wrong_result",
        "nan": "wrong_result",
        "unwritten": "incomplete_output",
        "clobber": "out_of_bounds",
        **({"beside": "out_of_bounds"} if stride > 1 else {}),
    }
    assert any(b"wt_compare_f32" in path.read_bytes() for path in cached_files(warptune))


def cached_files(warptune):
    return (path for path in warptune.home.rglob("*") if path.is_file())
