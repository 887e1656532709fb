"""The Releases in `underway status`."""

from collections.abc import Iterator
from typing import Any

import msgspec

from underway.api import Release
from underway.cli.releases import ENDED, present_run, state_of, verdict, visible_releases
from underway.cli.text import table, waiting_lines
from underway.kube import Kube

_NODES_SHOWN = 30
_LOG_LINES = 20
_URGENCY = ("Failed", "InProgress", "Pending", "Succeeded", "Skipped")


async def gather_releases(kube: Kube) -> list[dict[str, Any]]:
    return [describe(each) for each in await visible_releases(kube)]


def describe(release: Release) -> dict[str, Any]:
    applied, run = verdict(release), present_run(release)
    return {
        "name": release.name,
        "version": release.spec.version,
        "applied_version": release.status.version,
        "state": state_of(release),
        "message": applied.message if applied else "the operators have not seen the latest spec yet",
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


def release_lines(releases: list[dict[str, Any]]) -> Iterator[str]:
    """They come with the lowest version first."""
    last = max((at for at, each in enumerate(releases) if each["applied_version"]), default=-1)
    for at, each in enumerate(releases):
        if each["state"] not in ENDED:
            yield from ("", *_unfinished(each))
        elif at >= last:
            # One that was aborted since then has left the clusters between two versions.
            yield from ("", _headline(each))


def _headline(release: dict[str, Any]) -> str:
    state = {"InProgress": "in progress"}.get(release["state"], release["state"].lower())
    before = release["applied_version"]
    origin = f"{before} to " if before and before != release["version"] else ""
    why = "" if release["state"] == "Applied" else f": {release['message']}"
    return f"release {release['name']} ({origin}{release['version']}): {state}{why}"


def _unfinished(release: dict[str, Any]) -> Iterator[str]:
    yield _headline(release)
    for cluster in release["clusters"]:
        yield from (f"  {line}" for line in _cluster(cluster))
    if failure := release["failure"]:
        yield f"  ! {failure['subject']} in {failure['cluster']}: {failure['message']}"
        yield from (f"    | {line.expandtabs()}" for line in failure["log"].splitlines()[-_LOG_LINES:])
        yield f"    Go on with `underway retry release/{release['name']}`, or give up with `underway abort`."
    if release["waiting"]:
        yield from waiting_lines(release["waiting"])


def _cluster(cluster: dict[str, Any]) -> Iterator[str]:
    yield f"{cluster['name']}: OS {cluster['os']}, Kubernetes {cluster['kubernetes']}"
    nodes = cluster["nodes"]
    shown = nodes if len(nodes) <= _NODES_SHOWN else sorted(nodes, key=_urgency)[:_NODES_SHOWN]
    yield from table([["NODE", "OS", "KUBERNETES"], *([n["name"], n["os"], n["kubernetes"]] for n in shown)])
    if len(nodes) > len(shown):
        yield f"  and {len(nodes) - len(shown):,} more, which -o json shows"
    charts = ([each["chart"], each["version"], each["state"], each["message"]] for each in cluster["charts"])
    yield from table([["CHART", "VERSION", "STATE", ""], *charts])
    if plans := cluster["foreign_plans"]:
        yield f"  ! Plans that are not Underway's may take nodes down at any time: {', '.join(plans)}"


def _urgency(node: dict[str, Any]) -> int:
    return min(_URGENCY.index(node["os"]), _URGENCY.index(node["kubernetes"]))
