"""This module says why an engine is not sound yet, how long that may take, and what a person can do."""

from collections.abc import Mapping

from underway.api import Wait, names
from underway.availability import Standing, engine_busy, engine_logs
from underway.clusters.link import EngineReport
from underway.masters.topology.obstacles import cannot_start
from underway.masters.topology.situation import Rollout

SYNC_LOOP_COPIES = 3


def agent_silent(cluster: str) -> Wait:
    message = f"the agent of {cluster} is not connected; its engines go on as they are"
    if cluster == names.HUB:
        return Wait(
            "AgentSilent", message, f"kubectl get pods -l {names.COMPONENT_LABEL}=agent", patience_s=30
        )
    return Wait("AgentSilent", message, "kubectl get clusters.underway.dev", patience_s=30)


def await_all(rollout: Rollout, for_s: float, but: str | None = None) -> Wait | None:
    record = rollout.record
    if (active := rollout.snapshot.running(record.active)) and active.replaying and rollout.serving:
        message = f"{record.active.engine} is replaying its log before it takes writes"
        return Wait("EngineStarting", message, engine_logs(record.active.engine), patience_s=600)
    for engine in sorted(record.members, key=lambda engine: engine != record.active.engine):
        excused = but is not None and (engine == but or rollout.held_back(engine) or rollout.serves(engine))
        if not excused and not rollout.sound(engine, for_s):
            return await_engine(rollout, engine)
    if len(record.members) > 1 and (record.phase != "Serving" or record.partner is None):
        return Wait("Pairing", f"{record.active.engine} is gaining its partner", "underway status")
    if active and not active.writable:
        return Wait(
            "WritesRefused", f"{record.active.engine} has yet to count its partner", "underway status"
        )
    return None


def await_engine(rollout: Rollout, engine: str) -> Wait:
    """Return why the engine is not sound."""
    snapshot, report = rollout.snapshot, rollout.reports.get(engine)
    describe = f"kubectl describe engine {engine}"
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
        message = f"{engine} keeps starting its full copy again; its log and its source's say why"
        return Wait("SyncLoop", message, engine_logs(rollout.record.active.engine), patience_s=0)
    if snapshot.busy(engine):
        return engine_busy(engine, snapshot.unresponsive_s)
    if state is None:
        patience_s = 600 if observation and observation.state else 60
        return Wait("EngineDown", f"{engine}: {snapshot.why_down(engine)}", engine_logs(engine), patience_s)
    if not rollout.serving:
        return Wait("NotServing", f"{rollout.record.active.engine} is not open yet", "underway status")
    if engine in rollout.record.diverged:
        message = f"{engine} was deposed on a person's word, and keeps whatever only it has"
        return Wait("Diverged", message, f"underway reseed {engine}", patience_s=0)
    if snapshot.foreign(state):
        message = f"{engine} holds another data set, which Underway does not overwrite"
        return Wait("ForeignData", message, f"underway reseed {engine}", patience_s=0)
    return Wait("CatchingUp", f"{engine} is catching up", engine_logs(engine), patience_s=600)


def _disabled(report: EngineReport) -> Wait:
    engine = report.engine
    return Wait("Disabled", f"{engine}: {report.detail}", f"underway retry {engine}", patience_s=0)


def root_cause(own: Wait | None, standing: Standing, reports: Mapping[str, EngineReport]) -> Wait | None:
    """Return the more urgent wait. Ours knows more about pods than the controller's, so it wins a tie."""
    controllers = standing.waiting
    if controllers and controllers.reason == "ChoiceNeeded":
        # Starting that engine again loses nothing, and a choice might.
        for report in filter(None, map(reports.get, standing.snapshot.record.counted)):
            if report.phase == "Disabled":
                return _disabled(report)
    if own is None and not standing.snapshot.routed_to_active:
        own = Wait("Routing", "the routers are being told", "underway status")
    if own and own.reason == "AgentSilent" and controllers and controllers.reason == "ActiveUnknown":
        return own
    if (
        own
        and controllers
        and (own.reason in ("AwaitingPermit", "NotServing") or controllers.reason == "ChoiceNeeded")
    ):
        return controllers
    return min(filter(None, (own, controllers)), key=lambda wait: wait.patience_s, default=None)
