"""This module keeps an engine's ACL users as the accounts and the values say.

It does so on each engine, because users are not replicated.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence

from underway.api import User, UserAccess
from underway.core import Refused
from underway.drivers.accounts import Accounts
from underway.drivers.capabilities import Client, Endpoint, UserRules
from underway.drivers.state import Obstacle
from underway.drivers.valkey.barrier import MARK_PREFIX, ROUTER_RIGHTS, ROUTER_USER, SEALED, sealed
from underway.drivers.valkey.connection import Command
from underway.drivers.valkey.launch import APPLICATION_USER, FOLLOWER_PREFIX, OPERATOR_USER, WITHHELD
from underway.drivers.valkey.reading import Reading
from underway.drivers.valkey.storage import REPAIR_NOTE

_LOOKING = "+@connection -@dangerous +info +time +role"
_READING = f"+@read +@transaction {_LOOKING} +keys +sort_ro +eval_ro +evalsha_ro +fcall_ro +script|load"
_LISTENING = "+subscribe +psubscribe +ssubscribe +unsubscribe +punsubscribe +sunsubscribe"
_COMMANDS: Mapping[UserAccess, str] = {
    "read": f"{_READING} {_LISTENING}",
    "write": f"+@all -function -script|flush -script|debug {_LOOKING} +keys +sort +sort_ro +function|list",
    "owner": f"+@all {WITHHELD}",
    "monitor": f"{_LOOKING} +dbsize +client|list +slowlog|get +slowlog|len +memory|stats +memory|doctor"
    " +latency|latest +latency|history +latency|histogram +latency|doctor",
}
_UNSCOPED = "-flushall -flushdb -swapdb -function -keys -scan -randomkey"
"""These commands name no key, and so would reach past a user's patterns."""
_OURS = FOLLOWER_PREFIX, REPAIR_NOTE, MARK_PREFIX
_WRITING = "write", "owner"


def _name_problem(name: str) -> str | None:
    if name in (APPLICATION_USER, OPERATOR_USER, ROUTER_USER) or name.startswith(_OURS):
        return "is a name that Underway uses itself"
    return "has a space, which Valkey does not allow" if name.split() != [name] else None


def _client(endpoint: Endpoint, authority: str | None) -> Client:
    program = "sh", "-c", 'exec "$(command -v valkey-cli || echo redis-cli)" "$@"', "sh"
    verified = ("--cacert", authority) if authority else ("--insecure",)
    options = "-h", endpoint.host, "--user", endpoint.username, "-e", *(("--tls", *verified) * endpoint.tls)
    return Client((*program, *options), {}, "REDISCLI_AUTH")


RULES = UserRules(
    accesses=tuple(_COMMANDS),
    name_problem=_name_problem,
    administrator=(OPERATOR_USER, "operator-password"),
    client=_client,
)


def clients_users(reading: Reading) -> list[str]:
    """Return the users under which applications, people and routers may be connected."""
    return [name for name in reading.users if name != OPERATOR_USER and not name.startswith(_OURS)]


