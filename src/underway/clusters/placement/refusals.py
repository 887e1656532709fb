"""This module explains why an engine has no place, in a sentence and in detail."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from underway.clusters.placement.catalogue import Catalogue, Nodes
from underway.clusters.placement.interface import Decline, FunnelRow

MAX_DECLINES = 40
MAX_NAMED_NODES = 5
_PLURALS = {"fails": "fail", "is": "are", "has": "have"}


@dataclass(frozen=True)
class Filter:
    """A filter is one rule, with the nodes that pass it."""

    reason: str
    """This says what is wrong with a node that does not pass, such as "is cordoned"."""
    passing: Nodes


@dataclass(frozen=True)
class Absence:
    """An absence says why a cluster has no part in a round."""

    brief: str
    detail: str
    """The detail may change from one round to the next, and so stays out of a status."""


@dataclass(frozen=True)
class Refusal:
    sentence: str
    funnel: tuple[FunnelRow, ...] = ()
    declines: tuple[Decline, ...] = ()
    decline_count: int = 0


def no_node(
    engine: str, filters: Sequence[Filter], catalogue: Catalogue, absent: Mapping[str, Absence]
) -> Refusal:
    funnel, declines = [], _absent(absent)
    count, left = len(declines), catalogue.everything
    for rule in filters:
        declined = left & ~rule.passing
        funnel.append(
            FunnelRow(reason=rule.reason, processed=left.bit_count(), declined=declined.bit_count())
        )
        left ^= declined
        for cluster, nodes in catalogue.clusters.items():
            if here := declined & nodes:
                count += 1
                if count <= MAX_DECLINES:
                    named = catalogue.names(here, MAX_NAMED_NODES)
                    declines.append(
                        Decline(cluster=cluster, reason=rule.reason, nodes=named, node_count=here.bit_count())
                    )
    causes = [", ".join(_counted(row) for row in funnel if row.declined) or "none is offered"]
    causes += (f"cluster {cluster} {absence.brief}" for cluster, absence in sorted(absent.items()))
    return Refusal(f"no node takes {engine}: {'; '.join(causes)}", tuple(funnel), tuple(declines), count)


def volume_out_of_reach(engine: str, holders: Mapping[str, Absence]) -> Refusal:
    cluster = min(holders)
    sentence = f"{engine} stays with its volume in cluster {cluster}, which {holders[cluster].brief}"
    return Refusal(sentence, (), tuple(_absent(holders)), len(holders))


def _absent(absent: Mapping[str, Absence]) -> list[Decline]:
    return [
        Decline(cluster=name, reason=f"{each.brief}: {each.detail}") for name, each in sorted(absent.items())
    ]


def _counted(row: FunnelRow) -> str:
    verb, _, rest = row.reason.partition(" ")
    return f"{row.declined} {verb if row.declined == 1 else _PLURALS[verb]} {rest}"
