"""Wires the roles that run a cluster's engines."""

from underway.api import ENGINE, names
from underway.core import Clock, Supervisor, Termination
from underway.drivers import Drivers
from underway.engine.impl.labels import LABELS
from underway.engine.impl.resource_operator import ROLE, EngineResourceOperator
from underway.engine.impl.surroundings import Surroundings
from underway.engine.interface import Engines
from underway.kube import BUDGET, CLAIM, NODE, POD, SERVICE, STATEFUL_SET, Events, KubeModule


async def start_engines(
    cluster: KubeModule,
    services: Supervisor,
    roles: Supervisor,
    events: Events,
    drivers: Drivers,
    termination: Termination,
    clock: Clock,
) -> Engines:
    around = Surroundings(
        kube=cluster.kube,
        engines=await cluster.store(services, ENGINE, names.MANAGED_BY),
        stateful_sets=await cluster.store(services, STATEFUL_SET, names.MANAGED_BY),
        services=await cluster.store(services, SERVICE, LABELS),
        claims=await cluster.store(services, CLAIM, LABELS),
        pods=await cluster.store(services, POD, names.MANAGED_BY),
        budgets=await cluster.store(services, BUDGET, LABELS),
        nodes=await cluster.store(services, NODE),
        events=events,
        drivers=drivers,
        termination=termination,
        clock=clock,
    )
    operator = EngineResourceOperator(around)
    roles.start(ROLE, operator.run)
    return operator
