"""Clients on the router and inside every engine's pod, and the check of what they were told.

Each write raises one shared counter and leaves a mark of its own. With one writer and nothing lost,
confirmed writes get distinct counts that rise in real time, and every mark is there at the end.
A sealed engine lets the client in its pod in only as a loader, which must ask for its own confirmations.
"""

import bisect
import contextlib
import itertools
import secrets
import threading
import time
from dataclasses import dataclass, replace

from underway.lab import LabError

_PACE_S = 0.02
_ANSWER_S = 1.5


@dataclass(frozen=True)
class Write:
    via: str
    number: int
    count: int
    began: float
    ended: float
    confirmed: bool


def violations(writes):
    """Pairs of confirmed writes that no single history can hold."""
    confirmed = sorted((write for write in writes if write.confirmed), key=lambda write: write.ended)
    ends = [write.ended for write in confirmed]
    highest = list(itertools.accumulate(confirmed, lambda a, b: max(a, b, key=lambda write: write.count)))
    found, by_count = [], {}
    for write in confirmed:
        if (twin := by_count.setdefault(write.count, write)) is not write:
            found.append((twin, write))
        elif (before := bisect.bisect_left(ends, write.began)) and highest[before - 1].count > write.count:
            found.append((highest[before - 1], write))
    return found


class Witness:
    def __init__(self, site, name="s1"):
        self._site = site
        self._driver = site.driver_of(name)
        self._target = site.target(name)
        self._ledger = self._driver.Ledger(site.client(name), secrets.token_hex(4))
        self._by_barrier = site.record(name).get("barrier", "off") != "off"
        self._own_password = site.password_past_routers(name) or self._target.password
        self._numbers = itertools.count()
        self._done = threading.Event()
        self._pods = {engine: site.site_of(engine).cluster for engine in site.record(name)["members"]}
        self._routers = {
            f"router in {cluster}": (cluster, member.get("service", name)["spec"]["clusterIP"])
            for cluster, member in site.members.items()
        }
        routes = ["router", "router", *self._routers, *self._pods]
        self._threads = [threading.Thread(target=self._write_through, args=(via,)) for via in routes]
        self._unheard = set(routes)
        self.writes = []

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, failure, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()
        if not failure:
            assert not violations(self.writes)[:3], "two engines confirmed, or a confirmed write was undone"
            assert not self._unheard, "these clients never connected"
            assert any(write.confirmed for write in self.writes)
            assert not self.missing(write for write in self.writes if write.confirmed)

    def missing(self, writes):
        stored = self._ledger.stored()
        return [write for write in writes if write.number not in stored]

    def write_off(self, window):
        """No confirmed write may be lost, but for those within `window`. Returns the ones that are."""
        lost = self.missing([write for write in self.writes if write.confirmed])
        unexcused = [write for write in lost if not (window and window[0] <= write.ended <= window[1])]
        assert not unexcused, f"{len(unexcused)} confirmed writes are lost, such as {unexcused[0]}; {window=}"
        numbers = {write.number for write in lost}
        for index, write in enumerate(self.writes if lost else ()):
            if write.number in numbers:
                self.writes[index] = replace(write, confirmed=False)
        return lost

    def since(self, moment, via, confirmed=False):
        """The writes through `via` that began after `moment` and were acknowledged."""
        recent = itertools.takewhile(lambda write: write.ended > moment - 5, reversed(self.writes))
        return [w for w in recent if w.via == via and w.began > moment and (w.confirmed or not confirmed)][
            ::-1
        ]

    def _write_through(self, via):
        while not self._done.wait(0.2):
            with (
                contextlib.suppress(OSError, LabError, *self._driver.ERRORS),
                contextlib.closing(self._connect(via)) as connection,
            ):
                self._unheard.discard(via)
                while not self._done.wait(_PACE_S):
                    self._write(via, connection)

    def _connect(self, via):
        if via == "router":
            return self._ledger.connect(self._target, _ANSWER_S, self._by_barrier)
        if via in self._routers:
            cluster, host = self._routers[via]
            with self._site.lab.entered(cluster):
                return self._ledger.connect(replace(self._target, host=host), _ANSWER_S, self._by_barrier)
        # From inside the pod, so that a cut leaves this client connected. It outwaits a freeze.
        with self._site.lab.entered_pod(self._site.namespace, f"{via}-0", self._pods[via]):
            return self._ledger.connect(
                replace(self._target, host="127.0.0.1", password=self._own_password), 15
            )

    def _write(self, via, connection):
        number, began = next(self._numbers), time.monotonic()

        def note(count, ended, confirmed):
            self.writes.append(Write(via, number, count, began, ended, confirmed))

        connection.write(number, note)
