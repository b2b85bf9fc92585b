"""Drives the `warptune` program as a user would, in a home of its own."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("WARPTUNE_BUILD", ROOT / "build")).resolve()
FAKE_HIP = BUILD / "tests/libfake_hip.so"
ON_ONE_CORE = ("taskset", "--cpu-list", str(max(os.sched_getaffinity(0))))


def wait_until(condition, timeout_s=60):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def environment_of(entry):
    """It reads as empty in the middle of an exec, so an empty one is read a few times more."""
    for _ in range(20):
        if environment := (entry / "environ").read_bytes():
            break
        (entry / "exe").readlink()  # Raises for zombies and the kernel's threads.
        if (entry / "cmdline").read_bytes():
            return (entry / "environ").read_bytes()
        time.sleep(0.01)
    return environment


def processes_with(setting):
    """The live processes that have NAME=VALUE in their environment: pid to name."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if f"{setting}\0".encode() in environment_of(entry):
                found[int(entry.name)] = (entry / "comm").read_text().strip()
        except OSError:
            continue  # It has ended, or is another user's.
    return found


class Program:
    def __init__(self, folder, path=BUILD / "bin/warptune"):
        self.path = path
        self.home = folder / "home"
        self.env = {"WARPTUNE_HOME": str(self.home), "WARPTUNE_LEASE_DIR": str(folder)}
        self.started = []

    def start(self, *args, env=None, under=(), **popen):
        """`under` is a command to run it with. A `preexec_fn` can crash once grpcio is in use."""
        process = subprocess.Popen(
            [*under, self.path, *map(str, args)],
            env={**os.environ, **self.env, **(env or {})},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **popen},
        )
        self.started.append(process)
        return process

    def run(self, *args, status=0, **options):
        """Runs to the end, and asserts the exit status."""
        process = self.start(*args, **options)
        stdout, stderr = process.communicate(timeout=900)
        assert process.returncode == status, stderr + stdout
        return subprocess.CompletedProcess(args, status, stdout, stderr)

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def peak_memory_kb(self, *args):
        """A child's peak starts at its parent's size, so a small process has to start it."""
        measure = (
            "import resource, subprocess, sys;"
            "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        command = [sys.executable, "-c", measure, self.path, *map(str, args)]
        return int(subprocess.check_output(command, env={**os.environ, **self.env}))

    def serve(self, *args, **options):
        """Starts the daemon, and returns its process once it listens."""
        daemon = self.start("serve", *args, pipesize=1 << 20, **options)
        line = daemon.stderr.readline()
        assert "listening on" in line, line
        daemon.address = line.split()[-1]
        return daemon

    def sql(self, query):
        database = self.home / "warptune.db"
        if not database.exists():
            return []
        with closing(sqlite3.connect(database, timeout=30, isolation_level=None)) as connection:
            try:
                return connection.execute(query).fetchall()
            except sqlite3.OperationalError as error:
                if "no such table" in str(error):  # It is being created.
                    return []
                raise

    def trial_count(self):
        return len(self.sql("SELECT id FROM facts WHERE kind IN (1, 2)"))

    def processes(self):
        """The live processes that have this home, whoever started them: pid to name."""
        return processes_with(f"WARPTUNE_HOME={self.home}")

    def stop_processes(self):
        """Ends them all, such as a daemon that a client started."""
        told = set()

        def all_have_ended():
            alive = self.processes().keys()
            for pid in alive - told:  # One may have been started since the last look.
                told.add(pid)
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM)
            return not alive

        wait_until(all_have_ended)

    def close(self):
        for process in self.started:
            if process.poll() is None:
                process.send_signal(signal.SIGKILL)
                process.communicate()
