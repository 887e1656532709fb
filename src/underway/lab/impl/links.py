"""This module links the clusters. Pods can cross a link only to a Service of type LoadBalancer."""

from collections.abc import Sequence
from itertools import combinations

from underway.lab.impl.layout import EXPOSED_RANGE, Cluster
from underway.lab.impl.network import Namespace
from underway.lab.impl.programs import Programs
from underway.lab.impl.shell import run

LINKS = '"to-*"'
"""This pattern matches a gateway's links in an nftables rule."""

_RULES = f"""\
add table ip links
add chain ip links across {{ type filter hook forward priority 0; }}
add rule ip links across oifname {LINKS} ct state new ip daddr != {EXPOSED_RANGE} drop
add chain ip links leaving {{ type nat hook postrouting priority 100; }}
add rule ip links leaving oifname {LINKS} masquerade
"""


def link_clusters(clusters: Sequence[Cluster], programs: Programs) -> None:
    def inside(cluster: Cluster, program: str, *arguments: str) -> None:
        run([*Namespace.of(cluster).entering(), programs.path(program), *arguments], "link the clusters")

    for one, other in combinations(clusters, 2):
        far = "peer", "name", f"to-{one.name}", "netns", str(Namespace.of(other).holder.require())
        inside(one, "ip", "link", "add", f"to-{other.name}", "type", "veth", *far)
        for here, there in ((one, other), (other, one)):
            link, near, beyond = f"to-{there.name}", _end(here, there), _end(there, here)
            inside(here, "ip", "address", "add", near, "peer", beyond, "dev", link)
            inside(here, "ip", "link", "set", link, "up")
            # The second route is for `lab exec`, whose commands may name any cluster's context.
            for destination in (f"{there.exposed_prefix}.0/24", there.gateway):
                inside(here, "ip", "route", "add", destination, "via", beyond, "dev", link, "onlink")
    for cluster in clusters if len(clusters) > 1 else ():
        inside(cluster, "nft", _RULES)


def _end(here: Cluster, there: Cluster) -> str:
    return f"10.79.{here.number}.{there.number}"
