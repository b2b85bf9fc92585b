"""Follows a page of the manual in one shell, as its reader would.

- A block that follows "`name`:" is saved as that file.
- Each line of an `sh` block is run. It must exit with 0, or as a comment "exits with N" says.
- A `text` block shows what the last call of warptune printed. Each of its lines must be there,
  in order, though with any numbers and any spacing. "…" stands for anything.
"""

import re
import shlex
import subprocess
from typing import NamedTuple

BLOCK = re.compile(
    r"(?:`(?P<file>[\w./]+)`:\n\n)?^```(?P<kind>\w+)\n(?P<body>.*?)^```", re.S | re.M
)
PROGRAM = ("warptune ", "scripts/run ")
END = "\x1e"  # of a command's output, and of its status


class Command(NamedTuple):
    line: str
    shown: str = ""


def commands_of(page):
    commands = []
    for block in BLOCK.finditer(page.read_text()):
        file, kind, body = block.groups()
        if kind == "sh":
            commands += map(Command, body.splitlines())
        elif kind == "text":
            *_, last = (i for i, one in enumerate(commands) if one.line.startswith(PROGRAM))
            commands[last] = commands[last]._replace(shown=body)
        else:
            assert file, f"nothing runs this block:\n{body}"
            commands.append(Command(f"printf %s {shlex.quote(body)} >{file}"))
    return commands


def pattern_of(shown):
    def loosely(token):
        if token[0].isdigit():
            return r"[\d.]+(?: [mu]?s\b)?"
        return r"\s+" if token.isspace() else ".*" if token == "…" else re.escape(token)

    lines = [re.findall(r"\d[\d.]*(?: [mu]?s\b)?|\s+|.", line) for line in shown.splitlines()]
    return r"[\s\S]*?".join("".join(map(loosely, tokens)) for tokens in lines)


def follow(commands, shell=("bash",), **options):
    """Gives what each command printed, by its line."""
    script = "".join(
        f'{{\n{one.line}\n}} </dev/null 2>&1\necho -n "{END}$?{END}"\n' for one in commands
    )
    parts = subprocess.check_output(shell, input=script, text=True, **options).split(END)
    for command, output, status in zip(commands, parts[:-1:2], parts[1::2], strict=True):
        expected = re.search(r"# exits with (\d+)|$", command.line)[1] or "0"
        assert status == expected, f"{command.line}\n{output[-4000:]}"
        assert re.search(pattern_of(command.shown), output), f"{command.line}\n{output}"
    return {command.line: output for command, output in zip(commands, parts[::2], strict=False)}
