"""The pause of a switchover beside those of the bare recipe and the tuned peer, and the operators' memory.

They take turns in blocks, so that all meet the same machine. Only one is under load at a time, and the peer,
whose checks cost CPU, runs only in its own turn.
"""

import re
from pathlib import Path

from benchmarks.bare_postgres import BarePostgres
from benchmarks.bare_valkey import BareValkey
from benchmarks.comparison import Runs, compare
from benchmarks.pause_profile import print_profile
from benchmarks.peers import PEERS
from benchmarks.stage import await_steady_load, for_each_driver, on_loopback
from underway.cli.drilling import Drill

BLOCKS, SWITCHES = 3, 10
FLOORS = {"valkey": BareValkey, "postgres": BarePostgres}
# A peer's switchover takes longer to settle, so Patroni has fewer in a block.
PEER_SWITCHES = {"valkey": 10, "postgres": 2}


def block(driver, target, switch, switches=SWITCHES):
    """The pause of each switchover, and the drill's result."""
    pauses = []
    with Drill(driver, target) as drill:
        for _ in range(switches):
            await_steady_load(drill)
            switch()
            pauses.append(drill.lap())
        return pauses, drill.finish()


def peak_mib(site, component):
    status = Path(f"/proc/{site.process_of(site.leader(component))}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def measure(site):
    driver = site.driver.NAME
    ours, floor, theirs = Runs(), Runs(), Runs()
    with on_loopback(FLOORS[driver]) as bare:
        for _ in range(BLOCKS):
            floor.add(*block(driver, bare.target, bare.switch))
            ours.add(*block(driver, site.target(), site.switch_over))
            with on_loopback(PEERS[driver]) as peer:
                theirs.add(*block(driver, peer.target, peer.switch, PEER_SWITCHES[driver]))

    compare(driver, "switchover", ours, {"bare recipe": floor, PEERS[driver].NAME: theirs})
    print_profile(site, len(ours.pauses_ms))
    print(f"  connections that Underway refused: {ours.refused}")
    for component in ("masters", "agent"):
        print(f"  {component}: {peak_mib(site, component):.0f} MiB at its peak")
    return not (ours.harmed or floor.harmed)


if __name__ == "__main__":
    for_each_driver(__doc__, measure, PEERS)
