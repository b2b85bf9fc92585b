"""A database that is corrupt, or is a later version's, and a corrupt cache."""

import random
import shutil
import sqlite3
from contextlib import closing

import grpc
import pytest
from doubling import SHAPE, write_template
from fleet.facts import Origin, context, stored, write_export
from ordeal import database_files, print_figures, size
from stock_client import Client

pytestmark = pytest.mark.heavy

PAGE = 4096


@pytest.fixture
def problem(warptune, tmp_path):
    """One that is partly tuned, in a home with many other facts, and a backup of that home."""
    origin = Origin(1)
    groups = [
        (context(n), origin.race(), *(origin.trial() for _ in range(40))) for n in range(1, 9)
    ]
    warptune.run("import", write_export(tmp_path / "seed", *groups))
    write_export(tmp_path / "more", (context(), Origin(2).trial()))
    problem = (write_template(tmp_path), *SHAPE, "--device", "cpu")
    warptune.run("tune", *problem, "--budget", 1)
    warptune.run("backup", tmp_path / "backup")
    return problem


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def restore(warptune, backup):
    for part in warptune.home.glob("warptune.db*"):
        part.unlink()
    shutil.copy(backup, warptune.home / "warptune.db")


def writers(problem, folder):
    return [("tune", *problem), ("import", folder / "more"), ("prune",), ("serve",)]


def readers(problem, folder):
    outputs = [("export", folder / "seed"), ("backup", folder / "backup")]
    return [("lookup", *problem), ("results",), ("misses",), ("nodes",), ("fsck",), *outputs]


def assert_refused(warptune, folder, commands, reason):
    """Each fails with the reason, and changes neither the database nor its own earlier output."""

    def files():
        return database_files(warptune.home), [
            (folder / n).read_bytes() for n in ("seed", "backup")
        ]

    before = files()
    for command in commands:
        error = warptune.run(*command, status=1).stderr
        assert reason in error and str(warptune.home / "warptune.db") in error, command
        assert files() == before, command


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda path: overwrite(path, 0, bytes(100)), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[: 5 * PAGE]), "is damaged"),
        (lambda path: overwrite(path, 60, (99).to_bytes(4)), "upgrade warptune"),
        (lambda path: overwrite(path, 68, b"ELSE"), "not a warptune database"),
    ],
    ids=["header", "truncated", "newer", "foreign"],
)
def test_a_file_that_cannot_be_opened_is_left_alone(warptune, tmp_path, problem, damage, reason):
    facts = stored(warptune)
    damage(warptune.home / "warptune.db")
    assert_refused(
        warptune, tmp_path, writers(problem, tmp_path) + readers(problem, tmp_path), reason
    )
    assert reason in warptune.json("doctor", status=1)["database_error"]
    restore(warptune, tmp_path / "backup")
    assert stored(warptune) == facts and warptune.json("lookup", *problem)["match"] == "exact"


