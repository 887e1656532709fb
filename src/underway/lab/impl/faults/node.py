"""This module injects faults into a node."""

from pathlib import Path

from underway.lab.impl.disks import Disks
from underway.lab.impl.faults.cut import Cut
from underway.lab.impl.machine import Machine
from underway.lab.impl.network import Namespace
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
