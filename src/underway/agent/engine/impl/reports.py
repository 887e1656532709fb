"""This module builds the report that the masters get of an engine."""

from collections.abc import Iterator

from msgspec.structs import replace

from underway.agent.engine.impl import children, healing
from underway.agent.engine.impl.admission import REFUSED
from underway.agent.engine.impl.dependencies import Dependencies, dropped, layout_of
from underway.agent.engine.impl.lost_volume import volume_lost
from underway.agent.engine.impl.placement import constraints_of
from underway.agent.engine.impl.pod_specs import has_certificate
from underway.agent.engine.impl.pod_states import (
    blocking_pull_failure,
    displaced,
    failing_sidecars,
    made_from_spec,
    main_runs,
    memory_kill,
    not_running,
)
from underway.agent.engine.impl.role_set import Roles
from underway.agent.engine.impl.runner import ROLE as OPERATOR
from underway.agent.engine.impl.volumes import class_of, growth_ailments
from underway.api import Engine, EnginePhase, Forced, names, timestamp
from underway.clusters.link.messages import EngineReport, Stuck
from underway.clusters.placement import broken, values_of
from underway.core.kube import Pod, SlimNode, Store
from underway.drivers import Vitals

_KARPENTER_LABEL = "karpenter.sh/nodepool"


def report_of(
    engine: Engine, roles: Roles | None, deps: Dependencies, all_nodes: Store[SlimNode]
) -> EngineReport:
    name, status = engine.name, engine.status
    current = status.observed_generation == engine.metadata.generation
    ready = status.condition("Ready")
    pod, budget = deps.pods.get(children.pod_name(name)), deps.budgets.get(name)
    phase: EnginePhase = "Removing" if dropped(engine) else status.phase if current else "Pending"
    abandoned = pod is not None and roles is not None and _abandoned(name, pod, roles, deps)
    node = all_nodes.get(pod.spec.node_name or "") if pod else None
    shut_down = node is not None and node.shutting_down
    ending = pod is not None and (pod.deleting or shut_down) and not abandoned
    if phase in ("Running", "WaitingForPods") and (ending or abandoned):
        phase = "WaitingForPods" if ending else "Running"
    nodes, probe = _nodes_of(engine, deps, all_nodes), roles.probe() if roles else None
    # What goes wrong in a pod of an earlier spec must not be blamed on the one that is to cure it.
    own_pod = pod if pod and made_from_spec(deps, engine, pod) else None
    if probe and probe.exits and not own_pod:
        probe = replace(probe, exits=None)
    labels, misplaced = _by_constraints(engine, pod, all_nodes)
    claim = deps.claims.get(name)
    own = *misplaced, *_of_pod(pod, node, deps), *growth_ailments(claim, deps.clock.date())
    return EngineReport(
        ailments=(*(roles.role_set.ailments if roles else ()), *own),
        constraints=constraints_of(engine),
        labels=labels,
        displaced=ending and pod is not None and (shut_down or displaced(pod)),
        layout=layout_of(engine),
        absent_roles=_absent(engine, roles),
        ending=ending,
        cordoned=any(node.leaving for node in nodes),
        notice_s=min((node.notice_s for node in nodes if node.notice_s is not None), default=None),
        asks_first=any(_KARPENTER_LABEL in node.metadata.labels for node in nodes),
        marked=any(names.UPGRADE_ANNOTATION in node.metadata.annotations for node in nodes),
        nodes=tuple(node.name for node in nodes),
        evictable=budget is not None and budget.spec.min_available == 0,
        engine=name,
        current_agent=True,
        tls=has_certificate(pod)
        if pod
        else engine.spec.internal_tls and not engine.spec.custom and not status.pending_template,
        spec=engine.spec,
        phase=phase,
        main_runs=phase != "Removing" and main_runs(deps, engine),
        detail=ready.message if ready and current and phase != "Running" else "",
        stuck=_stuck(engine, own_pod, roles, all_nodes) if current and phase != "Running" else "",
        set_aside=status.set_aside,
        storage_class=class_of(engine, claim),
        growing=claim is not None and claim.growing,
        data_size=_data_size(roles.control.last_vitals()) if roles else None,
        deleting=engine.deleting,
        node=status.node,
        address=status.address,
        forced=standing_force(engine),
        pending_template=status.pending_template if current else None,
        probe=probe,
    )


def _data_size(vitals: Vitals | None) -> int | None:
    """Prefer the databases' sizes, since the whole has a log that no copy needs."""
    usage = vitals.usage if vitals else None
    return (sum(each.size or 0 for each in usage.databases) or usage.size) if usage else None


def _stuck(engine: Engine, pod: Pod | None, roles: Roles | None, nodes: Store[SlimNode]) -> Stuck:
    if volume_lost(engine, pod, nodes):
        return "VolumeLost"
    if pod and not pod.deleting and blocking_pull_failure(pod):
        return "Image"
    if (ready := engine.status.condition("Ready")) and ready.message.startswith(REFUSED):
        return "Refused"
    if pod and not pod.deleting and not engine.spec.custom and not_running(pod) and memory_kill(pod):
        return "Memory"
    view = roles.control.view() if roles else None
    return "Settings" if view and view.configured == engine.spec and view.refusal else ""


def _of_pod(pod: Pod | None, node: SlimNode | None, deps: Dependencies) -> Iterator[str]:
    if pod is None:
        return
    if pod.spec.node_name and node is None:
        yield f"its node {pod.spec.node_name} has been deleted; Kubernetes removes the pod within two minutes"
    yield from failing_sidecars(pod)
    if (at := memory_kill(pod)) and at > timestamp(deps.clock.date() - healing.WINDOW):
        yield f"its container was killed at {at} for running out of memory; raise resources.limits.memory"


def standing_force(engine: Engine) -> Forced | None:
    forced = engine.status.forced
    return forced if forced and forced.revision == engine.status.revision else None


def _by_constraints(
    engine: Engine, pod: Pod | None, nodes: Store[SlimNode]
) -> tuple[dict[str, str | None], list[str]]:
    """Return the labels of the engine's last node that its constraints read, and any ailment.

    The engine has an ailment if it runs on a node that fails the constraints.
    """
    constraints, node = constraints_of(engine), nodes.get(engine.status.node or "")
    if not (constraints and node):
        return {}, []
    labels = values_of(constraints, node.name, node.metadata.labels)
    if pod and pod.spec.node_name == node.name and (unmet := " and ".join(broken(constraints, labels))):
        return labels, [f"its node {node.name} fails {unmet}; it may stay there while it has its volume"]
    return labels, []


def _nodes_of(engine: Engine, deps: Dependencies, nodes: Store[SlimNode]) -> list[SlimNode]:
    pods = filter(None, (deps.pods.get(children.pod_name(each)) for each in children.set_names(engine)))
    return list(filter(None, (nodes.get(pod.spec.node_name or "") for pod in pods)))


def _abandoned(engine: str, pod: Pod, roles: Roles, deps: Dependencies) -> bool:
    """Return whether the kubelet has failed to end the pod. The engine then runs on, as good as any."""
    stateful_set = deps.stateful_sets.get(engine)
    if not pod.overdue(timestamp(deps.clock.date())) or not roles.control.view().answers_in(pod):
        return False
    return stateful_set is not None and children.template_of(stateful_set) == children.template_of(pod)


def _absent(engine: Engine, roles: Roles | None) -> tuple[str, ...]:
    if roles and roles.layout == layout_of(engine):
        return roles.role_set.absent
    return (f"{OPERATOR}-{engine.name}",)
