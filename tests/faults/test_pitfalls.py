"""The table of pitfalls in docs/reliability.md, and those of its tests that fit nowhere else."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from doubling import SHAPE, write_template
from program import FAKE_HIP, ON_ONE_CORE, ROOT


def test_every_test_that_the_manual_names_exists():
    manual = (ROOT / "docs/reliability.md").read_text()
    known = set()
    for path in (ROOT / "tests").rglob("test_*.py"):
        known |= set(re.findall(r"^def (test_\w+)", path.read_text(), re.MULTILINE))
    for path in (ROOT / "tests").rglob("*_test.cc"):
        known |= set(map(".".join, re.findall(r"TEST(?:_F)?\((\w+), (\w+)\)", path.read_text())))

    name = r"`(test_\w+|[A-Z]\w+\.[A-Z]\w+)`"
    assert set(re.findall(name, manual)) - known == set()
    rows = [line for line in manual.partition("## Pitfalls")[2].splitlines() if line[:2] == "| "]
    assert rows[1:]
    assert [row for row in rows[1:] if not re.search(name, row.split("|")[3])] == []


@pytest.mark.heavy
def test_an_in_place_buffer_is_restored_outside_the_timed_region(warptune, tmp_path):
    log = tmp_path / "log"
    template = write_template(tmp_path, replace={'"out"': '"inout"'})
    env = {"WARPTUNE_HIP_DRIVER": FAKE_HIP, "FAKE_HIP_LOG": log}
    warptune.run("tune", template, *SHAPE, "--device", "hip:0", "--budget", 1, env=env)
    stream = log.read_text()
    assert stream.count("event kernel event") == stream.count("kernel")
    assert stream.count("copy wt_evict wt_hold event wt_hold event kernel") > 10


def test_samples_are_marked_when_another_process_has_the_core(warptune, tmp_path):
    # Each run yields, so the neighbour gets its turn however short the run is.
    template = write_template(tmp_path, "sched_yield();", top="#include <sched.h>")
    spin = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    neighbour = subprocess.Popen([*ON_ONE_CORE, *spin], stdout=subprocess.PIPE)
    warptune.started.append(neighbour)
    neighbour.stdout.readline()
    args = ("tune", template, *SHAPE, "--device", "cpu", "--budget", 1)
    assert warptune.json(*args, under=ON_ONE_CORE)["contended_samples"] > 0


def test_a_home_on_a_network_file_system_is_refused(warptune, tmp_path):
    (tmp_path / "nfs.c").write_text(
        "#include <sys/vfs.h>\n"
        "int statfs(const char* path, struct statfs* status) { status->f_type = 0x6969; return 0; }"
    )
    subprocess.run(["gcc", "-shared", "-fPIC", "nfs.c", "-o", "nfs.so"], cwd=tmp_path, check=True)
    args = ("tune", write_template(tmp_path), *SHAPE)
    error = warptune.run(*args, env={"LD_PRELOAD": tmp_path / "nfs.so"}, status=2).stderr
    assert "is on NFS" in error and "on a local disk" in error
    assert not warptune.home.exists()


def test_a_lookup_leaves_the_gpu_alone(warptune, tmp_path):
    daemon = warptune.serve(env={"WARPTUNE_EMULATE": "sm_80"})
    found = warptune.json("lookup", write_template(tmp_path), *SHAPE, "--device", "cuda:0")
    assert found["match"] == "default"
    assert list(warptune.processes()) == [daemon.pid]
    assert not re.search("libcuda|emulator|nvrtc", Path(f"/proc/{daemon.pid}/maps").read_text())
