"""pip's wheel and `git+URL`, from a copy of the checkout. ccache makes them one compilation."""

import json
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from installation import Installation, copy_checkout, pip, run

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


def check(installation, script=USE):
    installation.run("python", "-c", "import sys" + script, installation.site)
    assert "gemm" in installation.run("warptune", "templates")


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
    installations = [Installation(tmp_path / name) for name in ("wheel", "git")]
    for installation, what in zip(installations, (wheel, f"git+{source.as_uri()}"), strict=True):
        installation.run("pip", "install", what)
    shutil.rmtree(source)
    for installation in installations:
        assert_self_contained(installation.site / "warptune")
        assert (installation.site / "warptune/py.typed").exists()
        check(installation)

    installation = installations[0]
    check(installation, USE + OTHERS + USE)
    check(installation, OTHERS + USE + OTHERS + EMULATE)

    doctor = json.loads(installation.run("warptune", "doctor", "--json", WARPTUNE_EMULATE="sm_90a"))
    (cuda,) = [backend for backend in doctor["backends"] if backend["backend"] == "cuda"]
    assert cuda["on"]
    assert Path(cuda["compiler"]).is_relative_to(Path(sysconfig.get_path("platlib")).resolve())
