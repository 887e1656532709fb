"""This module places engines on the launch queue's advice, and replaces those that cannot stay."""

from msgspec import UNSET
from msgspec.structs import replace

from underway.api import Home, Wait
from underway.availability import Commit, Routed, Send, Step, commit
from underway.clusters.link.messages import DropEngine, SetConstraints
from underway.clusters.placement import Demand, Placed, Replacement, applied
from underway.masters.topology.obstacles import lacks_volume
from underway.masters.topology.situation import Rollout
from underway.masters.topology.spares import is_to_launch

LANDING_S = 60.0
"""A launch has failed if the scheduler finds no node for this long. An autoscaler may need most of it."""


def demand(rollout: Rollout) -> Demand:
    record = rollout.record
    placed = tuple(
        Placed(engine, cluster, report.node if (report := rollout.reports.get(engine)) else None)
        for engine in rollout.staying
        if (cluster := record.cluster_of(engine))
    )
    if is_to_launch(rollout) and record.partner and (free := rollout.free_names):
        # It copies from the partner, and so had best be near that.
        cluster = record.cluster_of(record.partner.engine) or ""
        own_node = bool(rollout.release) or any(each.marked for each in rollout.reports.values())
        spare = Replacement(cluster, free, spare=True, own_node=own_node)
        return Demand(settings=rollout.spec, placed=placed, next=free[0], replacement=spare)
    settings = replace(rollout.spec, engines=rollout.size) if record.spare_member else rollout.spec
    return Demand(
        settings=settings, placed=placed, next=_next_engine(rollout), replacement=_replacement(rollout)
    )


def _replacement(rollout: Rollout) -> Replacement | None:
    cluster = rollout.replaced and rollout.record.cluster_of(rollout.replaced)
    return Replacement(cluster, rollout.free_names) if cluster else None


def _next_engine(rollout: Rollout) -> str | None:
    record = rollout.record
    if rollout.blocked or record.parked:
        return None
    if homeless := next((each for each in record.members if not record.home_of(each)), None):
        return homeless
    if len(rollout.staying) >= rollout.spec.engines or not rollout.serving:
        return None
    if not all(map(rollout.sound, rollout.staying)):
        return None
    return next(iter(rollout.free_names), None)


def launch(rollout: Rollout) -> Commit | None:
    """Add the next engine at the home that the launch queue advises.

    A launch comes before any update, since another engine can only make an update safer.
    """
    record, home = rollout.record, rollout.advice.home
    if home is None or (engine := _next_engine(rollout)) is None:
        return None
    replaced = rollout.replaced if engine not in record.members else None
    if home.engine not in (rollout.free_names if replaced else (engine,)):
        return None
    members = tuple(sorted({*record.members, home.engine}))
    message = f"adding {home.engine} in {home.cluster}" + (f", to replace {replaced}" if replaced else "")
    return commit(record, "EngineAdded", message, members=members, homes=record.homes_with(home.engine, home))


def no_place(rollout: Rollout) -> Wait | None:
    if (engine := _next_engine(rollout)) is None:
        return None
    why = ""
    if old := rollout.replaced:
        why = f"{old} stays until an engine of the storage class {rollout.class_for(old)} replaces it; "
        engine = "that engine"
    if rollout.advice.refusal:
        return Wait("NoPlace", why + rollout.advice.refusal, "underway queue", patience_s=30)
    return Wait("Placing", f"{why}finding a place for {engine}", "underway queue")


def note_landing(rollout: Rollout) -> Commit | None:
    record = rollout.record
    for home in record.homes:
        if not home.landed and (report := rollout.reports.get(home.engine)) and report.node:
            homes = record.homes_with(home.engine, replace(home, landed=True))
            return commit(
                record, "Landed", f"{home.engine} is on {report.node} in {home.cluster}", homes=homes
            )
    return None


def set_constraints(rollout: Rollout) -> Send | None:
    """Send each engine's constraints to its agent, so that the agent can place a pod again by itself.

    The constraints change whenever another engine moves.
    """
    reports, staying = rollout.reports, rollout.staying
    if rollout.blocked or any(rollout.silent(each) and each not in reports for each in staying):
        return None
    for engine, report in reports.items():
        told = report.constraints
        if told is UNSET or engine not in staying or rollout.silent(engine) or report.phase == "Removing":
            continue
        others = [reports[each].labels for each in staying if each != engine and each in reports]
        wanted = applied(rollout.spec.constraints, others)
        # Until the engine has landed, the launch queue's rules or a kept volume decide.
        if wanted != told and (told is not None or (report.node and (wanted or report.spec.nodes))):
            return Send(SetConstraints(engine, rollout.record.revision, wanted))
    return None


