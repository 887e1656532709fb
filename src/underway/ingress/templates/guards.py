"""This module makes the map rows by which our own template refuses other ways to a path with an allowlist."""

import re
from collections.abc import Collection
from urllib.parse import unquote_to_bytes

from underway.ingress.routes.model import ALLOWLISTS, NO_SERVICE
from underway.ingress.templates.rows import HTTP, HTTPS, UNAVAILABLE, Row, row_key

GUARDS = "guards.map"


def guard_rows(
    pattern: str, path: str, annotations: Collection[str], services: Collection[str]
) -> dict[Row, str]:
    """Return the rows that guard a path with an allowlist.

    One row marks the host, and one leads from what the path means to how a request must spell it. Two more
    shut the path on each scheme, or a public route would get it. The route's own rows override those two.
    """
    # A route that leads nowhere stands in for one with an allowlist.
    closed = all(each.endswith(f"/{NO_SERVICE}") for each in services)
    if not pattern or not (closed or any(each in annotations for each in ALLOWLISTS)):
        return {}
    spelling = path.rstrip("/").replace("/", "?/") + "?"
    shut = {(table, row_key(pattern, path)): UNAVAILABLE for table in (HTTP, HTTPS) if path.strip("/")}
    return shut | {
        (GUARDS, f"{pattern}?"): "?",
        (GUARDS, f"{pattern}?{_meaning(path).hex().upper()}"): spelling,
    }


def _meaning(path: str) -> bytes:
    """Normalise the path in the same way as the template does for a request."""
    decoded = unquote_to_bytes(path).lower().replace(b"\\", b"/")
    return re.sub(rb"/+", b"/", re.sub(rb"[;?#][^/]*", b"", decoded) + b"/")
