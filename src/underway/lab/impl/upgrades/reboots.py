"""This module reboots a node that asks for it. The first node takes the control plane down with it."""

import logging
import time
from contextlib import ExitStack

from underway.lab.errors import LabError
from underway.lab.impl.cache import Cache
from underway.lab.impl.control_plane import ControlPlane
from underway.lab.impl.faults.dispatch import turn_at
from underway.lab.impl.faults.roster import Roster
from underway.lab.impl.machine import Machine
from underway.lab.impl.programs import Programs
from underway.lab.impl.upgrades.node_files import REBOOT_NOTE

_POLL_SECONDS = 0.1
log = logging.getLogger(__name__)


def serve(machine: Machine, cache: Cache) -> None:
    while True:
        time.sleep(_POLL_SECONDS)
        if not _asks_for_reboot(machine):
            continue
        started = time.monotonic()
        try:
            _reboot(machine, cache)
            log.info("Rebooted %s in %.1f s", machine.node.name, time.monotonic() - started)
        except LabError as error:
            log.error("Could not reboot %s: %s", machine.node.name, error)


def _asks_for_reboot(machine: Machine) -> bool:
    try:
        root = machine.root()
        return root is not None and (root / REBOOT_NOTE).exists()
    except OSError:  # the node is being powered off
        return False


def _reboot(machine: Machine, cache: Cache) -> None:
    cluster = machine.cluster
    carries_control_plane = machine.node == cluster.nodes[0]
    # Faults take turns with the reboot, and one that came first may have powered the node off.
    subjects = [machine.node.name, *([cluster.name, cluster.api_name] if carries_control_plane else [])]
    with ExitStack() as locks:
        for name in subjects:
            locks.enter_context(turn_at(cache, name))
        if not _asks_for_reboot(machine):
            return
        machine.init.cgroup.freeze()  # so that no process sees another end
        if carries_control_plane:
            _restart_with_control_plane(machine, ControlPlane(cluster, Programs(cache)))
        else:
            machine.init.cgroup.kill()
            machine.boot()


def _restart_with_control_plane(machine: Machine, control_plane: ControlPlane) -> None:
    control_plane.cgroup.freeze()
    control_plane.cgroup.kill()
    machine.init.cgroup.kill()
    machine.leave_cluster()
    try:
        control_plane.start_api()
        machine.boot()
        control_plane.await_api()
    finally:
        machine.join_cluster()
    control_plane.start_controllers()
    control_plane.restart_proxy()
    Roster(machine.cluster).discard()
