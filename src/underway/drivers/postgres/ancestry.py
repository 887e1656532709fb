"""This module finds whether a standby's WAL is a part of its source's, and so how it can come to follow.

PostgreSQL goes by the numbers of timelines. Two engines that are promoted from one point without
seeing each other get the same number, so the bytes before the supposed fork are compared as well.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from underway.drivers.postgres.connection import Client
from underway.drivers.postgres.reading import Reading, lsn

Way = Literal["wait", "stream", "rewind", "copy", "copy-diverged"]

_SAMPLE_BYTES = 512


class Span(NamedTuple):
    timeline: int
    end: int


def last_in_common(own: Sequence[Span], source: Sequence[Span]) -> Span | None:
    common = None
    for mine, theirs in zip(own, source, strict=False):
        if mine.timeline != theirs.timeline:
            break
        common = Span(mine.timeline, min(mine.end, theirs.end))
        if mine.end != theirs.end:
            break
    return common


def way_back(own: Reading, source: Reading, ahead: bool, same_bytes: bool | None) -> Way:
    """Choose how the standby can come to follow its source.

    `ahead` goes by the timelines. `same_bytes` is None if one of the two no longer has the bytes to compare.
    """
    if source.stamp is None or source.told.stale or own.engine not in source.told.posture.followers:
        return "wait"
    if own.stamp is None:
        return "copy"
    if own.system != source.system or same_bytes is False:
        return "copy-diverged"
    if not ahead:
        return "stream" if same_bytes else "copy"
    # A source that is a standby itself may only be a moment behind.
    if source.in_recovery and source.stamp.epoch <= own.stamp.epoch:
        return "wait"
    # pg_rewind finds nothing to do where the two timelines have one number.
    rewindable = same_bytes and own.timeline != source.timeline and not own.rewind_failed
    return "rewind" if rewindable else "copy-diverged"


async def compare(own_client: Client, own: Reading, source_client: Client, source: Reading) -> Way:
    mine = await _spans(own_client, own.timeline, own.replayed)
    theirs = await _spans(source_client, source.timeline, source.position)
    if own.system != source.system or (common := last_in_common(mine, theirs)) is None:
        return way_back(own, source, ahead=True, same_bytes=None)
    samples = await _before(own_client, mine, common), await _before(source_client, theirs, common)
    return way_back(own, source, common != mine[-1], None if None in samples else samples[0] == samples[1])


async def _spans(client: Client, timeline: int, position: int) -> list[Span]:
    ((text,),) = await client.query("SELECT pg_read_file({}, true)", f"pg_wal/{timeline:08X}.history")
    entries = (each.split() for each in (text or "").splitlines() if each[:1].isdigit())
    return [*(Span(int(number), lsn(end)) for number, end, *_ in entries), Span(timeline, position)]


async def _before(client: Client, spans: Sequence[Span], point: Span) -> bytes | None:
    """Read the WAL just before `point`. A later timeline's file begins with a copy of the earlier one's."""
    ((size,),) = await client.query("SELECT pg_size_bytes(current_setting('wal_segment_size'))")
    segment, last = divmod(point.end - 1, size)
    high, low = divmod(segment, 2**32 // size)
    names = [f"{each.timeline:08X}{high:08X}{low:08X}" for each in spans if each.timeline >= point.timeline]
    start = max(0, last + 1 - _SAMPLE_BYTES)
    rows = await client.query(
        "SELECT pg_read_binary_file('pg_wal/' || name, {}, {}, true) FROM pg_ls_waldir()"
        " WHERE name = ANY({}::text[]) ORDER BY name LIMIT 1",
        start,
        last + 1 - start,
        names,
    )
    return rows[0][0] if rows else None
