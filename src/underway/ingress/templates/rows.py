"""The rows of our own template's maps. A render and a change at runtime must arrive at the same ones."""

from collections.abc import Mapping

HTTP, HTTPS, SNI = "http.map", "https.map", "sni.map"
REDIRECT, TERMINATE, UNAVAILABLE = "redirect", "terminate", "unavailable"
"""Backends that the template declares."""

Row = tuple[str, str]
"""A map, and a key in it."""


def host_pattern(host: str, wildcard: bool) -> str:
    return f"*.{host.partition('.')[2]}" if wildcard else host


def row_key(pattern: str, path: str) -> str:
    """A `?` ends the host and each segment, so that a prefix of a request's key is one of whole segments."""
    return pattern + path.replace("/", "?/") + ("" if path.endswith("/") else "?")


def route_rows(pattern: str, path: str, termination: str, policy: str, backend: str) -> dict[Row, str]:
    """The backend for each row that the route asks for. A route without a host is a spare, and has none."""
    if not pattern:
        return {}
    key, rows = row_key(pattern, path), {}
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
    """Of the routes that ask for one row, by their keys, the one that gets it."""
    return min(claims, key=lambda key: (claims[key] == UNAVAILABLE, claims[key] == REDIRECT, key))


def server_name(endpoint_id: str) -> str:
    """Brackets are not among the characters that HAProxy promises to take in a name."""
    return endpoint_id.replace("[", "").replace("]", "")
