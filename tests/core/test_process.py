import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(os.geteuid() != 0, reason="a process namespace needs root")
def test_a_container_that_is_stopped_while_it_imports_ends_at_once():
    command = "unshare", "--pid", "--kill-child", sys.executable, "-X", "importtime", "-m", "underway.agent"
    # The small pipe holds the process among its imports for as long as nobody reads.
    with subprocess.Popen(command, stderr=subprocess.PIPE, pipesize=4096, env={}) as container:
        assert any(line.endswith(b" underway\n") for line in container.stderr)
        first = Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text()
        os.kill(int(first), signal.SIGTERM)
        container.stderr.read()
    assert container.returncode == 128 + signal.SIGTERM
