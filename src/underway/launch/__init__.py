"""The launch queue: finds each new engine its cluster, and narrows its nodes."""

from underway.launch.entries import Decline, FunnelRow, QueueEntry
from underway.launch.forecast import Forecast
from underway.launch.interface import Advice, Demand, Launches, LaunchQueue, Market, Placed
from underway.launch.module import new_launch_queue
from underway.launch.offers import make_offer
from underway.launch.placed import ClusterNodes, applied, broken, values_of

__all__ = [
    "Advice",
    "ClusterNodes",
    "Decline",
    "Demand",
    "Forecast",
    "FunnelRow",
    "LaunchQueue",
    "Launches",
    "Market",
    "Placed",
    "QueueEntry",
    "applied",
    "broken",
    "make_offer",
    "new_launch_queue",
    "values_of",
]
