"""This module wires the roles that run a cluster's engines."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from underway.agent.engine.impl import health_checker, pod_monitor
from underway.agent.engine.impl.children import components, pod_name
from underway.agent.engine.impl.dependencies import Dependencies, Pods, layout_of
from underway.agent.engine.impl.isolated.jobs import run_as_job
from underway.agent.engine.impl.isolated.role_set import IsolatedRoleSet
from underway.agent.engine.impl.isolated.roles import (
    HealthCheckerRole,
    MonitoredPods,
    MonitorRole,
    OperatorRole,
)
from underway.agent.engine.impl.labels import LABELS
from underway.agent.engine.impl.lookout import Lookout
from underway.agent.engine.impl.pod_states import run_of
from underway.agent.engine.impl.resource_operator import ROLE, EngineResourceOperator
from underway.agent.engine.impl.role_set import CompactRoleSet, RoleSet
from underway.agent.engine.impl.tasks import STARTER, STOPPER, perform_task
from underway.agent.engine.impl.view import Control
from underway.api import ENGINE, Engine, names
from underway.core import Clock, Handle, Refused, Supervisor, Termination, Unavailable
from underway.core.isolation import Role, RoleLocks, RolePods, RoleWorkloads, take_lock
from underway.core.kube import (
    BUDGET,
    CLAIM,
    NETWORK_POLICY,
    POD,
    SERVICE,
    SLIM_NODE,
    STATEFUL_SET,
    Events,
    Kube,
    KubeModule,
    LateStore,
    OwnPod,
    Secret,
    Selection,
    settings_from_environment,
)
from underway.core.web import Replica
from underway.drivers import Drivers

ENGINE_TASKS = STARTER, STOPPER
ENGINE_CACHES: Sequence[Selection] = (
    (STATEFUL_SET, names.MANAGED_BY),
    (SERVICE, LABELS),
    (CLAIM, LABELS),
    (BUDGET, LABELS),
    (NETWORK_POLICY, LABELS),
    (SLIM_NODE, {}),
)
"""`start_engines` asks for these, beside the Engines and their pods."""


async def start_engines(
    cluster: KubeModule,
    services: Supervisor,
    roles: Supervisor,
    secrets: LateStore[Secret],
    locks: RoleLocks,
    lookout: Lookout,
    node_is_dead: Callable[[str | None], bool],
    own: OwnPod,
    events: Events,
    drivers: Drivers,
    termination: Termination,
    clock: Clock,
) -> EngineResourceOperator:
    pods = await cluster.store(services, POD, names.MANAGED_BY)
    deps = await _dependencies(cluster, services, {}, pods, own, events, drivers, termination, clock)
    deps = replace(deps, node_is_dead=node_is_dead)
    workloads = await RoleWorkloads.start(cluster, services, names.AGENT, own)

    def start_roles(engine: Engine, control: Control, on_news: Callable[[], None]) -> RoleSet:
        if layout_of(engine) == "isolated":
            return IsolatedRoleSet(engine.name, control, locks, workloads, termination, on_news)
        return CompactRoleSet(engine, control, deps, on_news)

    nodes = await cluster.store(services, SLIM_NODE)
    policies = cluster.late_store(services, NETWORK_POLICY, LABELS)
    operator = EngineResourceOperator(deps, pods, nodes, secrets, policies, start_roles, workloads, lookout)
    roles.start(ROLE, operator.run)
    return operator


async def run_engine_role(
    arguments: Sequence[str], cluster: KubeModule, replica: Replica, drivers: Drivers, clock: Clock
) -> None:
    """Run one role of one engine, as `IsolatedRoleSet` has asked for it."""
    role, name = arguments
    kube, own = cluster.kube, names.subdomain_labels(names.subdomain_of(name))

    async def make(services: Supervisor) -> Role:
        events = cluster.events(services, replica.name)
        if role == health_checker.ROLE:
            return HealthCheckerRole(name, kube, await cluster.store(services, ENGINE, own), events, clock)
        if role == pod_monitor.ROLE:
            engines = await cluster.store(services, ENGINE, own)
            return MonitorRole(name, engines, await cluster.store(services, POD, own), events)
        pods, own_pod = MonitoredPods(kube), OwnPod(kube, replica.name, settings_from_environment())
        deps = await _dependencies(
            cluster, services, own, pods, own_pod, events, drivers, Termination(), clock
        )
        if (engine := deps.engines.get(name)) is None:
            raise Unavailable(f"{name} has gone")
        run_task = partial(run_as_job, kube, RolePods(names.AGENT, own_pod))
        return OperatorRole(engine, run_task, deps, pods)

    acting: Handle[Role] = Handle()
    cluster.metrics.introduce(role, lambda: acting.bound)
    await take_lock(f"{names.AGENT}:{names.HTTP_PORT}", f"{role}-{name}", replica.token("role"), make, acting)


async def run_engine_task(arguments: Sequence[str], kube: Kube, drivers: Drivers) -> None:
    """Run one task, as `run_as_job` has asked for it. The task acts on its target, and on no later one."""
    task, name, target = arguments
    engine, pod = await kube.get(ENGINE, name), await kube.get(POD, pod_name(name))
    if engine is None or not (components(engine) or (pod and run_of(pod) == target)):
        raise Refused("the pod that it was meant for has gone")
    # The Job may be from an engine-operator that has ended since, and whose successor has decided otherwise.
    if engine.status.phase not in (("Starting",) if task == STARTER else ("Stopping", "Removing")):
        raise Refused(f"it is no longer needed: {name} is {engine.status.phase}")
    if problem := await perform_task(kube, drivers, task, engine, target):
        raise Unavailable(problem)


async def _dependencies(
    cluster: KubeModule,
    services: Supervisor,
    only: Mapping[str, str],
    pods: Pods,
    own: OwnPod,
    events: Events,
    drivers: Drivers,
    termination: Termination,
    clock: Clock,
) -> Dependencies:
    managed, ours = {**names.MANAGED_BY, **only}, {**LABELS, **only}
    # The caches fill side by side, since a new leader does nothing until all are full.
    engines, stateful_sets, own_services, claims, budgets = await asyncio.gather(
        cluster.store(services, ENGINE, managed),
        cluster.store(services, STATEFUL_SET, managed),
        cluster.store(services, SERVICE, ours),
        cluster.store(services, CLAIM, ours),
        cluster.store(services, BUDGET, ours),
    )
    return Dependencies(
        kube=cluster.kube,
        engines=engines,
        stateful_sets=stateful_sets,
        services=own_services,
        claims=claims,
        budgets=budgets,
        pods=pods,
        own=own,
        events=events,
        drivers=drivers,
        termination=termination,
        clock=clock,
    )
