"""This module computes how long a sub-domain waits after failed launches."""

from collections.abc import Mapping
from dataclasses import dataclass

FIRST_S = 1.0
FACTOR = 1.15
LONGEST_S = 300.0


@dataclass(frozen=True)
class Delay:
    length_s: float
    until: float
    failures: Mapping[str, int]
    """This counts the failures in each cluster."""


def after_failure(earlier: Delay | None, cluster: str | None, now: float) -> Delay:
    """Failures that are further apart than the longest delay do not add up."""
    if earlier and now - earlier.until > LONGEST_S:
        earlier = None
    length_s = min(LONGEST_S, earlier.length_s * FACTOR) if earlier else FIRST_S
    failures = dict(earlier.failures) if earlier else {}
    if cluster:
        failures[cluster] = failures.get(cluster, 0) + 1
    return Delay(length_s, now + length_s, failures)
