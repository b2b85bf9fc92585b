"""Completion, by pressing Tab in real shells, and the examples in --help."""

import os
import pty
import re
import select
import shlex
import subprocess

import pytest
from doubling import write_template
from program import BUILD, wait_until


def offered(warptune, line):
    lines = warptune.run("complete", *line.split(" ")).stdout.splitlines()
    return [one.split("\t")[0] for one in lines]


def test_every_command_and_flag_is_offered_and_every_example_parses(warptune):
    commands = re.findall(r"^  ([a-z]+) ", warptune.run("--help").stdout, re.M)
    assert offered(warptune, "") == commands and len(commands) > 25
    for command in commands:
        text = warptune.run(command, "--help").stdout
        flags = set(re.findall(r"^  (?:-\w,)? {0,8}(--[a-z-]+)", text, re.M))
        assert set(offered(warptune, f"{command} -")) == flags
        [example] = re.findall(r"^Example: warptune (.*\S)$", text, re.M)
        words = shlex.split(example)
        assert words[0] == command and {word for word in words if word[:2] == "--"} <= flags
    assert not warptune.home.exists()


def test_values_come_from_the_host_and_the_template(warptune, tmp_path):
    assert offered(warptune, "tune ge") == [":files", "gemm"]
    assert offered(warptune, "tune --json gemm --dtype b") == ["bf16"]
    assert offered(warptune, "tune --budget 3 gemm --option lay") == ["layout="]
    assert offered(warptune, "tune gemm --option=layout=nt") == ["--option=layout=nt"]
    assert offered(warptune, "lookup gemm --device cp") == ["cpu"]
    assert offered(warptune, "tune gemm --budget ") == []
    assert offered(warptune, "tune nothing --dtype ") == offered(warptune, "nothing ") == []
    template = write_template(tmp_path)
    assert offered(warptune, f"check {template} --kernel ") == ["only"]
    warptune.env["WARPTUNE_TEMPLATES"] = str(tmp_path)
    assert "double" in offered(warptune, "retune gemm d")


@pytest.mark.parametrize(
    "line",
    [
        pytest.param("space gemm --shape 8x8x8 --arch", marks=pytest.mark.heavy),  # It needs ROCm.
        "lookup gemm --shape 8x8x8 --cache",
        "tune softmax --shape 1x1 --budget 1 --strategy",
        "serve --check --misses",
        "serve --check --log-level",
        "serve --check --log-format",
        "completion",
    ],
)
def test_each_value_on_offer_is_accepted(warptune, line):
    values = offered(warptune, line + " ")
    assert len(values) > 1
    for value in values:
        warptune.run(*line.split(), value)


SHELLS = {
    "bash": ("bash --norc", "source <(warptune completion bash)"),
    "zsh": ("zsh -f", "autoload compinit; compinit -uD; source <(warptune completion zsh)"),
    "fish": ("fish --no-config", "warptune completion fish | source"),
}


@pytest.mark.parametrize(
    "shell", ["bash", *(pytest.param(name, marks=pytest.mark.heavy) for name in ("zsh", "fish"))]
)
def test_tab_in_a_shell(warptune, tmp_path, shell):
    # A stand-in that completes as the program does, and records any other call.
    stand_in = tmp_path / "warptune"
    stand_in.write_text(
        f'#!/bin/sh\ncase $1 in complet*) exec "{BUILD}/bin/warptune" "$@";; esac\n'
        'printf "%s|" "$@" > typing; mv typing typed\n'
    )
    stand_in.chmod(0o755)
    (tmp_path / "my plan.toml").touch()
    env = {**os.environ, **warptune.env, "HOME": str(tmp_path), "TERM": "xterm"}
    env |= {"PATH": f"{tmp_path}:{env['PATH']}", "WARPTUNE_EMULATE": "sm_80"}
    ours, theirs = pty.openpty()
    command, set_up = SHELLS[shell]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = subprocess.Popen(["setsid", "-c", *command.split()], cwd=tmp_path, env=env, **streams)
    warptune.started.append(process)

    def enter(keys):
        def has_run():
            while select.select([ours], [], [], 0)[0]:
                os.read(ours, 4096)
            return typed.exists()

        typed = tmp_path / "typed"
        typed.unlink(missing_ok=True)
        os.write(ours, keys.encode() + b"\n")
        wait_until(has_run)
        return typed.read_text()

    enter(f"{set_up}; warptune ready")
    assert (
        enter("warptune expl\tgem\t--dty\tbf\t--option lay\tnt\t--device cud\t--cache=co\t")
        == "explain|gemm|--dtype|bf16|--option|layout=nt|--device|cuda:0|--cache=cold|"
    )
    assert enter("warptune swe\tmy\t--device cuda:\t") == "sweep|my plan.toml|--device|cuda:0|"
    os.close(ours)
    os.close(theirs)
