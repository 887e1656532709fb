"""An engine that keeps exiting: process 1 counts and backs off, and the agent names the cause."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.waiting import until
from underway.agent.engine.impl.exits import POST_MORTEM, PostMortem, last_words
from underway.agent.engine.impl.process_one import script
from underway.drivers import STATE_PATH, Launch

VALKEY = """\
7:M 05 Jan 2027 10:00:00.123 * Server initialized
7:M 05 Jan 2027 10:00:00.124 # Bad file format reading the append only file appendonly.aof.1.incr.aof
"""
POSTGRES = """\
2027-01-05 10:00:00.123 UTC [31] PANIC:  could not locate a valid checkpoint record at 0/1000028
2027-01-05 10:00:00.124 UTC [28] LOG:  database system is shut down
"""


def test_process_one_counts_the_exits_and_then_leaves_the_engine_stopped_for_a_while(tmp_path):
    launch = Launch("sh -c 'exit 7'", {}, {}, "TERM", user=0, data_path="", set_aside="", erase="")

    def look():
        (tmp_path / "started").touch()
        command = ["sh", "-c", POST_MORTEM.replace(STATE_PATH, str(tmp_path))]
        found = PostMortem.read(subprocess.check_output(command, cwd=tmp_path, text=True))
        return found.exits >= 3 and found.halted and found

    command = ["sh", "-c", script(launch).replace(STATE_PATH, str(tmp_path))]
    with subprocess.Popen(command, start_new_session=True) as one:
        try:
            assert until(look, "three exits").code == 7

            def sleeps():
                with contextlib.suppress(OSError):
                    children = Path(f"/proc/{one.pid}/task/{one.pid}/children").read_text().split()
                    commands = [Path(f"/proc/{each}/cmdline").read_text().split("\0") for each in children]
                    return any(each[0] == "sleep" and int(each[1]) > 1 for each in commands)

            until(sleeps, "the back-off")
        finally:
            os.killpg(one.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("output", "halted"),
    [
        pytest.param("", True, id="held stopped"),
        pytest.param("started\npid\nexits 5 1\n", False, id="running"),
        pytest.param("started\nexits 0 0\n", False, id="within a planned restart"),
        pytest.param("started\nexits 1 137\n", False, id="killed within one"),
        pytest.param("started\nexits 2 1\n", True, id="between two failures"),
    ],
)
def test_halted(output, halted):
    assert PostMortem.read(output).halted == halted


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("exits 3 1\noom_kill 0\n/dev/x 100 50 50 50% /data", (3, "Error")),
        ("exits 3 137\noom_kill 0\n", (3, "Error")),
        ("exits 3 137\noom_kill 3\n", (3, "Memory")),
        ("exits 1 137\noom_kill 4\n", (4, "Memory")),
        ("exits 3 1\n/dev/x 100 100 0 100% /data", (3, "DiskFull")),
    ],
)
def test_the_cause(output, expected):
    exits = PostMortem.read(output).explained("its last words")
    assert (exits.count, exits.cause) == expected


@pytest.mark.parametrize(("code", "killed"), [(1, False), (137, True)])
def test_a_kill_is_told_from_the_engine_s_own_failure(code, killed):
    assert PostMortem.read(f"exits 5 {code}\n").explained("").killed == killed


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (VALKEY * 3, "Bad file format reading the append only file appendonly.aof.1.incr.aof"),
        (POSTGRES, "PANIC:  could not locate a valid checkpoint record at 0/1000028"),
        (">>> 'masterauth hunter2'\nBad directive\n", ">>> 'masterauth [removed]' / Bad directive"),
        ("starting\nbye\n", "bye"),
    ],
)
def test_the_last_words_are_those_that_tell_and_hold_no_password(log, expected):
    assert last_words(log, ["hunter2"]) == expected
