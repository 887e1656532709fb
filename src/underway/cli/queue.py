"""This module implements `underway queue`."""

from collections.abc import Iterator, Sequence

import msgspec

from underway.cli.installation import installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.text import printable
from underway.clusters.placement import Decline, QueueEntry


async def queue(*, options: Options = DEFAULTS) -> None:
    """Show the sub-domains that wait to launch an engine, and which rule turned down which offer.

    Example: `underway queue -n data`
    """
    async with installation(options) as underway:
        await underway.topology()
        entries = await underway.ask_masters("/v1/queue", list[QueueEntry])
    options.emit({"queue": msgspec.to_builtins(entries)}, render(entries))


def render(entries: Sequence[QueueEntry]) -> str:
    blocks = ("\n".join(map(printable, _lines(entry))) for entry in entries)
    return "\n\n".join(blocks) or "Nothing waits to be launched."


def _lines(entry: QueueEntry) -> Iterator[str]:
    attempt = f", next attempt {entry.next_attempt}" if entry.next_attempt else ""
    yield f"{entry.subdomain}: {entry.state}, {entry.count} to launch, since {entry.since}{attempt}"
    yield f"  {entry.message}"
    if entry.funnel:
        yield "  NODES  DECLINED  REASON"
        yield from (f"  {row.processed:5}  {row.declined:8}  {row.reason}" for row in entry.funnel)
    yield from (f"  {_place(each)}: {each.reason}" for each in entry.declines)
    if more := entry.decline_count - len(entry.declines):
        yield f"  and {more} more"
    if entry.state == "BackingOff":
        yield f"  To try now: underway retry {entry.subdomain}"


def _place(decline: Decline) -> str:
    if not decline.nodes:
        return decline.cluster
    more = decline.node_count - len(decline.nodes)
    return f"{decline.cluster} ({', '.join(decline.nodes)}{f' and {more} more' if more else ''})"
