"""This program cordons or drains a node by kubectl's rules, as the first container of a Plan's Job."""

import argparse
import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from underway.api import Metadata, Part
from underway.core import LoopClock, Refused, Unavailable, run_process
from underway.core.kube import NODE, POD, Kube, SlimPod, connect, full_name
from underway.executors.impl.jobs import CONTROLLER_LABEL

T = TypeVar("T")

_MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
_RETRY_S = 1.0
_GONE_POLL_S = 0.2
_AT_ONCE = 16
_log = logging.getLogger("drain")


class _Owner(Part, frozen=True, kw_only=True):
    kind: str
    controller: bool = False


class _Metadata(Metadata, frozen=True, kw_only=True):
    owner_references: tuple[_Owner, ...] = ()


class _Volume(Part, frozen=True, kw_only=True):
    empty_dir: dict[str, Any] | None = None


class _Spec(Part, frozen=True, kw_only=True):
    node_name: str = ""
    volumes: tuple[_Volume, ...] = ()


class Pod(SlimPod, frozen=True, kw_only=True):
    metadata: _Metadata
    spec: _Spec = _Spec()


_POD = POD.read_as(Pod)


@dataclass(frozen=True)
class Rules:
    force: bool
    ignore_daemon_sets: bool
    delete_emptydir_data: bool


def to_evict(pods: Sequence[Pod], rules: Rules) -> list[Pod]:
    """Return the pods to evict. Raise `Refused`, before any is evicted, if one may neither go nor stay."""
    going, obstacles = [], []
    for pod in pods:
        if CONTROLLER_LABEL in pod.metadata.labels or _MIRROR_ANNOTATION in pod.metadata.annotations:
            continue
        owner = next((each.kind for each in pod.metadata.owner_references if each.controller), None)
        if pod.ended:
            going.append(pod)
        elif owner == "DaemonSet":
            if not rules.ignore_daemon_sets:
                obstacles.append(f"{pod.full_name} belongs to a DaemonSet (see ignoreDaemonSets)")
        elif owner is None and not rules.force:
            obstacles.append(f"{pod.full_name} has no controller (see force)")
        elif any(each.empty_dir is not None for each in pod.spec.volumes) and not rules.delete_emptydir_data:
            obstacles.append(f"{pod.full_name} has an emptyDir (see deleteEmptydirData)")
        else:
            going.append(pod)
    if obstacles:
        raise Refused(f"cannot drain: {'; '.join(obstacles)}")
    return going


async def cordon(everywhere: Kube, node: str) -> None:
    """Cordon the node. This and `drain` keep trying until the caller's deadline, or the Job's."""
    change = {"spec": {"unschedulable": True}}
    await _retrying(node, lambda: everywhere.patch(NODE, full_name("", node), change))
    _log.info("%s is cordoned", node)


async def drain(everywhere: Kube, node: str, rules: Rules) -> None:
    pods = await _retrying(node, lambda: everywhere.list(_POD))
    slots = asyncio.Semaphore(_AT_ONCE)

    async def remove(pod: Pod) -> None:
        async def evict() -> None:
            async with slots:
                if await _present(everywhere, pod):
                    await everywhere.evict(pod)

        async def present() -> bool:
            async with slots:
                return await _present(everywhere, pod)

        await _retrying(pod.full_name, evict)
        while await _retrying(pod.full_name, present):
            await asyncio.sleep(_GONE_POLL_S)
        _log.info("%s is gone", pod.full_name)

    going = to_evict([pod for pod in pods if pod.spec.node_name == node], rules)
    _log.info("evicting %s", ", ".join(pod.full_name for pod in going) or "nothing")
    await asyncio.gather(*map(remove, going))


async def _present(everywhere: Kube, pod: Pod) -> bool:
    found = await everywhere.get(_POD, pod.full_name)
    return found is not None and found.metadata.uid == pod.metadata.uid


async def _retrying(subject: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Retry while the attempt is `Unavailable`. A budget's refusal and an absent API server both pass."""
    said = ""
    while True:
        try:
            return await attempt()
        except Unavailable as error:
            if str(error) != said:
                _log.warning("%s: %s", subject, said := str(error))
        await asyncio.sleep(_RETRY_S)


async def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("node")
    parser.add_argument("--timeout", type=float, default=0)
    for switch in ("--cordon-only", "--force", "--ignore-daemonsets", "--delete-emptydir-data"):
        parser.add_argument(switch, action="store_true")
    asked = parser.parse_args()
    try:
        async with asyncio.timeout(asked.timeout or None), connect(LoopClock()) as cluster:
            await cordon(cluster.everywhere, asked.node)
            if not asked.cordon_only:
                rules = Rules(asked.force, asked.ignore_daemonsets, asked.delete_emptydir_data)
                await drain(cluster.everywhere, asked.node, rules)
    except Refused as error:
        sys.exit(str(error))
    except TimeoutError:
        sys.exit(f"{asked.node} is not drained after {asked.timeout:g} s")
    except asyncio.CancelledError:
        # Success would start the upgrade.
        sys.exit("stopped before the end")


if __name__ == "__main__":
    run_process(main)
