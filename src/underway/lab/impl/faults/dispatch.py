"""This module finds what a name stands for, and injects the fault there."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Literal, get_args

from underway.lab.errors import LabError
from underway.lab.impl.cache import Cache
from underway.lab.impl.faults.cluster import ClusterFaults, ControlPlaneFaults, NodeFaults
from underway.lab.impl.faults.engine import EngineFaults, faulted_engines
from underway.lab.impl.faults.roster import Engine, Roster
from underway.lab.impl.layout import Cluster
from underway.lab.impl.machine import Machine
from underway.lab.impl.programs import Programs

FaultKind = Literal["kill", "freeze", "cut", "heal"]
_Target = ControlPlaneFaults | NodeFaults | EngineFaults


def apply_fault(
    programs: Programs, kind: FaultKind, name: str, namespace: str | None, clusters: Sequence[Cluster]
) -> None:
    if kind not in get_args(FaultKind):
        raise LabError(f"There is no fault {kind!r}. There are {', '.join(get_args(FaultKind))}.")
    targets = _targets(programs, kind, name, namespace, clusters)
    # Two heals at once must not boot a node twice.
    with turn_at(programs.cache, name):
        for each in targets:
            {"kill": each.kill, "freeze": each.freeze, "cut": each.cut, "heal": each.heal}[kind]()


def _targets(
    programs: Programs, kind: FaultKind, name: str, namespace: str | None, clusters: Sequence[Cluster]
) -> Sequence[_Target]:
    nft = programs.path("nft")
    for cluster in clusters:
        if cluster.name == name:
            return [ClusterFaults(cluster, programs)]
        if cluster.api_name == name:
            return [ControlPlaneFaults(cluster, programs)]
        for node in cluster.nodes:
            if node.name == name:
                return [NodeFaults(Machine(cluster, node), nft)]

    def engines(of: Callable[[Cluster], list[Engine]]) -> list[EngineFaults]:
        found = (EngineFaults(cluster, engine, nft) for cluster in clusters for engine in of(cluster))
        return [each for each in found if namespace in (None, each.engine.namespace)]

    if kind == "heal" and (noted := _named(name, engines(faulted_engines))):
        return noted
    present = engines(lambda cluster: Roster(cluster).engines())
    if named := _named(name, present):
        return named
    known = [
        *(cluster.name for cluster in clusters),
        *(node.name for cluster in clusters for node in cluster.nodes),
        *sorted({each.engine.name for each in present}),
    ]
    scope = f" With the namespace {namespace!r}, it" if namespace else " It"
    raise LabError(f"The lab has no cluster, node or engine {name!r}.{scope} has {', '.join(known)}.")


def turn_at(cache: Cache, subject: str) -> AbstractContextManager[None]:
    """Make the faults and reboots of one subject take turns, across processes."""
    return cache.locked(f"fault-{subject}", timeout=180)


def _named(name: str, engines: list[EngineFaults]) -> list[EngineFaults]:
    """Return the named engine, once for each of its known pods. Refuse a name that fits two engines."""
    named = [each for each in engines if each.engine.name == name]
    places = sorted({f"-n {each.engine.namespace} --cluster {each.cluster.name}" for each in named})
    if len(places) > 1:
        raise LabError(f"More than one engine is called {name}. Choose with {', or '.join(places)}.")
    return named
