"""This module rolls out settings that need no restart. They need no permit, but go to the standbys first."""

from underway.api import Wait
from underway.availability import Send
from underway.clusters.link import PutEngine
from underway.masters.topology.situation import Rollout
from underway.masters.topology.waits import await_engine


def reload_next(rollout: Rollout) -> Send | Wait | None:
    record = rollout.record
    line = sorted(record.members, key=lambda engine: engine == record.active.engine)
    if (engine := next(filter(rollout.reloadable, line), None)) is None:
        return None
    for other in line:
        report = rollout.reports.get(other)
        # That engine may yet refuse the settings, and the others are then spared.
        if (
            report
            and report.spec == rollout.wanted(other)
            and report.phase in ("Pending", "WaitingForPods", "Starting")
        ):
            return await_engine(rollout, other)
    return Send(PutEngine(engine, record.revision, rollout.wanted(engine)))
