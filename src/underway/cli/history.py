"""This module implements `underway history`."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import asdict

from underway.api import Subdomain
from underway.cli.installation import installation
from underway.cli.options import DEFAULTS, Options


async def history(*subdomains: str, options: Options = DEFAULTS) -> None:
    """Show the last changes of the active: why, positions, proof of fencing, and time per stage.

    Example: `underway history s1`

    Args:
        subdomains: The sub-domains. The default is all of them.
    """
    async with installation(options) as underway:
        changes = changes_of(await underway.chosen(subdomains))
    lines = [line for change in changes for line in _lines(change)]
    options.emit_lines({"changes": changes}, lines or ["The active has not changed yet."])


def changes_of(subdomains: Iterable[Subdomain]) -> list[dict[str, Any]]:
    """Return the sub-domains' changes of the active, the earliest first."""
    changes = [
        {
            "subdomain": each.name,
            "at": change.at,
            **asdict(change.move),
            "stages": change.stages and asdict(change.stages),
        }
        for each in subdomains
        for change in each.status.history
    ]
    return sorted(changes, key=lambda change: (change["at"], change["epoch"]))


def _lines(change: dict[str, Any]) -> Iterator[str]:
    old, new, stages = change["old"], change["new"], change["stages"]
    last = "unknown" if change["old_position"] is None else change["old_position"]
    yield "{at}  {subdomain} epoch {epoch}: {kind} from {old} to {new}".format_map(change)
    yield f"  why        {change['why']}"
    yield f"  positions  {old} {last}, {new} {change['new_position']}"
    yield f"  fenced     {change['proof']}"
    timing = ", ".join(f"{stage.removesuffix('_ms')} {ms:,} ms" for stage, ms in (stages or {}).items())
    yield f"  stages     {timing or 'not timed'}"
