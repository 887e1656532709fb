"""The exhaustive search: no state within a budget breaks a promise, and every deliberate bug does."""

import pytest

from tests.availability.builders import APART
from tests.proof.bugs import BUGS
from tests.proof.search import search
from tests.proof.situation import Budget
from tests.proof.world import serving_world

QUICK = [(2, Budget(faults=1)), (2, Budget(requests=1))]
FULL = [
    (2, Budget(faults=1, delays=1)),
    (2, Budget(requests=1, delays=1)),
    (2, Budget(faults=2)),
    (2, Budget(faults=1, requests=1)),
    (3, Budget(requests=1)),
    (3, Budget(faults=1, delays=1)),
]
APART_FULL = [(2, Budget(faults=1, delays=1)), (2, Budget(faults=1, requests=1))]


@pytest.mark.parametrize("durability", ["available", "strict"])
@pytest.mark.parametrize(
    ("engines", "budget"),
    [*QUICK, *(pytest.param(*each, marks=[pytest.mark.soak, pytest.mark.timeout(3600)]) for each in FULL)],
    ids=lambda value: (
        "-".join(f"{count}{kind}" for kind, count in value._asdict().items())
        if isinstance(value, Budget)
        else None
    ),
)
def test_no_state_breaks_a_promise(engines, budget, durability, capsys):
    states = search(serving_world(engines, durability), budget)
    # A search in which the active never moves would be safe for no good reason.
    assert any(each.world.engines[1].takes_writes for each in states)
    if (engines, budget) in FULL:
        with capsys.disabled():
            print(f"\n{engines} engines, {durability}, {budget}: {len(states):,} states")


@pytest.mark.parametrize(
    ("engines", "budget"),
    [
        (2, Budget(faults=1)),
        *(pytest.param(*each, marks=[pytest.mark.soak, pytest.mark.timeout(3600)]) for each in APART_FULL),
    ],
)
def test_nor_does_any_with_each_engine_in_a_cluster_of_its_own(engines, budget, capsys):
    states = search(serving_world(engines, "available", APART), budget)
    if (engines, budget) in APART_FULL:
        with capsys.disabled():
            print(f"\n{engines} engines apart, {budget}: {len(states):,} states")
    else:
        # Otherwise no failover would have rested on the partner's word alone.
        assert len(states) > len(search(serving_world(engines, "available"), budget))


@pytest.mark.parametrize("name", BUGS)
def test_the_search_catches(name):
    bug = BUGS[name]
    with pytest.raises(bug.violation):
        search(serving_world(bug.engines, "available"), bug.budget, bug.wiring)
