import os
import signal

import pytest

pytest.register_assert_rewrite("program")

from program import Program  # noqa: E402

# Otherwise what a daemon does would depend on how busy the host is.
os.environ["WARPTUNE_MISSES"] = "record"

# A shell starts a background job with Ctrl-C ignored, and children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def warptune(tmp_path):
    program = Program(tmp_path)
    yield program
    program.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A skip is a failure, unless it is for a missing GPU."""
    report = yield
    if report.skipped and "no GPU" not in str(report.longrepr):
        report.outcome = "failed"
    return report
