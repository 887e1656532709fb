"""This module decides which passwords count, given a sub-domain's Secret and the operators' copy of it.

People own the applications' password. The others never change, since a pod keeps what it started with.
"""

import re
from collections.abc import Mapping

from underway.drivers.interface import Driver

APPLICATIONS_KEY = "password"

_LONGEST = 512
_FIT = re.compile(rb"[!#-&(-~]+")


def password_keys(driver: Driver) -> frozenset[str]:
    return frozenset(driver.new_credentials()) - {"username"}


def password_problem(password: bytes) -> str | None:
    """Say why an engine could not start with this password, or return None.

    Start scripts put the password into a line of settings, or of SQL.
    """
    if not password:
        return "is empty"
    if len(password) > _LONGEST:
        return f"is over {_LONGEST} bytes long"
    if password.endswith(b"\n"):
        return "ends with a line break"
    if not _FIT.fullmatch(password):
        return "has a space, a quotation mark, or a character that is not printable ASCII"
    return "has $underway in it" if b"$underway" in password else None


def passwords_in_force(
    driver: Driver, given: Mapping[str, bytes], kept: Mapping[str, bytes]
) -> dict[str, str]:
    """Return the passwords that count. Any that is in neither `given` nor `kept` is left out."""
    found = {key: kept.get(key) or given.get(key) for key in password_keys(driver)}
    if not password_problem(wanted := given.get(APPLICATIONS_KEY, b"")):
        found[APPLICATIONS_KEY] = wanted
    return {key: value.decode(errors="replace") for key, value in found.items() if value}
