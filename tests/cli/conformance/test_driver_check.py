"""`underway driver check`."""

import contextlib
import json
import os
import secrets
import shlex
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.cli.conformance.example_engine import PYTHON, altered, example
from tests.support.waiting import until
from underway.cli.driver import check
from underway.core import Refused

MARK = f"UNDERWAY_TEST_{secrets.token_hex(4)}"


def start(implementation, *flags):
    command = [sys.executable, "-m", "underway.cli", "driver", "check", *flags]
    command += ["--client", shlex.join(implementation.client), "--", *implementation.engine]
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, env=os.environ | {MARK: "1"}, text=True, **pipes)


def started_processes():
    """The state of each process that has inherited the mark."""
    states = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if MARK.encode() in (folder / "environ").read_bytes():
                states.append((folder / "stat").read_text().rpartition(")")[2].split()[0])
    return states


def test_a_broken_rule_is_named_and_fails_the_command(tmp_path):
    faulty = altered(
        tmp_path / "engine", ("self.incarnation = secrets.token_hex(8)", 'self.incarnation = "1"')
    )
    with start(faulty, "-o", "json", "--rule", "crash", "--rule", "position") as process:
        result = json.loads(process.communicate()[0])
    assert (process.returncode, result["conforms"]) == (1, False)
    assert [(each["name"], each["kept"]) for each in result["rules"]] == [
        ("position", True),
        ("crash", False),
    ]
    assert started_processes() == []


@pytest.mark.parametrize("number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.soak)])
def test_an_interruption_leaves_no_process_even_a_frozen_one_or_a_grandchild(number):
    wrapped = replace(example(), engine=("sh", "-c", '"$@"; :', "-", *example().engine))
    with start(wrapped, "--rule", "guard-silence") as process:
        until(lambda: "T" in started_processes(), "a frozen engine", every_s=0.02)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    until(lambda: not started_processes(), "the killed processes to go", timeout_s=5)


def python(source):
    return (*PYTHON, "-c", source)


MISTAKES = {
    "no command": ((), {}, "after --"),
    "no such program": (("no-such-engine",), {}, "cannot run no-such-engine"),
    "engine that ends": (python("import nothing"), {}, "ended with code 1: ModuleNotFoundError"),
    "engine that listens nowhere": (python("import signal; signal.pause()"), {"patience": 1}, "control port"),
    "unknown rule": (example().engine, {"rule": ("gaurd",)}, "did you mean guard?"),
    "open quote": (example().engine, {"client": "'a"}, "--client: no closing quotation"),
    "negative bound": (example().engine, {"self_fence_seconds": -1}, "from 0 to 30"),
    "chatty client": (example().engine, {"client": "echo hello"}, "printed 'hello', not ready"),
    "client that ends": (example().engine, {"client": "sh -c 'echo why >&2'"}, "before `ready`: why"),
}


@pytest.fixture
def refusal():
    def of(command, **flags):
        handlers = {each: signal.getsignal(each) for each in (signal.SIGTERM, signal.SIGHUP)}
        try:
            with pytest.raises(Refused) as refused:
                check(*command, **{"client": shlex.join(example().client)} | flags)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        assert "\n" not in str(refused.value)
        return str(refused.value)

    return of


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_told_in_one_line(refusal, mistake):
    command, flags, words = MISTAKES[mistake]
    assert words in refusal(command, **flags)


def test_a_wrong_field_ends_the_check_at_once(refusal, tmp_path):
    faulty = altered(tmp_path / "engine", ('"position": self.journal.gtc', '"position": "7"'))
    assert "`position`" in refusal(faulty.engine)
