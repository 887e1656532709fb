"""This module wires the watch for dead nodes."""

from collections.abc import Callable

from underway.agent.dead_nodes.impl.probe import open_probe
from underway.agent.dead_nodes.impl.watcher import DeadNodeWatcher
from underway.api import names
from underway.core import Clock, Lateness, Supervisor
from underway.core.kube import POD, KubeModule, Pod, Store


class DeadNodes:
    def __init__(self, cluster: KubeModule, instance: str, clock: Clock) -> None:
        self._cluster = cluster
        self._instance = instance
        self._clock = clock
        self._pods: Store[Pod] | None = None

    def includes(self, node: str | None) -> bool:
        """Tell whether a pod on that node is marked. A mark outlasts the node's return by some seconds."""
        pods = self._pods.all() if self._pods else ()
        return any(pod.spec.node_name == node and pod.node_silent for pod in pods)

    async def watch(self, in_charge: Callable[[], bool]) -> None:
        """Run in every replica, since the leader may die with the node. Only one that is `in_charge` acts."""
        cluster, clock = self._cluster, self._clock
        async with Supervisor() as services, open_probe(names.HTTP_PORT) as probe:
            lateness, events = Lateness(clock), cluster.events(services, self._instance)
            services.start("lateness", lateness.run)
            self._pods = pods = await cluster.store(services, POD, {names.NAME_LABEL: "underway"})
            await DeadNodeWatcher(
                cluster.kube, pods, probe, events, in_charge, lambda: clock.now() - lateness.total_s(), clock
            ).run()
