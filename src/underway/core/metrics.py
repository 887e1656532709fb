"""This module produces a process's metrics for Prometheus.

Whatever grows with the topology comes from a source, which reads it from memory while it is being scraped.
The client library would hold the event loop for all of that at once, and a switchover's pause runs there.
"""

import asyncio
import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from underway import __version__

__all__ = ["Metric", "Metrics", "Sample", "resident_bytes"]

_SHORTEST_SLICE_S = 0.0005
_REST_PER_SLICE = 4


class Metric:
    """A metric's samples come from sources. It is a counter if its name ends in `_total`, or else a gauge."""

    def __init__(self, name: str, meaning: str, *labels: str) -> None:
        kind = "counter" if name.endswith("_total") else "gauge"
        self.heading = f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n"
        pairs = ",".join(f'{label}="%s"' for label in labels)
        self._line = f"{name}{{{pairs}}} %.15g\n" if labels else f"{name} %.15g\n"

    def at(self, value: float | None, *labels: str) -> "Sample":
        """Make a sample. A value of None, which is unknown, gives no line."""
        return self, "" if value is None else self._line % (*map(_escaped, labels), value)


Sample = tuple[Metric, str]
Source = Callable[[], Iterable[Sample]]
"""Other tasks run between two samples, so a source must not iterate over anything that they change."""

_BUILD = Metric("underway_build_info", "What this process is", "role", "version")
_LEADER = Metric("underway_leader", "Whether this replica has the Lease, or its role's lock", "role")


class Metrics(CollectorRegistry):
    def __init__(self) -> None:
        super().__init__()
        self._sources: list[Source] = []
        self._scraping = asyncio.Lock()

    def introduce(self, role: str, leading: Callable[[], bool] | None = None) -> None:
        """Add the metrics that every process reports about itself."""
        ProcessCollector(registry=self)
        self.include(
            lambda: [_BUILD.at(1, role, __version__), _LEADER.at(leading() if leading else None, role)]
        )

    def include(self, source: Source) -> None:
        self._sources.append(source)

    @contextlib.contextmanager
    def including(self, source: Source) -> Iterator[None]:
        """Include `source` for the length of the block, as for metrics that only a leader knows."""
        self.include(source)
        try:
            yield
        finally:
            self._sources.remove(source)

    async def scrape(self) -> bytes:
        """Render the metrics in a fifth of the loop's time, in short slices that grow if the loop is busy."""
        async with self._scraping:
            families: dict[Metric, bytearray] = {}
            rest_at = time.perf_counter() + _SHORTEST_SLICE_S
            for metric, line in (sample for source in list(self._sources) for sample in source()):
                if line:
                    if metric not in families:
                        families[metric] = bytearray(metric.heading.encode())
                    families[metric] += line.encode(errors="replace")
                if (now := time.perf_counter()) >= rest_at:
                    await asyncio.sleep(_SHORTEST_SLICE_S * _REST_PER_SLICE)
                    woken_at = time.perf_counter()
                    rest_at = woken_at + (woken_at - now) / _REST_PER_SLICE
            return b"".join([generate_latest(self), *families.values()])


def resident_bytes(pid: int) -> int:
    """Return the resident memory of another process, or 0 once that process has ended."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0


@functools.lru_cache(maxsize=256)
def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
