"""`underway status`."""

import asyncio
import sys
from datetime import UTC, datetime
from typing import Any

import msgspec

from underway.api import CLUSTER, Cluster, Subdomain, Topology, names
from underway.api.dataset_status import DatasetStatus
from underway.cli.ingress import find_ingress, gather_ingress
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.release_status import gather_releases
from underway.cli.status_text import render
from underway.core import Refused, Unavailable
from underway.topology import LiveEngine

_LIVE_S = 4.0
_WATCH_S = 1.0


async def status(*, watch: bool = False, options: Options = DEFAULTS) -> None:
    """Show the sub-domains, their engines, the Releases, the routes, and what anything is waiting for.

    Args:
        watch: Show it again every second, until Ctrl-C.
    """
    async with installation(options) as underway:
        while True:
            report = await gather(underway)
            clear = "\x1b[H\x1b[2J" if watch and sys.stdout.isatty() else ""
            options.emit(report, clear + render(report))
            if not watch:
                return
            await asyncio.sleep(_WATCH_S)


async def gather(underway: Installation) -> dict[str, Any]:
    rollout = await find_ingress(underway.kube)
    ingress = await gather_ingress(underway.kube, rollout) if rollout else None
    if ingress and not await underway.is_hub():
        return {
            "topology": None,
            "namespace": underway.kube.namespace,
            "member": await underway.is_member(),
            "ready": ingress["ready"],
            "subdomains": [],
            "releases": [],
            "ingress": ingress,
        }
    return await _topology(underway, await underway.topology()) | {"ingress": ingress}


async def _topology(underway: Installation, topology: Topology) -> dict[str, Any]:
    live, problem = await _live(underway)
    ready = topology.status.condition("Ready")
    current = ready is not None and ready.observed_generation == topology.metadata.generation
    return {
        "topology": topology.name,
        "namespace": underway.kube.namespace,
        "version": topology.spec.operator_version,
        "ready": topology.status.holds("Ready", topology.metadata.generation),
        "message": ready.message if ready and current else "the operators have not seen the latest spec yet",
        "control_plane_problem": problem,
        "routers_ready": await underway.ready_routers(),
        "clusters": [_cluster(each) for each in await underway.kube.list(CLUSTER)],
        "subdomains": [_subdomain(each, live) for each in await underway.subdomains()],
        "releases": await gather_releases(underway.kube),
    }


async def _live(underway: Installation) -> tuple[dict[str, LiveEngine], str | None]:
    try:
        async with asyncio.timeout(_LIVE_S):
            return await underway.ask_masters("/v1/live", dict[str, LiveEngine]), None
    except (Unavailable, Refused, TimeoutError) as error:
        return {}, str(error) or "the masters do not answer"


def _cluster(cluster: Cluster) -> dict[str, Any]:
    ready = cluster.status.condition("Ready")
    silent = ready is not None and ready.status == "Unknown"
    since = datetime.fromisoformat(ready.last_transition_time) if ready and silent else None
    return {
        "name": cluster.name,
        "state": ready.reason if ready and not silent else "Unknown",
        "silent_s": max(0, round((datetime.now(UTC) - since).total_seconds())) if since else None,
        "version": cluster.status.version,
        "gateway": cluster.status.gateway,
    }


def _subdomain(subdomain: Subdomain, live: dict[str, LiveEngine]) -> dict[str, Any]:
    found, record = subdomain.status, subdomain.status.record
    active = record.active.engine if record else None
    return {
        "name": subdomain.name,
        "driver": subdomain.spec.driver,
        "active": active,
        "partner": record.partner.engine if record and record.partner else None,
        "epoch": record.epoch if record else None,
        "durability": record.durability if record else subdomain.spec.durability,
        "ready": found.holds("Ready", subdomain.metadata.generation),
        "waiting": msgspec.to_builtins(found.waiting),
        "conditions": msgspec.to_builtins(found.conditions),
        "engines": [
            {
                "name": engine.name,
                "role": "active" if engine.name == active else "standby",
                "cluster": engine.cluster,
                "node": engine.node,
                "image": engine.image,
                "state": engine.state,
                "restart_pending": engine.pending_template is not None,
                **(msgspec.structs.asdict(live[engine.name]) if engine.name in live else _NOT_LIVE),
            }
            for engine in found.engines
        ],
        "datasets": [_dataset(subdomain, each) for each in found.datasets],
    }


def _dataset(subdomain: Subdomain, status: DatasetStatus) -> dict[str, Any]:
    wanted, record = subdomain.spec.datasets.get(status.name), subdomain.status.record
    # What an earlier active held says nothing of this one.
    seen = record is not None and status.seen_in == record.active
    current = status.observed_generation == subdomain.metadata.generation and (
        seen or status.state != "Loaded"
    )
    loaded = status.loaded if seen else None
    return {
        "name": status.name,
        "operator": names.dataset_operator(status.name),
        "state": status.state if current else "Waiting",
        "message": status.message if current else "it has not looked at the latest change yet",
        "wanted": wanted.version if wanted else None,
        "version": loaded.version if loaded else None,
        "checksum": loaded.checksum if loaded else None,
        "rows": loaded.rows or None if loaded else None,
        "next_attempt": status.failure.next_attempt if status.failure else None,
    }


_NOT_LIVE = dict.fromkeys(LiveEngine.__struct_fields__)
