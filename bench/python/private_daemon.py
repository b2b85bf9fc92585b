"""A daemon in a home of its own, which this process and its children use."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def private_daemon(program: Path) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as home:
        command = [str(program), "serve"]
        environment = os.environ | {"WARPTUNE_HOME": home, "WARPTUNE_MISSES": "off"}
        with subprocess.Popen(
            command, env=environment, stderr=subprocess.PIPE, text=True
        ) as daemon:
            try:
                assert daemon.stderr is not None
                os.environ["WARPTUNE_ADDRESS"] = daemon.stderr.readline().split()[-1]
                yield
            finally:
                daemon.terminate()
