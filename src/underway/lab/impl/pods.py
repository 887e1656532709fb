"""This module finds running pods from the nodes' files and cgroups, without asking Kubernetes or the node."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from underway.lab.impl.layout import Node
from underway.lab.impl.machine import Machine

_BUNDLES = "run/containerd/io.containerd.runtime.v2.task/k8s.io"
_CRI = "io.kubernetes.cri"


@dataclass(frozen=True)
class Pod:
    node: Node
    created: float
    sandbox: int
    """This process holds the pod's namespaces."""
    processes: list[int]
    """These are the processes of the pod's containers."""

    @property
    def network(self) -> Path:
        return Path(f"/proc/{self.sandbox}/ns/net")

    def link_on_node(self) -> int:
        """Return the index of the node's end of the pod's link. Unlike an address, no later pod gets it."""
        return int(Path(f"/proc/{self.sandbox}/root/sys/class/net/eth0/iflink").read_text())


def find_pod(machines: Iterable[Machine], namespace: str, name: str) -> Pod | None:
    """Return the newest pod of that name. A pod deleted by force may still run beside its successor."""
    pods = (pod for machine in machines for pod in _pods_on(machine, namespace, name))
    return max(pods, key=lambda pod: pod.created, default=None)


def _pods_on(machine: Machine, namespace: str, name: str) -> Iterator[Pod]:
    created: dict[str, float] = {}
    sandbox_of: dict[str, str] = {}
    for bundle in _bundles(machine):
        with suppress(OSError, ValueError):  # containers come and go meanwhile
            config = bundle / "config.json"
            notes = json.loads(config.read_bytes()).get("annotations", {})
            pod = notes.get(f"{_CRI}.sandbox-namespace"), notes.get(f"{_CRI}.sandbox-name")
            if pod != (namespace, name):
                continue
            if notes[f"{_CRI}.container-type"] == "sandbox":
                created[bundle.name] = config.stat().st_mtime
            else:
                sandbox_of[bundle.name] = notes[f"{_CRI}.sandbox-id"]
    if not created:
        return
    # A container's cgroup is named after its id.
    members = machine.init.cgroup.members()
    for sandbox, moment in created.items():
        if holders := members.get(sandbox):
            containers = [container for container, owner in sandbox_of.items() if owner == sandbox]
            processes = [pid for container in containers for pid in members.get(container, ())]
            yield Pod(machine.node, moment, holders[0], processes)


def _bundles(machine: Machine) -> list[Path]:
    with suppress(OSError):  # the node has no container yet, or is going down
        if root := machine.root():
            return list((root / _BUNDLES).iterdir())
    return []
