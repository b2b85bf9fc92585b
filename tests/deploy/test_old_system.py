"""The README and the manylinux wheel, for a user without root on a bare Debian 11."""

import os
import re
import shutil

import pytest
from installation import copy_checkout, run
from program import ROOT
from walkthrough import Command, commands_of, follow

pytestmark = [pytest.mark.long, pytest.mark.heavy]

USER = 1234
SITE_FILES = ("etc/resolv.conf", "etc/pip.conf", "etc/ssl/certs/ca-certificates.crt")
SITE_VARIABLES = re.compile(r"PIP_(CERT|INDEX_URL)|SSL_CERT_FILE|\w+_proxy", re.I)

# A Python and a compiler, as a cluster's modules give them, and then nothing else of the checkout.
BUILD_THE_WHEEL = """\
scripts/wheel ~/dist
(source scripts/common.sh && install_conda ~/modules python=3.10 gxx=14)
cd && rm -rf warptune .cache/ccache
modules/bin/python -m venv venv && source venv/bin/activate
pip install --no-index dist/*manylinux_2_28_x86_64.whl
warptune tune gemm --shape 8x8x8 2>&1 | grep 'conda install -c conda-forge gxx'
mkdir -p .local/bin && ln -s ~/modules/bin/g++ .local/bin && PATH=$PATH:~/.local/bin
pip install "$(echo dist/*.whl)[cuda]" && warptune compile gemm --shape 512x512x512 --arch sm_90a
pip install "$(echo dist/*.whl)[cuda,torch]" numpy
"""


def bootstrap(system):
    packages = "--include=python3,python3-venv,ca-certificates"
    run("debootstrap", "--variant=minbase", packages, "bullseye", system)
    for file in filter(lambda name: os.path.exists(f"/{name}"), SITE_FILES):
        shutil.copy(f"/{file}", system / file)
    run("chroot", system, "useradd", "--create-home", "--uid", USER, "newcomer")
    copy_checkout(system / "home/newcomer/warptune")
    run("chown", "--recursive", f"{USER}:{USER}", system / "home/newcomer")


def shell_in(system):
    """Its mounts and its processes end with it."""
    enter = f"""
        mount --rbind "$0" "$0" && cd "$0" && mount -t proc proc proc && mount --rbind /dev dev &&
        mount --rbind /sys sys && pivot_root . mnt && umount --lazy mnt && cd ~newcomer/warptune &&
        setpriv --reuid {USER} --regid {USER} --clear-groups bash
    """
    return ("unshare", "--mount", "--pid", "--fork", "sh", "-c", enter, system)


def test_a_newcomer_without_root(tmp_path):
    system = tmp_path / "bullseye"
    bootstrap(system)
    env = {name: value for name, value in os.environ.items() if SITE_VARIABLES.fullmatch(name)}
    env |= {"HOME": "/home/newcomer", "PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "LANG": "C.UTF-8"}

    commands = commands_of(ROOT / "README.md")
    (install,) = [i for i, one in enumerate(commands) if one.line.startswith("pip install")]
    commands[install : install + 1] = map(Command, BUILD_THE_WHEEL.splitlines())
    printed = follow(commands, shell_in(system), env=env)
    print(printed[commands[0].line][-800:])
    assert list((system / "home/newcomer").glob("report.html"))
    shutil.rmtree(system)
