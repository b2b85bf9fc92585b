"""The three ways to install, from a copy of the checkout. ccache makes them one compilation."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from program import BUILD, ROOT, Program

pytestmark = pytest.mark.heavy

FROM_HOST = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s))\.so")

USE = """
import numpy as np, warptune
assert warptune.__file__.startswith(sys.argv[1]), warptune.__file__
x = np.ones((40, 40), np.float32)
assert (warptune.kernel("gemm", epilogue="relu")(x, x) == 40).all()
"""

EMULATE = """
import torch
warptune.triton.emulate("sm_80")
assert torch.cuda.get_device_name() == "Emulated A100"
"""

OTHERS = """
import concurrent.futures, grpc, torch
from google.protobuf import wrappers_pb2
server = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
echo = {"Echo": grpc.unary_unary_rpc_method_handler(lambda request, _: request)}
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("test", echo)])
server.add_insecure_port("unix:echo")
server.start()
sent = wrappers_pb2.StringValue(value="hello").SerializeToString()
assert grpc.insecure_channel("unix:echo").unary_unary("/test/Echo")(sent) == sent
server.stop(0).wait()
assert (torch.ones(2, 2) @ torch.ones(2, 2)).sum() == 8
"""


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


def pip(*arguments, **options):
    """With the compiler and flags of the release build, so that its cache entries serve."""
    strict = "WARPTUNE_WERROR:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
    settings = {"CXX": "c++", "CMAKE_ARGS": f"-DWARPTUNE_WERROR={'ON' if strict else 'OFF'}"}
    run(sys.executable, "-m", "pip", *arguments, env=settings | os.environ, **options)


class Installation:
    """A virtual environment of its own, which sees this one's PyTorch as another site folder."""

    def __init__(self, folder, what, **options):
        self.folder = folder
        venv.create(folder, symlinks=True)
        self.python = folder / "bin/python"
        pip("--python", self.python, "install", what, **options)
        (self.site,) = folder.glob("lib/python*/site-packages")
        (self.site / "others.pth").write_text(sysconfig.get_path("platlib"))
        self.program = Program(folder, folder / "bin/warptune")
        chosen = ("WARPTUNE_", "CUDA_HOME", "LD_LIBRARY_PATH", "PYTHONPATH")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(chosen)}
        self.env |= self.program.env

    def run(self, program, *arguments, **env):
        return run(self.folder / "bin" / program, *arguments, env=self.env | env, cwd=self.folder)

    def check(self, script=USE):
        try:
            self.run("python", "-c", "import sys" + script, self.site)
        finally:
            self.program.stop_processes()
        assert "gemm" in self.run("warptune", "templates")


def assert_self_contained(package):
    binaries = [package / "_native.abi3.so", *package.glob("bin/*"), *package.glob("lib/*.so*")]
    for name, path in re.findall(r"(\S+) => (.+)", run("ldd", *binaries)):
        assert FROM_HOST.match(name) or path.startswith(str(package)), (name, path)
    for library in ("libgrpc", "libprotobuf"):
        assert len(list(package.glob(f"lib/{library}-????????.so*"))) == 1


def test_each_way_to_install_works_without_the_checkout(tmp_path):
    source = tmp_path / "source"
    copy_checkout(source)
    pip("wheel", "--wheel-dir", tmp_path, source)
    (wheel,) = tmp_path.glob("warptune-*-cp310-abi3-linux_*.whl")
    run(sys.executable, "-m", "abi3audit", "--strict", wheel)
    installations = [
        Installation(tmp_path / "wheel", wheel),
        Installation(tmp_path / "folder", ".", cwd=source),
        Installation(tmp_path / "git", f"git+{source.as_uri()}"),
    ]
    shutil.rmtree(source)
    for installation in installations:
        assert_self_contained(installation.site / "warptune")
        assert (installation.site / "warptune/py.typed").exists()
        installation.check()

    installation = installations[0]
    installation.check(USE + OTHERS + USE)
    installation.check(OTHERS + USE + OTHERS + EMULATE)

    doctor = json.loads(installation.run("warptune", "doctor", "--json", WARPTUNE_EMULATE="sm_90a"))
    (cuda,) = [backend for backend in doctor["backends"] if backend["backend"] == "cuda"]
    assert cuda["on"]
    assert Path(cuda["compiler"]).is_relative_to(Path(sysconfig.get_path("platlib")).resolve())
