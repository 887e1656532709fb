"""This module checks and normalises the Route annotations that we act on, and passes on the harmless rest."""

import ipaddress
import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from underway.api import RouteSpec
from underway.ingress.routes.impl.names import is_qualified_name
from underway.ingress.routes.impl.rejection import Rejected, quoted
from underway.ingress.routes.model import ALLOWLISTS, is_true

MAX_VALUE = 1024
MAX_OTHERS = 64
MAX_ALLOWLIST = 1000

_HAPROXY = "haproxy.router.openshift.io/"
_ROUTER = "router.openshift.io/"
_RATE_LIMIT = f"{_HAPROXY}rate-limit-connections"
_HSTS = f"{_HAPROXY}hsts_header"
REWRITE_TARGET = f"{_HAPROXY}rewrite-target"
_BALANCE = f"{_HAPROXY}balance"
_NO_COOKIES = f"{_HAPROXY}disable_cookies"
_ADJUST_CASE = f"{_HAPROXY}h1-adjust-case"
_COOKIE_NAME = f"{_ROUTER}cookie_name"
_SAME_SITE = f"{_ROUTER}cookie-same-site"

_MAX_INT = 2**31 - 1
_MICROSECONDS = {"us": 1, "ms": 10**3, "s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6, "d": 86400 * 10**6}
_HSTS_OPTION = "(?:includeSubDomains|preload)"
_HSTS_VALUE = rf'(?i)(?:{_HSTS_OPTION} *; *)*max-age *= *(?:\d+|"\d+")(?: *; *{_HSTS_OPTION})*'

Check = Callable[[str], str]
"""A Check returns the value as templates get it, or raises ValueError."""


def truth(text: str) -> str:
    if is_true(text):
        return "true"
    if text in ("0", "f", "F", "false", "False", "FALSE"):
        return "false"
    raise ValueError(f"{quoted(text)} is not true or false")


def _matching(pattern: str, expected: str) -> Check:
    compiled = re.compile(pattern, re.ASCII)

    def check(text: str) -> str:
        if not compiled.fullmatch(text):
            raise ValueError(f"{quoted(text)} is not {expected}")
        return text

    return check


def _one_of(*choices: str) -> Check:
    return _matching("|".join(choices), f"one of {', '.join(choices)}")


def _count(text: str) -> str:
    if not re.fullmatch("[0-9]+", text) or int(text) > _MAX_INT:
        raise ValueError(f"{quoted(text)} is not a whole number from 0 to {_MAX_INT}")
    return str(int(text))


def _duration(least_ms: int) -> Check:
    def check(text: str) -> str:
        if not (found := re.fullmatch("([1-9][0-9]*)(us|ms|s|m|h|d)?", text)):
            raise ValueError(f"{quoted(text)} is not a time such as 500ms, 30s, 5m, 1h or 1d")
        microseconds = int(found[1]) * _MICROSECONDS[found[2] or "ms"]
        if microseconds < least_ms * 1000:
            raise ValueError(f"{quoted(text)} is less than {least_ms}ms")
        if microseconds > _MAX_INT * 1000:
            # People write a huge time for "never". HAProxy refuses one, and OpenShift cuts it likewise.
            return f"{_MAX_INT}ms"
        return text if int(found[1]) <= _MAX_INT else f"{microseconds // 1000}ms"

    return check


def _allowlist(text: str) -> str:
    entries = text.split()
    if not entries:
        raise ValueError("it is empty; to let everyone in, remove the annotation")
    if len(entries) > MAX_ALLOWLIST:
        raise ValueError(f"it has more than {MAX_ALLOWLIST} entries")
    return " ".join(dict.fromkeys(map(_source, entries)))


def _source(entry: str) -> str:
    # The library alone would also take zones and masks, which HAProxy reads otherwise.
    if re.fullmatch("[0-9a-fA-F:.]{2,45}(/[0-9]{1,3})?", entry):
        with suppress(ValueError):
            network = ipaddress.ip_network(entry, strict=False)
            return str(network if "/" in entry else network.network_address)
    hint = "; separate entries with spaces" if "," in entry or ";" in entry else ""
    raise ValueError(f"{quoted(entry)} is not an IP address or a CIDR range{hint}")


_FOR_ANY: dict[str, Check] = {
    _BALANCE: _one_of("roundrobin", "leastconn", "source", "random"),
    f"{_HAPROXY}timeout": _duration(1),
    f"{_HAPROXY}timeout-tunnel": _duration(1),
    **dict.fromkeys(ALLOWLISTS, _allowlist),
    f"{_HAPROXY}pod-concurrent-connections": _count,
    _RATE_LIMIT: truth,
    f"{_RATE_LIMIT}.concurrent-tcp": _count,
    f"{_RATE_LIMIT}.rate-tcp": _count,
    # Checks are the shared router's work, so no route may ask for them without pause.
    f"{_ROUTER}haproxy.health.check.interval": _duration(100),
}
_FOR_HTTP: dict[str, Check] = {
    f"{_RATE_LIMIT}.rate-http": _count,
    _NO_COOKIES: truth,
    _HSTS: _matching(_HSTS_VALUE, "like max-age=31536000;includeSubDomains;preload"),
    REWRITE_TARGET: _matching(
        r"/(?:[-\w.~!$&()*+,=:@/]|%[0-9A-Fa-f]{2})*", "a path that starts with /, with odd characters as %XX"
    ),
    f"{_HAPROXY}set-forwarded-headers": _one_of("append", "replace", "if-none", "never"),
    _ADJUST_CASE: truth,
    _COOKIE_NAME: _matching(r"[-\w]{1,128}", "up to 128 letters, digits, - and _"),
    _SAME_SITE: _one_of("Lax", "Strict", "None"),
}
ANNOTATIONS: Mapping[str, Check] = _FOR_ANY | _FOR_HTTP


def checked_annotations(given: Mapping[str, str], spec: RouteSpec) -> dict[str, str]:
    ours = {
        name: _checked(name, given[name])
        for name in sorted(given.keys() & ANNOTATIONS.keys())
        # Charts leave values empty to mean "not set". An allowlist may have been emptied by accident.
        if given[name].strip() or name in ALLOWLISTS
    }
    if _defeats_weights(given, spec):
        # Withheld here, it reaches no template, and a second service shows as a change of the backend.
        del ours[_BALANCE]
    others = sorted(
        (name, value)
        for name, value in given.items()
        if name not in ANNOTATIONS
        and is_qualified_name(name)
        and len(value) <= MAX_VALUE
        and value.isprintable()
    )
    return ours | dict(others[:MAX_OTHERS])


def _checked(name: str, value: str) -> str:
    try:
        if len(value) > MAX_VALUE and name not in ALLOWLISTS:
            raise ValueError(f"it is longer than {MAX_VALUE} characters")
        return ANNOTATIONS[name](value.strip())
    except ValueError as error:
        raise Rejected("InvalidAnnotation", f"{name}: {error}") from None


def _defeats_weights(given: Mapping[str, str], spec: RouteSpec) -> bool:
    """Return whether the balance algorithm would defeat the weights of several services.

    Both `leastconn` and `random` go by the pods' load: HAProxy's `random` draws two, and takes the less busy.
    """
    several = any(each.name != spec.to.name for each in spec.alternate_backends)
    return several and given.get(_BALANCE, "").strip() in ("leastconn", "random")


def ignored_annotations(given: Mapping[str, str], spec: RouteSpec, adjusts_case: bool) -> tuple[str, ...]:
    """Return the annotations that are meant for a router but have no effect on this route."""
    termination = spec.tls.termination if spec.tls else ""
    only_tls = spec.tls is not None and spec.tls.insecure_policy != "Allow"

    def enabled(name: str) -> bool:
        return is_true(given.get(name, "").strip())

    def ignored(name: str) -> bool:
        if name not in ANNOTATIONS:
            return name.startswith((_HAPROXY, _ROUTER))
        return (
            (name in _FOR_HTTP and termination == "passthrough")
            or (name == _HSTS and not termination)
            or (name == _BALANCE and _defeats_weights(given, spec))
            or (name == _SAME_SITE and not only_tls)
            or (name in (_COOKIE_NAME, _SAME_SITE) and enabled(_NO_COOKIES))
            or (name == _ADJUST_CASE and enabled(name) and not adjusts_case)
            or (name == ALLOWLISTS[1] and ALLOWLISTS[0] in given)
            or (name.startswith(f"{_RATE_LIMIT}.") and not enabled(_RATE_LIMIT))
        )

    names = sorted(filter(ignored, given))[:MAX_OTHERS]
    return tuple(name if is_qualified_name(name) else quoted(name) for name in names)
