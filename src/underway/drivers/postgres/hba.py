"""This module writes pg_hba.conf, which says who may log in to an engine in its posture."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from underway.api import EngineSettings
from underway.drivers.accounts import Accounts
from underway.drivers.postgres.users import OPERATOR_USER, REPLICATION_USER, logins_of

_SCRAM = "scram-sha-256"


@dataclass(frozen=True)
class Admission:
    """This is the part of the file that does not depend on the posture."""

    limits: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] = ()
    """Each of these groups of logins may use only its databases."""
    reencrypted: bool = False

    @classmethod
    def of(cls, settings: EngineSettings, accounts: Accounts | None) -> Self:
        limited = (user for user in settings.users if user.databases)
        limits = tuple((tuple(sorted({*logins_of(user, accounts)})), user.databases) for user in limited)
        return cls(limits, accounts is not None and accounts.reencrypted)

    def lines(self, closed: bool, followers: bool, clients: bool) -> str:
        """Return the file. Only Underway's own role has a line for physical replication."""
        lines = [f"host {'postgres' if closed else 'all'} {OPERATOR_USER} all {_SCRAM}"]
        if followers:
            lines.append(f"host postgres,replication {REPLICATION_USER} all {_SCRAM}")
        if clients:
            lines.append(f"host all {REPLICATION_USER} all reject")
            for logins, databases in self.limits:
                lines += self._admitting(_quoted(databases), _quoted(logins))
                lines.append(f"host all {_quoted(logins)} all reject")
            lines += self._admitting("all", "all")
        return "".join(f"{line}\n" for line in lines)

    def _admitting(self, databases: str, logins: str) -> list[str]:
        # SCRAM would bind the login to the certificate that the client saw, which is not this engine's.
        inside_tls = [f"hostssl {databases} {logins} all password"] if self.reencrypted else []
        return [*inside_tls, f"host {databases} {logins} all {_SCRAM}"]


def _quoted(names: Iterable[str]) -> str:
    return ",".join('"' + name.replace('"', '""') + '"' for name in names)
