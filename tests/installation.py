"""Installs the Python package with pip, from a copy of the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

from program import BUILD, ROOT, Program


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def copy_checkout(folder):
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for command in (["init"], ["add", "."], ["commit", "--message", "A copy"]):
        run(*git, *command)


def release_flags():
    """Has pip use the compiler and flags of the release build, so that its cache entries serve."""
    strict = "WARPTUNE_WERROR:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
    return {"CXX": "c++", "CMAKE_ARGS": f"-DWARPTUNE_WERROR={'ON' if strict else 'OFF'}"}


def pip(*arguments):
    run(sys.executable, "-m", "pip", *arguments, env=release_flags() | os.environ)


class Installation:
    """A virtual environment of its own, which sees this one's PyTorch as another site folder."""

    def __init__(self, folder):
        self.folder = folder
        venv.create(folder, symlinks=True, with_pip=True)
        (self.site,) = folder.glob("lib/python*/site-packages")
        (self.site / "others.pth").write_text(sysconfig.get_path("platlib"))
        self.program = Program(folder, folder / "bin/warptune")
        chosen = ("WARPTUNE_", "CUDA_HOME", "LD_LIBRARY_PATH", "PYTHONPATH")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(chosen)}
        self.env |= release_flags() | self.program.env
        self.env["PATH"] = f"{folder / 'bin'}:{os.environ['PATH']}"

    def run(self, *command, **env):
        try:
            return run(*command, env=self.env | env, cwd=self.folder)
        finally:
            self.program.stop_processes()
