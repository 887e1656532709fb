"""The launch queue finds each new engine its cluster, and narrows down its nodes."""

from underway.clusters.placement.forecast import Forecast
from underway.clusters.placement.impl.queue import new_launch_queue
from underway.clusters.placement.interface import (
    Advice,
    Decline,
    Demand,
    Launches,
    LaunchQueue,
    OfferSource,
    Placed,
    QueueEntry,
    Replacement,
)
from underway.clusters.placement.offers import PLACEHOLDER_LABEL, make_offer
from underway.clusters.placement.placed import ClusterNodes, applied, broken, values_of

__all__ = [
    "PLACEHOLDER_LABEL",
    "Advice",
    "ClusterNodes",
    "Decline",
    "Demand",
    "Forecast",
    "LaunchQueue",
    "Launches",
    "OfferSource",
    "Placed",
    "QueueEntry",
    "Replacement",
    "applied",
    "broken",
    "make_offer",
    "new_launch_queue",
    "values_of",
]
