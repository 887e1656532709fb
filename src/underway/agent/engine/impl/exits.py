"""This module works out why an engine keeps exiting, from its log and what its process 1 has noted."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from underway.agent.engine.impl.disk import DISK_SCRIPT, read_disk
from underway.agent.engine.impl.process_one import STATE_SCRIPT
from underway.clusters.link.messages import Exits

IN_A_ROW = 3
_KILLED = 137
_FULL = 0.97
_MOST_CHARACTERS = 300

_TELLING = re.compile(
    r"fatal|panic|error|bad |invalid|unrecognized|could not|can't|cannot|>>>", re.IGNORECASE
)
_TIME_AND_PROCESS = re.compile(r"^(\d+:[A-Z] .*?\d{3} [-.*#] |\d{4}-\d\d-\d\d .*?\[\d+\] )")

POST_MORTEM = f"""\
{STATE_SCRIPT}
grep -hs '^oom_kill ' /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control
{DISK_SCRIPT}
"""


@dataclass(frozen=True)
class PostMortem:
    started: bool
    running: bool
    exits: int
    code: int
    memory_kills: int
    disk_used: float

    @classmethod
    def read(cls, output: str) -> "PostMortem":
        """Parse what `POST_MORTEM` prints."""
        exits = re.search(r"^exits (\d+) (\d+)$", output, re.MULTILINE)
        kills = re.search(r"^oom_kill (\d+)$", output, re.MULTILINE)
        lines = output.splitlines()
        return cls(
            started="started" in lines,
            running="pid" in lines,
            exits=int(exits[1]) if exits else 0,
            code=int(exits[2]) if exits else 0,
            memory_kills=int(kills[1]) if kills else 0,
            disk_used=read_disk(output).used,
        )

    @property
    def halted(self) -> bool:
        """Return whether the engine's incarnation has ended.

        A planned restart passes through one exit and keeps its incarnation, which survives no second exit.
        """
        return not self.running and (not self.started or (self.code != 0 and self.exits > 1))

    @property
    def full(self) -> bool:
        return self.disk_used >= _FULL

    @property
    def count(self) -> int:
        """Return how many exits in a row there have been.

        Kills for want of memory count however far apart they are, as a large engine takes long to fill.
        """
        return max(self.exits, self.memory_kills if self.code == _KILLED else 0)

    def explained(self, words: str) -> Exits:
        if self.memory_kills and (self.code == _KILLED or self.memory_kills >= self.exits):
            return Exits(self.count, "Memory", words)
        if self.full:
            return Exits(self.count, "DiskFull", words)
        return Exits(self.count, "Error", words or f"exit code {self.code}", killed=self.code == _KILLED)


def last_words(log: str, secrets: Iterable[str]) -> str:
    """Return the most telling lines of the log, with the passwords removed.

    An engine that refuses a setting may quote it, and the passwords are among its settings.
    """
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        log = log.replace(secret, "[removed]")
    lines = [_TIME_AND_PROCESS.sub("", line).strip() for line in log.splitlines() if line.strip()]
    telling = list(dict.fromkeys(filter(_TELLING.search, reversed(lines))))[:2]
    return " / ".join(reversed(telling) if telling else lines[-1:])[:_MOST_CHARACTERS]
