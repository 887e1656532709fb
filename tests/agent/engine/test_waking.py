"""The stopper wakes every frozen process of its container, and none outside one."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.waiting import until
from underway.agent.engine.impl.process_one import script, start_command, stop_command
from underway.drivers import STATE_PATH, Launch

# Like PostgreSQL, it stops only once its child has.
_ENGINE = """sh -c 'sleep 600 & child=$!; trap "kill $child" TERM; kill -STOP $child; : >frozen
while kill -0 $child; do wait $child; done'"""
LAUNCH = Launch(_ENGINE, {}, {}, stop_signal="TERM", user=0, data_path="", set_aside="", erase="")


def here(command, folder):
    return [part.replace(STATE_PATH, str(folder)) for part in command]


@pytest.mark.skipif(os.geteuid() != 0, reason="a process namespace needs root")
def test_an_engine_with_a_frozen_child_is_stopped(tmp_path):
    container = ["unshare", "--pid", "--mount-proc", "--kill-child", "sh", "-c", script(LAUNCH)]
    with subprocess.Popen(here(container, tmp_path), cwd=tmp_path) as outside:
        try:
            children = Path(f"/proc/{outside.pid}/task/{outside.pid}/children")
            enter = [
                "nsenter",
                "--pid",
                "--mount",
                "--target",
                until(children.read_text, "process 1").strip(),
            ]

            def started():
                subprocess.run([*enter, *here(start_command(), tmp_path)], check=False)
                return (tmp_path / "frozen").exists()

            until(started, "the engine")
            subprocess.run([*enter, *here(stop_command(LAUNCH, 10), tmp_path)], check=True)
        finally:
            outside.kill()


def test_outside_a_container_nothing_else_is_woken(tmp_path):
    with subprocess.Popen(["sleep", "600"]) as bystander:
        try:
            bystander.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, bystander.pid, os.WSTOPPED)
            subprocess.run(here(stop_command(LAUNCH, 1), tmp_path), check=True)
            assert os.waitid(os.P_PID, bystander.pid, os.WCONTINUED | os.WNOHANG) is None
        finally:
            bystander.kill()
