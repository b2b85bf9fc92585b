"""A database and an export that a release wrote, and every later version must open whole.

To add a release's own: `PYTHONPATH=tests python tests/faults/test_released.py NAME`.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from doubling import LIBC, SHAPE, write_template
from fleet.facts import Origin, context, read_export, stored, write_export
from program import ROOT, Program, wait_until

RELEASED = ROOT / "tests/data/released"
NAMES = ["schema-3", "schema-4"]
EVERY_KIND = {1, 2, 4, 8, 16, 32, 64}
LISTINGS = ["results", "misses", "nodes"]


def removed_facts(path):
    """Those of a node that the fixtures revoke, and trials that they prune."""
    revoked, pruned = Origin(3), Origin(4)
    groups = [(context(), revoked.race(), revoked.trial()), (context(8), pruned.trial())]
    return write_export(path, *groups)


def write_fixture(folder, name):
    def tune(program, template, *more):
        program.run("tune", template, *more, "--device", "cpu")

    node, other = Program(folder / "node"), Program(folder / "other")
    for program in (node, other):
        program.home.mkdir(parents=True)
    tune(node, ROOT / "tests/data/faults", "--shape", 1000, "--timeout", "1s")

    # A winner that goes wrong is quarantined.
    body = 'if (V == 1) usleep(2000); else if (getenv("BROKEN")) return;'
    template = write_template(folder, body, top=LIBC + "#include <stdlib.h>")
    tune(node, template, *SHAPE)
    node.run("tune", template, *SHAPE, "--device", "cpu", "--retune", env={"BROKEN": "1"})

    # Another node's winner is verified, and lookups of other shapes are misses.
    rows = ("rmsnorm", "--shape", "64x512", "--dtype", "bf16", "--option", "weight")
    tune(other, *rows, "--budget", 3)
    other.run("export", folder / "other.wt")
    node.run("import", folder / "other.wt")
    node.serve("--misses", "always")
    wait_until(lambda: node.json("lookup", *rows, "--device", "cpu")["verified"])
    node.stop_processes()
    for shape in ("8x8", "8x8", "16x4096"):
        node.run("lookup", "softmax", "--shape", shape, "--device", "cpu")

    (folder / "foreign.csv").write_text("BLOCK,time_ms\n32,0.5\n64,0.25\n")
    node.run("import", folder / "foreign.csv", removed_facts(folder / "removed.wt"))
    node.run("revoke", Origin(3).name)
    node.run("prune", "--template", "scale")

    node.run("export", RELEASED / f"{name}.wt")
    listings = {listing: node.json(listing)[listing] for listing in LISTINGS}
    (RELEASED / f"{name}.json").write_text(json.dumps(listings, indent=2) + "\n")
    node.run("backup", RELEASED / f"{name}.db")


def assert_lists(program, listing, name):
    expected = json.loads((RELEASED / f"{name}.json").read_text())[listing]
    assert expected
    for row, released in zip(program.json(listing)[listing], expected, strict=True):
        released.pop("stale", None)  # That is not stored: it follows from today's sources.
        assert row.items() >= released.items()


@pytest.mark.parametrize("name", NAMES)
def test_a_released_database_keeps_every_kind_of_fact(warptune, tmp_path, name):
    warptune.home.mkdir()
    shutil.copy(RELEASED / f"{name}.db", warptune.home / "warptune.db")
    facts = stored(warptune)
    assert {kind for (kind,) in warptune.sql("SELECT kind FROM facts")} == EVERY_KIND

    for listing in LISTINGS:
        assert_lists(warptune, listing, name)
    audit = warptune.json("fsck")
    assert (audit["problems"], audit["facts"]) == ([], len(facts))
    warptune.run("export", tmp_path / "again")
    assert read_export(tmp_path / "again") == read_export(RELEASED / f"{name}.wt")
    again = warptune.json("import", RELEASED / f"{name}.wt", removed_facts(tmp_path / "removed"))
    assert again["added"] == 0 and stored(warptune) == facts

    warptune.run("tune", write_template(tmp_path), "--shape", 5, "--budget", 1)
    assert warptune.json("fsck") == audit | {
        "contexts": audit["contexts"] + 1,
        "facts": len(facts) + 2,
    }


@pytest.mark.parametrize("name", NAMES)
def test_a_released_export_imports_whole(warptune, tmp_path, name):
    export = RELEASED / f"{name}.wt"
    warptune.run("import", removed_facts(tmp_path / "removed"))
    counts = warptune.json("import", export, "--removals")
    assert (counts["added"], counts["removed"]) == (len(read_export(export)), 3)
    assert {kind for (kind,) in warptune.sql("SELECT kind FROM facts")} == EVERY_KIND
    assert warptune.json("fsck")["problems"] == []
    assert_lists(warptune, "results", name)


def test_no_fixture_holds_a_path():
    for path in RELEASED.iterdir():
        assert re.findall(rb"/(?:home|root|tmp|usr|var|work)/", path.read_bytes()) == [], path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_fixture(Path(scratch), sys.argv[1])
