"""A full disk and a read-only one: a real file system, in a mount namespace of the test's own."""

import errno
import os
import random
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from application import Application
from doubling import SHAPE, write_template
from fleet.facts import Origin, context, read_export, write_export
from ordeal import audited_facts, blamed, database_files, leftovers, print_figures, size
from program import ROOT, wait_until

pytestmark = pytest.mark.heavy

NO_SPACE = "No space left on device"
PAGE = 4096


class Disk:
    """A tmpfs. The program finds it at `path`, and the test at `seen`."""

    def __init__(self, program, folder):
        self.path = folder / "disk"
        self.path.mkdir()
        # A daemon's write-ahead log alone grows to 4 MB between checkpoints.
        script = 'mount -t tmpfs -o size=16m disk "$0" && echo mounted && read -r _'
        self.keeper = subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", script, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.keeper.stdout.readline() == b"mounted\n"
        self.seen = Path(f"/proc/{self.keeper.pid}/root{self.path}")
        self.enter = ["nsenter", f"-t{self.keeper.pid}", "-U", "-m", "--preserve-credentials"]

        inside = folder / "inside"
        inside.write_text(f'#!/bin/sh\nexec {shlex.join([*self.enter, str(program.path)])} "$@"\n')
        inside.chmod(0o755)
        program.path = inside

    def fill(self, room=0):
        with open(self.seen / "ballast", "ab", buffering=0) as ballast:
            with pytest.raises(OSError) as raised:
                while True:
                    ballast.write(bytes(1 << 20))
            assert raised.value.errno == errno.ENOSPC
            ballast.truncate(ballast.tell() - room)

    def free(self):
        (self.seen / "ballast").unlink()

    def remount(self, mode):
        subprocess.run([*self.enter, "mount", "-o", f"remount,bind,{mode}", self.path], check=True)


@pytest.fixture
def disk(warptune, tmp_path):
    disk = Disk(warptune, tmp_path)
    yield disk
    disk.keeper.communicate()


@pytest.fixture
def home(warptune, disk):
    """Moves the home to the disk, and gives it as the test sees it."""
    warptune.home = disk.path / "home"
    warptune.env["WARPTUNE_HOME"] = str(warptune.home)
    return disk.seen / "home"


def some_facts(path, digit=1, count=3):
    origin = Origin(digit)
    return write_export(path, (context(), origin.race(), *(origin.trial() for _ in range(count))))


def succeeds_or_lacks_space(warptune, *args):
    run = warptune.start(*args)
    error = run.communicate()[1]
    assert run.returncode == 0 or (run.returncode == 1 and NO_SPACE in error), error
    return run.returncode == 0


@pytest.mark.long
@pytest.mark.parametrize("through_daemon", [False, True])
def test_a_home_that_fills_up_at_any_point(warptune, disk, home, tmp_path, through_daemon):
    template = write_template(tmp_path)
    warptune.run("import", some_facts(tmp_path / "facts"))
    if through_daemon:
        warptune.serve()
    rooms = [0, *random.Random(1).sample(range(1, 48), size(2, 47))]
    failures = 0
    for n, room in enumerate(rooms, 1):
        args = ("tune", template, "--shape", n, "--device", "cpu")
        before = audited_facts(home)
        disk.fill(room * PAGE)
        failures += not succeeds_or_lacks_space(warptune, *args)
        after = audited_facts(home)
        assert after[: len(before)] == before
        if through_daemon:
            assert warptune.json("lookup", template, "--shape", 999)["kernel"] == "only"

        disk.free()
        result = warptune.json(*args)
        kept = sum(fact.HasField("trial") for _, fact in after[len(before) :])
        assert (result["reused"], result["evaluated"], result["failures"]) == (kept, 3 - kept, {})
    assert failures > 0 and leftovers(home) == []
    print_figures("full home", daemon=through_daemon, runs=len(rooms), refused=failures)


