"""Switchovers that fall due together."""

import pytest

from tests.availability.builders import ADDRESSES, E1, E2, following, guarded, record, sight, snapshot, state
from underway.availability import Send, commit
from underway.availability.pause_line import PATIENCE_S, TURN_S, PauseLine
from underway.drivers import Posture
from underway.link import SetRoute

HOLD = Send(SetRoute("", "", 20, 1, None))
OPEN = guarded(E2)


class Line:
    def __init__(self):
        self.time, self.woken, self._line = 0.0, [], PauseLine(self)

    def now(self):
        return self.time

    def waits(self, name, step=HOLD, phase="Switching", posture=OPEN, **changes):
        engines = {E1: sight(state(E1, posture)), E2: sight(state(E2, following(E1)))}
        seen = snapshot(record(phase=phase), engines, subdomain=name, routed=ADDRESSES[E1], **changes)
        return self._line.wait_s(seen, step, lambda: self.woken.append(name)) > 0


@pytest.fixture
def line():
    line = Line()
    assert [line.waits(name) for name in "abc"] == [False, True, True]
    return line


def test_the_next_is_woken_when_only_the_record_is_left_to_write(line):
    assert not line.waits("a", commit(record(), "Switched", ""))
    assert (line.woken, line.waits("c"), line.waits("b")) == (["b"], True, False)


def test_a_slow_one_is_passed_in_order(line):
    line.time = TURN_S
    assert (line.waits("c"), line.woken, line.waits("b")) == (True, ["b"], False)


@pytest.mark.parametrize(
    "case",
    [{"phase": "FailingOver"}, {"posture": Posture("fenced")}, {"phase_s": PATIENCE_S}],
    ids=["a failover", "clients that wait already", "half the deadline gone"],
)
def test_what_does_not_wait(line, case):
    assert not line.waits("c", **case)
