"""The leading masters export these metrics of the Releases."""

from collections import Counter
from collections.abc import Iterator

from underway.api import ClusterProgress, Release
from underway.core.kube import Store
from underway.core.metrics import Metric, Sample
from underway.releases.operator.findings import GIVEN_UP
from underway.releases.operator.situation import is_given_up

_INFO = Metric("underway_release_info", "The version that the Release asks for", "release", "version")
_APPLIED = Metric("underway_release_applied", "Whether the Release has been applied everywhere", "release")
_PAUSED = Metric("underway_release_paused", "Whether the Release is unfinished and paused", "release")
_WAITING = Metric("underway_release_waiting", "1 while the Release waits", "release", "reason")
_STALLED = Metric("underway_release_stalled", "1 while the Release's wait is overdue", "release", "reason")
_STEPS = Metric(
    "underway_release_steps",
    "The number of nodes or charts in each state, while the Release is under way",
    *("release", "cluster_name", "phase", "state"),
)


def release_samples(releases: Store[Release]) -> Iterator[Sample]:
    for release in releases.all():
        name, status = release.name, release.status
        yield _INFO.at(1, name, release.spec.version)
        applied = status.holds("Applied", release.metadata.generation)
        yield _APPLIED.at(applied, name)
        yield _PAUSED.at(release.spec.paused and not (applied or is_given_up(release)), name)
        # A Release that a person has given up waits for nothing.
        if status.waiting and status.waiting.reason != GIVEN_UP:
            yield _WAITING.at(1, name, status.waiting.reason)
            if status.holds("Stalled", status.observed_generation):
                yield _STALLED.at(1, name, status.waiting.reason)
        for cluster in status.run.clusters if status.run and not status.run.outcome else ():
            for (phase, state), count in _steps(cluster).items():
                yield _STEPS.at(count, name, cluster.name, phase, state)


def _steps(cluster: ClusterProgress) -> Counter[tuple[str, str]]:
    return Counter(
        [
            *(("os", node.os) for node in cluster.nodes),
            *(("kubernetes", node.kubernetes) for node in cluster.nodes),
            *(("charts", chart.state) for chart in cluster.charts),
        ]
    )
