"""The exhaustive search: no state within a budget breaks a promise, and every deliberate bug does."""

import pytest

from tests.availability.builders import APART, E1, E2, FROM_THE_HUB, process
from tests.availability.proof.bugs import BUGS, never_see_a_stop
from tests.availability.proof.search import search
from tests.availability.proof.situation import Budget
from tests.availability.proof.wiring import REAL, Wiring
from tests.availability.proof.world import serving_world
from underway.api import EPOCHS_PER_GENERATION

QUICK = [(2, Budget(faults=1)), (2, Budget(requests=1))]
FULL = [
    (2, Budget(faults=1, delays=1)),
    (2, Budget(requests=1, delays=1)),
    (2, Budget(faults=2)),
    (2, Budget(faults=1, requests=1)),
    (2, Budget(faults=1, damages=1)),
    (2, Budget(stalls=1, requests=1)),
    (3, Budget(requests=1)),
    (3, Budget(faults=1, delays=1)),
]
APART_FULL = [(2, Budget(faults=1, delays=1)), (2, Budget(faults=1, requests=1))]


@pytest.mark.parametrize("durability", ["available", "strict"])
@pytest.mark.parametrize(
    ("engines", "budget"),
    [*QUICK, *(pytest.param(*each, marks=[pytest.mark.soak, pytest.mark.timeout(3600)]) for each in FULL)],
    ids=lambda value: (
        "-".join(f"{count}{kind}" for kind, count in value._asdict().items() if count)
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


WITH_ROUTERS = [
    (2, "available", "sealed", Budget(faults=1, delays=1)),
    (2, "available", "sealed", Budget(requests=1, delays=1)),
    (2, "available", "sealed", Budget(faults=2)),
    (2, "available", "sealed", Budget(faults=1, requests=1)),
    (2, "strict", "sealed", Budget(faults=1, requests=1)),
    (3, "strict", "sealed", Budget(faults=1)),
    (2, "available", "off", Budget(faults=1, barriers=2)),
    (2, "available", "sealed", Budget(faults=1, delays=1, barriers=1)),
]


@pytest.mark.parametrize(
    ("engines", "durability", "barrier", "budget"),
    [
        (2, "available", "sealed", Budget(faults=1)),
        (2, "available", "sealed", Budget(requests=1)),
        (2, "strict", "on", Budget(faults=1, barriers=1)),
        *(pytest.param(*each, marks=[pytest.mark.soak, pytest.mark.timeout(3600)]) for each in WITH_ROUTERS),
    ],
)
def test_nor_does_any_with_routers_and_their_barrier(engines, durability, barrier, budget, capsys):
    states = search(serving_world(engines, durability, barrier=barrier), budget)
    worlds = {each.world for each in states}
    assert any(each.held for each in worlds)
    assert ({"off", "on", "sealed"} <= {each.record.barrier for each in worlds}) == bool(budget.barriers)
    if budget.faults and durability == "available":
        # A router has released a write that no follower has, since the active was alone.
        assert any(
            each.ledger.confirmed - set(each.engines[1].log) and each.engines[0].alone for each in worlds
        )
        # The failover has not waited for the old active's guard.
        assert any(sum(engine.takes_writes for engine in each.engines) == 2 for each in worlds)
    if (engines, durability, barrier, budget) in WITH_ROUTERS:
        with capsys.disabled():
            print(f"\n{engines} engines, {durability}, {barrier}, {budget}: {len(states):,} states")


def test_a_long_command_changes_nothing():
    states = search(serving_world(2, "available"), Budget(stalls=1))
    assert any(each.world.busy == E1 for each in states)
    assert {each.world.record for each in states} == {serving_world(2, "available").record}


@pytest.mark.parametrize(("engines", "faults"), [(2, 1), (3, 0)])
def test_a_hub_that_returns_after_a_forced_failover_opens_no_second_writer(engines, faults):
    world = serving_world(engines, "available", FROM_THE_HUB)
    states = search(world, Budget(faults=faults, disasters=1, writes=0))
    assert any(each.world.record.epoch >= EPOCHS_PER_GENERATION for each in states), "it never catches up"


@pytest.mark.parametrize(("wiring", "way_back"), [(REAL, True), (Wiring(never_see_a_stop), False)])
def test_there_is_a_way_back_from_a_damaged_active_and_a_restarted_partner(wiring, way_back):
    def recovered(world):
        old, standby = world.engines
        return (
            old.damaged and standby.takes_writes and world.record.active == standby.process == process(E2, 2)
        )

    # The standby has restarted before the damage is known, so no failover can have promoted it.
    world = serving_world(2, "available").damage(E1).crash(E2, kept=1)
    states = search(world, Budget(), wiring)
    assert any(recovered(each.world) for each in states) == way_back


@pytest.mark.parametrize("name", BUGS)
def test_the_search_catches(name):
    bug = BUGS[name]
    with pytest.raises(bug.violation):
        search(serving_world(bug.engines, "available", bug.homes, bug.barrier), bug.budget, bug.wiring)
