"""This module bounds the wait for a spare, and tells its own faults from those of the new settings."""

import dataclasses

from underway.api import Wait
from underway.availability import engine_logs
from underway.masters.topology.situation import Rollout
from underway.masters.topology.spares import cordoned_standby, drain_limit_s, size_of_copy

SYNC_LOOP_COPIES = 3
IDLE_S = 300.0
"""A spare that neither copies nor follows for this long is given up. Its image may have to be pulled."""
SEEDING_S = 6 * 3600.0
"""A spare that is at work gets this long to be in sync."""


def is_at_work(rollout: Rollout, engine: str) -> bool:
    observation = rollout.snapshot.engines.get(engine)
    state = observation.state if observation else None
    return state is not None and (state.copying or state.loading or state.linked)


def why_failed(rollout: Rollout, engine: str) -> str | None:
    """Return why the spare is of no use, or None if it may yet be."""
    report, observation = rollout.reports.get(engine), rollout.snapshot.engines.get(engine)
    if rollout.release and (other := _neighbour(rollout, engine)):
        return f"it shares a node with {other}, and a Release cannot stop both"
    if rollout.sound(engine) or rollout.outdated(engine) or fails_on_new_settings(rollout, engine):
        return None
    if report and report.stuck:
        return report.detail
    if observation and observation.exits:
        return f"it keeps exiting: {observation.exits.last_words}"
    if observation and observation.full_copies >= SYNC_LOOP_COPIES:
        return "it keeps restarting its copy"
    if rollout.spare_idle_s >= IDLE_S:
        return f"it has copied nothing for {IDLE_S:g} s: {_doing(rollout, engine)}"
    if rollout.spare_behind_s >= SEEDING_S:
        return f"it was not in sync within {SEEDING_S / 3600:g} hours"
    return None


def fails_on_new_settings(rollout: Rollout, engine: str) -> bool:
    """Return whether the spare fails as the standby would. The rollout then stops short of the pair."""
    active = rollout.record.active.engine
    report, model = rollout.reports.get(engine), rollout.reports.get(active)
    if not (report and model) or report.spec.same_program(model.spec):
        return False
    # The settings are no better for a pause, after which the standby would be given them.
    if not dataclasses.replace(rollout, paused=False, held=False, blocked=None).outdated(active):
        return False
    exits = observation.exits if (observation := rollout.snapshot.engines.get(engine)) else None
    refused = report.stuck == "Refused" and "exceeded quota" not in report.detail
    return (
        refused
        or report.stuck in ("Image", "Settings", "Memory")
        or (exits is not None and exits.cause != "DiskFull")
    )


def await_copy(rollout: Rollout, engine: str) -> Wait:
    message = f"the spare {engine} is not in sync yet: {_doing(rollout, engine)}"
    if (standby := cordoned_standby(rollout)) and rollout.record.durability != "strict":
        node, limit_s = rollout.reports[standby].node, drain_limit_s(rollout, standby)
        message += f"; the drain of {node} waits for at most {limit_s:g} s, and then goes on without it"
    return Wait("Seeding", message, engine_logs(engine), SEEDING_S + IDLE_S)


def _doing(rollout: Rollout, engine: str) -> str:
    report = rollout.reports.get(engine)
    if rollout.silent(engine):
        return f"the agent of {rollout.record.cluster_of(engine)} is not connected"
    if report is None or report.phase != "Running":
        return (report.detail or report.phase) if report else "it is being created"
    if is_at_work(rollout, engine):
        return f"it has {size_of_copy(rollout)} to copy"
    return rollout.snapshot.why_down(engine)


def _neighbour(rollout: Rollout, engine: str) -> str | None:
    def nodes(each: str) -> set[str]:
        report = rollout.reports.get(each)
        return {*report.nodes, *filter(None, [report.node])} if report else set()

    near = (each for each in rollout.pair if not rollout.snapshot.apart(each, engine))
    return next((each for each in near if nodes(each) & nodes(engine)), None)
