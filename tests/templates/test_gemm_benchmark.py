"""The benchmark runs, checks its contenders and reports. What it measures is not tested."""

import json
import math

import pytest
from program import BUILD, Program

pytestmark = pytest.mark.heavy


@pytest.fixture
def bench(tmp_path):
    program = Program(tmp_path, BUILD / "bin/bench_gemm")
    yield program
    program.close()


def report(bench, *args, **options):
    return json.loads(bench.run(*args, "--budget", 1, "--time", 0, **options).stdout)


def test_on_the_cpu_both_peers_compete(bench):
    result = report(bench, "--device", "cpu", "--threads", 1, "33x20x17", "1x20x17:nt")
    assert result["units"] == 1 and "missing_peers" not in result
    for case in result["cases"]:
        assert case["time_us"].keys() == {"warptune", "oneDNN", "OpenBLAS"}
    ratios = [case["ratio"] for case in result["cases"]]
    assert result["geometric_mean"] == pytest.approx(math.prod(ratios) ** 0.5)


def test_on_the_emulator_ours_runs_and_missing_peers_are_named(bench):
    result = report(bench, "8x64x64:nt", "65x72x40:fused", env={"WARPTUNE_EMULATE": "sm_90a"})
    assert result["emulated"]
    assert result["missing_peers"].keys() == {"cuBLAS", "cuBLASLt", "torch.compile"}
    skinny, fused = result["cases"]
    assert skinny["time_us"].keys() == {"warptune", "copy"}
    assert fused["candidate"].startswith("hopper") and "ratio" not in fused


def test_cases_past_the_limit_are_reported(bench):
    result = report(bench, "--device", "cpu", "--limit", 0, "8x8x8", status=1)
    assert result["cases"] == [{"case": "8x8x8:nn", "error": "the run's time was spent"}]


def test_a_bad_case_is_refused(bench):
    assert "MxNxK" in bench.run("--device", "cpu", "8x8", status=2).stderr
