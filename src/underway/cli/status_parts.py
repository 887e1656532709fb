"""This module describes each resource for the status report."""

from collections.abc import Container, Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec

from underway.api import Cluster, Engine, Release, Subdomain, Topology, names
from underway.api.dataset_status import DatasetStatus
from underway.cli.explaining.losses import Masters, has_second_copy, if_active_died, takes_writes
from underway.cli.installation import CONTEXT_ANNOTATION
from underway.cli.releases import present_run, state_of, verdict
from underway.core.kube import Node, Pod
from underway.masters.topology import LiveEngine

_NOT_LIVE = dict.fromkeys(LiveEngine.__struct_fields__)


def describe_topology(topology: Topology) -> dict[str, Any]:
    ready, generation = topology.status.condition("Ready"), topology.metadata.generation
    current = ready is not None and ready.observed_generation == generation
    return {
        "topology": topology.name,
        "version": topology.spec.operator_version,
        "ready": topology.status.holds("Ready", generation),
        "stalled": topology.status.holds("Stalled", generation),
        "message": ready.message if ready and current else "the operators have not seen the latest spec yet",
    }


def describe_node(node: Node) -> dict[str, Any]:
    ready = next((each for each in node.status.conditions if each.type == "Ready"), None)
    return {
        "name": node.name,
        "ready": ready is not None and ready.status == "True",
        "message": ready.message if ready else "",
        "since": ready.last_transition_time if ready else None,
        "cordoned": bool(node.leaving),
    }


def describe_silent_nodes(pods: Iterable[Pod]) -> list[dict[str, Any]]:
    """Describe the nodes whose pods the agent has taken out of their Services."""
    found: dict[str | None, list[str]] = {}
    for pod in pods:
        if pod.node_silent and not pod.deleting:
            found.setdefault(pod.spec.node_name, []).append(pod.name)
    return [{"name": node, "pods": sorted(marked)} for node, marked in found.items()]


def describe_engine(engine: Engine, routed: Container[str | None]) -> dict[str, Any]:
    """Describe an engine as its own cluster knows it. Only the hub knows the roles."""
    ready = engine.status.condition("Ready")
    return {
        "name": engine.name,
        "subdomain": engine.spec.subdomain,
        "phase": engine.status.phase,
        "message": ready.message if ready else "the agent has not processed it yet",
        "since": ready.last_transition_time if ready else None,
        "node": engine.status.node,
        "image": engine.spec.image,
        "routed": engine.status.address in routed,
        "forced": engine.status.forced is not None,
    }


def describe_cluster(cluster: Cluster, contexts: Container[str]) -> dict[str, Any]:
    """Describe a member cluster. `contexts` are those in the user's kubeconfig."""
    likely = cluster.metadata.annotations.get(CONTEXT_ANNOTATION), cluster.name
    ready = cluster.status.condition("Ready")
    silent = ready is not None and ready.status == "Unknown"
    since = datetime.fromisoformat(ready.last_transition_time) if ready and silent else None
    return {
        "name": cluster.name,
        "context": next((each for each in likely if each and each in contexts), None),
        "state": ready.reason if ready and not silent else "Unknown",
        "silent_s": max(0, round((datetime.now(UTC) - since).total_seconds())) if since else None,
        "version": cluster.status.version,
        "gateway": cluster.status.gateway,
        "message": ready.message if ready else "the operators have not processed it yet",
        "since": ready.last_transition_time if ready else None,
    }


def describe_subdomain(subdomain: Subdomain, live: dict[str, LiveEngine], masters: Masters) -> dict[str, Any]:
    found, record = subdomain.status, subdomain.status.record
    active = record.active.engine if record else None
    described = {
        "name": subdomain.name,
        "driver": subdomain.spec.driver,
        "active": active,
        "partner": record.partner.engine if record and record.partner else None,
        "spare": record.spare_member if record else None,
        "epoch": record.epoch if record else None,
        "phase": record.phase if record else None,
        "durability": _durability(subdomain),
        "barrier": record.barrier if record else "off",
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
                "set_aside": list(engine.set_aside),
                **(msgspec.structs.asdict(live[engine.name]) if engine.name in live else _NOT_LIVE),
            }
            for engine in found.engines
        ],
        "datasets": [_dataset(subdomain, each) for each in found.datasets],
        "logins": [msgspec.structs.asdict(each) for each in found.logins],
    }
    return described | {
        "writes": takes_writes(described, masters),
        "protected": has_second_copy(described, masters),
        "if_active_died": if_active_died(described, masters),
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
        "message": status.message if current else "its operator has not processed the latest change yet",
        "wanted": wanted.version if wanted else None,
        "version": loaded.version if loaded else None,
        "checksum": loaded.checksum if loaded else None,
        "rows": loaded.rows or None if loaded else None,
        "next_attempt": status.failure.next_attempt if status.failure else None,
    }


def describe_release(release: Release) -> dict[str, Any]:
    applied, run = verdict(release), present_run(release)
    matches = release.status.condition("Matches")
    return {
        "name": release.name,
        "version": release.spec.version,
        "applied_version": release.status.version,
        "state": state_of(release),
        "message": applied.message if applied else "the operators have not seen the latest spec yet",
        "drift": matches.message if applied and matches and matches.status == "False" else None,
        "paused": release.spec.paused,
        "source": run.source if run else release.spec.source,
        "digest": run.digest if run else None,
        "waiting": msgspec.to_builtins(release.status.waiting) if applied else None,
        "failure": msgspec.structs.asdict(run.failure) if run and run.failure else None,
        "conditions": msgspec.to_builtins(release.status.conditions),
        "clusters": [
            {
                **msgspec.structs.asdict(cluster),
                "nodes": [msgspec.structs.asdict(each) for each in cluster.nodes],
                "charts": [msgspec.structs.asdict(each) for each in cluster.charts],
            }
            for cluster in (run.clusters if run else ())
        ],
    }


def _durability(subdomain: Subdomain) -> str:
    wanted, record = subdomain.spec.durability, subdomain.status.record
    lifted = wanted == "async" and record and (record.durability, record.barrier) == ("available", "off")
    return wanted if lifted or record is None else record.durability
