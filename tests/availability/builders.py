"""The one place where tests build records, states, sights and snapshots."""

from underway.api import EngineSpec, Home, Process, Record
from underway.availability import Observation, Routed, Snapshot
from underway.clusters.link import Heard
from underway.clusters.link.messages import EngineReport, Probe
from underway.drivers import EngineState, Posture, Stamp

NAMES = E1, E2, E3, E4, E5 = tuple(f"s1-e{ordinal}" for ordinal in range(1, 6))
IDENTITY = "ours"
SELF_FENCE_S = 3.0
ADDRESSES = {name: name for name in NAMES}
DETOURS = dict.fromkeys(NAMES, ADDRESSES)
APART = tuple(Home(engine=name, cluster=f"of-{name}", landed=True) for name in NAMES)
"""Homes that put each engine in a cluster of its own."""
FROM_THE_HUB = (Home(engine=E1, cluster="hub", landed=True), *APART[1:])
"""The same, with the first in the hub."""
SPEC = EngineSpec(subdomain="s1", driver="valkey", image="valkey:1")


def process(engine, run=1):
    return Process(engine=engine, incarnation=f"{engine}#{run}")


def record(**changes):
    """E1 serves, with E2 as its partner."""
    fields = {
        "identity": IDENTITY,
        "revision": 20,
        "epoch": 1,
        "stamped_epoch": 1,
        "phase": "Serving",
        "durability": "available",
        "members": (E1, E2),
        "active": process(E1),
        "partner": process(E2),
    }
    return Record(**fields | changes)


def new_record(**changes):
    fields = {"phase": "Stopped", "stamped_epoch": 0, "members": (E1,), "active": Process(engine=E1)}
    return record(**fields | {"partner": None} | changes)


def state(engine, posture, run=1, **changes):
    fields = {
        "incarnation": process(engine, run).incarnation,
        "posture": posture,
        "history": "first",
        "position": 100,
        "stamp": Stamp(IDENTITY, 1),
        "blank": False,
        "linked": posture.mode == "following",
        "followed": bool(posture.followers),
    }
    return EngineState(**fields | changes)


def guarded(*followers):
    return Posture("open", followers=followers, guarded=True)


def following(source, *followers):
    return Posture("following", ADDRESSES[source], followers)


def observation(state, revision=20, **changes):
    return Observation(revision=revision, state=state, **changes)


def heard(engine, state, at, revision=20, age_s=0.0, spec=SPEC, phase="Running"):
    probe = Probe(age_s=age_s, revision=revision, state=state, problem="" if state else "no answer")
    report = EngineReport(engine=engine, spec=spec, phase=phase, address=ADDRESSES[engine], probe=probe)
    return Heard(report=report, cluster="hub", at=at)


def snapshot(record, engines, **changes):
    """Unless told otherwise, the routers are already as the phase wants them."""
    serves = record.phase in ("Serving", "Joining", "Pairing")
    fields = {
        "subdomain": "s1",
        "addresses": ADDRESSES,
        "detours": DETOURS,
        "routed": ADDRESSES[record.active.engine] if serves else Routed.HELD,
        "phase_s": 0.0,
        "stopping": False,
        "service_port": 6379,
        "self_fence_s": SELF_FENCE_S,
    }
    return Snapshot(record=record, engines=engines, **fields | changes)
