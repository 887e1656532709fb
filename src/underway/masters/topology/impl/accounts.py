"""This module keeps a sub-domain's accounts in step with its users' Secrets, and carries rotations through.

Each step is stored before the next begins, so a new leader goes on from there.
"""

import secrets
from collections.abc import Mapping

from msgspec.structs import replace

from underway.api import SUBDOMAIN, Subdomain, Wait, names
from underway.core import Clock, Refused, Unavailable
from underway.core.kube import Conflict, Events, if_unchanged
from underway.drivers import APPLICATIONS_KEY, Account, Accounts, Credential, Driver, new_password
from underway.masters.topology import rotation
from underway.masters.topology.impl.credentials import KeptSecrets
from underway.masters.topology.impl.user_secrets import Unusable, UserSecrets
from underway.masters.topology.logins import laggards, secret_of
from underway.masters.topology.situation import Rollout

_ROLE = "subdomain-operator"
_REREAD_S = 3.0
"""A user's own Secret lacks our labels, and so is not watched."""
_ROUTERS_GRACE_S = 300
"""Whatever the users' grace is, the routers' old key lasts until a late router has heard of the new one."""


class AccountKeeper:
    def __init__(self, name: str, kept: KeptSecrets, events: Events, clock: Clock) -> None:
        self.accounts: Accounts | None = None
        self._name = name
        self._kept = kept
        self._events = events
        self._clock = clock
        self._stored: object = None
        self._given: dict[str, Credential | Unusable] = {}
        self._read: tuple[object, float] = None, 0.0

    async def tend(
        self, subdomain: Subdomain, rollout: Rollout, entries: Mapping[str, str], shared: bool
    ) -> Wait | None:
        """Take the next step. `entries` are the credentials, and `shared` says that the members have all.

        A failure here holds up no other work.
        """
        try:
            before = self._load(subdomain)
            after = await self._following(subdomain, rollout, entries, before)
            if before and after == before and shared:
                after = await self._advanced(subdomain, rollout, before)
            await self._store(subdomain, after)
        except Conflict:
            return None
        except (Unavailable, Refused) as error:
            message = f"cannot keep the users' Secrets in order: {error}"
            return Wait("StepFailed", message, f"kubectl logs deployment/{names.MASTERS}", patience_s=15)
        for each in self._given.values():
            if isinstance(each, Unusable):
                message = f"{each}. Any earlier password goes on working"
                return Wait(
                    "UserSecretUnusable", message, f"kubectl describe secret {each.secret}", patience_s=30
                )
        return None

    async def rotate(
        self, subdomain: Subdomain, driver: Driver, user: str | None, grace_s: int | None
    ) -> dict[str, int]:
        """Begin to rotate that user's password, or all that Underway has made.

        Return the count of changes that each login will have at the end.
        """
        accounts, rules = self._load(subdomain), driver.capabilities.users
        if rules is None:
            secret = names.credentials_name(self._name)
            raise Refused(
                f"its engines read their password only at a start; edit `password` in Secret {secret}"
            )
        if accounts is None:
            raise Unavailable(f"{self._name} has not started yet")
        theirs = {each.name: each.secret for each in subdomain.spec.users if each.secret}
        if user in theirs:
            raise Refused(f"Secret {theirs[user]} is yours; change the password there, and Underway follows")
        if user is not None and user not in accounts.users:
            raise Refused(f"{self._name} has no user {user!r}; it has {', '.join(accounts.users)}")
        chosen = [user] if user is not None else [each for each in accounts.users if each not in theirs]
        users = {e: rotation.rotated(accounts.users[e], e, new_password(), rules, grace_s) for e in chosen}
        own = {
            # A standby may still have the previous password, so an unfinished rotation is finished instead.
            key: account if account.previous else rotation.rotated(account, "", new_password(), rules, 0)
            for key, account in accounts.own.items()
            if user is None
        }
        if (router := accounts.router) and user is None and (grace_s is not None or not router.previous):
            at_least_s = None if grace_s is None else max(grace_s, _ROUTERS_GRACE_S)
            router = rotation.rotated(router, "", new_password(), rules, at_least_s)
        await self._store(
            subdomain, replace(accounts, users=accounts.users | users, own=accounts.own | own, router=router)
        )
        changed = users | ({"": next(iter(own.values()))} if own else {})
        return {name: each.changes + bool(each.next) for name, each in changed.items()}

    def _load(self, subdomain: Subdomain) -> Accounts | None:
        """Return the stored accounts. If their Secret is gone, memory still has them."""
        secret = self._kept.owned(subdomain, names.accounts_name(self._name))
        if secret is not self._stored:
            found = Accounts.from_entries(secret.data) if secret else None
            self.accounts, self._stored = found or self.accounts, secret if found else None
        return self.accounts

    async def _store(self, subdomain: Subdomain, accounts: Accounts) -> None:
        if accounts != self.accounts:
            accounts = replace(accounts, revision=secrets.token_hex(8))
        elif self._stored is not None:
            return
        self._stored = await self._kept.put(subdomain, names.accounts_name(self._name), accounts.entries())
        before, self.accounts = self.accounts.users if self.accounts else {}, accounts
        for user, account in accounts.users.items():
            if user in before and account.changes != before[user].changes:
                old = f"works until {account.previous_until}" if not account.abrupt else "has stopped working"
                message = f"the new password of {user!r} is in force, and the old one {old}"
                self._events.normal(_ROLE, SUBDOMAIN, subdomain, "PasswordChanged", message)

    async def _following(
        self, subdomain: Subdomain, rollout: Rollout, entries: Mapping[str, str], before: Accounts | None
    ) -> Accounts:
        """Return the accounts as the Secrets and the spec now have them."""
        date, rules = self._clock.date(), rollout.driver.capabilities.users
        before = before or Accounts(revision="", users={})
        if not rollout.blocked:
            await self._read_secrets(subdomain, rollout.driver, entries, before)
        applications = {rollout.driver.username: Credential(entries["username"], entries[APPLICATIONS_KEY])}
        # A spec that may not be acted on locks nobody.
        wanted = before.users if rollout.blocked else self._given
        users = {name: before.users[name] for name in wanted if name in before.users}
        for name, given in (applications | ({} if rollout.blocked else self._given)).items():
            if isinstance(given, Credential):
                account = before.users.get(name)
                overlap = account is not None and rotation.can_overlap(rules, account.current, given)
                users[name] = rotation.expired(rotation.following(account, given, overlap, date), date)
            elif name in users:
                users[name] = rotation.expired(users[name], date)
        keys = entries.keys() - set(names.APPLICATIONS_ENTRIES)
        own = {
            key: rotation.following(before.own.get(key), Credential("", entries[key]), False, date)
            for key in sorted(keys)
        }
        router = before.router
        # The routers of a silent cluster go on serving, and have yet to hear of the new key.
        if router and any(rollout.fates.get(each, "forgotten") != "forgotten" for each in rollout.away):
            router = rotation.prolonged(router, _ROUTERS_GRACE_S, date)
        router = router and rotation.expired(router, date)
        if rollout.driver.capabilities.barrier or rollout.spec.pooled:
            router = router or Account(current=Credential("", new_password()))
        elif not rollout.blocked:
            router = None
        reencrypted = _reencrypted(rollout, before.reencrypted)
        return replace(before, users=users, own=own, reencrypted=reencrypted, router=router)

    async def _read_secrets(
        self, subdomain: Subdomain, driver: Driver, entries: Mapping[str, str], accounts: Accounts
    ) -> None:
        users, now = subdomain.spec.users, self._clock.now()
        ours = [self._kept.store.get(names.user_secret(self._name, each.name)) for each in users]
        seen = users, [each and each.metadata.resource_version for each in ours], entries
        if seen == self._read[0] and (now < self._read[1] or not users):
            return
        given: dict[str, Credential | Unusable] = {}
        for user in users:
            assert driver.capabilities.users is not None
            authority = entries.get(names.AUTHORITY_ENTRY, "")
            source = UserSecrets(self._kept, subdomain, driver.capabilities.users, authority)
            account = accounts.users.get(user.name)
            try:
                given[user.name] = await source.read(user, account.current if account else None)
            except Unusable as error:
                given[user.name] = error
        self._given, self._read = _without_shared_logins(subdomain, given), (seen, now + _REREAD_S)

    async def _advanced(self, subdomain: Subdomain, rollout: Rollout, accounts: Accounts) -> Accounts:
        """Put in force what the engines accept. The Secret comes first, and the account a turn later."""
        date, behind = self._clock.date(), list(laggards(rollout, accounts.revision))
        if any(not each.down for each in behind) or not rollout.serving:
            return accounts
        users = dict(accounts.users)
        for name, account in accounts.users.items():
            if account.next and account.in_secret:
                users[name] = rotation.promoted(account, subdomain.spec.password_grace_seconds, date)
            elif account.next:
                login = {"username": account.next.username, APPLICATIONS_KEY: account.next.password}
                await self._write(secret_of(self._name, subdomain.spec, name), login)
        # An engine that is down has Underway's own passwords in its data, and must not be locked out.
        own = accounts.own if behind else await self._advanced_own(accounts.own)
        if (router := accounts.router) and router.next:
            grace_s = max(_ROUTERS_GRACE_S, subdomain.spec.password_grace_seconds)
            router = rotation.promoted(router, grace_s, date)
        return replace(accounts, users=users, own=own, router=router)

    async def _advanced_own(self, own: dict[str, Account]) -> dict[str, Account]:
        date = self._clock.date()
        if unwritten := {key: e.next.password for key, e in own.items() if e.next and not e.in_secret}:
            # The copy comes first, since the other Secret is mended from it.
            await self._write(names.kept_credentials_name(self._name), unwritten)
            await self._write(names.credentials_name(self._name), unwritten)
            return own
        return {
            key: rotation.promoted(each, 0, date) if each.next else rotation.expired(each, date)
            for key, each in own.items()
        }

    async def _write(self, name: str, entries: Mapping[str, str]) -> None:
        # A Secret that is missing is restored first. One that a person edits meanwhile keeps the edit.
        if secret := self._kept.store.get(name):
            await self._kept.store.patch(name, if_unchanged(secret, {"stringData": dict(entries)}))


def _without_shared_logins(
    subdomain: Subdomain, given: dict[str, Credential | Unusable]
) -> dict[str, Credential | Unusable]:
    owners: dict[str, str] = {}
    for user, login in given.items():
        if isinstance(login, Credential) and owners.setdefault(login.username, user) != user:
            secret = secret_of(subdomain.name, subdomain.spec, user)
            given[user] = Unusable(secret, f"has the username of {owners[login.username]!r}")
    return given


def _reencrypted(rollout: Rollout, before: bool) -> bool:
    """A cluster that is silent is taken to be as it was."""
    known = any(each.users_certificate for each in rollout.routers.values())
    return rollout.spec.client_tls and (known or (before and bool(rollout.away)))
