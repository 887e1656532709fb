"""This module makes the rows of our own template's maps. A render and a runtime change must agree on them."""

from collections.abc import Mapping

HTTP, HTTPS, SNI = "http.map", "https.map", "sni.map"
REDIRECT, TERMINATE, UNAVAILABLE = "redirect", "terminate", "unavailable"
"""The template declares these backends."""

Row = tuple[str, str]
"""A Row is a map's name and a key in that map."""


def host_pattern(host: str, wildcard: bool) -> str:
    return f"*.{host.partition('.')[2]}" if wildcard else host


def row_key(pattern: str, path: str) -> str:
    """Return the map key for a host and a path.

    A `?` ends the host and each segment, so that a prefix of a request's key consists of whole segments.
    """
    return pattern + path.replace("/", "?/") + ("" if path.endswith("/") else "?")


def route_rows(pattern: str, path: str, termination: str, policy: str, backend: str) -> dict[Row, str]:
    """Return the backend for each row that the route asks for. A spare has no host, and so no rows."""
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
    """Return the key of the route that gets a row, among the routes that ask for it."""
    return min(claims, key=lambda key: (claims[key] == UNAVAILABLE, claims[key] == REDIRECT, key))


def server_name(endpoint_id: str) -> str:
    """Drop the brackets from the ID, since HAProxy does not promise to take them in a name."""
    return endpoint_id.replace("[", "").replace("]", "")
