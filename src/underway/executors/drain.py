"""This program cordons or drains a node, as the first container of a Plan's Job."""

import argparse
import asyncio
import sys

from underway.core import LoopClock, Refused, run_process
from underway.core.kube import connect
from underway.executors.impl.eviction import Rules, cordon, drain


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
