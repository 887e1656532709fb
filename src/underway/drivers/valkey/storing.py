"""This module tells from successive probes how much progress the volume is sure to have.

`WAITAOF` cannot be asked: under `appendfsync everysec` it also confirms writes whose fsync is not yet due.
But an engine with no fsync under way writes out all that it has, and begins the next within a second. So
a probe that finds none, another after that second, and a third that finds none again prove one.
"""

from dataclasses import dataclass

from underway.drivers.valkey.reading import Reading

_DUE_MS = 1100
_BEGUN_MS = 50
"""The fsync begins just after the probe that finds it due."""


@dataclass
class _Proof:
    progress: int
    forks: str
    began_ms: int
    due_ms: int | None = None


class Storing:
    def __init__(self) -> None:
        self._proof: _Proof | None = None
        self._stored = 0

    def stored(self, reading: Reading) -> int:
        state, info, proof = reading.state, reading.info, self._proof
        if state.posture.mode in ("closed", "following"):
            # A standby's data may be replaced at any time.
            self._proof, self._stored = None, 0
        elif not _syncs(reading) or (proof and proof.forks != info["total_forks"]):
            self._proof = None
        elif proof and proof.due_ms is None:
            proof.due_ms = reading.time_ms if reading.time_ms >= proof.began_ms + _DUE_MS else None
        elif info["aof_pending_bio_fsync"] == "0":
            if proof and proof.due_ms is not None:
                if reading.time_ms < proof.due_ms + _BEGUN_MS:
                    return self._stored
                self._stored = proof.progress
            self._proof = _Proof(state.progress or 0, info["total_forks"], reading.time_ms)
        return self._stored


def _syncs(reading: Reading) -> bool:
    """Tell whether the engine's fsyncs can be relied on now.

    A rewrite changes files, and while any child process runs the engine may be set to leave its fsyncs out.
    """
    info = reading.info
    return (
        reading.settings["appendfsync"] != "no"
        and info["aof_enabled"] == "1"
        and info["aof_last_write_status"] == info["aof_last_bgrewrite_status"] == "ok"
        and info["rdb_bgsave_in_progress"] == "0"
        and not reading.rewriting
    )
