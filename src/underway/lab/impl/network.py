"""This module builds the lab's network, and links its clusters.

A cluster has a gateway namespace with a bridge, and a namespace for each node. No namespace has a name or a
link to the machine's own. Each lasts as long as a process that holds it.
"""

import ctypes
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.daemon import Daemon
from underway.lab.impl.layout import EXPOSED_RANGE, SERVICE_RANGE, Cluster, Node
from underway.lab.impl.programs import Programs
from underway.lab.impl.shell import Argv, run, wait_until

BRIDGE = "bridge0"
_CLONE_NEWNET = 0x40000000
_OWN_NAMESPACE = Path("/proc/thread-self/ns/net")

# Each of these belongs to one network namespace.
_SETTINGS = {
    "ipv4/ip_forward": "1",
    "ipv4/conf/all/send_redirects": "0",
    "ipv4/conf/default/send_redirects": "0",
    # Otherwise a late segment escapes address translation, and the answer to it resets the connection.
    "netfilter/nf_conntrack_tcp_be_liberal": "1",
    # A client that reconnects thousands of times a second must run out of neither entries nor ports.
    "netfilter/nf_conntrack_tcp_timeout_time_wait": "5",
    "ipv4/tcp_tw_reuse": "1",
    # Traffic between nodes crosses the bridge without meeting the gateway's Service rules.
    "bridge/bridge-nf-call-iptables": "0",
}

LINKS = '"to-*"'
"""This pattern matches a gateway's links in an nftables rule."""

_LINK_RULES = f"""\
add table ip links
add chain ip links across {{ type filter hook forward priority 0; }}
add rule ip links across oifname {LINKS} ct state new ip daddr != {EXPOSED_RANGE} drop
add chain ip links leaving {{ type nat hook postrouting priority 100; }}
add rule ip links leaving oifname {LINKS} masquerade
"""


@dataclass(frozen=True)
class Namespace:
    holder: Daemon

    @classmethod
    def of(cls, owner: Cluster | Node) -> "Namespace":
        return cls(Daemon("network", owner.folder, owner.cgroup.child("network")))

    def create(self) -> None:
        self.holder.start(["unshare", "--net", "sleep", "infinity"])
        # Until the holder has left our namespace, a change meant for its own would hit the machine's.
        wait_until(self._is_separate, "a new network namespace")

    def entering(self) -> list[str]:
        """Return the words to put before an argv so that it runs in this namespace."""
        return ["nsenter", f"--net={self._path()}", "--"]

    def run(self, argv: Argv, purpose: str) -> None:
        run([*self.entering(), *argv], purpose)

    def run_ip(self, ip: Path, purpose: str, *commands: str) -> None:
        for command in commands:
            self.run([ip, *command.split()], purpose)

    def entered(self) -> AbstractContextManager[None]:
        return entered(self._path())

    def _path(self) -> Path:
        return Path(f"/proc/{self.holder.require()}/ns/net")

    def _is_separate(self) -> bool:
        try:
            return not self._path().samefile(_OWN_NAMESPACE)
        except FileNotFoundError:
            return False  # the holder has just ended, and the next try says why


@contextmanager
def entered(namespace: Path) -> Iterator[None]:
    with _OWN_NAMESPACE.open() as previous, namespace.open() as target:
        _set_namespace(target.fileno())
        try:
            yield
        finally:
            _set_namespace(previous.fileno())


def build_network(cluster: Cluster, ip: Path) -> None:
    gateway = Namespace.of(cluster)
    gateway.create()
    commands = [
        f"link add {BRIDGE} type bridge",
        # A bridge otherwise changes its hardware address as ports come and go.
        f"link set {BRIDGE} address 02:00:00:00:00:01 up",
        f"address add {cluster.gateway}/24 dev {BRIDGE}",
        # These routes only let a connection begin. kube-proxy then gives it a pod's address.
        f"route add {SERVICE_RANGE} dev {BRIDGE}",
        f"route add {cluster.exposed_prefix}.0/24 dev {BRIDGE}",
    ]
    for node in cluster.nodes:
        namespace = Namespace.of(node)
        namespace.create()
        commands += [
            f"link add {node.name} type veth peer name eth0 netns {namespace.holder.require()}",
            f"link set {node.name} master {BRIDGE} up",
            _route_to_pods(node),
        ]
    _configure(gateway, ip, commands)
    for node in cluster.nodes:
        commands = [
            "link set eth0 up",
            f"address add {node.address}/24 dev eth0",
            f"route add default via {cluster.gateway}",
            # Packets for a pod that has gone would circle between the node and the gateway.
            f"route add blackhole {node.pod_range}",
            *(_route_to_pods(other) for other in cluster.nodes if other != node),
        ]
        _configure(Namespace.of(node), ip, commands)


def link_clusters(clusters: Sequence[Cluster], programs: Programs) -> None:
    """Link the clusters. Pods can cross a link only to a Service of type LoadBalancer."""
    ip, purpose = programs.path("ip"), "link the clusters"
    for one, other in combinations(clusters, 2):
        peer = f"peer name to-{one.name} netns {Namespace.of(other).holder.require()}"
        Namespace.of(one).run_ip(ip, purpose, f"link add to-{other.name} type veth {peer}")
        for here, there in ((one, other), (other, one)):
            link, near, far = f"to-{there.name}", _link_end(here, there), _link_end(there, here)
            Namespace.of(here).run_ip(
                ip,
                purpose,
                f"address add {near} peer {far} dev {link}",
                f"link set {link} up",
                f"route add {there.exposed_prefix}.0/24 via {far} dev {link} onlink",
                # This route is for `lab exec`, whose commands may name any cluster's context.
                f"route add {there.gateway} via {far} dev {link} onlink",
            )
    for cluster in clusters if len(clusters) > 1 else ():
        Namespace.of(cluster).run([programs.path("nft"), _LINK_RULES], purpose)


def _link_end(here: Cluster, there: Cluster) -> str:
    return f"10.79.{here.number}.{there.number}"


def _route_to_pods(node: Node) -> str:
    return f"route add {node.pod_range} via {node.address}"


def _configure(namespace: Namespace, ip: Path, commands: list[str]) -> None:
    batch = namespace.holder.folder / "network.ip"
    batch.write_text("\n".join(["link set lo up", *commands, ""]))
    namespace.run([ip, "-batch", batch], "set up the lab's network")
    with namespace.entered():
        for name, value in _SETTINGS.items():
            setting = Path("/proc/sys/net", name)
            if setting.exists():  # some come with a kernel module
                setting.write_text(value)


def _set_namespace(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, _CLONE_NEWNET) != 0:
        raise LabError(f"Could not enter the lab's network: {os.strerror(ctypes.get_errno())}.")
