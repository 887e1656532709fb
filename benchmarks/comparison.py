"""Underway's pauses in one event beside those of others: printed, and kept for the chart."""

import dataclasses
import json
import statistics
from pathlib import Path

from benchmarks.stage import spread

RESULTS = Path(__file__).parents[1] / "build/pauses.json"
"""The runs by driver, event and contestant."""
UNDERWAY = "Underway"


@dataclasses.dataclass
class Runs:
    pauses_ms: list[float] = dataclasses.field(default_factory=list)
    acknowledged: int = 0
    lost: int = 0
    refused: int = 0

    def add(self, pauses_ms, result):
        self.pauses_ms += pauses_ms
        self.acknowledged += result.acknowledged
        self.lost += result.lost
        self.refused += result.refused

    @property
    def median_ms(self):
        return statistics.median(self.pauses_ms)

    @property
    def harmed(self):
        return bool(self.lost or self.refused)

    def __str__(self):
        writes = f"{self.lost:,} of {self.acknowledged:,} writes lost"
        return f"{spread(self.pauses_ms)}, n={len(self.pauses_ms)}; {writes}"


def compare(driver, event, ours, others):
    print(f"{event}\n  {UNDERWAY:20} {ours}")
    for name, runs in others.items():
        ratio = ours.median_ms / runs.median_ms
        shown = f"{ratio:.2f}" if ratio >= 1 else f"1/{1 / ratio:.1f}"
        print(f"  {name:20} {runs}; ratio {shown}", flush=True)
    _keep(driver, event, {UNDERWAY: ours} | others)


def _keep(driver, event, contestants):
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    results.setdefault(driver, {})[event] = contestants
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text(json.dumps(results, indent=2, default=dataclasses.asdict) + "\n")
