"""This module wires up the launch queue."""

from underway.clusters.placement.impl.offer_collector import OfferCollector
from underway.clusters.placement.impl.queue import Queue
from underway.clusters.placement.interface import LaunchQueue, OfferSource
from underway.core import Clock


def new_launch_queue(offer_source: OfferSource, clock: Clock) -> LaunchQueue:
    return Queue(OfferCollector(offer_source), clock)
