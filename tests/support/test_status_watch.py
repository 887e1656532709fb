import pytest

from tests.support.status_watch import false_greens


@pytest.mark.parametrize(
    ("colours", "acknowledged", "expected"),
    [
        ("GGGGGGGGGG", [0.5, 4.5, 8.5], []),
        ("GGGGGGGGGG", [0.5, 8.5], [(1, 8)]),
        ("GGGGGGGGGG", [], [(0, 9)]),
        ("GGGG...GGG", [0.5], []),
        ("..GGGGGGGG", [0.5], [(2, 9)]),
        ("..........", [], []),
    ],
    ids=["short pauses", "a long one", "no write at all", "said in time", "green too early", "never green"],
)
def test_it_sees_a_green_status_beside_failing_writes(colours, acknowledged, expected):
    looks = [(second, colour == "G") for second, colour in enumerate(colours)]
    assert false_greens(looks, acknowledged) == expected
