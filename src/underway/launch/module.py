"""Wires the launch queue."""

from underway.core import Clock
from underway.launch.impl.offer_collector import OfferCollector
from underway.launch.impl.queue import Queue
from underway.launch.interface import LaunchQueue, Market


def new_launch_queue(market: Market, clock: Clock) -> LaunchQueue:
    return Queue(OfferCollector(market), clock)