@pytest.mark.long
def test_a_compiler_that_lacks_space_blames_no_candidate(warptune, disk, tmp_path):
    warptune.env["TMPDIR"] = str(disk.path)
    rooms = [0, *random.Random(2).sample(range(1, 60), size(2, 59))]
    failures = 0
    for n, room in enumerate(rooms):
        # The table is too big for the room that is left once the sources are there.
        top = f"extern const char table[]; const char table[V == 2 ? 100000 : 1] = {{{n + 1}}};"
        args = ("tune", write_template(tmp_path, top=top), *SHAPE, "--device", "cpu")
        disk.fill(room * PAGE)
        failures += not succeeds_or_lacks_space(warptune, *args)
        disk.free()
        assert warptune.json(*args)["failures"] == {}
    assert failures > 1 and blamed(audited_facts(warptune.home)) == []
    assert leftovers(disk.seen) == []
    print_figures("full TMPDIR", runs=len(rooms), refused=failures)


@pytest.mark.parametrize("arch", ["native", "gfx90a"])
def test_each_compiler_that_writes_files_says_when_it_cannot(warptune, disk, tmp_path, arch):
    warptune.env["TMPDIR"] = str(disk.path)
    top = "__device__ volatile char table[400000] = {1};"
    args = ("compile", write_template(tmp_path, "table[n];", top=top), *SHAPE, "--arch", arch)
    disk.fill(64 * PAGE)
    assert f"cannot compile in {disk.path}: {NO_SPACE}" in warptune.run(*args, status=1).stderr
    disk.free()
    warptune.run(*args)


def test_an_import_that_does_not_fit_changes_nothing(warptune, disk, home, tmp_path):
    warptune.run("import", some_facts(tmp_path / "few"))
    before, many = audited_facts(home), some_facts(tmp_path / "many", 2, 1000)
    disk.fill(24 * PAGE)
    assert NO_SPACE in warptune.run("import", many, status=1).stderr
    assert audited_facts(home) == before
    disk.free()
    assert warptune.json("import", many)["added"] == 1001


def test_no_output_file_is_replaced_by_half_of_one(warptune, disk, tmp_path):
    template = write_template(tmp_path, replace={"[1, 2, 3]": '"range(3000)"'})
    warptune.run("import", some_facts(tmp_path / "facts", count=500))
    (disk.seen / "link").symlink_to("out")
    commands = [
        ("export",),
        ("backup",),
        ("report", "-o"),
        ("compile", template, *SHAPE, "--arch", "native", "-o"),
        ("space", template, *SHAPE, "--list"),
        ("snapshot", "--template", template, "--device", "cpu"),
    ]
    for command, name in [(each, "out") for each in commands] + [(commands[0], "link")]:
        (disk.seen / "out").write_text("good")
        (disk.seen / "out").chmod(0o600)
        disk.fill(PAGE)
        error = warptune.run(*command, disk.path / name, status=1).stderr
        assert NO_SPACE in error and f"{disk.path}/{name}" in error
        assert (disk.seen / "out").read_text() == "good"
        assert sorted(path.name for path in disk.seen.iterdir()) == ["ballast", "link", "out"]
        disk.free()
        warptune.run(*command, disk.path / name)
        written = (disk.seen / "out").stat()
        assert written.st_size > PAGE and written.st_mode & 0o777 == 0o600

    disk.fill(PAGE)
    assert NO_SPACE in warptune.run("init", disk.path / "new", status=1).stderr
    disk.free()
    warptune.run("init", disk.path / "new")
    with open("/dev/full", "w") as full:
        assert NO_SPACE in warptune.run("results", status=1, stdout=full).stderr


def test_a_read_only_home_is_read_and_says_why_it_cannot_be_written(warptune, disk, home, tmp_path):
    problem = (write_template(tmp_path), *SHAPE, "--device", "cpu")
    writers = [("tune", *problem), ("import", some_facts(tmp_path / "facts")), ("serve",)]

    def refuses(*commands):
        for command in commands:
            error = warptune.run(*command, status=1).stderr
            assert "Read-only file system" in error and str(warptune.home) in error

    disk.remount("ro")
    assert warptune.json("lookup", *problem)["match"] == "default"
    warptune.run("compile", *problem)
    refuses(*writers)

    disk.remount("rw")
    winner = warptune.json("tune", *problem, "--budget", 2)["config"]
    before = database_files(home)
    disk.remount("ro")
    found = warptune.json("lookup", *problem)
    assert (found["match"], found["config"]) == ("exact", winner)
    assert (
        warptune.json("fsck")["facts"] == warptune.json("backup", tmp_path / "copy")["facts"] == 3
    )
    assert warptune.json("export", tmp_path / "out")["records"] == 3
    refuses(*writers, ("prune",))
    assert database_files(home) == before

    disk.remount("rw")
    assert warptune.json("tune", *problem)["evaluated"] == 1


