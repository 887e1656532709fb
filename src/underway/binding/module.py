"""Wires the binding-operator."""

from underway.binding.impl.operator import ROLE, BindingOperator
from underway.binding.interface import Bindings
from underway.core import Clock, Supervisor, Termination
from underway.drivers import Drivers
from underway.kube import Events, KubeModule


def start_bindings(
    cluster: KubeModule,
    roles: Supervisor,
    events: Events,
    drivers: Drivers,
    termination: Termination,
    clock: Clock,
) -> Bindings:
    """It does not wait for its caches, so that nothing about bindings can hold up a failover."""
    operator = BindingOperator(cluster, events, drivers, termination, clock)
    roles.start(ROLE, operator.run)
    return operator
