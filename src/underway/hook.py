"""Helm's hook Jobs run this module, with `prepare IMAGE`, `remove TOPOLOGY` or `alone RELEASE`."""

import asyncio
import os
import sys

from underway.clusters.membership import NotEnrolled, enrol, provide_hub_identity
from underway.core import LoopClock, Refused, Unavailable, leave_last_words, run_process
from underway.core.kube import Kube, connect
from underway.install import abort_releases, prepare, remove_agent, remove_topology, runs_operators

_FINAL_EXIT_CODE = 65


async def _provide_identity(kube: Kube) -> None:
    if member := os.environ.get("MEMBER"):
        await enrol(kube, member, os.environ["HUB"])
    else:
        await provide_hub_identity(kube, LoopClock().date())


async def main() -> None:
    action, subject = sys.argv[1:]
    try:
        async with connect(LoopClock()) as cluster:
            if action == "prepare":
                await prepare(cluster.kube, subject, lambda: _provide_identity(cluster.kube))
            elif action == "remove":
                await abort_releases(cluster.kube)
                await remove_topology(cluster.kube, subject)
                await remove_agent(cluster.kube)
            elif await runs_operators(cluster.kube):
                leave_last_words("hook", f"{subject} runs a topology, which routes.alone would replace")
                sys.exit(_FINAL_EXIT_CODE)
    except Unavailable as error:
        sys.exit(str(error))
    except Refused as error:
        leave_last_words("hook", str(error))
        # The hook's rights may be too new to be in force, so only this refusal is final.
        sys.exit(_FINAL_EXIT_CODE if isinstance(error, NotEnrolled) else 1)
    except asyncio.CancelledError:
        # Helm must not take a hook that was stopped for one that succeeded.
        sys.exit("stopped before the end")


if __name__ == "__main__":
    run_process(main)
