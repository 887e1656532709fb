"""This module wires the watch for dead nodes."""

from collections.abc import Callable

from underway.agent.dead_nodes.impl.probe import open_probe
from underway.agent.dead_nodes.impl.watcher import DeadNodeWatcher
from underway.api import names
from underway.core import Clock, Lateness, Supervisor
from underway.core.kube import POD, KubeModule

_OF_THE_CHART = {names.NAME_LABEL: "underway"}


async def watch_for_dead_nodes(
    cluster: KubeModule, instance: str, in_charge: Callable[[], bool], clock: Clock
) -> None:
    """Run in every replica, since the leader may die with the node. Only one that is `in_charge` acts."""
    async with Supervisor() as services, open_probe(names.HTTP_PORT) as probe:
        lateness, events = Lateness(clock), cluster.events(services, instance)
        services.start("lateness", lateness.run)
        pods = await cluster.store(services, POD, _OF_THE_CHART)
        await DeadNodeWatcher(
            cluster.kube, pods, probe, events, in_charge, lambda: clock.now() - lateness.total_s(), clock
        ).run()
