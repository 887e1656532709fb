"""This module finds what a sub-domain's `users` and `databases` may not say."""

from collections.abc import Iterator, Mapping
from typing import Any

from underway.api import names
from underway.drivers.capabilities import Capabilities, UserRules


def declaration_problems(capabilities: Capabilities, entry: Mapping[str, Any]) -> Iterator[str]:
    """Yield the faults, each starting with its path. `entry` must already fit the schema."""
    rules, driver = capabilities.users, entry["driver"]
    databases = [each["name"] for each in entry.get("databases") or ()]
    if databases and not (rules and rules.database_problem):
        yield f"databases: the {driver} driver has none"
    elif rules and rules.database_problem:
        for index, name in enumerate(databases):
            if problem := "is declared twice" if name in databases[:index] else rules.database_problem(name):
                yield f"databases[{index}].name: {name!r} {problem}"
    if users := entry.get("users") or ():
        if rules is None:
            yield f"users: the {driver} driver has none"
            return
        for index, user in enumerate(users):
            earlier = [each["name"] for each in users[:index]]
            found = _user_problems(rules, driver, user, earlier, [rules.database, *databases])
            yield from (f"users[{index}].{each}" for each in found)


def _user_problems(
    rules: UserRules, driver: str, user: Mapping[str, Any], earlier: list[str], databases: list[str]
) -> Iterator[str]:
    name = user["name"]
    if problem := "is declared twice" if name in earlier else rules.name_problem(name):
        yield f"name: {name!r} {problem}"
    elif other := next((each for each in earlier if rules.logins(each) & rules.logins(name)), None):
        yield f"name: {name!r} and {other!r} would share a login once a password is rotated"
    elif other := next((e for e in earlier if names.user_secret("", e) == names.user_secret("", name)), None):
        yield f"name: {name!r} and {other!r} would share the name of a Secret"
    if user["access"] not in rules.accesses:
        yield f"access: the {driver} driver has no {user['access']}; it has {', '.join(rules.accesses)}"
    if user.get("keys") and rules.database_problem:
        yield f"keys: the {driver} driver has none; name `databases` instead"
    if user.get("databases") and not rules.database_problem:
        yield f"databases: the {driver} driver has none; give patterns in `keys` instead"
    elif unknown := [each for each in user.get("databases") or () if each not in databases]:
        yield f"databases: {unknown[0]!r} is not among the sub-domain's databases"
