"""This module runs a command to its end, and waits for a condition. Both have a deadline."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from underway.lab.errors import LabError

Argv = Sequence[str | Path]


def run(argv: Argv, purpose: str, *, stdin: Path = Path(os.devnull), timeout: float = 120) -> str:
    """Return the command's output. `purpose` completes the sentence "Could not ..."."""
    try:
        source = stdin.open("rb")
    except OSError as error:
        raise LabError(f"Could not {purpose}: cannot read {stdin}: {error.strerror}.") from None
    try:
        with source:
            done = subprocess.run(argv, stdin=source, capture_output=True, text=True, timeout=timeout)
    except FileNotFoundError:
        raise LabError(f"Could not {purpose}: {argv[0]} is not installed.") from None
    except subprocess.TimeoutExpired:
        raise LabError(f"Could not {purpose} within {timeout:.0f} s.") from None
    if done.returncode != 0:
        raise LabError(f"Could not {purpose}: {last_line(done.stderr or done.stdout)}")
    return done.stdout


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2][:300] or "no output"


def wait_until(condition: Callable[[], object], what: str, *, timeout: float = 90) -> None:
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"Gave up after {timeout:.0f} s of waiting for {what}.")
        time.sleep(pause)
        pause = min(pause * 2, 0.15)
