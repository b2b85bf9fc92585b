"""Runs programs under real releases of Triton, each in a process of its own.

Emulation lasts as long as a process, so no test here imports Triton. The files of emulated/ do.
This folder must have no __init__.py, or it would hide Triton's own package.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from program import BUILD, Program

DEPS = Path(sys.prefix).parent  # scripts/test installs the others beside its virtual environment.
RELEASES = {"3.3": [DEPS / "hip6"], "3.6": [], "newest": [DEPS / "triton-newest"]}
EMULATED = Path(__file__).parent / "emulated"


class Python:
    """An interpreter with one release of Triton, an empty cache, and a home for warptune."""

    def __init__(self, release, folder):
        self.release = release
        self.folder = folder
        self.program = Program(folder)
        paths = [BUILD / "python", *RELEASES[release], DEPS / "triton-libraries"]
        assert all(path.is_dir() for path in paths), "run scripts/test --all"
        self.env = self.program.env | {
            "PYTHONPATH": ":".join(map(str, [*paths, EMULATED])),
            "TRITON_CACHE_DIR": str(folder / "triton-cache"),
            "OMP_NUM_THREADS": "1",
        }

    def run(self, *arguments, status=0, **env):
        """Runs `python ARGUMENT...` to its end, and asserts the exit status."""
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=os.environ | self.env | env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def pytest(self, name, *options, through=(), **env):
        """Runs the tests in a file of emulated/. `through` comes before `-m pytest`."""
        quiet = ("-q", "--tb=short", "-p", "no:cacheprovider", "-p", "no:xdist")
        temporary = f"--basetemp={self.folder / 'pytest'}"
        return self.run(
            *through, "-m", "pytest", *quiet, temporary, EMULATED / name, *options, **env
        )


@pytest.fixture
def python(request, tmp_path):
    """With Triton 3.6, unless a test parametrizes this fixture indirectly with other releases."""
    python = Python(getattr(request, "param", "3.6"), tmp_path)
    yield python
    python.program.stop_processes()


@pytest.fixture(params=RELEASES)
def each_python(request, tmp_path):
    """The same, once for each release."""
    python = Python(request.param, tmp_path)
    yield python
    python.program.stop_processes()
