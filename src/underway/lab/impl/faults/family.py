"""This module signals a process and its descendants, which may each have a session of their own."""

import os
import signal
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.shell import wait_until

_STOPPED_OR_DEAD = "TtZX"
_STOP_S = 1


def send(number: signal.Signals, processes: Iterable[int]) -> list[int]:
    """Signal the processes, and return those that were still there."""
    reached = []
    for pid in processes:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
            reached.append(pid)
    return reached


def stop_family(ancestor: int) -> bool:
    """Stop a process and its descendants, and return whether the ancestor was there.

    Children are listed only once their parents can fork no more.
    """
    generation = send(signal.SIGSTOP, [ancestor])
    found = bool(generation)
    while generation:
        _await_stop(generation)
        generation = send(signal.SIGSTOP, _children(generation))
    return found


def _await_stop(processes: Collection[int]) -> None:
    def stopped() -> bool:
        return all(_state_and_parent(pid)[0] in _STOPPED_OR_DEAD for pid in processes)

    # On a frozen node the signal stays pending, and nothing forks either.
    with suppress(LabError):
        wait_until(stopped, "the processes to stop", timeout=_STOP_S)


def _children(parents: Collection[int]) -> list[int]:
    everyone = (int(folder.name) for folder in Path("/proc").glob("[0-9]*"))
    return [pid for pid in everyone if _state_and_parent(pid)[1] in parents]


def _state_and_parent(pid: int) -> tuple[str, int]:
    try:
        state, parent, _ = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split(maxsplit=2)
    except (OSError, ValueError):
        return "X", 0
    return state.decode(), int(parent)