def in_flight(rollout: Rollout) -> Home | None:
    record = rollout.record
    return next((home for home in record.homes if not home.landed and home.engine in record.members), None)


def give_up_launch(rollout: Rollout) -> Commit | Send | None:
    """Drop an engine whose launch has failed. The engine has never had a node, and so has no data."""
    record, home = rollout.record, in_flight(rollout)
    if home is None:
        return None
    engine, report = home.engine, rollout.reports.get(home.engine)
    doomed = rollout.fate(engine) != "staying"
    if report and not report.node and report.phase != "Removing" and not rollout.silent(engine):
        # A refusal by the cluster must stay in the status until a person has seen it.
        overdue = rollout.in_flight_s >= LANDING_S and report.phase == "WaitingForPods" and not report.stuck
        # A replacement would only come back to the same cluster, and the same storage class.
        overdue = overdue and not (rollout.replaced and lacks_volume(report))
        drop = DropEngine(engine, record.revision, with_volume=engine == record.spare_member)
        return Send(drop) if doomed or overdue else None
    gone = report is None and (rollout.fate(engine) == "forgotten" or not rollout.silent(engine))
    if not (gone and (doomed or rollout.in_flight_s >= LANDING_S)):
        return None
    members = tuple(each for each in record.members if each != engine or each == record.active.engine)
    permit = None if record.permit and record.permit.engine == engine else record.permit
    message = f"{engine} got no node in {home.cluster}"
    homes = record.homes_with(engine, None)
    return commit(record, "LaunchFailed", message, alarming=True, members=members, homes=homes, permit=permit)


def write_off(rollout: Rollout) -> Commit | None:
    """Write off an engine of a forgotten cluster, once the protocol no longer counts on the engine."""
    record = rollout.record
    for home in record.homes:
        never_served = record.stamped_epoch == 0 and home.engine == record.active.engine
        if rollout.fate(engine := home.engine) == "forgotten" and (
            engine not in record.counted or never_served
        ):
            return commit(
                record,
                "EngineForgotten",
                f"{engine} is left in {home.cluster}, with its volume",
                alarming=True,
                members=tuple(each for each in record.members if each != engine or never_served),
                homes=record.homes_with(engine, None),
                permit=None if record.permit and record.permit.engine == engine else record.permit,
            )
    return None


def next_to_move_out(rollout: Rollout) -> str | None:
    """Return the next engine to take out of a departing cluster, or off its storage class.

    Its replacement comes first. Only a departing cluster is left even if there is no place for one. The
    active goes last.
    """
    record, staying = rollout.record, rollout.staying
    if rollout.replaced:
        ready = len(staying) >= rollout.spec.engines and all(map(rollout.sound, staying))
        return rollout.replaced if ready else None
    going = [each for each in record.members if rollout.fate(each) in ("leaving", "terminating")]
    if not (going and staying and all(map(rollout.sound, staying))):
        return None
    engine = min(going, key=lambda each: each == record.active.engine)
    enough = (
        len(staying) >= (2 if record.durability == "strict" else 1) or rollout.fate(engine) == "terminating"
    )
    return engine if len(staying) >= rollout.spec.engines or (rollout.advice.refusal and enough) else None


def park(rollout: Rollout) -> Step | None:
    """Stop a sub-domain in order if it has nowhere else to be, and open it again when an agent is back."""
    record = rollout.record
    ending = [each for each in record.members if rollout.fate(each) == "terminating"]
    if not record.parked:
        if ending and not rollout.staying and not rollout.has_refuge:
            why = "its agent is terminating, and there is no other cluster; it stops, and its volumes stay"
            return commit(record, "Parked", why, alarming=True, parked=True, permit=None, handover=None)
        return None
    if not ending and not any(map(rollout.silent, record.members)):
        return commit(record, "Unparked", "its agent is back", parked=False)
    present = sorted(
        (each for each in ending if each in rollout.reports), key=lambda each: each == record.active.engine
    )
    stopped = record.phase == "Stopped" and rollout.snapshot.routed is Routed.HELD
    if stopped and present and rollout.reports[present[0]].phase != "Removing":
        return Send(DropEngine(present[0], record.revision))
    return Wait("Parked", "it is stopped until its cluster has an agent again", "helm upgrade", patience_s=0)
