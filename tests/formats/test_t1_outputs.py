"""What the outputs of a T1 problem are compared with, and the kinds of kernel that it can name."""

import json
import struct

import pytest

FLOATS = {"Type": "float", "MemoryType": "Vector", "Size": 64}
OUT = FLOATS | {"Name": "y", "AccessType": "WriteOnly"}
FROM_FILE = FLOATS | {"Name": "x", "AccessType": "ReadOnly"}
FROM_FILE |= {"FillType": "BinaryRaw", "DataSource": "data/x.bin"}
CPU = ("--device", "cpu")

# The default, V = 0, is far off, and V = 1 is off by a thousandth.
DOUBLING = """__global__ void k(float* y, const float* x) {
  const int i = threadIdx.x;
  y[i] = 2 * x[i] * (V == 0 ? 3 : V == 1 ? 1.001f : 1);
}"""
DOUBLED = {"Name": "want", "TargetName": "y", "FillType": "Generator", "DataSource": "2 * i + 200"}


def write_t1(folder, source, arguments, values="[0, 1, 2]", **more):
    kernel = {"Language": "CUDA", "KernelName": "k", "KernelFile": "k.cu", "Arguments": arguments}
    kernel |= {"GlobalSize": {"X": "1"}, "LocalSize": {"X": "64"}, **more}
    space = {"TuningParameters": [{"Name": "V", "Type": "int", "Values": values}]}
    problem = {"ConfigurationSpace": space, "KernelSpecification": kernel}
    (folder / "k.json").write_text(json.dumps(problem, indent=1))
    (folder / "k.cu").write_text(source)
    (folder / "data").mkdir(exist_ok=True)
    (folder / "data/x.bin").write_bytes(struct.pack("<64f", *range(100, 164)))
    (folder / "data/y.bin").write_bytes(struct.pack("<64f", *range(200, 328, 2)))
    return folder / "k.json"


def failed(warptune, *args):
    findings = warptune.json("check", *args, "--all", status=1)["findings"]
    return sorted(finding["config"]["V"] for finding in findings)


# With V = 1, elements are off by 0.2 to 0.33, and by 17 in all.
@pytest.mark.parametrize(
    ("method", "threshold", "wrong"),
    [
        (None, None, [0, 1]),
        ("SideBySideComparison", 0.4, [0]),
        ("SideBySideComparison", 0.3, [0, 1]),
        ("SideBySideRelativeComparison", 0.002, [0]),
        ("SideBySideRelativeComparison", 0.0005, [0, 1]),
        ("AbsoluteDifference", 25, [0]),
        ("AbsoluteDifference", 15, [0, 1]),
    ],
)
def test_a_reference_argument_judges_by_its_method(warptune, tmp_path, method, threshold, wrong):
    reference = DOUBLED | {"ValidationMethod": method, "ValidationThreshold": threshold}
    file = write_t1(tmp_path, DOUBLING, [OUT, FROM_FILE], ReferenceArguments=[reference])
    assert failed(warptune, file, *CPU) == wrong


def test_inputs_and_answers_come_from_files_also_after_init(warptune, tmp_path):
    reference = DOUBLED | {"FillType": "BinaryRaw", "DataSource": "data/y.bin"}
    arguments = [OUT, FROM_FILE | {"Size": None}]
    file = write_t1(tmp_path, DOUBLING, arguments, ReferenceArguments=[reference])
    warptune.run("init", tmp_path / "native", "--from", file)
    for template in (file, tmp_path / "native"):
        result = warptune.json("tune", template, *CPU)
        assert result["config"] == {"V": 2}


def test_an_output_without_a_reference_is_compared_with_the_defaults(warptune, tmp_path):
    source = """__global__ void k(float* y, float* z) {
      y[threadIdx.x] = V == 1 ? 6 : 7;
      z[threadIdx.x] = threadIdx.x + (V == 2);
    }"""
    reference = DOUBLED | {"FillType": "Constant", "FillValue": 7}
    arguments = [OUT, OUT | {"Name": "z"}]
    file = write_t1(tmp_path, source, arguments, "[0, 1, 2, 3]", ReferenceArguments=[reference])
    assert failed(warptune, file, *CPU) == [1, 2]


# Each of V blocks leaves a partial sum, but V = 8 has one too many.
PARTIAL_SUMS = """__global__ void k(float* y, const float* x) {
  float sum = 0;
  for (int i = blockIdx.x; i < 64; i += V) sum += x[i];
  y[blockIdx.x + (V == 8)] = sum;
}"""


def write_partial_sums(folder, size):
    arguments = [OUT | {"Size": size, "FillType": "Constant", "FillValue": 0}, FROM_FILE]
    launch = {"GlobalSize": {"X": "V"}, "LocalSize": {"X": "1"}}
    return write_t1(folder, PARTIAL_SUMS, arguments, "[1, 2, 4, 8]", **launch)


def test_outputs_that_vary_tune_on_request_and_stay_apart(warptune, tmp_path):
    file = write_partial_sums(tmp_path, 8)
    warptune.serve()
    result = warptune.json("tune", file, *CPU, "--unverified")
    assert (result["verified"], result["failures"]) == (False, {"out_of_bounds": 1})
    assert warptune.json("lookup", file, *CPU)["match"] != "exact"

    result = warptune.json("tune", file, *CPU)
    assert (result["config"], result["failures"]["wrong_result"]) == ({"V": 1}, 2)
    assert "--unverified" in " ".join(result["notes"])
    for flags in ((), ("--unverified",)):
        assert warptune.json("lookup", file, *CPU, *flags)["match"] == "exact"


def test_a_size_may_vary_only_on_request(warptune, tmp_path):
    file = write_partial_sums(tmp_path, "V")
    assert "add --unverified" in warptune.run("tune", file, *CPU, status=2).stderr
    assert failed(warptune, file, "--unverified") == [8]
    warptune.run("init", tmp_path / "native", "--from", file, "--unverified")
    assert warptune.json("tune", tmp_path / "native", *CPU)["verified"] is False


def test_a_manifest_asks_for_it_itself(warptune):
    stderr = warptune.run("tune", "gemm", "--unverified", status=2).stderr
    assert 'reference = "none"' in stderr


@pytest.mark.parametrize(
    "naming",
    [
        {"KernelName": "lab::k<short, V>"},
        {"KernelName": "lab::k", "KernelTypeNames": ["short", "V"]},
    ],
)
def test_a_templated_kernel_takes_shorts_bools_and_vectors(warptune, tmp_path, naming):
    source = """namespace lab {
    template <class E, int kBias>
    __global__ void k(E* y, const unsigned short* x, bool on, float4 a, float3 b, double2 c) {
      const int i = threadIdx.x;
      y[i] = on ? x[i] / 2 - 30000 + a.x * a.w + b.z + c.y + kBias : 0;
    }
    }"""
    values = [("bool", True), ("float4", [2, 0, 0, 5]), ("float3", 100), ("double2", [0, 1000])]
    arguments = [
        OUT | {"Type": "int16"},
        FROM_FILE | {"Type": "uint16", "FillType": "Generator", "DataSource": "60000 - 2 * i"},
        *({"Type": name, "MemoryType": "Scalar", "FillValue": value} for name, value in values),
    ]
    reference = DOUBLED | {"DataSource": "1110 - i"}
    file = write_t1(tmp_path, source, arguments, "[0, 1]", ReferenceArguments=[reference], **naming)
    assert failed(warptune, file, *(CPU if len(naming) > 1 else ())) == [1]
