import os
import signal

import pytest

pytest.register_assert_rewrite("program")

from program import Program  # noqa: E402

# Otherwise what a daemon does would depend on how busy the host is.
os.environ["WARPTUNE_MISSES"] = "record"

# And what a call prints would depend on how long it takes.
os.environ["WARPTUNE_PROGRESS"] = "0"

# A shell starts a background job with Ctrl-C ignored, and children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def warptune(tmp_path):
    program = Program(tmp_path)
    yield program
    program.close()


def pytest_itemcollected(item):
    """ROCm is a large install."""
    if "gfx" in item.name:
        item.add_marker(pytest.mark.heavy)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A skip is a failure, unless it is for a missing GPU."""
    report = yield
    if report.skipped and "no GPU" not in str(report.longrepr):
        report.outcome = "failed"
    return report
