"""This program, the first container of a HelmChart's Job, marks an interrupted run of Helm as failed.

Helm refuses a release that such a run has left pending. The arguments are the release's namespace and name,
and a file to create where an upgrade is to be tried again.
"""

import asyncio
import base64
import gzip
import json
import logging
import sys
from pathlib import Path

from underway.core import LoopClock, Refused, Unavailable, run_process
from underway.core.kube import SECRET, Kube, connect, if_unchanged

_IN_UPGRADE = "pending-upgrade", "superseded"
_UNFINISHED = *_IN_UPGRADE, "pending-install", "pending-rollback", "uninstalling"


async def _mark_failed(kube: Kube, name: str, again: Path) -> None:
    revisions = await kube.list(SECRET, {"owner": "helm", "name": name})
    newest = max(revisions, key=lambda each: int(each.metadata.labels["version"]), default=None)
    if newest is None or (status := newest.metadata.labels["status"]) not in _UNFINISHED:
        return
    logging.getLogger("chart-executor").info("Release %s was left %s; marking it as failed.", name, status)
    if status in _IN_UPGRADE:
        await asyncio.to_thread(again.touch)
    release = json.loads(gzip.decompress(base64.b64decode(newest.data["release"])))
    release["info"] |= {"status": "failed", "description": f"Interrupted while {status}"}
    change = {
        "metadata": {"labels": {"status": "failed"}},
        "data": {"release": base64.b64encode(gzip.compress(json.dumps(release).encode()))},
    }
    await kube.patch(SECRET, newest.name, if_unchanged(newest, change))


async def main() -> None:
    namespace, name, again = sys.argv[1:]
    try:
        async with connect(LoopClock(), namespace=namespace) as cluster:
            await _mark_failed(cluster.kube, name, Path(again))
    except (Refused, Unavailable) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    run_process(main)
