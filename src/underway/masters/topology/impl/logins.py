"""This module joins the keepers of a sub-domain's Secrets: its passwords, accounts and certificate."""

from collections.abc import Collection

from underway.api import LoginStatus, Subdomain, Wait
from underway.clusters.link import Agents
from underway.clusters.link.messages import SetCredentials
from underway.core import Clock
from underway.core.kube import Events
from underway.drivers import Driver
from underway.masters.topology.impl.accounts import AccountKeeper
from underway.masters.topology.impl.certificate import EngineCertificate
from underway.masters.topology.impl.credentials import KeptSecrets
from underway.masters.topology.impl.passwords import Passwords
from underway.masters.topology.logins import BEHIND, await_logins, login_statuses
from underway.masters.topology.situation import Rollout
from underway.masters.topology.waits import most_urgent


class Logins:
    def __init__(self, name: str, kept: KeptSecrets, agents: Agents, events: Events, clock: Clock) -> None:
        self.passwords = Passwords(name, kept, agents, events, clock)
        self.accounts = AccountKeeper(name, kept, events, clock)
        self._certificate = EngineCertificate(name, kept, clock)
        self._name = name
        self._filled = kept.store.filled

    def shared(self) -> SetCredentials | None:
        """Return all that a member with an engine needs."""
        if (entries := self.passwords.entries) is None:
            return None
        return SetCredentials(self._name, entries, self.accounts.accounts, self._certificate.entries)

    async def tend_secrets(self, subdomain: Subdomain, driver: Driver, hosts: Collection[str]) -> Wait | None:
        # In an upgrade, the masters start before they have the right to watch.
        ready = self._filled.is_set() and not subdomain.deleting
        uncertified = await self._certificate.tend(subdomain) if ready else None
        authority = self._certificate.authority.certificate if self._certificate.authority else ""
        return await self.passwords.tend(subdomain, driver, hosts, authority) or uncertified

    async def tend_accounts(self, subdomain: Subdomain, rollout: Rollout, shared: bool) -> Wait | None:
        if not (self._filled.is_set() and (entries := self.passwords.settled)):
            return None
        return await self.accounts.tend(subdomain, rollout, entries, shared)

    def with_wait(self, other: Wait | None, rollout: Rollout, unaware: str | None) -> Wait | None:
        """Return the wait to show. `unaware` is a silent cluster whose Bindings may lack a new password."""
        accounts = self.accounts.accounts
        own = await_logins(rollout, accounts)
        if unaware and not own:
            message = f"the Bindings in {unaware} may be behind, since its agent is not connected"
            own = Wait(BEHIND, message, "kubectl get clusters.underway.dev", patience_s=120)
        if other and own and own.reason == BEHIND and any(e.changing for e in self.statuses(rollout) or ()):
            return Wait(
                other.reason,
                f"{other.message}; new passwords wait: {own.message}",
                other.next,
                other.patience_s,
            )
        return other if other and own and own.reason == BEHIND else most_urgent(other, own)

    def statuses(self, rollout: Rollout) -> tuple[LoginStatus, ...] | None:
        accounts = self.accounts.accounts
        return login_statuses(self._name, rollout.spec, rollout.driver, accounts) if accounts else None
