"""This module decides which of the routes that ask for a host get it.

Taken from the oldest on, a claim holds unless it conflicts with an older one that holds. So the outcome is a
function of the claims present, whatever order they came in. The wildcards of a domain count as one host,
`*.domain`.
"""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from underway.ingress.routes.impl.index import Index
from underway.ingress.routes.impl.names import parent_of
from underway.ingress.routes.impl.rejection import Rejection

_PASSTHROUGH = "passthrough"


class Claim(Struct, frozen=True, order=True, kw_only=True, gc=False):
    """Older claims sort first."""

    created: str
    uid: str
    namespace: str
    name: str
    host: str
    path: str
    termination: str


Ruling = dict[Claim, Rejection | None]
"""A Ruling covers all claims to one host. None means that the claim holds."""


class Claims:
    def __init__(self, shared_hosts: bool) -> None:
        self._shared_hosts = shared_hosts
        self._by_host: Index[Claim] = Index()
        self._hosts_by_parent: Index[str] = Index()
        self._owners: dict[str, str] = {}
        """This maps a domain to the namespace that holds all of it by a wildcard."""
        self._touched: defaultdict[str, list[Claim]] = defaultdict(list)

    def add(self, claim: Claim) -> None:
        self._by_host.add(claim.host, claim)
        self._hosts_by_parent.add(parent_of(claim.host), claim.host)
        self._touched[parent_of(claim.host)].append(claim)

    def remove(self, claim: Claim) -> None:
        self._by_host.remove(claim.host, claim)
        if claim.host not in self._by_host:
            self._hosts_by_parent.remove(parent_of(claim.host), claim.host)
        self._touched[parent_of(claim.host)].append(claim)

    def has_wildcard_over(self, host: str) -> bool:
        return not host.startswith("*") and f"*.{parent_of(host)}" in self._by_host

    def rulings(self) -> Iterator[Ruling]:
        """Yield a ruling for each host whose ruling may have changed since the last call."""
        touched, self._touched = self._touched, defaultdict(list)
        for parent, claims in touched.items():
            for host in self._affected(parent, claims):
                yield self._ruling(host)

    def _affected(self, parent: str, touched: list[Claim]) -> list[str]:
        hosts = dict.fromkeys(each.host for each in touched)
        wildcards = self._by_host[f"*.{parent}"]
        wildcard_touched = f"*.{parent}" in hosts
        # A claim that is younger than every wildcard cannot change who has the domain.
        if wildcard_touched or (wildcards and min(touched) < max(wildcards)):
            before = self._owners.pop(parent, None)
            if owner := self._owner(parent):
                self._owners[parent] = owner
            if wildcard_touched or owner != before:
                return list(self._hosts_by_parent[parent])
        return list(hosts)

    def _owner(self, parent: str) -> str | None:
        """Return the namespace of the first wildcard to come while no other had a host in the domain."""
        wildcards = self._by_host[f"*.{parent}"]
        if self._shared_hosts or not wildcards:
            return None
        firsts = [min(self._by_host[host]) for host in self._hosts_by_parent[parent] if host[0] != "*"]
        namespace = min([*firsts, *wildcards]).namespace
        wildcard = min((each for each in wildcards if each.namespace == namespace), default=None)
        if wildcard is None or any(each < wildcard and each.namespace != namespace for each in firsts):
            return None
        return namespace

    def _ruling(self, host: str) -> Ruling:
        claims = sorted(self._by_host[host])
        domain_owner = self._owners.get(parent_of(host))
        ruling: Ruling = {}
        by_path: dict[str, Claim] = {}
        first_tls: Claim | None = None
        for claim in claims:
            if message := self._foreign(claim, claims[0], domain_owner):
                ruling[claim] = Rejection("HostAlreadyClaimed", message)
            elif rival := by_path.get(claim.path):
                ruling[claim] = _lost(claim, rival, "has the same host and path")
            elif (
                first_tls and claim.termination and _PASSTHROUGH in (claim.termination, first_tls.termination)
            ):
                ruling[claim] = _lost(
                    claim, first_tls, "has TLS on this host, which passthrough cannot share"
                )
            else:
                ruling[claim] = None
                by_path[claim.path] = claim
                first_tls = first_tls or (claim if claim.termination else None)
        return ruling

    def _foreign(self, claim: Claim, oldest: Claim, domain_owner: str | None) -> str | None:
        """Return why another namespace bars the claim, if one does, without naming it or its routes."""
        if self._shared_hosts or claim.namespace == domain_owner:
            return None
        if domain_owner:
            return f"a wildcard route in another namespace holds *.{parent_of(claim.host)}"
        if claim.host.startswith("*"):
            return f"an older route in another namespace holds a host under {claim.host}"
        if claim.namespace != oldest.namespace:
            return f"an older route in another namespace holds {claim.host}"
        return None


def _lost(claim: Claim, rival: Claim, why: str) -> Rejection:
    who = (
        f"the older route {rival.name}" if rival.namespace == claim.namespace else "an older route elsewhere"
    )
    return Rejection("HostAlreadyClaimed", f"{who} {why}")
