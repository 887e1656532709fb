"""This module says why an engine is not sound yet, how long that may take, and what a person can do."""

from underway.api import Wait, names
from underway.availability import Standing, engine_busy, engine_logs
from underway.clusters.link.messages import EngineReport
from underway.masters.topology.obstacles import cannot_start
from underway.masters.topology.situation import Rollout
from underway.masters.topology.spare_faults import SYNC_LOOP_COPIES, await_copy, fails_on_new_settings


def most_urgent(*waits: Wait | None) -> Wait | None:
    """Return the wait with the least patience. The earlier one wins a tie."""
    return min(filter(None, waits), key=lambda wait: wait.patience_s, default=None)


def agent_silent(cluster: str) -> Wait:
    message = f"the agent of {cluster} is not connected; its engines may still be running"
    own_agent = f"kubectl get pods -l {names.COMPONENT_LABEL}=agent"
    command = own_agent if cluster == names.HUB else "kubectl get clusters.underway.dev"
    return Wait("AgentSilent", message, command, patience_s=30)


def await_all(rollout: Rollout, for_s: float, but: str | None = None) -> Wait | None:
    record = rollout.record
    if (active := rollout.snapshot.running(record.active)) and active.replaying and rollout.serving:
        message = f"{record.active.engine} is replaying its log before it takes writes"
        return Wait("EngineStarting", message, engine_logs(record.active.engine), patience_s=600)
    for engine in rollout.snapshot.active_first:
        excused = but is not None and (engine == but or rollout.held_back(engine) or rollout.serves(engine))
        if not excused and not rollout.sound(engine, for_s):
            return await_engine(rollout, engine)
    if len(record.members) > 1 and (record.phase != "Serving" or record.partner is None):
        return Wait(
            "Pairing",
            f"{record.active.engine} is waiting for a standby to become its partner",
            "underway status",
        )
    if active and not active.writable:
        return Wait(
            "WritesRefused",
            f"{record.active.engine} does not see its partner replicating yet",
            "underway status",
        )
    return None


def await_engine(rollout: Rollout, engine: str) -> Wait:
    """Return why the engine is not sound."""
    snapshot, report = rollout.snapshot, rollout.reports.get(engine)
    describe = f"kubectl describe engine {engine}"
    is_spare = engine == rollout.record.spare_member and engine not in rollout.record.counted
    if is_spare and rollout.serving and not fails_on_new_settings(rollout, engine):
        return await_copy(rollout, engine)
    if rollout.silent(engine):
        return agent_silent(rollout.record.cluster_of(engine) or "")
    if report and report.phase == "Disabled":
        return _disabled(report)
    if stuck := cannot_start(rollout, engine):
        return stuck
    if report is None or report.phase != "Running":
        detail = (report.detail or report.phase) if report else "not created yet"
        return Wait("EngineStarting", f"{engine}: {detail}", describe, patience_s=300)
    observation, state = snapshot.engines.get(engine), snapshot.usable(engine)
    if observation and observation.full_copies >= SYNC_LOOP_COPIES:
        message = (
            f"{engine} keeps restarting its full resync; see its log, and that of the engine it copies from"
        )
        return Wait("SyncLoop", message, engine_logs(rollout.record.active.engine), patience_s=0)
    if snapshot.busy(engine):
        return engine_busy(engine, snapshot.unresponsive_s)
    if state is None:
        patience_s = 600 if observation and observation.state else 60
        return Wait("EngineDown", f"{engine}: {snapshot.why_down(engine)}", engine_logs(engine), patience_s)
    if not rollout.serving:
        return Wait(
            "NotServing", f"{rollout.record.active.engine} does not take writes yet", "underway status"
        )
    if engine in rollout.record.diverged:
        message = f"{engine} was replaced by a forced failover, and may have writes that no other engine has"
        return Wait("Diverged", message, f"underway reseed {engine}", patience_s=0)
    if snapshot.foreign(state):
        message = f"{engine} holds another data set, which Underway does not overwrite"
        return Wait("ForeignData", message, f"underway reseed {engine}", patience_s=0)
    return Wait("CatchingUp", f"{engine} is catching up", engine_logs(engine), patience_s=600)


def _disabled(report: EngineReport) -> Wait:
    engine = report.engine
    return Wait("Disabled", f"{engine}: {report.detail}", f"underway retry {engine}", patience_s=0)


def root_cause(own: Wait | None, standing: Standing, rollout: Rollout) -> Wait | None:
    """Return the more urgent wait. Ours knows more about pods than the controller's, so it wins a tie."""
    controller_wait = standing.waiting
    if controller_wait and controller_wait.reason == "ChoiceNeeded":
        # Starting that engine again loses nothing, and a choice might. Only its agent can start it.
        for report in filter(None, map(rollout.reports.get, standing.snapshot.record.counted)):
            if report.phase == "Disabled" and not rollout.silent(report.engine):
                return _disabled(report)
    if own is None and not standing.snapshot.routed_to_active:
        own = Wait("Routing", "the routers are being pointed at the active", "underway status")
    if own and controller_wait:
        if own.reason == "AgentSilent" and controller_wait.reason == "ActiveUnknown":
            return own
        if own.reason in ("AwaitingPermit", "NotServing"):
            return controller_wait
        if controller_wait.reason in ("ChoiceNeeded", "LongTransaction"):
            return controller_wait
    return most_urgent(own, controller_wait)
