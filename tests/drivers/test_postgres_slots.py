"""What a standby does about its copies of logical slots, and for whom their consumers wait."""

import pytest
from msgspec.structs import replace

from underway.drivers import Posture
from underway.drivers.postgres.consumers import paced
from underway.drivers.postgres.postures import Told, files
from underway.drivers.postgres.slots import Differences, Slot, differences

SLOT = Slot(decodes=(5, "pgoutput", False), restart=100, confirmed=200, failover=True, lost=False)
NOTHING, DROP, FETCH = Differences([], {}, []), Differences(["a"], {}, []), Differences([], {}, ["a"])
REPLACE = Differences(["a"], {}, ["a"])


@pytest.mark.parametrize(
    ("own", "source", "expected"),
    [
        pytest.param({}, {}, NOTHING, id="level"),
        pytest.param({}, {"confirmed": 300}, Differences([], {"a": 300}, []), id="behind"),
        pytest.param({"confirmed": 300}, {}, NOTHING, id="ahead, as a former active's is"),
        pytest.param(None, {}, FETCH, id="new"),
        pytest.param(None, {"failover": False}, FETCH, id="new, and made without failover"),
        pytest.param(None, {"lost": True}, NOTHING, id="not worth a copy"),
        pytest.param({}, None, DROP, id="dropped at the source"),
        pytest.param({}, {"lost": True}, DROP, id="lost at the source"),
        pytest.param({"lost": True}, {}, REPLACE, id="lost here"),
        pytest.param({"restart": 49}, {}, REPLACE, id="its WAL has gone"),
        pytest.param({}, {"decodes": (6, "pgoutput", False)}, REPLACE, id="another database"),
        pytest.param({}, {"decodes": (5, "wal2json", False)}, REPLACE, id="another plugin"),
        pytest.param({"failover": False}, None, NOTHING, id="made on the standby"),
        pytest.param({"failover": False}, {}, REPLACE, id="in a copy's way"),
    ],
)
def test_what_becomes_of_a_copy(own, source, expected):
    own, source = ({} if each is None else {"a": replace(SLOT, **each)} for each in (own, source))
    assert differences(own, source, wal_start=50) == expected


def test_the_slot_of_a_first_table_copy_is_neither_copied_nor_left_behind():
    slots = {"pg_16390_sync_16385_7001": replace(SLOT, failover=False)}
    assert differences({}, slots, 0) == NOTHING
    assert differences(slots, {}, 0).stale == list(slots)


def guarded(*followers):
    return Posture("open", followers=followers, guarded=True)


@pytest.mark.parametrize(
    ("postures", "expected"),
    [
        pytest.param([guarded("a")], "underway_a", id="the partner"),
        pytest.param([guarded("b"), guarded("a", "b"), guarded("a", "b")], "underway_b", id="a joins"),
        pytest.param([guarded("b"), guarded("a", "b"), guarded("a")], "underway_a", id="a has joined"),
        pytest.param([guarded("a", "b")], "underway_a,underway_b", id="either may be the partner"),
        pytest.param([guarded("a"), Posture("open", followers=("a",))], "", id="alone"),
        pytest.param([Posture("following", "host:1", ("a",))], "", id="a standby"),
    ],
)
def test_for_whom_consumers_wait(postures, expected):
    told = Told(Posture("closed"))
    for posture in postures:
        told = paced(Told(posture), told)
    assert f"synchronized_standby_slots = '{expected}'\n" in files("c", told).settings
