"""This module reads a cluster into a bundle, the most useful parts first, and notes what it cannot read."""

import asyncio
from collections.abc import Awaitable, Iterator, Sequence
from typing import Any, TypeVar

from underway.api import CLUSTER, ENGINE, RELEASE, SUBDOMAIN, TOPOLOGY, Kind, Object, names
from underway.cli.events import read_events
from underway.cli.failures import in_short
from underway.cli.installation import Installation
from underway.cli.reporting.bundle import Bundle
from underway.cli.reporting.scrubber import Scrubber, values_of
from underway.cli.status import gather
from underway.cli.status_text import render
from underway.core import Refused, Unavailable
from underway.core.kube import (
    BUDGET,
    CLAIM,
    DEPLOYMENT,
    JOB,
    LEASE,
    NODE,
    POD,
    SECRET,
    SERVICE,
    STATEFUL_SET,
    Kube,
    Manifest,
)
from underway.ingress import COMPONENT as INGRESS

T = TypeVar("T")

_OBJECTS = 2000
_EVENTS = 2000
_PODS_WITH_LOGS = 60
_LOG_LINES = 2000
_LOG_BYTES = 2**20
_LOGS_AT_ONCE = 6
_PATIENCE_S = 120
_OF_THE_CHART = {"app.kubernetes.io/name": "underway"}
_ALL: tuple[Kind[Object], ...] = TOPOLOGY, SUBDOMAIN, ENGINE, CLUSTER, RELEASE, LEASE
_LABELLED: tuple[Kind[Object], ...] = DEPLOYMENT, STATEFUL_SET, JOB, SERVICE, CLAIM, BUDGET
_OPERATORS = "masters", "agent"
UNSEARCHED = "the search for the Secrets' values"


async def collect(underway: Installation, logs: bool) -> Bundle:
    """Return the bundle. Raise only if the API server is away, or has nothing of Underway's to show."""
    kube, reader = underway.kube, _Reader()
    version = await kube.server_version()
    secrets = await reader.read(UNSEARCHED, kube.list(SECRET))
    pods = await reader.read("pods", _ours(kube, POD))
    status = await reader.read("status", gather(underway))
    if status is None and not pods:
        raise reader.failures["status"]
    # The ingress takes its pod's UID for a token.
    tokens = [each["metadata"]["uid"] for each in pods or () if _component(each) == INGRESS]
    bundle = Bundle(Scrubber([*tokens, *(value for each in secrets or () for value in values_of(each))]))
    if status is not None:
        bundle.add_text("status.txt", render(status))
        bundle.add_data("status.json", status)
    if (events := await reader.read("events", read_events(kube))) is not None:
        lines = ("{at} {type} {kind}/{object} {reason}: {message}".format_map(e) for e in events[-_EVENTS:])
        bundle.add_text("events.txt", "\n".join(lines))
    if (nodes := await reader.read("nodes", kube.manifests(NODE, {}, _OBJECTS))) is not None:
        bundle.add_data("nodes.json", {"kubernetes": version, "nodes": list(map(_node, nodes))})
    if secrets is not None:
        ours = (each for each in secrets if names.MANAGED_BY.items() <= each.metadata.labels.items())
        bundle.add_data("secret-names.json", [{"name": e.name, "entries": sorted(e.data)} for e in ours])
    for kind in _ALL:
        _add(bundle, kind, await reader.read(kind.plural, kube.manifests(kind, {}, _OBJECTS + 1)))
    if logs:
        await _add_logs(bundle, reader, kube, pods or ())
    _add(bundle, POD, pods)
    for kind in _LABELLED:
        _add(bundle, kind, await reader.read(kind.plural, _ours(kube, kind)))
    for part, error in reader.failures.items():
        bundle.lacks(part, in_short(error))
    return bundle


class _Reader:
    def __init__(self) -> None:
        self._deadline = asyncio.get_running_loop().time() + _PATIENCE_S
        self.failures: dict[str, Refused | Unavailable] = {}

    async def read(self, part: str, reading: Awaitable[T]) -> T | None:
        try:
            async with asyncio.timeout_at(self._deadline):
                return await reading
        except (Refused, Unavailable) as error:
            self.failures[part] = error
        except TimeoutError:
            self.failures[part] = Unavailable(f"the report's {_PATIENCE_S} s were up")
        return None


async def _ours(kube: Kube, kind: Kind[Object]) -> Sequence[Manifest]:
    """Return the objects of a kind that the chart has made, and then those that the operators have made."""
    found = [await kube.manifests(kind, each, _OBJECTS + 1) for each in (_OF_THE_CHART, names.MANAGED_BY)]
    return list({each["metadata"]["name"]: each for some in found for each in some}.values())


def _add(bundle: Bundle, kind: Kind[Object], found: Sequence[Manifest] | None) -> None:
    if found:
        listed = {"apiVersion": "v1", "kind": "List", "items": found[:_OBJECTS]}
        bundle.add_data(f"resources/{kind.plural}.json", listed)
        if len(found) > _OBJECTS:
            bundle.lacks(f"further {kind.plural}", f"only the first {_OBJECTS:,} are taken")


def _node(node: Manifest) -> dict[str, Any]:
    status = {key: node.get("status", {}).get(key) for key in ("nodeInfo", "allocatable", "conditions")}
    metadata = {key: node["metadata"].get(key) for key in ("name", "labels")}
    return {**metadata, **node.get("spec", {}), **status}


def _component(pod: Manifest) -> str:
    return str(pod["metadata"].get("labels", {}).get(names.COMPONENT_LABEL, ""))


def _containers(pod: Manifest) -> list[Manifest]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def _urgency(pod: Manifest) -> tuple[bool, bool, bool]:
    well = all(each.get("ready") and not each.get("restartCount") for each in _containers(pod))
    return _component(pod) not in _OPERATORS, well, _component(pod) == "engine"


async def _add_logs(bundle: Bundle, reader: _Reader, kube: Kube, pods: Sequence[Manifest]) -> None:
    turns = asyncio.Semaphore(_LOGS_AT_ONCE)

    async def add(pod: str, container: str, previous: bool) -> None:
        path = f"logs/{pod}/{container}{'.previous' * previous}.log"
        async with turns:
            if (log := await reader.read(path, _log(kube, pod, container, previous))) is not None:
                bundle.add_text(path, log)

    chosen = sorted(pods, key=_urgency)[:_PODS_WITH_LOGS]
    await asyncio.gather(
        *(
            add(pod["metadata"]["name"], container["name"], previous)
            for pod in chosen
            for container in _containers(pod)
            for previous in _runs(container)
        )
    )
    if len(pods) > len(chosen):
        bundle.lacks(f"the logs of {len(pods) - len(chosen):,} pods", f"only {len(chosen)} pods' are taken")


def _runs(container: Manifest) -> Iterator[bool]:
    """Yield, for each run of the container that has a log, whether it preceded the last restart."""
    if "waiting" not in container.get("state", {}):
        yield False
    if container.get("restartCount"):
        yield True


async def _log(kube: Kube, pod: str, container: str, previous: bool) -> str:
    for lines in _LOG_LINES, _LOG_LINES // 20:
        log = await kube.log(pod, container, lines, _LOG_BYTES, previous)
        # At the size limit the kubelet cuts off the newest lines, which matter most.
        if len(log.encode()) < _LOG_BYTES:
            return log
    # Half a line may hold half a secret, which nothing would recognise.
    return log.rpartition("\n")[0]
