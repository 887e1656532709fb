"""This module works out how the sub-domains affect a node's upgrade."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from underway.api import Record
from underway.clusters.link import Heard


@dataclass(frozen=True, kw_only=True)
class Tenant:
    """A tenant is one sub-domain, as a release sees it."""

    name: str
    record: Record | None
    unready: str | None
    """This says why the sub-domain is not Ready."""
    has_writer: bool
    engines: Mapping[str, Heard]
    takes_spare: bool = False
    reserved: bool = False
    """It has been told that a Release will stop its engines."""

    @property
    def spare(self) -> str | None:
        return self.record.spare.engine if self.record and self.record.spare else None

    @property
    def nodes_of_pair(self) -> set[tuple[str, str]]:
        """These are the nodes of the engines but for the spare, each with its cluster."""
        own = (heard for engine, heard in self.engines.items() if engine != self.spare)
        return {
            (each.cluster, node) for each in own for node in (each.report.node, *each.report.nodes) if node
        }

    def on(self, cluster: str, node: str) -> list[str]:
        return [
            engine
            for engine, heard in sorted(self.engines.items())
            if heard.cluster == cluster and (node == heard.report.node or node in heard.report.nodes)
        ]


def actives_on(tenants: Sequence[Tenant], cluster: str, node: str) -> int:
    return sum(1 for each in tenants if each.record and each.record.active.engine in each.on(cluster, node))


def actives_in(tenants: Sequence[Tenant], cluster: str) -> int:
    records = (each.record for each in tenants if each.record)
    return sum(record.cluster_of(record.active.engine) == cluster for record in records)


def why_not_ready(tenants: Sequence[Tenant]) -> str | None:
    for each in tenants:
        if each.unready:
            return f"{each.name}: {each.unready}"
        # The record is ahead of the conditions.
        if each.record and (permit := each.record.permit) and permit.stage != "Offered":
            return f"{each.name}: {permit.engine} is being stopped or restarted"
    return None


def why_shared(tenants: Sequence[Tenant], cluster: str, node: str) -> str | None:
    """Object if the node has two engines of one sub-domain.

    A sub-domain has one permit, so it cannot give up two engines at once. It removes a spare that is in
    the way.
    """
    for each in tenants:
        if len(engines := [engine for engine in each.on(cluster, node) if engine != each.spare]) > 1:
            remedy = f"give {each.name} a node for each engine, or fewer engines"
            return f"{' and '.join(engines)} share {node} in {cluster}; {remedy}"
    return None


def why_needed(tenants: Sequence[Tenant], cluster: str, node: str) -> str | None:
    """Return why the node may not go down yet.

    The node may take the masters, an agent or an API server with it, so no record may be in the middle of a
    change.
    """
    for each in tenants:
        if (record := each.record) is None:
            continue
        permit = record.permit
        if unheard := next((name for name in record.members if name not in each.engines), None):
            return f"there is no recent report on {unheard}"
        here = each.on(cluster, node)
        for engine in here:
            granted = permit is not None and (permit.engine, permit.stage) == (engine, "Granted")
            if not (granted and each.engines[engine].report.marked):
                why = f": {each.unready}" if each.unready else ""
                return f"{engine} is waiting for its turn to stop{why}"
        requested = permit is not None and permit.stage == "Requested"
        if record.phase not in ("Serving", "Stopped") or record.handover or requested:
            return f"{each.name} is changing its active or its partner"
        # Under strict durability, a pair is without a writer by its own choice.
        if record.phase == "Serving" and not each.has_writer and not (here and record.durability == "strict"):
            return f"{each.name} has no writer"
    return None
