"""This module keeps a window of positions, and judges from it whether a follower keeps up."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

WINDOW_S = 20.0
MAX_GAP = 64 * 2**20


@dataclass(frozen=True)
class Trouble:
    kind: Literal["NoLink", "OutOfSync"]
    message: str


@dataclass(frozen=True)
class Sample:
    at: float
    leader: int
    follower: int

    @property
    def gap(self) -> int:
        return max(0, self.leader - self.follower)


def out_of_sync(samples: list[Sample], whom: str) -> str | None:
    """Say why the follower is out of sync, if it is.

    The samples are of one standby or companion, without a break.
    """
    if not samples or samples[-1].at - samples[0].at < WINDOW_S or not all(each.gap for each in samples):
        return None
    first, last = samples[0], samples[-1]
    if first.follower == last.follower:
        return f"is behind and has not moved for {WINDOW_S:g} s"
    # One that is closing in on an idle leader needs only time.
    if first.leader == last.leader and last.gap == samples[len(samples) // 2].gap:
        return f"stays behind {whom} that has not moved for {WINDOW_S:g} s"
    if all(each.gap > MAX_GAP for each in samples) and last.gap >= first.gap:
        return "is far behind, and not getting closer"
    return None


def slide(samples: deque[Sample], latest: Sample) -> None:
    samples.append(latest)
    while len(samples) > 1 and samples[1].at <= latest.at - WINDOW_S:
        samples.popleft()
