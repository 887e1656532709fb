"""Which changes need no restart, and how engines move to another storage class."""

import dataclasses

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import DOWN, E1, E2, E3, gist, homes, rollout
from underway.api import EngineSpec, Storage
from underway.masters.topology import demand
from underway.masters.topology.rollout import next_step

RELOAD, RESTART = ("PutEngine", E2), ("PermitRequested", E2)
UNBOUND = (
    "the pod cannot be scheduled: 0/2 nodes are available: pod has unbound immediate PersistentVolumeClaims"
)


def report(of_class="local", config=None, asked="", **more):
    """An agent of the last release reports no class."""
    storage = Storage(class_name=asked)
    spec = EngineSpec(subdomain="s1", driver="valkey", image="new", config=config or {}, storage=storage)
    return {"spec": spec, "storage_class": of_class} | more


def wanting(storage, *reports, engines=2, **more):
    given = rollout(
        ["new"] * len(reports),
        engines=engines,
        reports=dict(zip((E1, E2, E3), reports, strict=False)),
        **more,
    )
    return dataclasses.replace(given, spec=replace(given.spec, storage=storage))


def changing(old, new, of_class="local", **more):
    return wanting(Storage(), report(of_class, old), report(of_class, old), config=new, **more)


MEMORY, BACKLOG = {"maxmemory": "1gb"}, {"repl-backlog-size": "1gb"}
DISK, LARGER = Storage(class_name="disk"), Storage(size="2Gi")
REFUSED = {"phase": "Starting", "stuck": "Settings", "detail": "config.typo: the engine has no such setting"}
WAITING = {"phase": "WaitingForPods", "detail": UNBOUND}
IN_FLIGHT = {"homes": (*homes("hub", "hub"), replace(homes("", "", "hub")[2], landed=False))}


def with_no_volume(storage, **more):
    third = report("fats", asked="fats", **WAITING)
    return wanting(storage, report(), report(), third, record=IN_FLIGHT, observations={E3: DOWN}, **more)


CASES = {
    "a live setting": (changing({}, MEMORY), RELOAD),
    "under an agent of the release": (changing({}, MEMORY, None), RESTART),
    "its removal": (changing(MEMORY, {}), RELOAD),
    "a change of one whose default is unknown": (changing(BACKLOG, {"repl-backlog-size": "2gb"}), RELOAD),
    "the removal of that": (changing(BACKLOG, {}), RESTART),
    "the removal of a refused name": (
        wanting(Storage(), report(), report(config={"typo": "1"}, **REFUSED)),
        RELOAD,
    ),
    "an immutable one": (changing({}, {"databases": "4"}), RESTART),
    "a module's": (changing({}, {"search.reader-threads": "4"}), RESTART),
    "an engine that may be down for its settings": (changing({}, MEMORY, observations={E2: DOWN}), RESTART),
    "growth": (wanting(LARGER, report(), report()), RELOAD),
    "growth under an agent of the release": (wanting(LARGER, report(None), report(None)), RELOAD),
    "growth past a standby that cannot start": (
        wanting(LARGER, report(), report(phase="Starting", spec=replace(report()["spec"], storage=LARGER))),
        ("PutEngine", E1),
    ),
    "the class that they have": (wanting(DISK, report("disk"), report("disk")), RELOAD),
    "no class": (wanting(Storage(), report("disk", asked="disk"), report("disk", asked="disk")), RELOAD),
    "another class": (wanting(DISK, report(), report()), "Placing"),
    "another under an agent of the release": (wanting(DISK, *[report(None, asked="local")] * 2), "Placing"),
    "the standby goes once its replacement is in sync": (
        wanting(DISK, report(), report(), report("disk", asked="disk")),
        ("PermitRequested", E2),
    ),
    "and not before": (
        wanting(
            DISK, report(), report(), report("disk", asked="disk"), observations={E3: {"in_sync_s": None}}
        ),
        "CatchingUp",
    ),
    "a pause begins no replacement": (wanting(DISK, report(), report(), paused=True), "Paused"),
    "a class that does not exist is waited for": (
        with_no_volume(Storage(class_name="fats"), in_flight_s=600),
        "EngineStarting",
    ),
    "its correction goes to the waiting engine": (with_no_volume(DISK), ("PermitRequested", E3)),
    "and a rollback removes that": (with_no_volume(Storage()), ("PermitRequested", E3)),
}


@pytest.mark.parametrize(("given", "step"), CASES.values(), ids=CASES)
def test_the_next_step(given, step):
    assert gist(next_step(given)) == step


def test_a_restart_for_a_setting_is_ordered_once():
    given = changing(BACKLOG, {})
    wanted = given.wanted(E2)
    assert (wanted.order.action, "repl-backlog-size" in wanted.order.why) == ("Restart", True)
    after = dataclasses.replace(given, reports=given.reports | {E2: replace(given.reports[E2], spec=wanted)})
    assert (after.outdated(E2), after.outdated(E1)) == (False, True)


def test_status_names_the_class_that_gives_no_volume():
    assert (
        "the storage class fats does not exist"
        in next_step(with_no_volume(Storage(class_name="fats"))).message
    )


def test_one_engine_at_a_time_is_replaced_and_its_volume_is_left_as_it_is():
    given = wanting(Storage(class_name="disk", size="2Gi"), report(), report())
    asked = demand(given)
    assert ([each.engine for each in asked.placed], asked.replacement.names[:2]) == ([E1], (E3, "s1-e4"))
    assert given.wanted(E2) == given.reports[E2].spec
