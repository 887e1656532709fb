"""The rows of the map by which our own template refuses other spellings of a path with an allowlist."""

import re
from collections.abc import Collection
from urllib.parse import unquote_to_bytes

from underway.routes.model import ALLOWLISTS, NO_SERVICE
from underway.templates.rows import Row

GUARDS = "guards.map"


def guard_rows(
    pattern: str, path: str, annotations: Collection[str], services: Collection[str]
) -> dict[Row, str]:
    """One marks the host. The other leads from what the path means to how a request must spell it."""
    # A route that leads nowhere stands in for one with an allowlist.
    closed = all(each.endswith(f"/{NO_SERVICE}") for each in services)
    if not pattern or not (closed or any(each in annotations for each in ALLOWLISTS)):
        return {}
    spelling = path.rstrip("/").replace("/", "?/") + "?"
    return {(GUARDS, f"{pattern}?"): "?", (GUARDS, f"{pattern}?{_meaning(path).hex().upper()}"): spelling}


def _meaning(path: str) -> bytes:
    """As the template works it out for a request."""
    decoded = unquote_to_bytes(path).lower().replace(b"\\", b"/")
    return re.sub(rb"/+", b"/", re.sub(rb"[;?#][^/]*", b"", decoded) + b"/")
