import os

import pytest

from underway.lab import running_lab, stop_lab


@pytest.fixture(autouse=True)
def _no_other_lab():
    if os.geteuid() != 0 or running_lab():
        pytest.skip("the demo needs root, and no lab that is up already")
    yield
    stop_lab()
