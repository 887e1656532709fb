"""What a real process writes to its standard error."""

import json
import subprocess
import sys
from datetime import datetime

from underway.core import messages_only

HOSTILE = 'a\n{"level": "forged"}\r\x1b[2J\x9b\u202e\u2028 %s "\\ \udc80'
PROGRAM = f"""
import logging, warnings
from underway.core import run_process

async def main():
    log = logging.getLogger("pod-monitor")
    log.warning("%s", {HOSTILE!a}, extra={{"engine": "s1-e1", "password": "secret"}})
    log.info("x" * 100_000)
    warnings.warn("a library's warning")
    raise ValueError("first\\nsecond")

run_process(main)
"""


def run(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert done.returncode == 1
    assert all(line.isascii() and line.isprintable() for line in done.stderr.decode().split("\n"))
    return [json.loads(line) for line in done.stderr.splitlines()]


def test_hostile_text_warnings_and_a_crash_take_one_line_each():
    hostile, long, warning, crash = run(PROGRAM)
    assert datetime.fromisoformat(hostile.pop("time")).tzinfo
    assert hostile == {"level": "warning", "role": "pod-monitor", "message": HOSTILE, "engine": "s1-e1"}
    assert len(long["message"]) == 6000
    assert "a library's warning" in warning["message"]
    assert crash["message"] == "crashed: ValueError: first\nsecond"
    assert crash["exception"].startswith("Traceback")


def test_an_exit_with_a_sentence_is_one_line_too():
    (line,) = run(PROGRAM.replace("    log = ", "    raise SystemExit('100% of it failed')\n    log = "))
    assert (line["level"], line["message"]) == ("error", "100% of it failed")


def test_a_log_that_status_quotes_loses_its_json_and_keeps_the_lines_of_others():
    program = "from underway.core import leave_last_words; leave_last_words('drain', 'pod \"a\" stays')"
    ours = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    theirs = '{"message": "no room"}\nexit 1'
    assert messages_only(ours + theirs) == f'pod "a" stays\n{theirs}'
