"""The launch queue finds each new engine its cluster, and narrows down its nodes."""

from underway.clusters.placement.entries import Decline, FunnelRow, QueueEntry
from underway.clusters.placement.forecast import Forecast
from underway.clusters.placement.interface import Advice, Demand, Launches, LaunchQueue, OfferSource, Placed
from underway.clusters.placement.module import new_launch_queue
from underway.clusters.placement.offers import make_offer
from underway.clusters.placement.placed import ClusterNodes, applied, broken, values_of

__all__ = [
    "Advice",
    "ClusterNodes",
    "Decline",
    "Demand",
    "Forecast",
    "FunnelRow",
    "LaunchQueue",
    "Launches",
    "OfferSource",
    "Placed",
    "QueueEntry",
    "applied",
    "broken",
    "make_offer",
    "new_launch_queue",
    "values_of",
]
