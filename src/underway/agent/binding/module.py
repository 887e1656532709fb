"""This module wires the binding-operator."""

import asyncio
import contextlib

from underway.agent.binding.impl.operator import ROLE, BindingOperator
from underway.api import names
from underway.core import Clock, Supervisor, Termination, Unavailable
from underway.core.kube import SECRET, Events, KubeModule, Secret, Store
from underway.drivers import Drivers

_RECHECK_S = 0.1


def start_bindings(
    cluster: KubeModule,
    roles: Supervisor,
    secrets: Store[Secret],
    events: Events,
    drivers: Drivers,
    termination: Termination,
    clock: Clock,
) -> BindingOperator:
    """Start the binding-operator without waiting for its caches, so that it cannot hold up a failover."""
    operator = BindingOperator(cluster, secrets, events, drivers, termination, clock)
    roles.start(ROLE, operator.run)
    return operator


async def withdraw_bindings(
    cluster: KubeModule, services: Supervisor, events: Events, drivers: Drivers, clock: Clock
) -> None:
    """Withdraw every Binding, in a process whose roles have ended. The caller bounds the wait."""
    termination = Termination()
    termination.begin()
    secrets = cluster.late_store(services, SECRET, names.MANAGED_BY)
    bindings = start_bindings(cluster, services, secrets, events, drivers, termination, clock)
    while True:
        with contextlib.suppress(Unavailable):
            return await bindings.withdraw_all()
        await asyncio.sleep(_RECHECK_S)
