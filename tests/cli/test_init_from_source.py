"""`init --from kernel.cu`."""

import tomllib

import pytest
from program import ROOT

KERNELS = """
#include <stdint.h>
#ifndef ITEMS
#define ITEMS 2
#endif
#define SIDE 2
#define SQUARE(value_) ((value_) * (value_))
typedef unsigned long long index_t;
typedef struct { const float *gain, *bias; float weights[SIDE]; int2 origin; } Filter;

namespace image {
template <typename Pixel, int ROWS, bool FAST = true>
__global__ void __launch_bounds__(block_size_x)
blur(Pixel* __restrict__ out, Pixel const* in, const float4 taps[], Filter filter, index_t n,
     unsigned short dtype, bool wrap) {
  const int LOCAL = 1, first_item = (blockIdx.x * block_size_x + threadIdx.x) * LOCAL;
#if use_bias
  if (first_item < n) out[first_item] = in[first_item] * filter.gain[0] + SQUARE(PADDING) + ITEMS;
#endif
}
}
__global__ void other(int* N) {}
"""


def draft(warptune, tmp_path, source, *flags):
    result = warptune.json("init", tmp_path / "new", "--from", source, *flags)
    assert not any("needs an edit" in note for note in result["notes"])
    return tomllib.loads((tmp_path / "new/template.toml").read_text())


@pytest.fixture
def source(tmp_path):
    """As Windows saves it."""
    path = tmp_path / "my kernels.CU"
    path.write_text(KERNELS, encoding="utf-8-sig", newline="\r\n")
    return path


def test_the_manifest_follows_the_signature(warptune, tmp_path, source):
    manifest = draft(warptune, tmp_path, source, "--entry", "blur")
    found = {each.pop("name"): tuple(each.values()) for each in manifest["argument"]}
    assert found == {
        "out": ("inout", ["N"]),
        "in": ("in", ["N"]),
        "taps": ("in", "f32", ["N", 4]),
        "filter_gain": ("in", "f32", ["N"]),
        "filter_bias": ("in", "f32", ["N"]),
        "filter_weights_0": ("scalar", "f32", 1),
        "filter_weights_1": ("scalar", "f32", 1),
        "filter_weights": ("struct", ["filter_weights_0", "filter_weights_1"]),
        "filter_origin_x": ("scalar", "i32", 1),
        "filter_origin_y": ("scalar", "i32", 1),
        "filter_origin": ("struct", ["filter_origin_x", "filter_origin_y"], 8),
        "filter": ("struct", ["filter_gain", "filter_bias", "filter_weights", "filter_origin"]),
        "n": ("scalar", "u64", "N"),
        "dtype_": ("scalar", "u16", 1),
        "wrap": ("scalar", "bool", 1),
    }
    (kernel,) = manifest["kernel"]
    assert (kernel["entry"], kernel["block"]) == ("image::blur<T, ROWS>", ["block_size_x"])
    assert kernel["parameters"] == {
        "block_size_x": [32, 64, 128, 256],
        "PADDING": [1],
        "ITEMS": [2],
        "use_bias": [1, 0],
        "ROWS": [1],
    }
    warptune.run("compile", tmp_path / "new", "--shape", 100, "--arch", "sm_80")
    warptune.run("tune", tmp_path / "new", "--shape", 100, "--device", "cpu", "--budget", 1)


def test_template_arguments_can_be_given(warptune, tmp_path, source):
    manifest = draft(warptune, tmp_path, source, "--entry", "image::blur<double,TILE,false>")
    assert manifest["argument"][0]["dtype"] == "f64"
    assert manifest["kernel"][0]["entry"] == "image::blur<double, TILE, false>"
    assert "TILE" in manifest["kernel"][0]["parameters"]


def test_host_code_adds_no_parameters(warptune, tmp_path):
    manifest = draft(warptune, tmp_path, ROOT / "tests/data/program/saxpy.cu")
    assert list(manifest["kernel"][0]["parameters"]) == ["block_size_x", "SHIFT"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ((), "choose one with --entry: image::blur, other"),
        (("--entry", "othr"), "did you mean 'other'?"),
        (("--entry", 'other"'), "is not a name"),
    ],
)
def test_an_unclear_entry_writes_nothing(warptune, tmp_path, source, flags, complaint):
    result = warptune.run("init", tmp_path / "new", "--from", source, *flags, status=2)
    assert complaint in result.stderr
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("command", ["tune", "check", "compile", "space"])
def test_a_source_in_place_of_a_template_points_to_init(warptune, source, command):
    result = warptune.run(command, source, "--shape", 8, status=2)
    assert f"warptune init FOLDER --from {source}" in result.stderr
