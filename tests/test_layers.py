"""Holds every #include in the tree to the table of folders in docs/architecture.md."""

import graphlib
import re
from pathlib import Path

import pytest
from program import ROOT


def read_table():
    """What each folder may use, besides itself and all that those may.

    A subfolder that has no row belongs to its parent.
    """
    manual = (ROOT / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| `([\w/]+)/` \|.*\|([^|]*)\|$", manual, re.MULTILINE)
    return {folder: re.findall(r"[\w/]+", uses) for folder, uses in rows}


USES = read_table()

# Who may include the headers that begin so.
CONFINED = {
    r"sqlite3|libpq|db/sqlite\.h|db/postgres/connection\.h": {"db"},
    r"grpc|.*\.grpc\.pb\.h|proto/rpc_status\.h": {
        "proto",
        "client",
        "server/daemon",
        "server/fleet",
    },
    r"cuda|nvrtc|nvml|hip/": set(),  # Vendors' libraries are loaded at run time.
}

SQL = re.compile(
    r"\b(SELECT\b.*\bFROM|INSERT (OR \w+ )?INTO|DELETE FROM|UPDATE \w+ SET|CREATE TABLE|PRAGMA)\b"
    r"|\bsql::|\bpg::Connection|[.>]Borrow\(\)"
)


BACKEND_TEST = re.compile(r'backend(\(\)|\.name)? [!=]= "')


def folder_of(path):
    owners = [folder for folder in USES if path.startswith(folder + "/")]
    return max(owners, key=len, default=None)


def reach(folder):
    return {folder}.union(*map(reach, USES[folder]))


def objections(path, text):
    """Why a file of the product may not have this text."""
    folder = folder_of(path)
    for bracket, header in re.findall(r'^\s*#\s*include\s*([<"])([^>"]+)', text, re.MULTILINE):
        if bracket == '"':
            generated = header.endswith(".pb.h")
            public = (ROOT / "client/include" / header).exists()
            owner = "proto" if generated else "client" if public else folder_of(header)
            if owner not in reach(folder):
                yield f"{path}: {folder} may not use {header}"
        for pattern, folders in CONFINED.items():
            if re.match(pattern, header) and folder not in folders:
                yield f"{path}: {header} is not for {folder}"
    if found := BACKEND_TEST.search(text):
        yield f"{path}: ask runtime/backend.h for a trait: {found[0]}"
    if folder != "db" and (found := SQL.search(text)):
        yield f"{path}: SQL belongs in db/: {found[0]}"


def sources(*folders):
    """The host code in these folders: each file's path from the root, and its text."""
    found = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return {
        path.relative_to(ROOT).as_posix(): path.read_text()
        for path in found
        if path.suffix in (".h", ".cc")
    }


def test_each_folder_includes_only_what_it_may_use():
    product = sources(*{folder.split("/")[0] for folder in USES})
    assert len(product) > 300
    assert [why for path, text in product.items() for why in objections(path, text)] == []


def test_not_even_a_test_includes_the_emulator():
    others = sources("tests", "bench", "examples")
    includers = {path for path, text in others.items() if '#include "emulator/' in text}
    # A fuzzer has to be linked with the parser that it feeds.
    assert {path for path in includers if Path(path).parent != Path("tests/fuzz")} == set()


def test_the_manual_has_a_row_for_each_folder_of_host_code():
    built = re.findall(r"^add_subdirectory\((\w+)\)", (ROOT / "CMakeLists.txt").read_text(), re.M)
    assert [path for path in sources(*built) if folder_of(path) is None] == []


def test_no_python_modules_import_each_other():
    package = ROOT / "client/python"
    imports = {
        ".".join(path.relative_to(package).with_suffix("").parts): re.findall(
            r"^\s*from (warptune\.[\w.]+) import", path.read_text(), re.MULTILINE
        )
        for path in (package / "warptune").rglob("*.py")
    }
    order = list(graphlib.TopologicalSorter(imports).static_order())  # It raises on a cycle.
    assert order.index("warptune._kernel") < order.index("warptune.torch._op")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("client/a.cc", '#include "tuner/manifest/problem.h"'),
        ("runtime/a.cc", '#include "warptune/client.h"'),
        ("runtime/a.cc", '#include "emulator/error.h"'),
        ("runtime/a.cc", "#include <cuda.h>"),
        ("base/a.cc", '#include "warptune/v1/plan.pb.h"'),
        ("emulator/isa/a.cc", '#include "base/error.h"'),
        ("tuner/search/a.cc", '#include "tuner/build/host.h"'),
        ("tuner/measure/a.cc", '#include "db/store.h"'),
        ("tuner/measure/a.cc", "#include <grpcpp/grpcpp.h>"),
        ("tuner/measure/a.cc", '#include "warptune/v1/service.grpc.pb.h"'),
        ("server/lookup/a.cc", 'Query("SELECT id FROM facts")'),
        ("server/a.cc", 'if (device.backend() != "cpu") return;'),
        ("server/a.cc", '#include "tests/errors.h"'),
    ],
)
def test_a_wrong_turn_is_seen(path, text):
    assert list(objections(path, text))
