"""What `check` and `tune` make of the emulator's findings, and of its limits."""

import re

from doubling import SHAPE, write_template

EMULATED = {"WARPTUNE_EMULATE": "sm_80"}
TEXTURE = "y[0] = tex1Dfetch<float>(n, 0);"


def test_a_finding_names_files_that_can_be_opened(warptune, tmp_path):
    places = [tmp_path / "my kernels", tmp_path / "a copy"]
    top = '#include "a/util.cuh"\n#include "../b/util.cuh"'
    for place in places:  # The second one gets the first one's binaries.
        (place / "b").mkdir(parents=True)
        folder = write_template(place, "Clear(y); if (V == 3) Stray(y + n);", top=top)
        (folder / "a").mkdir()
        (folder / "a/util.cuh").write_text("__device__ void Clear(float* y) { *y = 0; }\n")
        (place / "b/util.cuh").write_text("\n__device__ void Stray(float* y) { *y = 0; }\n")
        (finding,) = warptune.json("check", folder, *SHAPE, status=1)["findings"]
        assert finding["message"].startswith(
            f"{folder}/kernel.cu:4 (inlined from {folder}/../b/util.cuh:2): out-of-bounds write"
        )


def test_what_cannot_be_run_is_no_finding(warptune, tmp_path):
    folder = write_template(tmp_path, f"if (V == 3) {TEXTURE}")
    args = ("check", folder, *SHAPE, "--neighbours", 0)
    report = warptune.json(*args, status=3)
    assert (report["checked"], report["failures"], report["findings"]) == (2, {}, [])
    assert report["not_checked"][0]["message"].startswith(f"{folder}/kernel.cu:3")
    assert re.search("not checked: .*cannot run tex", warptune.run(*args, status=3).stdout)

    write_template(tmp_path, f"if (V == 3) {TEXTURE} if (V == 2) y[n] = 0;")
    report = warptune.json(*args, status=1)
    assert (report["failures"], len(report["not_checked"])) == ({"crash": 1}, 1)


def test_a_reference_that_cannot_be_run_checks_nothing(warptune, tmp_path):
    folder = write_template(tmp_path)
    reference = folder / "reference.cu"
    reference.write_text(reference.read_text().replace("{", "{" + TEXTURE, 1))
    result = warptune.run("check", folder, *SHAPE, status=3)
    assert "nothing was checked" in result.stderr and f"{reference}:" in result.stderr


def test_a_tune_holds_nothing_against_what_it_could_not_run(warptune, tmp_path):
    folder = write_template(tmp_path, f"if (V == 3) {TEXTURE} if (V == 2) y[n] = 0;")
    args = ("tune", folder, *SHAPE, "--device", "cuda:0")
    assert warptune.json(*args, env=EMULATED)["failures"] == {"launch_error": 1, "crash": 1}
    again = warptune.json(*args, env=EMULATED)
    assert (again["evaluated"], again["reused"]) == (1, 2)
