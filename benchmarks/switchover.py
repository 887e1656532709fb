"""The pause of a switchover beside that of the bare recipe, and the operators' memory.

The two take turns in blocks, so that both meet the same machine. Only one is under load at a time.
"""

import re
import statistics
import tempfile
from pathlib import Path

from benchmarks.bare_postgres import BarePostgres
from benchmarks.bare_valkey import BareValkey
from benchmarks.stage import for_each_driver, spread, verdict
from tests.support.waiting import until
from underway.drill import Drill

BLOCKS, SWITCHES = 3, 10
# Each driver's bare recipe, and the most for the ratio of the medians.
FLOORS = {"valkey": (BareValkey, 8), "postgres": (BarePostgres, 2)}
MOST_MIB = 100


def block(driver, target, switch):
    """The pause of each switchover, and the drill's result."""
    pauses = []
    with Drill(driver, target) as drill:
        for _ in range(SWITCHES):
            written = drill.progress().acknowledged
            until(lambda written=written: drill.progress().acknowledged > written + 1000, "steady load")
            drill.lap()
            switch()
            pauses.append(drill.lap())
        return pauses, drill.finish()


def peak_mib(site, component):
    status = Path(f"/proc/{site.process_of(site.leader(component))}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def measure(site):
    driver = site.driver.NAME
    recipe, most_ratio = FLOORS[driver]
    with tempfile.TemporaryDirectory() as folder, recipe(Path(folder)) as bare:
        contestants = {
            "bare recipe": (bare.target, bare.switch),
            "Underway": (site.target(), site.switch_over),
        }
        runs = [{name: block(driver, *each) for name, each in contestants.items()} for _ in range(BLOCKS)]
        memory = {component: peak_mib(site, component) for component in ("masters", "agent")}

    medians, harm = {}, 0
    for name in contestants:
        pauses = [pause for run in runs for pause in run[name][0]]
        written, lost, refused = (
            sum(getattr(run[name][1], f) for run in runs) for f in ("acknowledged", "lost", "refused")
        )
        medians[name], harm = statistics.median(pauses), harm + lost + refused
        print(
            f"{name:12} {spread(pauses)}, n={len(pauses)}; {written:,} writes, {lost} lost, {refused} refused"
        )
    ratio = medians["Underway"] / medians["bare recipe"]
    print(f"ratio        {ratio:.1f}, at most {most_ratio}: {verdict(ratio <= most_ratio)}")
    for component, mib in memory.items():
        print(f"{component:12} {mib:.0f} MiB at its peak, under {MOST_MIB}: {verdict(mib < MOST_MIB)}")
    return not harm and ratio <= most_ratio and max(memory.values()) < MOST_MIB


if __name__ == "__main__":
    for_each_driver(__doc__, measure)
