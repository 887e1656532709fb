"""Wires the launch queue."""

from underway.clusters.placement.impl.offer_collector import OfferCollector
from underway.clusters.placement.impl.queue import Queue
from underway.clusters.placement.interface import LaunchQueue, Market
from underway.core import Clock


def new_launch_queue(market: Market, clock: Clock) -> LaunchQueue:
    return Queue(OfferCollector(market), clock)
