"""This module defines what one probe asks of Valkey, and derives the engine's state from the answers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from underway.core import Refused, Unavailable, join_address
from underway.drivers.state import EngineState, Posture, Stamp
from underway.drivers.valkey.barrier import ROUTER_USER, SEALED
from underway.drivers.valkey.connection import Command
from underway.drivers.valkey.formats import format_of_server
from underway.drivers.valkey.launch import FOLLOWER_PREFIX, NOBODY, OUT_OF_REACH, PING_PERIOD_S
from underway.drivers.valkey.marks import PROGRESS, STAMP

BARRED = OUT_OF_REACH - 1
NEVER_S = 2**31 - 1
"""A fenced engine has this time between its pings. Redis shows a pause in no other way."""

READ: list[Command] = [
    # This comes first, so that what is said of the log holds for this progress.
    PROGRESS.read,
    ("INFO", "server", "clients", "memory", "persistence", "stats", "replication", "errorstats", "keyspace"),
    ("CONFIG", "GET", "min-replicas-to-write", "repl-ping-replica-period", "appendfsync"),
    ("ACL", "LIST"),
    STAMP.read,
]
_FIELDS = re.compile(
    r"\n(run_id|role|loading|async_loading|sync_full|min_slaves_good_slaves|db\d+|aof_\w+|errorstat_\w+"
    r"|master_(?:host|port|link_status|last_io_seconds_ago|sync_in_progress|replid|repl_offset)"
    r"|(?:redis|valkey)_version|server_time_usec|rdb_last_bgsave_status|rdb_bgsave_in_progress|total_forks"
    r"|connected_\w+|maxclients|used_memory|mem_not_counted_for_evict|mem_clients_normal"
    r"|maxmemory(?:_policy)?):([^\r]*)"
)


@dataclass(frozen=True)
class Reading:
    info: Mapping[str, str]
    settings: Mapping[str, str]
    users: Mapping[str, Sequence[str]]
    """This maps each user to its ACL rules."""
    state: EngineState
    """This is the engine's state, as far as one probe tells."""

    @classmethod
    def of(cls, progress: Any, text: Any, config: Any, acl: Any, stamp: Any) -> "Reading":
        if busy := next((reply for reply in (text, config, acl) if isinstance(reply, Refused)), None):
            raise Unavailable(str(busy))
        info, settings = fields_of(text), dict(zip(config[::2], config[1::2], strict=True))
        users = {name: rules for _, name, *rules in map(str.split, acl)}
        loading = "1" in (info["loading"], info["async_loading"])
        for mark in (stamp, progress):
            if isinstance(mark, Refused) and not loading and "Function not found" not in str(mark):
                raise Unavailable(f"cannot read the stamp: {mark}")
        found = re.fullmatch(r"(\w+) (\d+)", stamp) if isinstance(stamp, str) else None
        state = EngineState(
            incarnation=info["run_id"],
            posture=_posture(info, settings, users),
            history=info["master_replid"],
            position=int(info["master_repl_offset"]),
            stamp=Stamp(found[1], int(found[2])) if found else None,
            blank=not found and not any(field.startswith("db") for field in info),
            loading=loading,
            linked=info.get("master_link_status") == "up",
            source_quiet=int(info.get("master_last_io_seconds_ago", 0)) > PING_PERIOD_S,
            copying=info.get("master_sync_in_progress") == "1",
            followed=int(info.get("min_slaves_good_slaves", 0)) > 0,
            # After a full copy the data reaches the volume only with the first rewrite of the log.
            durable=not _rewriting(info),
            data_format=format_of_server(info),
            knows_routers=ROUTER_USER in users,
            copies_served=int(info["sync_full"]),
            progress=int(progress) if isinstance(progress, str) and progress.isdecimal() else 0,
        )
        return cls(info, settings, users, state)

    @property
    def time_ms(self) -> int:
        """This is the time on the engine's own clock."""
        return int(self.info["server_time_usec"]) // 1000

    @property
    def rewriting(self) -> bool:
        return _rewriting(self.info)

    @property
    def memory_used(self) -> int:
        """This is the memory that counts towards `maxmemory`."""
        return int(self.info["used_memory"]) - int(self.info["mem_not_counted_for_evict"])

    @property
    def storage_errs(self) -> bool:
        return "err" in (self.info["aof_last_write_status"], self.info["rdb_last_bgsave_status"])

    def refusals(self, code: str) -> int:
        """Count the commands that this incarnation has answered with that error."""
        return int(self.info.get(f"errorstat_{code}", "0").removeprefix("count="))


def fields_of(info: str) -> dict[str, str]:
    return dict(_FIELDS.findall(info))


def _rewriting(info: Mapping[str, str]) -> bool:
    return "1" in (info["aof_rewrite_in_progress"], info["aof_rewrite_scheduled"])


def _posture(info: Mapping[str, str], settings: Mapping[str, str], users: Mapping[str, object]) -> Posture:
    followers = tuple(
        sorted(user.removeprefix(FOLLOWER_PREFIX) for user in users if user.startswith(FOLLOWER_PREFIX))
    )
    sealed = SEALED in users
    if info["role"] == "master":
        required_replicas = int(settings["min-replicas-to-write"])
        if required_replicas == BARRED:
            return Posture("open", followers=followers, guarded=True, barred=True, sealed=sealed)
        if required_replicas > 1 or int(settings["repl-ping-replica-period"]) == NEVER_S:
            return Posture("fenced", followers=followers, sealed=sealed)
        return Posture("open", followers=followers, guarded=required_replicas == 1, sealed=sealed)
    source = info["master_host"], int(info["master_port"])
    if source == NOBODY:
        return Posture("closed", followers=followers)
    return Posture("following", join_address(*source), followers, sealed=sealed)
