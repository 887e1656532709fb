"""This module injects faults into a cluster's nodes, its control plane, and its links to other clusters."""

from pathlib import Path

from underway.lab.impl.control_plane import ControlPlane
from underway.lab.impl.disks import Disks
from underway.lab.impl.faults.cut import Cut
from underway.lab.impl.faults.roster import Roster
from underway.lab.impl.layout import API_PORT, Cluster
from underway.lab.impl.machine import Machine
from underway.lab.impl.network import BRIDGE, LINKS, Namespace
from underway.lab.impl.programs import Programs
from underway.lab.impl.shell import wait_until


class NodeFaults:
    def __init__(self, machine: Machine, nft: Path) -> None:
        self._machine = machine
        self._name = machine.node.name
        self._cgroup = machine.init.cgroup
        self._cut = Cut(nft, Namespace.of(machine.cluster), "bridge", self._name)

    def kill(self) -> None:
        # Frozen, no process sees another end. Cut off, the kernel cannot close their connections.
        self.freeze()
        self.cut()
        Disks(self._machine.node.folder).cut_power()
        self._cgroup.kill()

    def freeze(self) -> None:
        self._cgroup.freeze()

    def cut(self) -> None:
        # Without answers to ARP, the neighbours would soon report the node as unreachable.
        self._cut.make(
            arriving=f'iifname "{self._name}" ether type != arp',
            leaving=f'oifname "{self._name}" ether type != arp',
        )

    def heal(self) -> None:
        if self._machine.init.pid is None:
            self._cgroup.kill()  # whatever an interrupted power-off has left
            self._machine.boot()
        self._cgroup.thaw()
        wait_until(self._machine.runtime_is_up, f"{self._name} to boot")
        self._cut.lift()


class ControlPlaneFaults:
    def __init__(self, cluster: Cluster, programs: Programs) -> None:
        self._cluster = cluster
        self._control_plane = ControlPlane(cluster, programs)
        self._roster = Roster(cluster)
        self._cut = Cut(programs.path("nft"), Namespace.of(cluster), "inet", cluster.api_name)

    def kill(self) -> None:
        self.freeze()  # so that no process sees another end
        self._control_plane.cgroup.kill()

    def freeze(self) -> None:
        self._roster.keep()
        self._control_plane.cgroup.freeze()

    def cut(self) -> None:
        gateway = self._cluster.gateway
        self._cut.make(
            arriving=f'iifname "{BRIDGE}" ip daddr {gateway} tcp dport {API_PORT}',
            leaving=f'oifname "{BRIDGE}" ip saddr {gateway} tcp sport {API_PORT}',
        )

    def heal(self) -> None:
        control_plane = self._control_plane
        self._cut.lift()
        if control_plane.is_whole():
            control_plane.cgroup.thaw()
            control_plane.await_api()
        else:
            control_plane.cgroup.kill()  # whatever an interrupted kill or heal has left
            control_plane.start_api()
            control_plane.await_api()
            control_plane.start_controllers()
        self._roster.discard()


class ClusterFaults(ControlPlaneFaults):
    """These are the control plane's faults, except that a cut separates the cluster from the others."""

    def __init__(self, cluster: Cluster, programs: Programs) -> None:
        super().__init__(cluster, programs)
        self._links = Cut(programs.path("nft"), Namespace.of(cluster), "inet", cluster.name)

    def cut(self) -> None:
        not_the_administrator = f"tcp dport != {API_PORT} tcp sport != {API_PORT}"
        self._links.make(
            arriving=f"iifname {LINKS} {not_the_administrator}",
            leaving=f"oifname {LINKS} {not_the_administrator}",
        )

    def heal(self) -> None:
        self._links.lift()
        super().heal()
