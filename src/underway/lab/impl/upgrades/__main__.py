"""This process reboots the nodes of an upgradable cluster, and applies its packaged component."""

import logging
import sys
from functools import partial
from pathlib import Path

from underway.lab.impl.api import Api
from underway.lab.impl.cache import Cache
from underway.lab.impl.cgroups import Cgroup
from underway.lab.impl.daemon import start_essential
from underway.lab.impl.layout import lay_out
from underway.lab.impl.machine import Machine
from underway.lab.impl.upgrades import packaged, reboots


def main(cache: Cache, lab_folder: Path, lab_cgroup: Cgroup, number: int, nodes: int) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    cluster = lay_out(lab_folder, lab_cgroup, number, nodes, upgradable=True)[-1]
    for node in cluster.nodes:
        start_essential(partial(reboots.serve, Machine(cluster, node), cache))
    packaged.serve(Api(cluster.gateway, cluster.pki))


if __name__ == "__main__":
    main(Cache(Path(sys.argv[1])), Path(sys.argv[2]), Cgroup(sys.argv[3]), int(sys.argv[4]), int(sys.argv[5]))
