"""This module starts the executors' process."""

import os

from underway.api import names
from underway.core import LoopClock, run_process
from underway.core.kube import connect
from underway.core.web import Replica, probes, serving
from underway.executors.module import HOME, ExecutorsModule, Images
from underway.releases.controllers import EXECUTORS


async def main() -> None:
    replica, clock = Replica.from_environment(), LoopClock()
    images = Images(os.environ["IMAGE"], os.environ["IMAGE_PULL_POLICY"], os.environ["HELM_IMAGE"])
    async with connect(clock) as own, connect(clock, namespace=HOME) as home:
        election = own.election(EXECUTORS, replica.identity)
        home.metrics.introduce("executors", election.leading)
        async with serving(probes(home.metrics), replica.every_address, names.HTTP_PORT):
            await election.run(ExecutorsModule(home, images).lead)


if __name__ == "__main__":
    run_process(main)
