"""This module decides how one account gets from one password to the next, with no failed login."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from underway.api import timestamp
from underway.drivers import Account, Credential
from underway.drivers.capabilities import UserRules


def can_overlap(rules: UserRules | None, one: Credential, other: Credential) -> bool:
    """Tell whether an engine can accept both at once."""
    return rules is not None and not (rules.alternate_suffix and one.username == other.username)


def following(account: Account | None, given: Credential, overlap: bool, date: datetime) -> Account:
    """Return the account once its Secret is seen to have `given`."""
    if account is None:
        return Account(current=given)
    if given == account.current:
        # Someone has taken an edit back before it was in force.
        return replace(account, next=None, in_secret=False) if account.in_secret else account
    if given == account.next:
        return replace(account, in_secret=True)
    if overlap:
        return replace(account, next=given, in_secret=True, grace_s=None)
    changed = _changed(account, given, date)
    return replace(changed, previous=account.previous, previous_until=account.previous_until, abrupt=True)


def rotated(account: Account, user: str, password: str, rules: UserRules, grace_s: int | None) -> Account:
    """Return the account with a new password on its way. One that is on its way already will do."""
    if account.next:
        return replace(account, grace_s=account.grace_s if grace_s is None else grace_s)
    alternates = user and account.current.username == user
    username = user + rules.alternate_suffix if alternates else user
    return replace(account, next=Credential(username, password), in_secret=False, grace_s=grace_s)


def promoted(account: Account, grace_s: int, date: datetime) -> Account:
    """Return the account once every engine accepts `next`, and its Secret has that."""
    assert account.next is not None
    until = date + timedelta(seconds=grace_s if account.grace_s is None else account.grace_s)
    changed = _changed(account, account.next, date)
    return replace(changed, previous=account.current, previous_until=timestamp(until))


def expired(account: Account, date: datetime) -> Account:
    over = account.previous_until is not None and account.previous_until <= timestamp(date)
    return replace(account, previous=None, previous_until=None) if over else account


def prolonged(account: Account, by_s: int, date: datetime) -> Account:
    """Return the account with at least half of `by_s` left for its previous password."""
    soon = timestamp(date + timedelta(seconds=by_s / 2))
    if account.previous_until is None or account.previous_until > soon:
        return account
    return replace(account, previous_until=timestamp(date + timedelta(seconds=by_s)))


def _changed(account: Account, current: Credential, date: datetime) -> Account:
    return Account(current=current, changes=account.changes + 1, changed_at=timestamp(date))
