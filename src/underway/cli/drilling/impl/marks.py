"""This module finds the moment at which the clients met each change of the active.

A Subdomain's history has whole seconds, by another machine's clock, and a switchover is over in a hundredth
of one. But every change closes the clients' connections, and they know exactly when.
"""

from collections.abc import Sequence
from typing import NamedTuple

from underway.cli.drilling.types import Interruption, Trace

# A change is recorded after the clients have gone on, and a busy API server may take its time.
_RECORDED_WITHIN_S = 3.0


class Change(NamedTuple):
    """A change of the active was recorded between two readings of `time.monotonic()`."""

    kind: str
    old: str
    new: str
    after_s: float
    before_s: float


class Mark(NamedTuple):
    change: Change
    at_s: float
    interruption: Interruption | None
    """Without an interruption, `at_s` is only the time at which the change was noticed."""


def place(changes: Sequence[Change], trace: Trace) -> list[Mark]:
    """Match each change, from the last to the first, to the latest interruption that it can have caused."""
    marks, unclaimed = [], list(trace.interruptions)
    for change in reversed(changes):
        after_s, before_s = change.after_s - trace.origin_s, change.before_s - trace.origin_s
        while unclaimed and unclaimed[-1].from_s > before_s:
            unclaimed.pop()
        if unclaimed and unclaimed[-1].to_s >= after_s - _RECORDED_WITHIN_S:
            interruption = unclaimed.pop()
            marks.append(Mark(change, interruption.from_s, interruption))
        else:
            marks.append(Mark(change, min(before_s, trace.length_s), None))
    return sorted(marks, key=lambda mark: mark.at_s)
