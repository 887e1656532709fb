"""Builds what the subdomain-operator decides on."""

import dataclasses

from msgspec.structs import replace

from underway.api import EngineSpec, Home, Permit, Process, Record, SubdomainSpec, Wait
from underway.availability import Commit, Observation, Send, Snapshot
from underway.clusters.link.messages import EngineReport
from underway.clusters.placement import Advice
from underway.drivers import EngineState, Posture, Stamp, all_drivers
from underway.masters.topology import Rollout, demand

E1, E2, E3 = "s1-e1", "s1-e2", "s1-e3"


def rollout(
    images,
    *,
    want="new",
    driver="valkey",
    config=None,
    engines=None,
    observations=None,
    reports=None,
    record=None,
    routed="somewhere",
    durability="available",
    spare="never",
    **rest,
):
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
        homes=homes(*["hub"] * len(members)),
        active=Process(engine=E1, incarnation="i"),
        partner=Process(engine=E2, incarnation="i") if E2 in members else None,
    )
    seen, reported = {}, {}
    for engine, image in zip(members, images, strict=True):
        posture = Posture("open" if engine == E1 else "following")
        state = EngineState(
            incarnation="i", posture=posture, history="h", position=1, stamp=Stamp("a", 1), blank=False
        )
        if (changes := (observations or {}).get(engine, {})) is not None:
            seen[engine] = Observation(**{"revision": 9, "state": state, "in_sync_s": 60.0} | changes)
        if image:
            spec = EngineSpec(subdomain="s1", driver=driver, image=image)
            report = {"engine": engine, "spec": spec, "phase": "Running"} | (reports or {}).get(engine, {})
            reported[engine] = EngineReport(**report)
    snapshot = Snapshot(
        subdomain="s1",
        record=replace(base, **(record or {})),
        engines=seen,
        addresses={},
        routed=routed,
        phase_s=60,
        stopping=False,
        service_port=1,
        self_fence_s=4,
    )
    spec = SubdomainSpec(
        driver=driver,
        image=want,
        config=config or {},
        engines=engines or len(images),
        durability=durability,
        spare=spare,
        operator_version="1",
    )
    built = Rollout(snapshot=snapshot, spec=spec, driver=all_drivers()[spec.driver], reports=reported, **rest)
    # Unless a test says otherwise, the queue has room in the hub, and no favourite to remove.
    engine = demand(built).next
    advice = Advice(home=engine and Home(engine=engine, cluster="hub"), surplus=())
    return dataclasses.replace(built, advice=rest.get("advice", advice))


def homes(*clusters):
    return tuple(Home(engine=f"s1-e{n}", cluster=each, landed=True) for n, each in enumerate(clusters, 1))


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


DOWN = {"state": None, "in_sync_s": None}
