"""This module makes the rows of our own template's maps. A render and a runtime change must agree on them."""

import re
from collections.abc import Collection, Mapping
from urllib.parse import unquote_to_bytes

from underway.ingress.routes.model import ALLOWLISTS, NO_SERVICE

HTTP, HTTPS, SNI = "http.map", "https.map", "sni.map"
REDIRECT, TERMINATE, UNAVAILABLE = "redirect", "terminate", "unavailable"
"""The template declares these backends."""

Row = tuple[str, str]
"""A Row is a map's name and a key in that map."""

GUARDS = "guards.map"


def host_pattern(host: str, wildcard: bool) -> str:
    return f"*.{host.partition('.')[2]}" if wildcard else host


def _row_key(pattern: str, path: str) -> str:
    """Return the map key for a host and a path.

    A `?` ends the host and each segment, so that a prefix of a request's key consists of whole segments.
    """
    return pattern + path.replace("/", "?/") + ("" if path.endswith("/") else "?")


def route_rows(pattern: str, path: str, termination: str, policy: str, backend: str) -> dict[Row, str]:
    """Return the backend for each row that the route asks for. A spare has no host, and so no rows."""
    if not pattern:
        return {}
    key, rows = _row_key(pattern, path), {}
    if not termination or policy == "Allow":
        rows[HTTP, key] = backend
    elif policy == "Redirect":
        rows[HTTP, key] = REDIRECT
    if termination == "passthrough":
        rows[SNI, pattern] = backend
    elif termination:
        rows[HTTPS, key] = backend
        rows[SNI, pattern] = TERMINATE
    return rows


def winner(claims: Mapping[str, object]) -> str:
    """Return the key of the route that gets a row, among the routes that ask for it."""
    return min(claims, key=lambda key: (claims[key] == UNAVAILABLE, claims[key] == REDIRECT, key))


def server_name(endpoint_id: str) -> str:
    """Drop the brackets from the ID, since HAProxy does not promise to take them in a name."""
    return endpoint_id.replace("[", "").replace("]", "")


def guard_rows(
    pattern: str, path: str, annotations: Collection[str], services: Collection[str]
) -> dict[Row, str]:
    """Return the rows by which our own template refuses other ways to a path with an allowlist.

    One row marks the host, and one leads from what the path means to how a request must spell it. Two more
    shut the path on each scheme, or a public route would get it. The route's own rows override those two.
    """
    # A route that leads nowhere stands in for one with an allowlist.
    closed = all(each.endswith(f"/{NO_SERVICE}") for each in services)
    if not pattern or not (closed or any(each in annotations for each in ALLOWLISTS)):
        return {}
    spelling = path.rstrip("/").replace("/", "?/") + "?"
    shut = {(table, _row_key(pattern, path)): UNAVAILABLE for table in (HTTP, HTTPS) if path.strip("/")}
    return shut | {
        (GUARDS, f"{pattern}?"): "?",
        (GUARDS, f"{pattern}?{_meaning(path).hex().upper()}"): spelling,
    }


def _meaning(path: str) -> bytes:
    """Normalise the path in the same way as the template does for a request."""
    decoded = unquote_to_bytes(path).lower().replace(b"\\", b"/")
    return re.sub(rb"/+", b"/", re.sub(rb"[;?#][^/]*", b"", decoded) + b"/")
