"""This module works out what the status of a Subdomain and of a Topology says."""

from collections.abc import Mapping, Sequence
from functools import partial

from underway.api import Finding, Member, Subdomain, Wait
from underway.availability import Routed
from underway.masters.topology.drains import drain_finding
from underway.masters.topology.routers import unserved
from underway.masters.topology.situation import Rollout
from underway.masters.topology.spares import spare_finding


def members(rollout: Rollout) -> tuple[Member, ...]:
    return tuple(_member(rollout, engine) for engine in rollout.record.members)


def _member(rollout: Rollout, engine: str) -> Member:
    report = rollout.reports.get(engine)
    return Member(
        name=engine,
        role="active" if engine == rollout.record.active.engine else "standby",
        cluster=rollout.record.cluster_of(engine),
        node=report.node if report else None,
        image=report.spec.image if report else None,
        state=_state(rollout, engine),
        pending_template=report.pending_template if report else None,
        set_aside=report.set_aside if report else (),
    )


def _state(rollout: Rollout, engine: str) -> str:
    report, observation = rollout.reports.get(engine), rollout.snapshot.engines.get(engine)
    if report and report.phase != "Running" and not rollout.silent(engine):
        return report.phase
    if observation is None:
        return "Unknown"
    if observation.state is None:
        return "Busy" if rollout.snapshot.busy(engine) else "Down"
    if observation.state.loading:
        return "Loading"
    if observation.state.posture.mode == "following":
        return "CatchingUp" if observation.in_sync_s is None else "InSync"
    return {"open": "Serving", "fenced": "Fenced", "closed": "Closed"}[observation.state.posture.mode]


def subdomain_findings(rollout: Rollout, wait: Wait | None, overdue: bool) -> list[Finding]:
    pending = sorted(engine for engine, report in rollout.reports.items() if report.pending_template)
    restart = Finding("RestartPending", False, "None", "no engine waits for a restart")
    if pending:
        message = (
            f"this Underway would run {', '.join(pending)} differently; `underway approve` restarts them"
        )
        restart = Finding("RestartPending", True, "NewPodTemplate", message)
    return [
        *progress(wait, overdue),
        _available(rollout),
        _protected(rollout),
        restart,
        drain_finding(rollout),
        _paused(rollout),
        _set_aside(rollout),
        spare_finding(rollout),
    ]


def _set_aside(rollout: Rollout) -> Finding:
    kept = [(engine, folder) for engine, report in rollout.reports.items() for folder in report.set_aside]
    if not kept and any(
        each not in rollout.reports and rollout.silent(each) for each in rollout.record.members
    ):
        return Finding("SetAside", None, "AgentSilent", "some engines have not reported on their volumes")
    if not kept:
        return Finding("SetAside", False, "None", "no data has been set aside")
    (engine, folder), more = kept[0], f" (and {len(kept) - 1} more)" if len(kept) > 1 else ""
    message = (
        f"the folder {folder} on the volume of {engine}{more} may hold writes that no other engine has; "
        f"once you have saved what you need, `kubectl exec {engine}-0 -- rm -r {folder}` deletes it"
    )
    return Finding("SetAside", True, "SetAside", message)


def _paused(rollout: Rollout) -> Finding:
    if not rollout.paused:
        return Finding("Paused", False, "None", "rollouts are not paused")
    message = f"no engine gets new settings until `underway resume {rollout.snapshot.subdomain}`"
    return Finding("Paused", True, "Paused", message)


def progress(wait: Wait | None, overdue: bool) -> list[Finding]:
    reason, message = (
        (wait.reason, wait.message) if wait else ("Ready", "every engine matches the spec and is in sync")
    )
    stalled = Finding("Stalled", True, reason, f"{message}; try: {wait.next}") if wait and overdue else None
    return [
        Finding("Ready", wait is None, reason, message),
        Finding("Progressing", wait is not None and not overdue, reason, message),
        stalled or Finding("Stalled", False, "NotStalled", "no wait is past its deadline"),
    ]


def _available(rollout: Rollout) -> Finding:
    snapshot, record = rollout.snapshot, rollout.record
    engine = record.active.engine
    unavailable = partial(Finding, "Available", False)
    if record.active.incarnation and (engine not in snapshot.engines or snapshot.routed is Routed.UNKNOWN):
        message = f"there is no recent report on {engine}; it may still be serving"
        return Finding("Available", None, "AgentSilent", message)
    if snapshot.busy(engine):
        return unavailable("EngineBusy", f"{engine} accepts connections but does not answer")
    state = snapshot.running(record.active)
    if not (state and rollout.serving and snapshot.routed_to_active):
        return unavailable("NoWriter", f"{engine} is not taking writes from clients")
    if state.replaying:
        return unavailable("NoWriter", f"{engine} is replaying its log before it takes writes")
    if not state.writable:
        return unavailable("WritesRefused", f"{engine} refuses writes until a standby follows it")
    if obstacle := state.obstacle:
        return unavailable(obstacle.reason, f"{engine} takes no writes: {obstacle.message}")
    return unserved(rollout) or Finding("Available", True, "Serving", f"{engine} takes writes")


def _protected(rollout: Rollout) -> Finding:
    record, snapshot, active = rollout.record, rollout.snapshot, rollout.record.active.engine
    if record.partner is None:
        # Until an engine is open again, it is not known which copy counts.
        alone = f"{active} has no partner, so it has the only copy that is sure to be complete"
        known = record.stamped_epoch and record.phase != "Stopped" and not snapshot.ended(record.active)
        return Finding("Protected", False, "Alone", alone if known else "no pair of engines is serving")
    if not snapshot.distance(active, record.partner.engine):
        message = f"{active} and {record.partner.engine} are both on {snapshot.nodes[active]}"
        return Finding(
            "Protected", False, "SameNode", f"{message}, so losing that node would lose both copies"
        )
    message = (
        f"{record.partner.engine} has every confirmed write; unconfirmed writes may reach it a moment later"
    )
    return Finding("Protected", True, "Partner", message)


def topology_findings(
    subdomains: Sequence[Subdomain], unmet: Mapping[str, Wait], refused: Wait | None
) -> list[Finding]:
    """Return the findings for a Topology's status.

    `unmet` gives the reason for each sub-domain that is not ready. A patience of 0 marks one as stalled.
    """
    worst = min(unmet, key=lambda name: (unmet[name].patience_s, name), default=None)
    wait = refused
    if worst and not refused:
        others = f" (and {len(unmet) - 1} more)" if len(unmet) > 1 else ""
        message = f"{worst}: {unmet[worst].message}{others}"
        wait = Wait(unmet[worst].reason, message, "underway status", unmet[worst].patience_s)
    return [*progress(wait, wait is not None and wait.patience_s == 0), _all_available(subdomains)]


def _all_available(subdomains: Sequence[Subdomain]) -> Finding:
    status = {
        each.name: c.status if (c := each.status.condition("Available")) else "False" for each in subdomains
    }
    if down := sorted(name for name, value in status.items() if value == "False"):
        return Finding("Available", False, "NoWriter", f"no writer in {', '.join(down[:5])}")
    if "Unknown" in status.values():
        return Finding("Available", None, "AgentSilent", "there is no recent report on some sub-domains")
    return Finding("Available", True, "Serving", "every sub-domain takes writes")
