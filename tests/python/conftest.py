"""Imports the package from the build tree, and points it at a daemon of this process's own."""

import os
import subprocess
import sys
import textwrap
import threading

import pytest
from program import BUILD, Program

sys.path.insert(0, str(BUILD / "python"))


def pytest_ignore_collect(collection_path, config):
    """These import PyTorch, which only the heavy suites install."""
    if config.option.markexpr == "not heavy" and collection_path.match("test_torch*.py"):
        return True
    return None


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    program = Program(tmp_path_factory.mktemp("python"))
    server = program.serve()
    program.address = server.address
    # Its log would fill the pipe, and then it would wait.
    threading.Thread(target=server.stderr.read, daemon=True).start()
    yield program
    program.close()


@pytest.fixture(scope="module", autouse=True)
def configured(daemon):
    import warptune

    warptune.configure(address=daemon.address)


@pytest.fixture
def python(daemon, tmp_path):
    """Starts a script in an interpreter of its own, on the same daemon."""
    started = []

    def start(script, **env):
        settings = {"PYTHONPATH": str(BUILD / "python"), "WARPTUNE_ADDRESS": daemon.address}
        process = subprocess.Popen(
            [sys.executable, "-u", "-c", textwrap.dedent(script)],
            env=os.environ | daemon.env | settings | env,
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        return process

    def run(script, **env):
        process = start(script, **env)
        stdout, stderr = process.communicate(timeout=600)
        assert process.returncode == 0, stdout + stderr
        return stdout

    run.start = start
    yield run
    for process in started:
        process.kill()
        process.communicate()
