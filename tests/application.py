"""A Python program that uses warptune with no address, and evaluates what a test sends it."""

import json
import os
import subprocess
import sys

from program import BUILD

SCRIPT = """
import json, sys, numpy, warptune
template, x = sys.argv[1], numpy.arange(4096, dtype=numpy.float32)
kernel = lambda: warptune.kernel(template)
doubles = lambda size: list(kernel()(x[:size])) == list(2 * x[:size])
look_up = lambda size, device: warptune.lookup(template, {"N": size}, device=device).match
for line in sys.stdin:
    try:
        print(json.dumps(eval(line), default=str), flush=True)
    except warptune.Error as error:
        print(json.dumps(f"{type(error).__name__}: {error}"), flush=True)
"""


class Application:
    """It has the home of `program`. `under` is a command that runs it, such as taskset."""

    def __init__(self, program, template, env=None, under=(), cwd=None):
        settings = {"PYTHONPATH": BUILD / "python", "OPENBLAS_NUM_THREADS": "1"}
        self.process = subprocess.Popen(
            [*map(str, under), sys.executable, "-c", SCRIPT, template],
            env={**os.environ, **settings, **program.env, **(env or {})},
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        program.started.append(self.process)

    def send(self, expression):
        print(expression, file=self.process.stdin, flush=True)

    def receive(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return json.loads(line)

    def eval(self, expression):
        """Its value, or the text of warptune's error."""
        self.send(expression)
        return self.receive()

    def finish(self):
        """Returns what it wrote to standard error."""
        stderr = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, stderr
        return stderr
