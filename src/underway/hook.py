"""The process of Helm's hook Jobs: `prepare IMAGE` or `remove TOPOLOGY`."""

import asyncio
import sys

from underway.core import LoopClock, Refused, Unavailable, run_process
from underway.install import prepare, remove_topology
from underway.kube import connect


async def main() -> None:
    action, subject = sys.argv[1:]
    try:
        async with connect(LoopClock()) as cluster:
            if action == "prepare":
                await prepare(cluster.kube, subject)
            else:
                await remove_topology(cluster.kube, subject)
    except (Unavailable, Refused) as error:
        sys.exit(str(error))
    except asyncio.CancelledError:
        # Helm must not take a hook that was stopped for one that succeeded.
        sys.exit("stopped before the end")


if __name__ == "__main__":
    run_process(main)
