"""The leading masters export these metrics of the sub-domains. They mirror the status, in either layout."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import partial

from underway.api import RoleChange, Subdomain
from underway.api.dataset_status import DatasetStatus
from underway.clusters.link import Agents
from underway.clusters.placement import LaunchQueue
from underway.core.kube import Store
from underway.core.metrics import Metric, Sample
from underway.masters.topology.interface import LiveEngine


def _metric(prefix: str, labels: tuple[str, ...], name: str, meaning: str, *more: str) -> Metric:
    return Metric(f"underway_{prefix}_{name}", meaning, *labels, *more)


_of_subdomain = partial(_metric, "subdomain", ("subdomain",))
_of_engine = partial(_metric, "engine", ("subdomain", "engine"))
_of_dataset = partial(_metric, "dataset", ("subdomain", "dataset"))

_SUBDOMAINS = Metric("underway_subdomains", "How many sub-domains there are")
_LAUNCHES = Metric("underway_launch_queue_engines", "Engines that wait for a place", "subdomain", "state")

_INFO = _of_subdomain("info", "The sub-domain's settings, as labels", "driver", "durability", "layout")
_WANTED = _of_subdomain("engines_wanted", "How many engines the sub-domain's spec asks for")
_WRITABLE = _of_subdomain("writable", "Whether the routers have been told of an active that takes writes")
_PROTECTED = _of_subdomain("protected", "Whether the active has a partner on another node")
_ALONE_SINCE = _of_subdomain("unprotected_timestamp_seconds", "Since when the active is unprotected")
_IN_SYNC = _of_subdomain("standbys_in_sync", "How many standbys keep up with the active")
_READY = _of_subdomain("ready", "Whether the sub-domain matches its spec, and is in sync")
_HEALTHY = _of_subdomain("healthy", "Whether the health checks find nothing wrong")
_PAUSED = _of_subdomain("paused", "Whether a person has paused the sub-domain's rollout")
_SET_ASIDE = _of_subdomain("set_aside", "Whether an engine keeps data aside that the others may lack")
_WAITING = _of_subdomain("waiting", "Present while the sub-domain waits", "reason")
_STALLED = _of_subdomain("stalled", "Present while the sub-domain's wait is past its deadline", "reason")
_DRAIN_BLOCKED = _of_subdomain("drain_blocked", "Present while an engine holds up a drain", "blocker")
_EPOCH = _of_subdomain("epoch", "The epoch, which rises with every change of active")
_CHANGED_AT = _of_subdomain("last_change_timestamp_seconds", "When the active last changed", "kind")
_CHANGE_TOOK = _of_subdomain("last_change_seconds", "Stage durations of the last change", "kind", "stage")

_ENGINE = _of_engine("info", "The engine's role and location, as labels", "role", "cluster_name", "node")
_UP = _of_engine("up", "Whether the engine answers, with its data loaded")
_LAG = _of_engine("lag", "How far the engine is behind the active, in the driver's unit")
_AGE = _of_engine("probe_age_seconds", "Time since the last probe that the masters know of")
_AILMENTS = _of_engine("ailments", "How many warnings the engine's health checker has")

_DATASET = _of_dataset("info", "The dataset's state, and the version in the active", "state", "version")
_LOADED = _of_dataset("loaded", "Whether the active holds the version that is wanted")
_FAILURES = _of_dataset("failures", "How many loads in a row have failed")


def topology_samples(
    subdomains: Store[Subdomain],
    live: Callable[[str], Mapping[str, LiveEngine]],
    agents: Agents,
    launches: LaunchQueue,
) -> Iterator[Sample]:
    yield _SUBDOMAINS.at(subdomains.count())
    for subdomain in subdomains.all():
        yield from _progress(subdomain)
        yield from _service(subdomain)
        yield from _engines(subdomain, live(subdomain.name), agents)
        for change in subdomain.status.history[-1:]:
            yield from _change(subdomain.name, change)
        for dataset in subdomain.status.datasets:
            yield from _dataset(subdomain.name, dataset)
    for entry in launches.entries():
        yield _LAUNCHES.at(entry.count, entry.subdomain, entry.state)


def _engines(subdomain: Subdomain, live: Mapping[str, LiveEngine], agents: Agents) -> Iterator[Sample]:
    record = subdomain.status.record
    heard = agents.engines(record) if record else {}
    for member in subdomain.status.engines:
        which = subdomain.name, member.name
        yield _ENGINE.at(1, *which, member.role, member.cluster or "", member.node or "")
        if figures := live.get(member.name):
            yield _AGE.at(figures.age_s, *which)
        if figures and member.name in heard and member.state != "Unknown":
            yield _UP.at(figures.position is not None, *which)
            yield _LAG.at(figures.lag, *which)
            yield _AILMENTS.at(len(heard[member.name].report.ailments), *which)


def _progress(subdomain: Subdomain) -> Iterator[Sample]:
    name, spec, status = subdomain.name, subdomain.spec, subdomain.status
    yield _INFO.at(1, name, spec.driver, spec.durability, spec.layout)
    yield _WANTED.at(spec.engines, name)
    yield _READY.at(status.holds("Ready", subdomain.metadata.generation), name)
    yield _HEALTHY.at(_holds(subdomain, "Healthy"), name)
    yield _PAUSED.at(bool(_holds(subdomain, "Paused")), name)
    yield _SET_ASIDE.at(any(each.set_aside for each in status.engines), name)
    if status.waiting:
        yield _WAITING.at(1, name, status.waiting.reason)
        if _holds(subdomain, "Stalled"):
            yield _STALLED.at(1, name, status.waiting.reason)
    # The message is one of three sentences, with the names of an engine and a node.
    if (drain := status.condition("DrainBlocked")) and drain.status == "True":
        yield _DRAIN_BLOCKED.at(1, name, drain.message)


def _service(subdomain: Subdomain) -> Iterator[Sample]:
    """Yield the metrics of a sub-domain's service.

    Nobody expects service of a sub-domain that has never been open or is being removed, so it has none.
    """
    name, status = subdomain.name, subdomain.status
    if status.record is None or not status.record.stamped_epoch or subdomain.deleting:
        return
    yield _EPOCH.at(status.record.epoch, name)
    yield _WRITABLE.at(_holds(subdomain, "Available"), name)
    yield _PROTECTED.at(_holds(subdomain, "Protected"), name)
    if (protected := status.condition("Protected")) and protected.status == "False":
        yield _ALONE_SINCE.at(_seconds(protected.last_transition_time), name)
    states = [member.state for member in status.engines]
    if "InSync" in states or "Unknown" not in states:
        yield _IN_SYNC.at(states.count("InSync"), name)


def _change(name: str, change: RoleChange) -> Iterator[Sample]:
    yield _CHANGED_AT.at(_seconds(change.at), name, change.move.kind)
    if stages := change.stages:
        for stage, ms in (
            ("detect", stages.detect_ms),
            ("fence", stages.fence_ms),
            ("promote", stages.promote_ms),
            ("route", stages.route_ms),
        ):
            yield _CHANGE_TOOK.at(ms / 1000, name, change.move.kind, stage)


def _dataset(name: str, dataset: DatasetStatus) -> Iterator[Sample]:
    yield _DATASET.at(1, name, dataset.name, dataset.state, dataset.loaded.version if dataset.loaded else "")
    yield _LOADED.at(dataset.state == "Loaded", name, dataset.name)
    yield _FAILURES.at(dataset.failure.count if dataset.failure else 0, name, dataset.name)


def _holds(subdomain: Subdomain, type_: str) -> bool | None:
    condition = subdomain.status.condition(type_)
    return None if condition is None or condition.status == "Unknown" else condition.status == "True"


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()
