"""This module implements `underway rotate`."""

import asyncio
import sys
from typing import Annotated

import msgspec
from cyclopts import Parameter, validators

from underway.api import MAX_GRACE_S, LoginStatus, Subdomain
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options, Seconds
from underway.cli.text import printable
from underway.cli.tokens import rotate_tokens
from underway.core import Refused, Unavailable

_POLL_S = 0.2
_BEHIND = "PasswordsBehind", "UsersFailed"

Grace = Annotated[int | None, Parameter(validator=validators.Number(gte=0, lte=MAX_GRACE_S))]


async def rotate(
    subdomain: str | None = None,
    /,
    *,
    user: str | None = None,
    grace: Grace = None,
    tokens: Annotated[bool, Parameter(negative=())] = False,
    timeout: Seconds = 300,
    options: Options = DEFAULTS,
) -> None:
    """Make new passwords, and return when they work. The old ones work on for a grace period.

    Example: `underway rotate s1`
    Example: `underway rotate s1 --user analyst --grace 0`
    Example: `underway rotate --tokens`

    Args:
        subdomain: The sub-domain. Without --user, every password that Underway has made for it changes.
        user: Change only this user's password.
        grace: For how many seconds the old passwords work on. The default is passwordGraceSeconds, a day.
        tokens: Change the tokens that Underway's own parts use in this cluster.
        timeout: How many seconds to wait. The rotation goes on after that.
    """
    if not (subdomain or tokens) or (not subdomain and (user, grace) != (None, None)):
        raise Refused("name a sub-domain to rotate its passwords, or give only --tokens")
    logins: list[LoginStatus] = []
    async with installation(options) as underway:
        if subdomain:
            logins = await _rotate(underway, await underway.subdomain(subdomain), user, grace, timeout)
        if tokens:
            await rotate_tokens(underway, _tell, timeout)
    lines = [*map(_in_words, logins), *(["The tokens are new, and the old ones are refused."] * tokens)]
    options.emit_lines({"logins": msgspec.to_builtins(logins), "tokens": tokens}, lines)


async def _rotate(
    underway: Installation, subdomain: Subdomain, user: str | None, grace_s: int | None, timeout_s: float
) -> list[LoginStatus]:
    name, said = subdomain.name, ""
    request = {"user": user, "grace_s": grace_s}
    changes = await underway.ask_masters(f"/v1/subdomains/{name}/rotate", dict[str, int], request)
    for each in subdomain.spec.users:
        if each.secret and user is None:
            _tell(f"{each.name} keeps its password, since Secret {each.secret} is yours")
    now = asyncio.get_running_loop().time
    began = now()
    while now() < began + timeout_s:
        status = (await underway.subdomain(name)).status
        logins = [each for each in status.logins if each.user in changes]
        done = all(each.changes >= changes[each.user] and not each.changing for each in logins)
        if done and len(logins) == len(changes) and not (status.waiting and status.waiting.reason in _BEHIND):
            return logins
        if status.waiting and status.waiting.message != said and now() > began + 3:
            _tell(said := status.waiting.message)
        await asyncio.sleep(_POLL_S)
    raise Unavailable(f"the rotation is not finished, and goes on: {said or 'see `underway status`'}")


def _in_words(login: LoginStatus) -> str:
    if not login.user:
        return "Underway's own passwords are new, and the old ones are refused."
    old = f"works until {login.old_until}" if login.old_until else "is refused"
    return f"{login.user} has a new login in Secret {login.secret}. The old one {old}."


def _tell(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
