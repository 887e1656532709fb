"""This module takes a sub-domain down, once its failover controller has been told to stop it."""

from underway.api import Wait
from underway.availability import Routed, Send, Step
from underway.clusters.link.messages import DropEngine
from underway.masters.topology.placing import write_off
from underway.masters.topology.situation import Rollout
from underway.masters.topology.waits import agent_silent


def teardown_step(rollout: Rollout, controller_wait: Wait | None) -> Step | None:
    """Return the next step, or None once every engine has gone."""
    record = rollout.record
    awaited = (each for each in record.members if rollout.silent(each) and rollout.fate(each) != "forgotten")
    if silent := next(awaited, None):
        return agent_silent(record.cluster_of(silent) or "")
    if record.clusters and (record.phase != "Stopped" or rollout.snapshot.routed is not Routed.HELD):
        return controller_wait or Wait("Stopping", "fencing the active", "underway status")
    if forgotten := write_off(rollout):
        return forgotten
    if not (present := [engine for engine in rollout.reports if not rollout.silent(engine)]):
        return None
    return remove_engine(rollout, min(present, key=lambda engine: engine == record.active.engine))


def remove_engine(rollout: Rollout, engine: str) -> Send | Wait:
    if rollout.reports[engine].phase != "Removing":
        return Send(DropEngine(engine, rollout.record.revision))
    return Wait("Removing", f"removing {engine}", f"kubectl describe engine {engine}", patience_s=180)
