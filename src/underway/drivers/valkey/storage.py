"""This module watches what reaches an engine's volume, and repairs the log after a failure there."""

import asyncio
from dataclasses import dataclass

from underway.core import Backoff
from underway.drivers.state import Obstacle
from underway.drivers.valkey.connection import Command
from underway.drivers.valkey.reading import Reading

_DUE_MS = 1100
_BEGUN_MS = 50
"""The fsync begins just after the probe that finds it due."""

REPAIR_NOTE = "rewritten-after-"
"""A repair is noted as a disabled user, named with this prefix and the count of refused commands.

The user lasts as long as that count does.
"""


@dataclass
class _Proof:
    progress: int
    forks: str
    began_ms: int
    due_ms: int | None = None


class FsyncWatch:
    """This watch tells from successive probes how much progress the volume is sure to have.

    `WAITAOF` cannot be asked: under `appendfsync everysec` it also confirms writes whose fsync is not yet
    due. But an engine with no fsync under way writes out all that it has, and begins the next within a
    second. So a probe that finds none, another after that second, and a third that finds none again prove
    one.
    """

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


def storage_obstacle(answer: object) -> Obstacle | None:
    """Interpret the answer to a `PING`, which Valkey refuses whenever its storage makes it refuse writes."""
    text = str(answer)
    if "MISCONF" not in text:
        return None
    if "No space left" in text or "quota exceeded" in text.lower():
        return Obstacle("DiskFull", "its volume is full")
    if "AOF" in text:
        return Obstacle("StorageFailing", f"it cannot write to its volume ({text.rpartition(': ')[2]})")
    return Obstacle("StorageFailing", "it cannot write the snapshot that `save` asks for, and refuses writes")


class LogRepair:
    """A repair rewrites the append-only file after a failed write.

    Valkey cuts a half-written command off the file, but later writes on from where that had ended. The hole
    does no harm until the next start, which then fails for good.
    """

    def __init__(self) -> None:
        self._begun: tuple[int, int] | None = None
        """These were the counts of refused commands and of rewrites when this session last asked for one."""
        self._due_at = 0.0
        self._backoff = Backoff(first_s=1, cap_s=60)

    def owed(self, reading: Reading) -> bool:
        """Tell whether a rewrite is due. The engine counts its refusals, so no probe need see the failure."""
        refusals = reading.refusals("MISCONF")
        return refusals > 0 and f"{REPAIR_NOTE}{refusals}" not in reading.users

    def commands(self, reading: Reading) -> list[Command]:
        """Return the repair's next commands. The engine must not be refusing writes now."""
        if not self.owed(reading) or reading.rewriting or reading.state.copying:
            return []
        refusals, rewrites = reading.refusals("MISCONF"), int(reading.info["aof_rewrites"])
        succeeded = reading.info["aof_last_bgrewrite_status"] == "ok"
        if self._begun and self._begun[0] == refusals and self._begun[1] < rewrites and succeeded:
            self._backoff.reset()
            earlier = [user for user in reading.users if user.startswith(REPAIR_NOTE)]
            return [
                ("ACL", "SETUSER", f"{REPAIR_NOTE}{refusals}", "off"),
                *(("ACL", "DELUSER", user) for user in earlier),
            ]
        if (now := asyncio.get_running_loop().time()) < self._due_at:
            return []
        self._begun, self._due_at = (refusals, rewrites), now + self._backoff.next_s()
        return [("BGREWRITEAOF",)]
