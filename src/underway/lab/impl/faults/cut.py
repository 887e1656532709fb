"""This module drops traffic silently, in both directions at once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from underway.lab.impl.network import Namespace

_BEFORE_CONNTRACK = -300


@dataclass(frozen=True)
class Cut:
    """A cut has an nftables table of its own, so that making it and lifting it are each one transaction."""

    nft: Path
    namespace: Namespace
    family: Literal["bridge", "inet"]
    name: str

    def make(self, *, arriving: str, leaving: str) -> None:
        """Drop the packets that match, as they arrive in the namespace and as they leave it."""
        commands = [f"add table {self._table}"]
        for hook, match in (("prerouting", arriving), ("postrouting", leaving)):
            commands += [
                f"add chain {self._table} {hook} {{ type filter hook {hook} priority {_BEFORE_CONNTRACK}; }}",
                f"add rule {self._table} {hook} {match} drop",
            ]
        self._replace(commands, f"cut off {self.name}")

    def lift(self) -> None:
        self._replace([], f"reconnect {self.name}")

    @property
    def _table(self) -> str:
        return f"{self.family} cut_{self.name}"

    def _replace(self, commands: list[str], purpose: str) -> None:
        # Deleting a table that is not there would fail.
        script = [f"add table {self._table}", f"delete table {self._table}", *commands]
        self.namespace.run([self.nft, "\n".join(script)], purpose)
