import pytest

from tests.support.witness import Write, violations


def write(count, began, ended, confirmed=True):
    return Write("router", 0, count, began, ended, confirmed)


@pytest.mark.parametrize(
    ("writes", "expected"),
    [
        ([write(1, 0, 1), write(2, 2, 3)], 0),
        ([write(2, 0, 2), write(1, 1, 3)], 0),
        ([write(1, 0, 1), write(1, 0, 1)], 1),
        ([write(5, 0, 1), write(3, 2, 3)], 1),
        ([write(5, 0, 1, confirmed=False), write(3, 2, 3)], 0),
    ],
    ids=["in order", "overlapping", "two writers", "undone", "a plain write may be undone"],
)
def test_it_sees_what_one_history_cannot_hold(writes, expected):
    assert len(violations(writes)) == expected
