import os

import pytest
from guarded import Secrets

# It has no short size.
collect_ignore = [] if os.environ.get("WARPTUNE_LONG") else ["test_old_system.py"]


@pytest.fixture
def secrets(tmp_path):
    return Secrets(tmp_path / "secrets")
