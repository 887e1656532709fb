"""A spare that a failover has left behind keeps its volume only if that has more than the active got."""

import pytest

from tests.availability.builders import E1, E2, E3, observation, record, snapshot, state
from underway.api import Move, Spare
from underway.availability.protocol.deposed import readmit
from underway.drivers import CLOSED


@pytest.mark.parametrize(("position", "kept"), [(100, False), (101, True)])
def test_data_that_is_set_aside_keeps_a_spare_s_volume(position, kept):
    move = Move(epoch=1, kind="Failover", why="", old=E3, new=E1, new_position=100, history="first", proof="")
    now = record(members=(E1, E2, E3), deposed=(E3,), move=move, spare=Spare(engine=E3))
    step = readmit(snapshot(now, {E3: observation(state(E3, CLOSED, position=position))}))
    assert getattr(step, "then", step).record.spare.keeps_volume == kept
