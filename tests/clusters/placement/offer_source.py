"""Clusters that offer what a test says, and a running queue on them."""

import asyncio
import contextlib

import msgspec

from underway.api import HOSTNAME_LABEL, SubdomainSettings
from underway.clusters.link.messages import NodeOffer, Offer
from underway.clusters.placement import Demand, Placed, new_launch_queue
from underway.core import LoopClock

ZONE = "topology.kubernetes.io/zone"
GI = 2**30


def node(name, cpu=4, memory=8 * GI, pods=110, zone=None, closed="", taints=(), **labels):
    labels |= {HOSTNAME_LABEL: name} | ({ZONE: zone} if zone else {})
    free = {"cpu": cpu, "memory": memory} | ({} if pods is None else {"pods": pods})
    return NodeOffer(name=name, labels=labels, free=free, closed=closed, taints=taints)


def settings(*constraints, **fields):
    given = {"driver": "valkey", "image": "valkey:9", "constraints": constraints} | fields
    return msgspec.convert(given, SubdomainSettings)


def asking(**requests):
    return {"requests": requests}


def demand(wanted, *places, name="s1", held_back=False):
    """Each place is "cluster/node", or "cluster" where the node is not known."""
    placed = tuple(
        Placed(f"{name}-e{number}", place.partition("/")[0], place.partition("/")[2] or None)
        for number, place in enumerate(places, 1)
    )
    short = len(placed) < wanted.engines and not held_back
    return Demand(settings=wanted, placed=placed, next=f"{name}-e{len(placed) + 1}" if short else None)


class Clusters:
    def __init__(self, **nodes):
        self.nodes = nodes
        self.volumes = {}
        self.closed = {}
        self.delays_s = {}
        self.errors = {}
        self.asked = []
        self.unplaced = {}
        self.held = {}

    def clusters(self):
        return {name: self.closed.get(name, "") for name in self.nodes}

    async def offer(self, cluster, unplaced):
        self.unplaced[cluster] = unplaced
        self.asked.append((asyncio.get_running_loop().time(), cluster))
        offer = Offer(
            nodes=tuple(self.nodes[cluster]),
            volumes=self.volumes.get(cluster, ()),
            held=self.held.get(cluster, {}),
        )
        await asyncio.sleep(self.delays_s.get(cluster, 0))
        if cluster in self.errors:
            raise self.errors[cluster]
        return offer


@contextlib.asynccontextmanager
async def running(clusters, clock=None):
    queue = new_launch_queue(clusters, clock or LoopClock())
    async with asyncio.TaskGroup() as tasks:
        task = tasks.create_task(queue.run())
        yield queue
        task.cancel()


async def advice(queue, wanted, name="s1"):
    """The first that says anything."""
    async with asyncio.timeout(600), contextlib.aclosing(queue.changes()) as changes:
        while not ((said := queue.want(name, wanted)).home or said.refusal or said.surplus):
            await anext(changes)
    return said


async def home(queue, wanted, name="s1"):
    async with asyncio.timeout(600), contextlib.aclosing(queue.changes()) as changes:
        while not (found := queue.want(name, wanted).home):
            await anext(changes)
    return found


async def first_advice(clusters, wanted):
    async with running(clusters) as queue:
        return await advice(queue, wanted)


def allows(rules, labels):
    """As the scheduler reads node affinity."""
    return all(
        rule.key in labels
        if rule.operator == "Exists"
        else (labels.get(rule.key) in rule.values) == (rule.operator == "In")
        for rule in rules
    )
