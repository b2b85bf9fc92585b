"""Every command and snippet of the README and the tutorial, as written."""

import os
import sys
from pathlib import Path

import pytest
from installation import Installation, copy_checkout
from program import BUILD, ROOT, Program
from walkthrough import Command, commands_of, follow


@pytest.mark.heavy
def test_the_readme(tmp_path):
    checkout = tmp_path / "checkout"
    copy_checkout(checkout)
    (checkout / "build").symlink_to(BUILD)
    commands = commands_of(ROOT / "README.md")
    commands = [one for one in commands if not one.line.startswith("scripts/test")]  # We are in it.
    installation = Installation(tmp_path / "venv")
    try:
        follow(commands, cwd=checkout, env=installation.env)
    finally:
        installation.program.stop_processes()
    stored = {one["template"] for one in installation.program.json("results")["results"]}
    assert stored == {"gemm", "double", "kernel_tuner.square", "layernorm"}


@pytest.mark.heavy
def test_the_tutorial(tmp_path):
    homes = [Program(tmp_path), Program(tmp_path / "tutorial/second")]
    env = os.environ | homes[0].env | {"HOME": str(tmp_path), "PYTHONPATH": str(BUILD / "python")}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    try:
        follow(commands_of(ROOT / "docs/tutorial.md"), cwd=ROOT, env=env)
    finally:
        homes[0].stop_processes()
    assert len(homes[1].json("results")["results"]) == 3


@pytest.mark.parametrize(
    "command",
    [Command("false"), Command("true  # exits with 1"), Command("echo took 3 ms", "took no time")],
)
def test_a_page_that_is_wrong_fails(command):
    assert follow([Command("echo took 3.5 ms in all", "took  20 us … all")])
    with pytest.raises(AssertionError):
        follow([command])
