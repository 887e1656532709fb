"""This module makes passwords, and decides which count, given a Secret and the operators' copy of it.

People own the applications' password. The others change only by a rotation.
"""

import re
import secrets
from collections.abc import Iterable, Mapping

from underway.drivers.interface import Credentials, Driver

APPLICATIONS_KEY = "password"

_LONGEST = 512
_RANDOM = re.compile(r"[0-9a-f]{48}")
_PRINTABLE = re.compile(rb"[ -~]+")
_FIT = re.compile(rb"[!#-&(-~]+")


def new_password() -> str:
    return secrets.token_hex(24)


def is_random(password: str) -> bool:
    """Tell whether the password has the form of ours, whose 192 bits need no stretching."""
    return _RANDOM.fullmatch(password) is not None


def random_credentials(username: str, keys: Iterable[str]) -> Credentials:
    return {"username": username} | {key: new_password() for key in keys}


def password_keys(driver: Driver) -> frozenset[str]:
    return frozenset(driver.new_credentials()) - {"username"}


def user_password_problem(password: bytes) -> str | None:
    """Say why a declared user cannot have this password, or return None."""
    if not password:
        return "is empty"
    if len(password) > _LONGEST:
        return f"is over {_LONGEST} bytes long"
    if password.endswith(b"\n"):
        return "ends with a line break"
    return None if _PRINTABLE.fullmatch(password) else "has a character that is not printable ASCII"


def password_problem(password: bytes) -> str | None:
    """Say why an engine could not start with this password, or return None.

    Start scripts put the password into a line of settings, or of SQL.
    """
    if problem := user_password_problem(password):
        return problem
    if not _FIT.fullmatch(password):
        return "has a space or a quotation mark"
    return "has $underway in it" if b"$underway" in password else None


def passwords_in_force(
    driver: Driver, given: Mapping[str, bytes], kept: Mapping[str, bytes]
) -> dict[str, str]:
    """Return the passwords that count. Any that is in neither `given` nor `kept` is left out."""
    found = {key: kept.get(key) or given.get(key) for key in password_keys(driver)}
    if not password_problem(wanted := given.get(APPLICATIONS_KEY, b"")):
        found[APPLICATIONS_KEY] = wanted
    return {key: value.decode(errors="replace") for key, value in found.items() if value}
