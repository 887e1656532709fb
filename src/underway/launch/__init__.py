"""The launch queue: finds each new engine its cluster, and narrows its nodes."""

from underway.launch.interface import Advice, Demand, LaunchQueue, Market, Placed

__all__ = ["Advice", "Demand", "LaunchQueue", "Market", "Placed"]
