"""The subdomain-operator's decisions."""

import pytest
from msgspec.structs import replace

from underway.api import EngineSpec, Permit, Process, Record, SubdomainSpec
from underway.availability import Commit, Send, Sight, Snapshot, Wait
from underway.drivers import EngineState, Posture, Stamp
from underway.link import EngineReport
from underway.topology import Rollout, next_step

E1, E2, E3 = "s1-e1", "s1-e2", "s1-e3"


def rollout(images, *, want="new", engines=None, sights=None, reports=None, record=None, **rest):
    """A healthy sub-domain on `images`, with s1-e1 active and s1-e2 its partner, but for the changes."""
    members = (E1, E2, E3)[: len(images)]
    base = Record(
        identity="a",
        revision=9,
        epoch=1,
        stamped_epoch=1,
        phase="Serving",
        durability="available",
        members=members,
        active=Process(engine=E1, incarnation="i"),
        partner=Process(engine=E2, incarnation="i") if E2 in members else None,
    )
    seen, reported = {}, {}
    for engine, image in zip(members, images, strict=True):
        posture = Posture("open" if engine == E1 else "following")
        state = EngineState(
            incarnation="i", posture=posture, history="h", position=1, stamp=Stamp("a", 1), blank=False
        )
        if (changes := (sights or {}).get(engine, {})) is not None:
            seen[engine] = Sight(**{"revision": 9, "state": state, "in_sync_s": 60.0} | changes)
        if image:
            spec = EngineSpec(subdomain="s1", driver="valkey", image=image)
            report = {"engine": engine, "spec": spec, "phase": "Running"} | (reports or {}).get(engine, {})
            reported[engine] = EngineReport(**report)
    snapshot = Snapshot(
        subdomain="s1",
        record=replace(base, **(record or {})),
        engines=seen,
        addresses={},
        routed="somewhere",
        phase_s=60,
        stopping=False,
        service_port=1,
        self_fence_s=3,
    )
    spec = SubdomainSpec(driver="valkey", image=want, engines=engines or len(images), operator_version="1")
    return Rollout(snapshot=snapshot, spec=spec, reports=reported, **rest)


def permit(engine, stage, **record):
    return {"permit": Permit(engine=engine, stage=stage), **record}


def gist(step):
    match step:
        case Commit(reason="PermitRequested"):
            return "PermitRequested", step.record.permit.engine
        case Commit() | Wait():
            return step.reason
        case Send(call=call):
            return type(call).__name__, call.engine


OTHER_VERSION = Wait("OtherVersion", "", "")
DOWN = {"state": None, "in_sync_s": None}

CASES = {
    "nothing to do": (rollout(["new", "new"]), None),
    "the standby goes first": (rollout(["old", "old"]), ("PermitRequested", E2)),
    "a spare goes before the partner": (rollout(["old"] * 3), ("PermitRequested", E3)),
    "a broken partner goes before a sound spare": (
        rollout(["old"] * 3, sights={E2: DOWN}, record={"partner": Process(engine=E3, incarnation="i")}),
        ("PermitRequested", E2),
    ),
    "the active goes last": (rollout(["old", "new"]), ("PermitRequested", E1)),
    "not while the standby settles": (rollout(["old", "new"], sights={E2: {"in_sync_s": 1.0}}), "CatchingUp"),
    "not while the standby is down": (rollout(["old", "new"], sights={E2: DOWN}), "EngineDown"),
    "not in a sync loop": (
        rollout(["old", "new"], sights={E2: {"in_sync_s": None, "full_copies": 3}}),
        "SyncLoop",
    ),
    "not on a silence": (rollout(["old", "old"], sights={E1: None}), "EngineDown"),
    "not for another version": (rollout(["old", "old"], blocked=OTHER_VERSION), "OtherVersion"),
    "not before the permit is granted": (
        rollout(["old", "old"], record=permit(E2, "Requested")),
        "AwaitingPermit",
    ),
    "the holder is updated": (
        rollout(["old", "old"], record=permit(E2, "Granted", partner=None)),
        ("PutEngine", E2),
    ),
    "one that does not return stops the rollout": (
        rollout(
            ["old", "new"], reports={E2: {"phase": "Starting"}}, record=permit(E2, "Granted", partner=None)
        ),
        "EngineStarting",
    ),
    "a revert overrides that": (
        rollout(
            ["old", "new"],
            want="old",
            reports={E2: {"phase": "Starting"}},
            record=permit(E2, "Granted", partner=None),
        ),
        ("PutEngine", E2),
    ),
    "a revert overrides a catch-up": (
        rollout(["old", "new"], want="old", sights={E2: DOWN}, record=permit(E2, "Rejoining", partner=None)),
        ("PermitRequested", E2),
    ),
    "a revert spares the active": (
        rollout(["old", "old"], want="old", record=permit(E1, "Requested")),
        "PermitReturned",
    ),
    "the permit is kept until it is in sync": (
        rollout(["old", "new"], sights={E2: {"in_sync_s": None}}, record=permit(E2, "Rejoining")),
        "CatchingUp",
    ),
    "then it is returned": (rollout(["old", "new"], record=permit(E2, "Rejoining")), "PermitReturned"),
    "an active that never ran is cured": (
        rollout(["bad"], engines=2, sights={E1: DOWN}, reports={E1: {"phase": "Starting"}}),
        ("PermitRequested", E1),
    ),
    "growing comes before updating": (rollout(["old"], engines=2), "EngineAdded"),
    "a new member is created": (rollout(["new", None], sights={E2: None}), ("PutEngine", E2)),
    "but only once the others run": (
        rollout(["new", None], sights={E2: None}, reports={E1: {"phase": "Starting"}}),
        "EngineStarting",
    ),
    "shrinking takes the spare": (rollout(["new"] * 3, engines=2), ("PermitRequested", E3)),
    "and removes it once granted": (
        rollout(["new"] * 3, engines=2, record=permit(E3, "Granted")),
        "EngineRemoved",
    ),
    "an engine outside the record is dropped": (
        rollout(["new"] * 3, engines=2, record={"members": (E1, E2)}),
        ("DropEngine", E3),
    ),
    "an Engine deleted by hand needs the permit": (
        rollout(["new", "new"], reports={E1: {"deleting": True}}),
        ("PermitRequested", E1),
    ),
    "a new template alone restarts nothing": (
        rollout(["new", "new"], reports={E2: {"pending_template": "t"}}),
        None,
    ),
    "an approved one does": (
        rollout(["new", "new"], reports={E2: {"pending_template": "t"}}, approved=frozenset({"t"})),
        ("PermitRequested", E2),
    ),
    "an earlier approval does not": (
        rollout(["new", "new"], reports={E2: {"pending_template": "u"}}, approved=frozenset({"t"})),
        None,
    ),
}


@pytest.mark.parametrize(("given", "expected"), CASES.values(), ids=CASES)
def test_next_step(given, expected):
    assert gist(next_step(given)) == expected
