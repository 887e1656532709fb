"""Status as a person would see it all through a run, and the check that it was true."""

import bisect
import contextlib
import itertools
import threading
import time

from underway.cli.status import gather
from underway.core import Refused, Unavailable

GRACE_S = 5.0
_PACE_S = 0.5


def false_greens(looks, acknowledged):
    """The stretches longer than the grace in which status was green and no write was acknowledged.

    `looks` are pairs of a time and whether it was green, and `acknowledged` the sorted times of writes.
    """
    found = []
    for (green, _), run in itertools.groupby(
        looks, lambda look: (look[1], bisect.bisect(acknowledged, look[0]))
    ):
        times = [at for at, _ in run]
        if green and times[-1] - times[0] > GRACE_S:
            found.append((times[0], times[-1]))
    return found


class StatusWatch:
    def __init__(self, site, name):
        self._site = site
        self._name = name
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self._looks = []

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()

    def check(self, witness):
        """It judges the looks since the last check."""
        assert self._thread.is_alive(), "status is no longer watched"
        looks, self._looks = self._looks, []
        acknowledged = sorted(write.ended for write in witness.writes if write.via == "router")
        seconds = [round(end - start, 1) for start, end in false_greens(looks, acknowledged)]
        assert not seconds, f"status was green while writes failed for {seconds} s"
        return sum(green for _, green in looks)

    def _watch(self):
        while not self._done.wait(_PACE_S):
            green = False
            with contextlib.suppress(Unavailable, Refused):
                report = self._site._call(gather)
                ours = (each["ready"] for each in report["subdomains"] if each["name"] == self._name)
                green = any(ours) and not report["control_plane_problem"]
            self._looks.append((time.monotonic(), green))