@pytest.mark.long
def test_nothing_is_written_to_a_file_with_any_page_damaged(warptune, tmp_path, problem):
    database = warptune.home / "warptune.db"
    chance = random.Random(3)
    pages = list(range(1, (tmp_path / "backup").stat().st_size // PAGE))
    pages = chance.sample(pages, size(2, len(pages)))
    for page in pages:
        restore(warptune, tmp_path / "backup")
        overwrite(database, page * PAGE, chance.randbytes(PAGE))
        before = database_files(warptune.home)
        assert_refused(warptune, tmp_path, writers(problem, tmp_path), "is damaged")
        assert not warptune.json("fsck", status=1).get("ok")
        # It may not need that page, and it does not count its miss.
        lookup = warptune.start("lookup", problem[0], "--shape", 7)
        assert "is damaged" in lookup.communicate()[1] or lookup.returncode == 0
        assert database_files(warptune.home) == before
    print_figures("damaged pages", tried=len(pages))


@pytest.mark.parametrize("table", ["facts", "contexts"])
def test_a_corrupt_record_reaches_no_export_or_backup(warptune, tmp_path, problem, table):
    warptune.sql(f"UPDATE {table} SET body = x'ff' WHERE id = 1")
    commands = [("results",), ("export", tmp_path / "seed"), ("backup", tmp_path / "backup")]
    assert_refused(warptune, tmp_path, commands, "a record is corrupt")
    assert "it is corrupt" in warptune.json("fsck", status=1)["problems"][0]
    assert warptune.json("lookup", *problem)["match"] == "exact"
    assert warptune.sql(f"SELECT body FROM {table} WHERE id = 1") == [(b"\xff",)]


@pytest.mark.parametrize("where", ["header", "frame", "database"])
def test_a_damaged_log_is_not_taken_for_a_crash(warptune, tmp_path, problem, where):
    daemon = warptune.serve()
    warptune.run("tune", *problem)
    daemon.kill()
    daemon.wait()
    whole = database_files(warptune.home)
    if where == "database":
        (warptune.home / "warptune.db").write_bytes(b"")
    else:
        overwrite(warptune.home / "warptune.db-wal", 20 if where == "header" else 100, b"damage")
    assert_refused(warptune, tmp_path, [("tune", *problem), ("results",), ("serve",)], "is damaged")

    # Half a frame is what a crash leaves.
    whole["warptune.db-wal"] += whole["warptune.db-wal"][32:2000]
    for name, data in whole.items():
        (warptune.home / name).write_bytes(data)
    assert warptune.json("tune", *problem)["reused"] == 3


def test_a_daemon_writes_nothing_once_a_later_version_has_migrated(warptune, problem):
    warptune.serve()
    facts = stored(warptune)
    with closing(sqlite3.connect(warptune.home / "warptune.db")) as later:
        later.execute("PRAGMA user_version = 99")
    assert "upgrade warptune" in warptune.run("tune", *problem, status=1).stderr
    assert stored(warptune) == facts


def test_a_daemon_stops_writing_once_it_has_met_damage(warptune, tmp_path, problem):
    ((root,),) = warptune.sql("SELECT rootpage FROM sqlite_schema WHERE name = 'misses'")
    client = Client(warptune.serve())
    overwrite(warptune.home / "warptune.db", (root - 1) * PAGE, b"\xff" * PAGE)
    warptune.sql("UPDATE node SET epoch = epoch + 1")  # so that the daemon drops its cached pages
    with pytest.raises(grpc.RpcError, match="is damaged"):
        client.call("ListMisses")
    assert_refused(warptune, tmp_path, [("tune", *problem)], "is damaged")
    assert warptune.json("lookup", *problem)["match"] == "exact"


def test_no_command_takes_the_database_for_its_output(warptune, tmp_path, problem):
    database = warptune.home / "warptune.db"
    before = database_files(warptune.home)
    for command in [("compile", *problem, "-o"), ("space", *problem, "--list"), ("snapshot",)]:
        assert "is the database itself" in warptune.run(*command, database, status=2).stderr
    assert database_files(warptune.home) == before


@pytest.mark.parametrize("through_daemon", [False, True])
def test_a_corrupt_cache_entry_is_rebuilt_and_never_run(warptune, tmp_path, through_daemon):
    problem = (write_template(tmp_path), *SHAPE, "--device", "cpu")
    if through_daemon:
        warptune.serve()
    warptune.run("tune", *problem)
    entries = sorted((warptune.home / "cache/binaries").iterdir())
    whole = [entry.read_bytes() for entry in entries]
    flipped = bytearray(whole[0])
    flipped[random.Random(4).randrange(len(flipped))] ^= 1
    damaged = [flipped, b"", whole[2][:-1], whole[0]]  # The last is whole, under another's name.
    for entry, data in zip(entries, damaged, strict=True):
        entry.write_bytes(data)

    result = warptune.json("tune", *problem, "--retune")
    assert (result["evaluated"], result["failures"]) == (3, {})
    assert all(entry.read_bytes() != data for entry, data in zip(entries, damaged, strict=True))
