"""This module picks one recovery at a time, and puts failed engines before standbys that are out of sync."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from underway.api import Restart
from underway.availability.health.sync_check import Trouble
from underway.availability.snapshot import Snapshot
from underway.clusters.link.messages import EngineReport

FAILED_S = 20.0
DAMAGED_S = 5.0
BUDGET = 3
BUDGET_WINDOW = timedelta(hours=1)


@dataclass(frozen=True)
class Diagnosis:
    ailing: Mapping[str, str]
    """This maps each engine that needs a restart to the reason. The most urgent comes first."""
    spent: tuple[str, ...]
    """These ailing engines have used up their budget of restarts."""
    restart: str | None
    """This engine is to be restarted now."""
    damaged: bool = False
    """That engine's data keeps it from starting, so the data is set aside and the active is copied afresh."""


def counted(restarts: Sequence[Restart], date: datetime) -> tuple[Restart, ...]:
    """Return the restarts that have not expired."""
    return tuple(each for each in restarts if date - datetime.fromisoformat(each.at) < BUDGET_WINDOW)


def diagnose(
    snapshot: Snapshot,
    reports: Mapping[str, EngineReport],
    troubles: Mapping[str, Trouble],
    restarts: Sequence[Restart],
    busy: bool,
) -> Diagnosis:
    """Find the engines that need a restart, and pick the one that is restarted now.

    `restarts` are those that still count. `busy` means that an order has yet to be carried out.
    """
    record = snapshot.record
    ailing = {
        engine: f"{engine} has not answered for {FAILED_S:g} s"
        for engine in snapshot.active_first
        if _failed(snapshot, reports.get(engine))
    }
    # A second try would only set aside a copy that the first has made.
    damaged = {
        engine: f"{engine} keeps exiting, while {record.active.engine} runs with the same settings"
        for engine in record.members
        if _damaged(snapshot, reports, engine)
        and not any(each.engine == engine for each in restarts if each.reseed)
    }
    ailing |= damaged
    ailing |= {engine: each.message for engine, each in troubles.items() if each.kind == "OutOfSync"}
    # An active that serves is restarted only once a standby can take over, so that one comes first.
    if len(ailing) > 1 and snapshot.usable(record.active.engine):
        ailing.pop(record.active.engine, None)
    spent = tuple(engine for engine in ailing if sum(each.engine == engine for each in restarts) >= BUDGET)
    # In a failover, an engine that is only frozen may hold the last confirmed writes in its memory.
    busy = busy or snapshot.stopping or record.phase in ("Switching", "FailingOver", "Stopping")
    holder = record.permit.engine if record.permit and record.permit.stage == "Granted" else None
    # Where no engine at all answers, the fault may be the agent's, and the active may be serving.
    busy = busy or not any(snapshot.usable(engine) for engine in record.members)
    due = [engine for engine in ailing if engine not in spent and holder in (None, engine)]
    restart = due[0] if due and not busy else None
    return Diagnosis(ailing, spent, restart, restart in damaged)


def _damaged(snapshot: Snapshot, reports: Mapping[str, EngineReport], engine: str) -> bool:
    """Return whether the engine exits before it answers, and not for its settings or for lack of room."""
    record, observation = snapshot.record, snapshot.engines.get(engine)
    exits = observation and observation.exits
    if not (observation and exits and exits.cause == "Error") or exits.killed:
        return False
    # An engine that is loading may be about to succeed.
    if not (observation.halted and snapshot.down_for(engine, DAMAGED_S)):
        return False
    own, model = reports.get(engine), reports.get(record.active.engine)
    # A custom engine erases its data itself, which it cannot do while it does not run.
    if not (own and model and own.spec.same_program(model.spec)) or own.spec.custom:
        return False
    active = snapshot.running(record.active)
    return active is not None and active.posture.mode == "open" and engine not in record.diverged


def _failed(snapshot: Snapshot, report: EngineReport | None) -> bool:
    """Return whether the engine has failed in a way that calls for a restart.

    A lost pod is the engine-operator's to heal, and an engine that is loading needs only time. One that keeps
    exiting is restarted all the time already.
    """
    if report is None or not report.runs or not snapshot.down_for(report.engine, FAILED_S):
        return False
    observation = snapshot.engines[report.engine]
    return observation.state is None and observation.exits is None
