"""This module defines the logins that a sub-domain's engines accept, while passwords change too."""

import hmac
from collections.abc import Iterator, Mapping
from typing import Self

import msgspec
from msgspec import Struct

_ENTRY = "accounts"
LOADER_ENTRY = "loader-password"


class Credential(Struct, frozen=True):
    username: str
    password: str

    def __repr__(self) -> str:
        return f"Credential({self.username!r})"


class Account(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A new credential is `next` until every engine accepts it, then `current`, and at last `previous`."""

    current: Credential
    next: Credential | None = None
    previous: Credential | None = None
    in_secret: bool = False
    """The account's Secret has `next` already."""
    grace_s: int | None = None
    """A person has asked for this overlap of `current` and `next`, in place of the sub-domain's."""
    changes: int = 0
    changed_at: str | None = None
    previous_until: str | None = None
    abrupt: bool = False
    """The last change could have no overlap."""

    @property
    def accepted(self) -> tuple[Credential, ...]:
        """If two of these share a login that can have only one password, the earlier counts."""
        return tuple(filter(None, (self.current, self.next, self.previous)))


class Accounts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    revision: str
    """This is new at each change. An engine reports the revision that it has applied."""
    users: dict[str, Account]
    """These are the applications' user and the declared ones, by their names."""
    own: dict[str, Account] = {}
    """These are Underway's own logins, by their keys in the credentials. Their usernames are empty."""
    reencrypted: bool = False
    """Routers end the clients' TLS with a certificate that the engines do not have."""
    router: Account | None = None
    """Its password is the key that the routers' barrier or pool needs. No application's Secret has it."""

    @property
    def router_keys(self) -> list[str]:
        return [each.password for each in self.router.accepted] if self.router else []

    @property
    def loader_passwords(self) -> list[str]:
        """A loader must stay with one engine, and so logs in past the routers. It confirms its own writes."""
        return [hmac.new(each.encode(), b"loader", "sha256").hexdigest()[:48] for each in self.router_keys]

    @classmethod
    def from_entries(cls, entries: Mapping[str, bytes]) -> Self | None:
        """Read the entries of the accounts' Secret. One that someone has damaged counts as missing."""
        try:
            return msgspec.json.decode(entries.get(_ENTRY, b""), type=cls)
        except msgspec.DecodeError:
            return None

    def entries(self) -> dict[str, str]:
        loader = {LOADER_ENTRY: self.loader_passwords[0]} if self.router else {}
        return {_ENTRY: msgspec.json.encode(self).decode(), **loader}

    def own_passwords(self, key: str) -> list[str]:
        return [each.password for each in self.own[key].accepted] if key in self.own else []

    def passwords(self) -> Iterator[str]:
        for account in (*self.users.values(), *self.own.values()):
            yield from (each.password for each in account.accepted)
        yield from (*self.router_keys, *self.loader_passwords)
