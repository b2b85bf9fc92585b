"""Triton's kernels, tuned by warptune on the emulator."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from program import ROOT, Program

pytestmark = pytest.mark.heavy


def test_tuning(python):
    python.pytest("tuning.py")


@pytest.mark.parametrize("python", ["3.3", "newest"], indirect=True)
def test_the_core_under_other_releases(python):
    python.pytest("tuning.py", "-k", "test_core")


def test_ranks_share_one_search_and_a_second_node_measures_nothing(python, monkeypatch):
    """No export holds an emulated device's results, so the emulator goes by another name."""
    monkeypatch.syspath_prepend(ROOT / "tests/tuner")
    from odd_drivers import odd_driver

    (python.env["WARPTUNE_EMULATOR"],) = odd_driver(python.folder, "PASSES_FOR_REAL").values()
    example = "-m", "warptune.triton", "--emulate", "sm_90a", ROOT / "examples/triton_softmax.py"
    with ThreadPoolExecutor() as ranks:
        (winner,) = {done.stdout for done in ranks.map(lambda _: python.run(*example), range(2))}
    assert "BLOCK: 1024" in winner
    assert python.program.trial_count() == 4

    second, export = Program(python.folder / "second"), python.folder / "results.wt.gz"
    python.program.run("export", export)
    second.run("import", export)
    cache = python.folder / "second-cache"
    try:
        elsewhere = {"WARPTUNE_HOME": str(second.home), "TRITON_CACHE_DIR": str(cache)}
        assert python.run(*example, **elsewhere).stdout == winner
    finally:
        second.stop_processes()
    assert second.trial_count() == 4
    assert len(list(cache.glob("*/softmax.cubin"))) == 1