class Users:
    def __init__(self, declared: Sequence[User], replication_password: str) -> None:
        self._declared = declared
        self._accounts: Accounts | None = None
        self._replication_passwords = [replication_password]
        self._passwords: dict[str, set[str]] = {}
        self._unsealed: dict[str, set[str]] = {}
        """A sealed engine refuses these, which are the own passwords of the users who may write."""
        self._rights: dict[str, list[str]] = {}
        self._as_set: dict[str, Sequence[str]] | None = None
        """The engine listed the users so once they were set. It spells rules in its own way."""

    def want(self, declared: Sequence[User] | None = None, accounts: Accounts | None = None) -> None:
        self._declared = self._declared if declared is None else declared
        self._accounts, self._as_set = accounts or self._accounts, None
        if (accounts := self._accounts) is None:
            return
        self._replication_passwords = accounts.own_passwords("replication-password")
        keys, operators = accounts.router_keys, accounts.own_passwords("operator-password")
        self._passwords = {OPERATOR_USER: _hashed(operators) | _as_routed(operators, keys)}
        self._unsealed, self._rights = {}, {}
        for user in (User(name=APPLICATION_USER, access="owner"), *self._declared):
            for each in accounts.users[user.name].accepted if user.name in accounts.users else ():
                self._passwords.setdefault(each.username, set()).update(_as_routed([each.password], keys))
                own = self._unsealed if user.access in _WRITING else self._passwords
                own.setdefault(each.username, set()).update(_hashed([each.password]))
                self._rights[each.username] = _rights(user)
        if keys:
            self._passwords.setdefault(APPLICATION_USER, set()).update(_hashed(accounts.loader_passwords))
            self._passwords[ROUTER_USER], self._rights[ROUTER_USER] = _hashed(keys), ROUTER_RIGHTS.split()

    @property
    def follower_rules(self) -> tuple[str, ...]:
        # Withhold SYNC, which a follower tries if PSYNC is refused: it links with no history, for good.
        return (
            "on",
            "resetpass",
            *sorted(_hashed(self._replication_passwords)),
            "+psync",
            "+replconf",
            "+ping",
        )

    def commands(self, reading: Reading) -> list[Command]:
        """Return what brings the users into line. One command sets a user whole, so no login fails."""
        if self._accounts is None or self._in_line(reading):
            return []
        if SEALED not in reading.users:
            return self._setting(reading, False)
        # A user who has just gained the right to write may be connected past the routers.
        risen = (
            name for name, own in self._unsealed.items() if own.intersection(reading.users.get(name, ()))
        )
        return [*self._setting(reading, True), *(("CLIENT", "KILL", "USER", name) for name in risen)]

    def sealing(self, reading: Reading, wanted: bool) -> list[Command]:
        """Return what seals or unseals the engine. The mark is there only while the seal is whole."""
        if self._accounts is None:
            raise Refused("the agent does not know the accounts yet")
        if not wanted:
            return [("ACL", "DELUSER", SEALED), *self._setting(reading, False)]
        closing: list[Command] = [("CLIENT", "KILL", "USER", name) for name in self._unsealed]
        return [*self._setting(reading, True), *closing, ("ACL", "SETUSER", SEALED, "off")]

    def _accepted(self, name: str, is_sealed: bool) -> set[str]:
        return self._passwords.get(name, set()).union(() if is_sealed else self._unsealed.get(name, ()))

    def _setting(self, reading: Reading, is_sealed: bool) -> list[Command]:
        commands: list[Command] = [
            ("ACL", "SETUSER", OPERATOR_USER, "resetpass", *sorted(self._passwords[OPERATOR_USER])),
            ("CONFIG", "SET", "masterauth", self._replication_passwords[0]),
        ]
        for name, rights in self._rights.items():
            passwords = sorted(self._accepted(name, is_sealed))
            commands.append(("ACL", "SETUSER", name, "reset", "on", *passwords, *rights))
        for follower in reading.state.posture.followers:
            commands.append(("ACL", "SETUSER", FOLLOWER_PREFIX + follower, *self.follower_rules))
        undeclared = (name for name in clients_users(reading) if name not in self._rights)
        return commands + [("ACL", "DELUSER", name) for name in undeclared]

    def note_set(self, reading: Reading) -> None:
        self._as_set = self._listed(reading)

    def applied(self, reading: Reading) -> str:
        return self._accounts.revision if self._accounts and self._in_line(reading) else ""

    def obstacle(self, reading: Reading) -> Obstacle | None:
        rules, wanted = (
            reading.users[APPLICATION_USER],
            self._accepted(APPLICATION_USER, SEALED in reading.users),
        )
        if wanted and not ("on" in rules and wanted <= set(rules)):
            return Obstacle("LoginFails", "it does not take the password in its credentials Secret")
        info = reading.info
        # Replicas take places under `maxclients` too, but are not counted as clients.
        if int(info["connected_clients"]) + int(info["connected_slaves"]) >= int(info["maxclients"]):
            return Obstacle("TooManyClients", "it has as many clients as `maxclients` allows")
        return None

    def _in_line(self, reading: Reading) -> bool:
        return self._listed(reading) == self._as_set

    def _listed(self, reading: Reading) -> dict[str, Sequence[str]]:
        return {name: rules for name, rules in reading.users.items() if not name.startswith(_OURS)}


def _hashed(passwords: Iterable[str]) -> set[str]:
    return {f"#{hashlib.sha256(each.encode()).hexdigest()}" for each in passwords}


def _as_routed(passwords: Iterable[str], keys: Sequence[str]) -> set[str]:
    return _hashed(sealed(key, each.encode()).decode() for each in passwords for key in keys)


def _rights(user: User) -> list[str]:
    scoped = bool(user.keys) and "*" not in user.keys
    patterns = () if user.access == "monitor" else dict.fromkeys(user.keys if scoped else "*")
    keys = "%R~" if user.access == "read" else "~"
    commands = f"{_COMMANDS[user.access]} {_UNSCOPED if scoped else ''}".split()
    return [*(keys + each for each in patterns), *(f"&{each}" for each in patterns), *commands]
