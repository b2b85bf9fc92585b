"""The bundle and the GPU kit, rehearsed on the emulator."""

import json
import os
import subprocess

import pytest
from program import ROOT

pytestmark = pytest.mark.heavy


def test_a_moved_bundle_is_whole_and_runs_its_stages(tmp_path):
    subprocess.run([ROOT / "scripts/bundle", tmp_path / "made"], check=True)
    bundle = (tmp_path / "made").rename(tmp_path / "moved")
    assert sum(path.stat().st_size for path in bundle.rglob("*")) < 50e6
    for line in subprocess.check_output(["ldd", *bundle.glob("bin/*")], text=True).splitlines():
        if "=>" in line and str(bundle) not in line:
            assert line.split(".")[0].strip() in ("libc", "libm", "libstdc++", "libgcc_s"), line

    def run_spine():
        env = os.environ | {"WARPTUNE_EMULATE": "sm_90a", "WARPTUNE_LEASE_DIR": str(tmp_path)}
        command = [bundle / "tests/gpu/run", bundle, "spine", "-o", tmp_path / "results.json"]
        status = subprocess.run(command, env=env).returncode
        steps = json.loads((tmp_path / "results.json").read_text())["steps"]
        return status, [step["status"] for step in steps]

    assert run_spine() == (0, ["passed"] * 6)
    assert (tmp_path / "results.wt.gz").exists()
    (bundle / "tests/data/row_sums/template.toml").unlink()
    assert run_spine() == (1, ["passed"] * 3 + ["failed"] + ["passed"] * 2)
