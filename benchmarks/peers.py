"""What one would run for each kind of engine without Underway.

Each has a `target`, a planned `switch`, and the faults `kill`, `kill_and_restart` and `freeze`. These return
once clients are led to a primary again. `fetch` must be called outside the lab, whose network has no way out.
"""

from benchmarks.peer_patroni import Patroni
from benchmarks.peer_sentinel import Sentinel

PEERS = {"valkey": Sentinel, "postgres": Patroni}
