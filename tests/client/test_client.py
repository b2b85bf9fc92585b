"""The C++ library, through its public header."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from doubling import LIBC, write_template
from program import BUILD, FAKE_HIP, ROOT, wait_until

EMULATED = {"WARPTUNE_EMULATE": "sm_90a,sm_80"}


@pytest.mark.parametrize(
    "pattern",
    [
        "Calls.*",
        "Allocation.*",
        "Threads.*",
        "Winners.Arrive*",
        "Winners.CanBe*",
        "Deterministic.*",
        "Functions.*",
        "Outage.*",
        "Fork.*",
        "OnDemand.Says*",
    ],
)
def test_on_the_cpu(cases, pattern):
    cases.run(pattern)


@pytest.mark.parametrize("pattern", ["Cuda.*", "TwoGpus.*", "RemadeContext.*"])
def test_on_emulated_gpus(cases, pattern):
    cases.run(pattern, EMULATED)


@pytest.fixture(scope="module")
def hip_runtimes(tmp_path_factory):
    """One as ROCm 7 installs it, and one as PyTorch's wheel does."""
    root = tmp_path_factory.mktemp("hip")
    installed, bundled = root / "lib/libamdhip64.so.7", root / "libamdhip64.so"
    installed.parent.mkdir()
    shutil.copy(FAKE_HIP, installed)
    shutil.copy(FAKE_HIP, bundled)
    return {"ROCM_PATH": root, "APPLICATION_HIP": bundled}


@pytest.mark.parametrize("pattern", ["Hip.Launches*", "Hip.The*", "Hip.Only*", "HipConstants.*"])
@pytest.mark.heavy
def test_on_a_stand_in_for_hip(cases, hip_runtimes, tmp_path, pattern):
    env = {"FAKE_HIP_LOG": tmp_path / "log", "DOUBLING_TEMPLATE": write_template(tmp_path)}
    cases.run(pattern, {**hip_runtimes, **env})


def test_a_remote_daemon_needs_tls_and_the_token(cases, warptune, tmp_path):
    cert, key, tokens = tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "tokens"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=daemon"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *names, "-out", cert, "-keyout", key], check=True)
    tokens.write_text("r" * 32)
    flags = ["--tls-cert", cert, "--tls-key", key, "--access-read-tokens", tokens]
    daemon = warptune.start("serve", "--listen", "127.0.0.1:0", *flags)
    address = next(m for line in daemon.stderr if (m := re.search(r"127\.0\.0\.1:[1-9]\d*", line)))

    env = {"WARPTUNE_ADDRESS": address[0], "WARPTUNE_CA_FILE": cert}
    cases.run("Remote.Serves*", {**env, "WARPTUNE_TOKEN_FILE": tokens})
    cases.run("Remote.Refuses*", {**env, "WARPTUNE_TOKEN": "w" * 32})


def test_racing_processes_start_one_detached_daemon(cases, warptune):
    cases.run("OnDemand.Sixteen*")
    log = (warptune.home / "daemon.log").read_text()
    assert log.count("listening on") == 1
    [daemon] = [
        pid
        for pid in warptune.processes()
        if b"\0serve\0" in Path(f"/proc/{pid}/cmdline").read_bytes()
    ]
    assert os.getsid(daemon) != os.getsid(0)
    assert os.readlink(f"/proc/{daemon}/cwd") == "/"


def test_a_daemon_started_on_demand_exits_when_idle(cases, warptune):
    cases.run("Calls.AddressesAnd*", {"WARPTUNE_EXIT_WHEN_IDLE": "2s"})
    wait_until(lambda: not warptune.processes())
    assert "idle" in (warptune.home / "daemon.log").read_text()


def test_the_daemon_learns_which_misses_are_in_use(cases, warptune):
    warptune.serve()
    process = cases.start("Misses.*")

    def counts():
        return {each["shape"]["M"]: each["count"] for each in warptune.json("misses")["misses"]}

    try:
        wait_until(lambda: counts() == {900: 11, 2: 1})  # one for each doubling of 1024 hits
    finally:
        (warptune.home / "counted").touch()
        cases.finish(process)


def test_a_cancelled_job_is_not_asked_for_again(cases, warptune, tmp_path):
    warptune.serve()
    template = write_template(tmp_path, "pause();", top=LIBC)
    process = cases.start("Cancelling.*", {"GATED_TEMPLATE": template})
    warptune.started.append(process)
    wait_until(lambda: warptune.json("jobs")["jobs"])
    warptune.run("jobs", "--cancel", 1)
    wait_until(lambda: process.poll() is not None or len(warptune.json("jobs")["jobs"]) > 1)
    assert [job["state"] for job in warptune.json("jobs")["jobs"]] == ["cancelled"]
    cases.finish(process)


@pytest.mark.heavy
def test_under_thread_sanitizer(cases):
    build = ["cmake", "--build", BUILD, "--target", "warptune_client_tsan"]
    subprocess.run(["flock", BUILD / ".lock", *build], check=True)  # The scripts build there too.
    options = f"halt_on_error=1 suppressions={Path(__file__).parent / 'tsan.supp'}"
    cases.run("Threads.*", {"TSAN_OPTIONS": options}, BUILD / "bin/warptune_client_tsan")


@pytest.mark.heavy
def test_an_outside_project_finds_the_installed_package(cases, warptune, tmp_path):
    staged, prefix, build = tmp_path / "staged", tmp_path / "a prefix", tmp_path / "build"
    subprocess.run(["cmake", "--install", BUILD, "--prefix", staged], check=True)
    staged.rename(prefix)
    configure = ["cmake", "-S", ROOT / "examples/client", "-B", build]
    subprocess.run([*configure, f"-DCMAKE_PREFIX_PATH={prefix}"], check=True)
    subprocess.run(["cmake", "--build", build], check=True)

    env = {**os.environ, **warptune.env}
    output = subprocess.check_output([build / "linear"], env=env, text=True, cwd=tmp_path)
    assert [line.split()[0] for line in output.splitlines()] == ["default", "exact"]
    assert output.count("y[0] = 65") == 2
    programs = {os.readlink(f"/proc/{pid}/exe") for pid in warptune.processes()}
    assert str(prefix / "bin/warptune") in programs

    symbols = subprocess.check_output(
        ["nm", "-DC", "--defined-only", prefix / "lib/libwarptune.so"], text=True
    )
    assert "Kernel::Prepare" in symbols
    assert all("warptune::client::" in line for line in symbols.splitlines())