def test_calls_on_a_read_only_home_work_on_scratch(warptune, disk, home, tmp_path):
    template = write_template(tmp_path)
    winner = warptune.json("tune", template, *SHAPE, "--device", "cpu")["config"]
    before = database_files(home)
    disk.remount("ro")
    subprocess.run([*disk.enter, "mount", "--bind", warptune.scratch, "/var/tmp"], check=True)

    application = Application(warptune, template, under=disk.enter)
    assert application.eval("dict(kernel().prepare(x[:64]).config)") == winner
    assert application.eval("kernel().prepare(x[:64]).match") == "exact"
    assert application.eval("kernel().tune(x[:8], budget=1).evaluated") == 1
    application.eval("warptune.configure()")
    assert application.eval("kernel().prepare(x[:8]).match") == "exact"
    [note] = application.finish().splitlines()
    assert f"{warptune.home} cannot be written, so new results are kept in /var/tmp/" in note
    assert database_files(home) == before

    # Whoever can write the home changes it, and the daemon on the old copy is still found.
    disk.remount("rw")
    os.utime(home / "warptune.db", (1, 1))
    disk.remount("ro")
    assert len(warptune.json("stop")["stopped"]) == 1


def test_an_older_database_in_a_read_only_home_is_read_whole(warptune, disk, home, tmp_path):
    released = ROOT / "tests/data/released"
    home.mkdir()
    shutil.copy(released / "schema-3.db", home / "warptune.db")
    before = database_files(home)
    disk.remount("ro")

    assert warptune.json("fsck")["problems"] == []
    warptune.run("export", tmp_path / "out")
    assert read_export(tmp_path / "out") == read_export(released / "schema-3.wt")
    error = warptune.run("import", some_facts(tmp_path / "facts"), status=1).stderr
    assert "Read-only file system" in error and str(warptune.home) in error
    assert database_files(home) == before and leftovers(warptune.scratch) == []


def test_a_daemon_stores_its_misses_once_there_is_room(warptune, disk, home, tmp_path):
    lookup = ("lookup", write_template(tmp_path), *SHAPE)
    warptune.serve()
    disk.fill()
    warptune.run(*lookup)
    assert warptune.json("misses")["misses"] == []
    warptune.run(*lookup)
    disk.free()
    assert wait_until(lambda: warptune.json("misses")["misses"])[0]["count"] == 2


def test_background_tuning_goes_on_once_there_is_room(warptune, disk, tmp_path):
    lookup = ("lookup", write_template(tmp_path), *SHAPE, "--device", "cpu")
    warptune.serve("--misses", "always", env={"TMPDIR": str(disk.path)})
    disk.fill()
    warptune.run(*lookup)
    wait_until(lambda: any(NO_SPACE in job["error"] for job in warptune.json("jobs")["jobs"]))
    disk.free()
    wait_until(lambda: warptune.json(*lookup)["match"] == "exact")


def test_tuning_is_put_off_in_a_container_whose_memory_is_taken(warptune, disk, tmp_path):
    def hold(share):
        (disk.seen / "memory.stat").write_text(f"anon {int(share * 2**30)}\nfile {2**20}\n")

    (disk.seen / "memory.max").write_text(f"{2**30}\n")
    hold(1)
    subprocess.run([*disk.enter, "mount", "--bind", disk.path, "/sys/fs/cgroup"], check=True)
    tuning = warptune.start("tune", write_template(tmp_path), *SHAPE, "--device", "cpu")
    assert any("waiting for memory" in line for line in tuning.stderr)
    hold(0.5)
    assert "winner" in tuning.communicate()[0]
