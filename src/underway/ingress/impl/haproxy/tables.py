"""This module tracks a worker's maps and certificates. Of several routes that ask for a row, one gets it."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import count
from typing import Generic, TypeVar

from underway.ingress.impl.haproxy import commands
from underway.ingress.impl.haproxy.backends import offers_http2
from underway.ingress.impl.haproxy.commands import Command
from underway.ingress.impl.haproxy.files import listed_certificate
from underway.ingress.routes import AdmittedRoute
from underway.ingress.templates import Row, Setting, guard_rows, host_pattern, route_rows, winner

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")


class _Claims(Generic[_Key, _Value]):
    def __init__(self) -> None:
        self.by_row: dict[_Key, dict[str, _Value]] = {}
        self._before: dict[_Key, _Value | None] = {}

    def move(self, route: str, old: Mapping[_Key, _Value], new: Mapping[_Key, _Value]) -> None:
        for row in (*old, *new):
            self._before.setdefault(row, self._value(row))
        for row in old:
            del self.by_row[row][route]
            if not self.by_row[row]:
                del self.by_row[row]
        self.add(route, new)

    def add(self, route: str, rows: Mapping[_Key, _Value]) -> None:
        for row, value in rows.items():
            self.by_row.setdefault(row, {})[route] = value

    def changes(self) -> Iterator[tuple[_Key, _Value | None, _Value | None]]:
        """Yield each row whose value has changed since the last call, with the old value and the new."""
        before, self._before = self._before, {}
        return ((row, old, new) for row, old in before.items() if (new := self._value(row)) != old)

    def _value(self, row: _Key) -> _Value | None:
        claims = self.by_row.get(row)
        return claims[winner(claims)] if claims else None


Placed = tuple[AdmittedRoute, str]
"""This pairs a route with its backend."""


class Tables:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._rows: _Claims[Row, str] = _Claims()
        self._certificates: _Claims[str, tuple[str, str, str]] = _Claims()
        self._files: dict[str, str] = {}
        """This maps each host to HAProxy's name for its certificate."""
        self._serials = count(1)

    def note_rendered(self, route: AdmittedRoute) -> None:
        self._rows.add(route.key, _rows((route, route.key)))
        certificate = _certificate((route, route.key))
        self._certificates.add(route.key, certificate)
        for host in certificate:
            owner = winner(self._certificates.by_row[host])
            self._files[host] = f"{self._setting.working_dir}/{listed_certificate(owner)}"

    def move(self, key: str, old: Placed | None, new: Placed | None) -> None:
        if old != new:
            self._rows.move(key, _rows(old), _rows(new))
            self._certificates.move(key, _certificate(old), _certificate(new))

    def commands(self) -> list[Command]:
        """Return the commands for all moves since the last call.

        Certificates are added before their hosts, and deleted after them.
        """
        conf = f"{self._setting.working_dir}/conf"
        listing = f"{conf}/certificates.list"
        first: list[Command] = []
        last: list[Command] = []
        for host, had, parts in self._certificates.changes():
            if parts is None:
                last += commands.delete_certificate(listing, self._files.pop(host))
            elif had:
                first += commands.replace_certificate(self._files[host], "\n".join(parts))
            else:
                name = self._files[host] = f"{conf}/runtime-{next(self._serials)}.pem"
                entry = f"[alpn h2,http/1.1] {host}" if offers_http2(self._setting) else host
                first += commands.new_certificate(listing, name, "\n".join(parts), entry)
        deletions = []
        for (table, row), old, backend in self._rows.changes():
            if backend is None:
                deletions.append(Command(f"del map {conf}/{table} {row}"))
            else:
                first.append(Command(f"{'set' if old else 'add'} map {conf}/{table} {row} {backend}"))
        return first + deletions + last


def _rows(placed: Placed | None) -> dict[Row, str]:
    if placed is None:
        return {}
    route, backend = placed
    pattern = host_pattern(route.host, route.wildcard)
    rows = route_rows(pattern, route.path, route.termination, route.insecure_policy, backend)
    return guard_rows(pattern, route.path, route.annotations, route.weights) | rows


def _certificate(placed: Placed | None) -> dict[str, tuple[str, str, str]]:
    if placed is None or not (route := placed[0]).certificate:
        return {}
    parts = (route.private_key, route.certificate, route.ca_certificate)
    return {host_pattern(route.host, route.wildcard): parts}
