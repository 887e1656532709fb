"""How a PostgreSQL standby comes to follow its source, and what an image's tag says."""

from types import SimpleNamespace

import pytest

from underway.drivers import Posture, Stamp, all_drivers
from underway.drivers.postgres.ancestry import Span, last_in_common, way_back
from underway.drivers.postgres.postures import Told


@pytest.mark.parametrize(
    ("own", "source", "expected"),
    [
        ([(1, 5)], [(1, 9)], (1, 5)),
        ([(1, 5)], [(1, 5), (2, 9)], (1, 5)),
        ([(1, 7)], [(1, 5), (2, 9)], (1, 5)),
        ([(1, 5), (2, 6)], [(1, 5), (3, 9)], (1, 5)),
        ([(1, 4), (2, 6)], [(1, 5), (2, 9)], (1, 4)),
        ([(1, 5), (2, 8)], [(1, 5), (2, 7), (4, 9)], (2, 7)),
        ([(2, 5)], [(1, 5)], None),
    ],
)
def test_the_last_point_in_common(own, source, expected):
    assert last_in_common([Span(*each) for each in own], [Span(*each) for each in source]) == expected


def reading(**changes):
    fields = {"engine": "b", "system": "1", "stamp": Stamp("ours", 1), "rewind_failed": False, "timeline": 2}
    fields |= {"in_recovery": False, "told": Told(Posture("open", followers=("b",)))}
    return SimpleNamespace(**fields | changes)


@pytest.mark.parametrize(
    ("own", "source", "ahead", "same_bytes", "expected"),
    [
        pytest.param({}, {}, False, True, "stream", id="behind"),
        pytest.param({}, {}, False, None, "copy", id="the source has dropped the WAL"),
        pytest.param({}, {}, False, False, "copy-diverged", id="twin timelines"),
        pytest.param({}, {}, True, True, "rewind", id="ahead"),
        pytest.param({}, {"timeline": 2}, True, True, "copy-diverged", id="twins that forked apart"),
        pytest.param({}, {}, True, None, "copy-diverged", id="ahead of WAL that has gone"),
        pytest.param({"rewind_failed": True}, {}, True, True, "copy-diverged", id="cannot be rewound"),
        pytest.param({"stamp": None, "system": "2"}, {}, True, None, "copy", id="blank"),
        pytest.param({"system": "2"}, {}, True, None, "copy-diverged", id="another system"),
        pytest.param({}, {"stamp": None, "system": "2"}, True, None, "wait", id="a blank source"),
        pytest.param({"engine": "c"}, {}, False, True, "wait", id="not admitted"),
        pytest.param({}, {"in_recovery": True}, True, True, "wait", id="ahead of a standby"),
        pytest.param(
            {}, {"in_recovery": True, "stamp": Stamp("ours", 2)}, True, True, "rewind", id="left behind"
        ),
    ],
)
def test_the_way_back(own, source, ahead, same_bytes, expected):
    assert way_back(reading(**own), reading(**{"timeline": 3} | source), ahead, same_bytes) == expected


@pytest.mark.parametrize(
    ("driver", "image", "expected"),
    [
        ("postgres", "postgres:17.10", 17),
        ("postgres", "host:5000/library/postgres:18-alpine@sha256:17", 18),
        ("postgres", "timescale/timescaledb:2.19.0-pg17", 17),
        ("postgres", "postgres:latest", None),
        ("postgres", "postgres:16.4", None),
        ("postgres", "host:17/postgres", None),
        ("valkey", "valkey/valkey:9.0.3", 80),
        ("valkey", "valkey/valkey:8-alpine", 11),
        ("valkey", "redis:7.2.4", 11),
        ("valkey", "redis:7", 12),
        ("valkey", "our/cache:1.0", None),
    ],
)
def test_the_data_format_of_an_image(driver, image, expected):
    assert all_drivers()[driver].data_format(image) == expected
