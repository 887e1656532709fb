"""Helm's hook Jobs run this module, with `prepare IMAGE`, `remove TOPOLOGY` or `alone RELEASE`."""

import asyncio
import logging
import os
import sys
import time

from underway.clusters.membership import NotEnrolled, enrol, provide_hub_identity
from underway.core import Backoff, LoopClock, Refused, Unavailable, leave_last_words, run_process
from underway.core.kube import Forbidden, Kube, Unreachable, connect
from underway.install import HookJob, abort_releases, prepare, remove_agent, remove_topology, runs_operators

_FINAL_EXIT_CODE = 65
_START_S = 20


async def _provide_identity(kube: Kube) -> None:
    if member := os.environ.get("MEMBER"):
        await enrol(kube, member, os.environ["HUB"])
    else:
        await provide_hub_identity(kube, LoopClock().date())


async def _act(job: HookJob, action: str, subject: str) -> None:
    kube = job.kube
    if action == "prepare":
        await prepare(
            kube, subject, os.environ.get("PULL_SECRETS", "").split(), lambda: _provide_identity(kube)
        )
    elif action == "alone":
        if await runs_operators(kube):
            leave_last_words("hook", f"{subject} runs a topology, which routes.alone would replace")
            sys.exit(_FINAL_EXIT_CODE)
    elif await job.started_as_hook():
        await abort_releases(kube)
        await remove_topology(kube, subject)
        await remove_agent(kube)
    else:
        logging.getLogger("hook").info("this is no uninstall, since the hooks were applied with all the rest")
    await job.finish()


async def _act_patiently(job: HookJob, action: str, subject: str) -> None:
    """Try again for a moment, since the hook's rights or a mesh's proxy may be too new to work.

    The Job would try again too, but not while a sidecar keeps its pod running.
    """
    backoff, until = Backoff(first_s=0.2, cap_s=2), time.monotonic() + _START_S
    while time.monotonic() < until:
        try:
            return await _act(job, action, subject)
        except (Forbidden, Unreachable) as error:
            logging.getLogger("hook").warning("%s", error)
            await asyncio.sleep(backoff.next_s())
    return await _act(job, action, subject)


async def main() -> None:
    try:
        async with connect(LoopClock()) as cluster:
            await _act_patiently(HookJob(cluster.kube, os.environ["POD_NAME"]), *sys.argv[1:])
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
