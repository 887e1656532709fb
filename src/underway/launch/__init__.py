"""The launch queue: finds each new engine its cluster, and narrows its nodes."""

from underway.launch.entries import Decline, FunnelRow, QueueEntry
from underway.launch.forecast import Forecast
from underway.launch.interface import Advice, Demand, Launches, LaunchQueue, Market, Placed
from underway.launch.module import new_launch_queue
from underway.launch.offers import make_offer

__all__ = [
    "Advice",
    "Decline",
    "Demand",
    "Forecast",
    "FunnelRow",
    "LaunchQueue",
    "Launches",
    "Market",
    "Placed",
    "QueueEntry",
    "make_offer",
    "new_launch_queue",
]
