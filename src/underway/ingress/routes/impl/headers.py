"""This module checks a route's header actions.

A value may read the message and the client's certificate, and nothing of the proxy's.
"""

import re
from collections.abc import Sequence
from typing import Literal

from underway.api.route import HEADER_NAME, MAX_HEADER_ACTIONS, MAX_HEADER_NAME, MAX_HEADER_VALUE, RouteHeader
from underway.ingress.routes.impl.rejection import Rejected, quoted
from underway.ingress.routes.model import Header

Direction = Literal["request", "response"]

_RESERVED = ("cookie", "set-cookie", "proxy", "strict-transport-security")
_FRAMING = ("content-length", "transfer-encoding")
"""A false value in these headers makes the next message on a shared connection start in the wrong place."""

_FETCH = {"request": "req.hdr", "response": "res.hdr"}
_FLAGS = r"\{[-+]?[QXE](?:,[-+]?[QXE]){0,5}\}"
_EXPRESSION = {
    direction: re.compile(
        rf"%%|%(?:{_FLAGS})?\[(?:{re.escape(fetch)}\([-0-9A-Za-z]{{1,255}}\)|ssl_c_der)"
        r"(?:,lower|,base64){0,8}\]"
    )
    for direction, fetch in _FETCH.items()
}


def checked_headers(given: Sequence[RouteHeader], direction: Direction) -> tuple[Header, ...]:
    if len(given) > MAX_HEADER_ACTIONS:
        raise Rejected("InvalidHeader", f"there are more than {MAX_HEADER_ACTIONS} {direction} headers")
    for each in given:
        if problem := _name_problem(each) or _action_problem(each, direction):
            raise Rejected("InvalidHeader", f"{direction} header {quoted(each.name)}: {problem}")
    return tuple(
        Header(each.name, "Set", each.action.set.value) if each.action.set else Header(each.name, "Delete")
        for each in given
    )


def _name_problem(header: RouteHeader) -> str | None:
    if len(header.name) > MAX_HEADER_NAME or not re.fullmatch(HEADER_NAME, header.name):
        return "that is not a header's name"
    if header.name.lower() in _RESERVED + _FRAMING:
        return "a route may not change it"
    return None


def _action_problem(header: RouteHeader, direction: Direction) -> str | None:
    action = header.action
    if action.type != ("Set" if action.set else "Delete"):
        return "the action must be Set with a value, or Delete without one"
    if action.set is None:
        return None
    # The value is never quoted back, since it is often a token.
    value = action.set.value
    if not 0 < len(value) <= MAX_HEADER_VALUE or not value.isprintable():
        return f"the value must be one printable line of 1 to {MAX_HEADER_VALUE} characters"
    if "%" in _EXPRESSION[direction].sub("", value):
        return f"% must be doubled, or start %[{_FETCH[direction]}(name)] or %[ssl_c_der]"
    return None
