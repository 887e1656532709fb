"""This module describes a Release for the status report."""

from typing import Any

import msgspec

from underway.api import Release
from underway.cli.releases import present_run, state_of, verdict


def describe(release: Release) -> dict[str, Any]:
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
