"""This module probes the ready pods of routers, masters and agent, and marks those on a dead node."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from functools import partial

from underway.agent.dead_nodes.impl.probe import ANSWER_S, Probe
from underway.agent.dead_nodes.verdict import Silence, reason_to_remove
from underway.api import names, timestamp
from underway.core import Clock, Refused, Supervisor, Unavailable, alongside, time_limit
from underway.core.kube import POD, Events, Kube, Manifest, Pod, Store, provided

_ROLE = "topology-agent"
_COMPONENTS = "router", "masters", "agent"
_EVERY_S = 0.4
_KUBELET_S = 1.0
_API_S = 2.0
_IN_CHARGE_S = 1.5
"""A follower's findings are kept this long, in which it learns whether its leader has died too."""
_RECHECK_S = 0.05


class DeadNodeWatcher:
    def __init__(
        self,
        kube: Kube,
        pods: Store[Pod],
        probe: Probe,
        events: Events,
        in_charge: Callable[[], bool],
        punctual_time: Callable[[], float],
        clock: Clock,
    ) -> None:
        """`punctual_time` stands still while this process is kept from running."""
        self._kube = kube
        self._pods = pods
        self._probe = probe
        self._events = events
        self._in_charge = in_charge
        self._now = punctual_time
        self._clock = clock

    async def run(self) -> None:
        watched: set[str] = set()
        async with Supervisor() as supervisor:
            async for name in self._pods.changes():
                pod = self._pods.get(name)
                if pod is None and name in watched:
                    watched.remove(name)
                    await supervisor.stop(name)
                elif pod and name not in watched and _component(pod) in _COMPONENTS:
                    watched.add(name)
                    supervisor.start(name, partial(self._watch, name))

    async def _watch(self, name: str) -> None:
        excused_at, last_problem = self._now(), ""
        while True:
            pod = self._pods.get(name)
            if not (pod and pod.ready and (ip := pod.status.pod_ip)) or await self._probe.answers(ip):
                excused_at = self._now()
            else:
                try:
                    if await self._examine(pod, ip, excused_at):
                        excused_at = self._now()
                except (Unavailable, Refused) as error:
                    # In an upgrade, the agent starts before it has the right to mark a pod.
                    if str(error) != last_problem:
                        logging.getLogger(_ROLE).warning("%s is silent, and stays ready: %s", name, error)
                    last_problem = str(error)
            await asyncio.sleep(_EVERY_S)

    async def _examine(self, pod: Pod, ip: str, silent_since: float) -> bool:
        """Mark the pod if that is due. Return whether its kubelet answers, and so is the one to judge it."""
        # A kubelet that is only slow may still answer while the rest is looked at.
        async with alongside(self._kubelet_answers(pod)) as (asked,):
            await asyncio.wait([asked], timeout=_KUBELET_S)
            if not (asked.done() and asked.result()) and await self._comes_in_charge():
                found = await self._reason_to_remove(pod, ip, silent_since)
                if found and not (asked.done() and asked.result()) and self._in_charge():
                    await self._remove(*found)
            return asked.done() and asked.result()

    async def _reason_to_remove(self, pod: Pod, ip: str, silent_since: float) -> tuple[Pod, str] | None:
        # An agent that was itself cut off gets no further, or finds next that the pod answers again.
        async with time_limit(_API_S, "the API server does not answer"):
            listed = await self._kube.list(POD, {names.COMPONENT_LABEL: _component(pod)})
        ready = {each.name: each for each in listed if each.ready}
        if (fresh := ready.pop(pod.name, None)) is None or fresh.status.pod_ip != ip:
            return None
        presence, (answers, *serving) = await asyncio.gather(
            self._probe.presence(ip),
            asyncio.gather(self._probe.answers(ip), *map(self._serves, ready.values())),
        )
        silence = Silence(lasted_s=self._now() - silent_since, presence=presence, others_serving=sum(serving))
        return (fresh, why) if not answers and (why := reason_to_remove(silence)) else None

    async def _serves(self, pod: Pod) -> bool:
        """Its kubelet must answer too, or the API server may simply be reaching none."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(ANSWER_S):
                ip = pod.status.pod_ip
                return ip is not None and await self._probe.answers(ip) and await self._kubelet_answers(pod)
        return False

    async def _kubelet_answers(self, pod: Pod) -> bool:
        """Have the API server fetch a byte of the pod's log, for a view of the node that is not our own."""
        with contextlib.suppress(Unavailable):
            await self._kube.log(pod.name, _component(pod), lines=1, most_bytes=1, previous=False)
            return True
        return False

    async def _comes_in_charge(self) -> bool:
        deadline = self._clock.now() + _IN_CHARGE_S
        while not self._in_charge():
            if self._clock.now() >= deadline:
                return False
            await asyncio.sleep(_RECHECK_S)
        return True

    async def _remove(self, pod: Pod, why: str) -> None:
        message = f"taken out of its Services until the kubelet of {pod.spec.node_name} is back: {why}"
        async with time_limit(_API_S, "the API server does not answer"):
            await self._kube.patch_status(POD, pod.name, _not_ready(pod, message, self._clock))
        self._events.warning(_ROLE, POD, pod, names.NODE_SILENT, message)


def _not_ready(pod: Pod, message: str, clock: Clock) -> list[Manifest]:
    """Build a patch that fails if the kubelet has said anything since the pod was read."""
    index = [each.type for each in pod.status.conditions].index("Ready")
    condition = {
        "type": "Ready",
        "status": "False",
        "reason": names.NODE_SILENT,
        "message": message,
        "lastTransitionTime": timestamp(clock.date()),
    }
    return [
        provided("/metadata/resourceVersion", pod.metadata.resource_version),
        {"op": "replace", "path": f"/status/conditions/{index}", "value": condition},
    ]


def _component(pod: Pod) -> str:
    return pod.metadata.labels.get(names.COMPONENT_LABEL, "")
