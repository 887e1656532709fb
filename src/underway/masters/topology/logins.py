"""This module finds who has yet to take a sub-domain's logins, and what status says of them."""

from collections.abc import Iterator
from typing import NamedTuple

from underway.api import LoginStatus, SubdomainSpec, Wait, names
from underway.drivers import Account, Accounts, Driver
from underway.masters.topology.situation import Rollout

BEHIND = "PasswordsBehind"
_NO_OVERLAP = (
    "only the password was changed, so the old one stopped working at once; a new username would overlap"
)


class Laggard(NamedTuple):
    message: str
    next: str = "underway status"
    down: bool = False
    """The engine takes no logins now, and its agent gives it the accounts before it is opened."""
    outdated: bool = False
    """Its agent is of a version that has no accounts."""
    problem: bool = False


def laggards(rollout: Rollout, revision: str) -> Iterator[Laggard]:
    """Yield each engine that is not known to have that revision of the accounts."""
    if rollout.driver.capabilities.users is None:
        return
    # A standby may get the accounts by replication, and so never while the active's agent knows of none.
    source_outdated = False
    for engine in rollout.snapshot.active_first:
        cluster, state = rollout.record.cluster_of(engine), rollout.snapshot.usable(engine)
        report = rollout.reports.get(engine)
        if rollout.silent(engine):
            yield Laggard(f"{engine} is behind, since the agent of {cluster} is not connected")
        elif report and not report.current_agent:
            message = f"{engine} is behind, since the agent of {cluster} is of an earlier version"
            yield Laggard(message, f"underway join {cluster}", outdated=True)
            source_outdated |= engine == rollout.record.active.engine
        elif state is None or not state.steady:
            serves = state is not None and state.posture.mode != "closed"
            unknown = engine not in rollout.snapshot.engines or rollout.snapshot.busy(engine)
            if not (state and state.accounts == revision):
                yield Laggard(
                    f"{engine} is behind until it runs and is in sync", down=not (serves or unknown)
                )
        elif state.accounts_problem:
            message = f"{engine} cannot apply the users and databases: {state.accounts_problem}"
            yield Laggard(message, f"kubectl logs {engine}-0", problem=True)
        elif state.accounts != revision and not source_outdated:
            yield Laggard(f"{engine} has yet to take the present users and passwords")


def await_logins(rollout: Rollout, accounts: Accounts | None) -> Wait | None:
    if accounts is None:
        return None
    needed = bool(rollout.spec.users) or rollout.spec.pooled or any(map(_changing, _all(accounts)))
    for each in laggards(rollout, accounts.revision):
        if each.problem:
            return Wait("UsersFailed", each.message, each.next, patience_s=15)
        if needed or not each.outdated:
            return Wait(BEHIND, each.message, each.next, patience_s=0 if each.outdated else 120)
    if any(map(_changing, _all(accounts))):
        return Wait(BEHIND, "the new passwords are being written to their Secrets", "underway status", 120)
    return None


def key_for_routers(rollout: Rollout, accounts: Accounts | None) -> str | None:
    """Return the key once the active takes it. That of a restored hub may lock every client out."""
    active = rollout.snapshot.usable(rollout.record.active.engine)
    taken = accounts and active and active.accounts == accounts.revision
    return accounts.router.current.password if taken and accounts and accounts.router else None


def secret_of(subdomain: str, spec: SubdomainSpec, user: str) -> str:
    """Return the name of the Secret that has the user's login."""
    declared = next((each for each in spec.users if each.name == user), None)
    if declared is None:
        return names.credentials_name(subdomain)
    return declared.secret or names.user_secret(subdomain, user)


def login_statuses(
    subdomain: str, spec: SubdomainSpec, driver: Driver, accounts: Accounts
) -> tuple[LoginStatus, ...]:
    """Return the declared users, and the other logins once they have been changed."""
    declared = {each.name for each in spec.users}
    own = {"": max(accounts.own.values(), key=_changing)} if accounts.own else {}
    return tuple(
        LoginStatus(
            user=user,
            secret=secret_of(subdomain, spec, user),
            changes=account.changes,
            changed_at=account.changed_at,
            old_until=account.previous_until if user else None,
            changing=account.next is not None or (not user and account.previous is not None),
            note=_NO_OVERLAP if account.abrupt and user and driver.capabilities.users else "",
        )
        for user, account in (accounts.users | own).items()
        if user in declared or account.changes or account.next
    )


def _all(accounts: Accounts) -> list[Account]:
    return [*accounts.users.values(), *accounts.own.values()]


def _changing(account: Account) -> bool:
    """Underway's own logins have no username, and keep their previous password only until all are past it."""
    return account.next is not None or (account.previous is not None and not account.current.username)
