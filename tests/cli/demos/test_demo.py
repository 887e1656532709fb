"""The demo, which makes a lab of its own."""

import json
import os
import signal
import subprocess
import sys

import pytest

from underway.lab import lab_remains

pytestmark = [pytest.mark.lab, pytest.mark.soak]

UNDERWAY = [sys.executable, "-m", "underway.cli"]


def demo(*flags):
    result = json.loads(subprocess.check_output([*UNDERWAY, "demo", "-o", "json", *flags]))
    print(result)
    assert result["acknowledged"] > 0
    assert result["longest_pause_ms"] > 0
    assert (result["lost"], result["refused"]) == (0, 0)
    return result


def test_it_loses_nothing_and_leaves_nothing():
    demo()
    assert lab_remains() == []


def test_on_postgres_with_the_lab_kept():
    demo("--driver", "postgres", "--keep")
    assert b"postgres:17.10" in subprocess.check_output(
        [*UNDERWAY, "lab", "exec", "--", "underway", "status"]
    )


def test_ctrl_c_in_mid_upgrade_leaves_nothing():
    with subprocess.Popen([*UNDERWAY, "demo"], stderr=subprocess.PIPE, text=True, process_group=0) as process:
        assert any("stopped the engine" in line for line in process.stderr)
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert lab_remains() == []


@pytest.mark.timeout(1500)
def test_the_full_one_reboots_and_upgrades_every_node():
    result = demo("--full")
    assert (len(result["after"]), result["spares"], result["times_alone"]) == (6, 1, 0)
    for name, new in result["after"].items():
        assert all(value != result["before"][name][key] for key, value in new.items())
    assert lab_remains() == []
