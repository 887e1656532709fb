"""This module handles the obstacles that keep applications from writing, and that waiting does not mend."""

from underway.api import Wait, names
from underway.availability import RETRY_AFTER_S, SETTLE_S, Commit, commit, engine_logs
from underway.clusters.link.messages import EngineReport, Exits
from underway.drivers import Obstacle
from underway.masters.topology.formats import door_before
from underway.masters.topology.situation import Rollout

_NEW_VALUES = "underway install -f VALUES"
_GROWING_S = 600
_PROVISIONING_S = 60
_PROBATION_S = 30
_OF_LOGINS = "LoginFails", "TooManyClients"
"""These obstacles pass. Clients leave, and the agent sets a wrong password back once the active can write."""
_LOGIN_PATIENCE_S = 15


def obstacle_of(rollout: Rollout, engine: str) -> Obstacle | None:
    state = rollout.snapshot.usable(engine)
    return state.obstacle if state else None


def move_off_bad_volume(rollout: Rollout) -> Commit | None:
    """Request a switchover if the active cannot store writes and its partner can."""
    record, snapshot = rollout.record, rollout.snapshot
    active, partner = record.active.engine, record.partner and record.partner.engine
    obstacle = obstacle_of(rollout, active)
    if not (partner and obstacle and obstacle.reason in ("DiskFull", "StorageFailing")):
        return None
    if record.phase != "Serving" or not rollout.sound(partner, SETTLE_S):
        return None
    if (theirs := obstacle_of(rollout, partner)) and theirs.reason not in _OF_LOGINS:
        return None
    if door_before(rollout, partner) or (record.aborted and snapshot.phase_s < RETRY_AFTER_S):
        return None
    cause = f"{active} takes no writes: {obstacle.message}"
    return commit(
        record, "SwitchoverRequested", cause, alarming=True, handover=partner, cause=cause, permit=None
    )


def await_relief(rollout: Rollout) -> Wait | None:
    """Return the wait for an engine that has an obstacle or cannot start, and so cannot be relied on."""
    for engine in rollout.snapshot.active_first:
        if obstacle := obstacle_of(rollout, engine):
            return _obstructed(rollout, engine, obstacle)
        if wait := cannot_start(rollout, engine):
            return wait
    return None


def lacks_volume(report: EngineReport) -> bool:
    """Return whether the scheduler waits for the engine's volume, as it does for a class that is unknown."""
    return report.phase == "WaitingForPods" and "unbound immediate PersistentVolumeClaims" in report.detail


def cannot_start(rollout: Rollout, engine: str) -> Wait | None:
    report, observation = rollout.reports.get(engine), rollout.snapshot.engines.get(engine)
    if report and report.stuck == "VolumeLost":
        gone = f"{engine}'s volume was on {report.node}, which has been deleted"
        if engine == rollout.record.active.engine or not rollout.serving:
            return Wait("VolumeLost", gone, f"underway failover {rollout.snapshot.subdomain}", patience_s=0)
        message = f"{gone}; a reseed abandons that volume, and copies the active's data to a new one"
        return Wait(
            "VolumeLost", message, f"underway reseed {engine}", 60 if _reseeding(rollout, engine) else 0
        )
    if report and report.stuck and not rollout.outdated(engine) and not rollout.reloadable(engine):
        if report.stuck == "Refused":
            return Wait("PodRefused", f"{engine}: {report.detail}", "underway check -f VALUES", patience_s=0)
        if report.stuck == "Memory":
            message = f"{engine}: {report.detail}; raise resources.limits.memory"
            return Wait("OutOfMemory", message, _NEW_VALUES, _PROBATION_S)
        active = rollout.reports.get(rollout.record.active.engine, report).spec.image
        new = report.stuck == "Image" and active != report.spec.image
        change = f"its image was changed from {active}, and " if new else ""
        return Wait("EngineStarting", f"{engine}: {change}{report.detail}", _undo(rollout), patience_s=0)
    if report and lacks_volume(report) and (named := report.storage_class) and not rollout.outdated(engine):
        message = f"{engine} has no volume: the storage class {named} does not exist, or has not made one yet"
        return Wait("EngineStarting", message, f"kubectl describe pvc {engine}", _PROVISIONING_S)
    # What a new spec or a reseed is about to replace is no cause for alarm.
    if observation and observation.exits and report and not rollout.outdated(engine):
        return _keeps_exiting(rollout, engine, observation.exits)
    return None


def _reseeding(rollout: Rollout, engine: str) -> bool:
    order = rollout.wanted(engine).order
    return order is not None and order.action == "Reseed" and order in rollout.orders


def _obstructed(rollout: Rollout, engine: str, obstacle: Obstacle) -> Wait:
    effect = "takes no writes" if engine == rollout.record.active.engine else "could not take over"
    message = f"{engine} {effect}: {obstacle.message}"
    secret = names.credentials_name(rollout.snapshot.subdomain)
    remedy, command = {
        "DiskFull": (_more_room(rollout, engine), _NEW_VALUES),
        "MemoryFull": ("delete keys, or raise the memory limit or maxmemory", _NEW_VALUES),
        "StorageFailing": ("look at its volume", engine_logs(engine)),
        "ReadOnly": ("undo that setting", engine_logs(engine)),
        "LoginFails": (f"Secret {secret} has the login", engine_logs(engine)),
        "TooManyClients": ("raise that, or have the applications open fewer", _NEW_VALUES),
    }[obstacle.reason]
    patience_s = _LOGIN_PATIENCE_S if obstacle.reason in _OF_LOGINS else _patience_s(rollout, engine)
    return Wait(obstacle.reason, f"{message}; {remedy}", command, patience_s)


def _more_room(rollout: Rollout, engine: str) -> str:
    kept = rollout.reports[engine].set_aside if engine in rollout.reports else ()
    return f"raise storage.size{f', or delete {kept[0]} on its volume' if kept else ''}"


def _keeps_exiting(rollout: Rollout, engine: str, exits: Exits) -> Wait:
    exited = f"{engine} has exited {exits.count} times in a row"
    active = rollout.reports.get(rollout.record.active.engine)
    if exits.cause == "Memory":
        message, command = (
            f"{exited}, killed for running out of memory; raise resources.limits.memory",
            _NEW_VALUES,
        )
    elif exits.cause == "DiskFull":
        message, command = f"{exited}, and its volume is full; {_more_room(rollout, engine)}", _NEW_VALUES
    elif rollout.serving and active and rollout.reports[engine].spec.same_program(active.spec):
        message, command = f"{exited}: {exits.last_words}", engine_logs(engine)
    else:
        message, command = f"{exited}: {exits.last_words}", _undo(rollout)
    # An engine that answers again may be cured, which only time can show.
    patience_s = _PROBATION_S if rollout.snapshot.usable(engine) else 0
    return Wait("KeepsExiting", message, command, _patience_s(rollout, engine) or patience_s)


def _patience_s(rollout: Rollout, engine: str) -> float:
    """Allow time for a volume that is growing. That cures a full volume, and is no stall while it lasts."""
    return _GROWING_S if engine in rollout.reports and rollout.reports[engine].growing else 0


def _undo(rollout: Rollout) -> str:
    """Return the command that undoes bad values.

    A sub-domain that has never served has no values to go back to.
    """
    return "helm rollback" if rollout.record.stamped_epoch else _NEW_VALUES
