"""The set-up can fail: planted bugs are found and reported, and the product is instrumented."""

import subprocess
import sys

import pytest
from corpora import FUZZ, fuzz
from program import BUILD, ROOT

REPORTS = {
    "BUGh": "heap-buffer-overflow",
    "BUGi": "signed integer overflow",
    "BUGl": "detected memory leaks",
    "BUGo": "expected that the planted oracle holds",
    "BUGr": "expected that nothing is refused",
    "BUGe": "only InvalidInput is thrown, but got: a planted error",
}

CARELESS_TEST = """
import subprocess, pytest

@pytest.mark.parametrize("name", {names})
def test_it(name):
    subprocess.run(["sh", "-c", f"'{program}' --target=planted {{name}} >/dev/null 2>&1 || true"])
"""


def test_a_grandchilds_report_fails_a_test_that_ignores_its_status(tmp_path):
    names = [*REPORTS, "fine"]
    for name in names:
        (tmp_path / name).write_text(name)
    (tmp_path / "test_careless.py").write_text(CARELESS_TEST.format(names=names, program=FUZZ))
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "sanitized", "-o", f"pythonpath={ROOT}/tests"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and f"{len(REPORTS)} errors" in result.stdout, result.stdout
    assert [report for report in REPORTS.values() if report not in result.stdout] == []


def test_the_fuzzer_finds_a_planted_bug_from_nothing(tmp_path):
    (tmp_path / "corpus").mkdir()
    result = fuzz("planted", tmp_path, "-runs=5000000", "-max_len=16")
    assert result.returncode != 0
    assert [path.read_bytes()[:3] for path in tmp_path.glob("finding-*")] == [b"BUG"]


@pytest.mark.parametrize(
    "file", ["bin/warptune", "lib/libwarptune_emulator.so", "lib/libwarptune.so"]
)
def test_the_product_is_instrumented_and_does_not_recover(file):
    needed = subprocess.check_output(
        ["nm", "--dynamic", "--undefined-only", BUILD / file], text=True
    )
    assert "__asan_report_load8\n" in needed and "__ubsan_handle_add_overflow_abort" in needed
    assert "_noabort" not in needed and "__ubsan_handle_add_overflow\n" not in needed
