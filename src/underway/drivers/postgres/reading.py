"""This module reads what a server says of itself, and derives the engine's state from that."""

import msgspec

from underway.drivers.postgres.connection import Client
from underway.drivers.postgres.postures import SLOT_PREFIX, Told
from underway.drivers.postgres.users import ALTERNATE, APPLICATION_USER
from underway.drivers.state import EngineState, Posture, Stamp

_WAL_PAGE = 8192

# A standby connects to no database, and only the replication user is admitted in that way.
_QUERY = """
SELECT json_build_object(
  'engine', current_setting('cluster_name'),
  'incarnation', current_setting('underway.incarnation'),
  'told', current_setting('underway.told')::json,
  'digest', current_setting('underway.digest'),
  'session', pg_read_file({} || '/session', true),
  'copy', pg_read_file({} || '/copy', true),
  'rewind_failed', pg_read_file({} || '/rewind-failed', true) IS NOT NULL,
  'rewound', pg_read_file('../rewound', true) IS NOT NULL,
  'forked', pg_read_file('underway.forked', true),
  'in_recovery', pg_is_in_recovery(),
  'replayed', coalesce(pg_last_wal_replay_lsn() - '0/0', 0),
  'stamp', (SELECT to_json(stamp) FROM underway.stamp LIMIT 1),
  'linked', (SELECT coalesce(bool_or(status = 'streaming'), false) FROM pg_stat_get_wal_receiver()),
  'source_end', (SELECT latest_end_lsn - '0/0' FROM pg_stat_get_wal_receiver()),
  'archiving', current_setting('archive_mode') = 'on',
  'costly_login', EXISTS (SELECT FROM pg_authid WHERE rolname = ANY({}) AND starts_with(rolpassword, 'SCRAM')
    AND (substring(rolpassword FROM '^SCRAM-SHA-256.([0-9]+):')::numeric
      <= greatest(10000, current_setting('scram_iterations')::int)) IS NOT TRUE),
  'slots', (SELECT coalesce(json_object_agg(slot_name, wal_status IS NOT DISTINCT FROM 'lost'), '{{}}')
            FROM pg_get_replication_slots() WHERE starts_with(slot_name, {})),
  'decoding', EXISTS (SELECT FROM pg_get_replication_slots() WHERE slot_type = 'logical'),
  'receiving', coalesce(bool_or(backend_type = 'walreceiver'), false),
  'replay_paused', coalesce(bool_or(wait_event = 'RecoveryPause'), false),
  'replay_idle', coalesce(bool_or(wait_event = 'RecoveryRetrieveRetryInterval'), false),
  'replay_awaits_wal', coalesce(bool_or(wait_event = 'RecoveryWalStream'), false),
  'replay_blocked', coalesce(bool_or(backend_type = 'startup' AND (
    wait_event_type IN ('Lock', 'BufferPin') OR starts_with(wait_event, 'RecoveryConflict'))), false),
  'readers', coalesce(bool_or(backend_type = 'client backend'
    AND usesysid <> to_regrole(current_user)), false),
  'streaming', coalesce(json_object_agg(pid, application_name)
    FILTER (WHERE sender.state = 'streaming' AND datid IS NULL), '{{}}'),
  'counted', coalesce(json_agg(application_name) FILTER (WHERE sync_priority > 0 AND datid IS NULL), '[]'),
  'impostors', coalesce(json_agg(pid) FILTER (WHERE sync_priority > 0 AND datid IS NOT NULL), '[]')
)::text
FROM pg_stat_get_activity(NULL) LEFT JOIN pg_stat_get_wal_senders() AS sender USING (pid)
"""


class Reading(msgspec.Struct, kw_only=True):
    engine: str
    incarnation: str
    told: Told
    digest: str
    session: str | None
    """This is the token of the last session to have claimed the server."""
    copy: str | None
    """This says how far the server's base backup has got."""
    rewind_failed: bool
    rewound: bool
    forked: str | None
    """At this timeline and position, the single-user server last began to add WAL of its own."""
    in_recovery: bool
    replayed: int
    stamp: Stamp | None
    linked: bool
    source_end: int | None
    """The server's source has last said that its WAL ends here."""
    archiving: bool
    """The server archives its WAL whenever it is the active, and only then."""
    costly_login: bool
    """The application has stretched its password so far that a login would hold up the whole agent."""
    slots: dict[str, bool]
    """This tells for each slot whether it has lost its WAL."""
    decoding: bool
    """The server has a logical slot."""
    receiving: bool
    """The server has a WAL receiver, which may yet acknowledge WAL."""
    replay_paused: bool
    replay_idle: bool
    """The server has replayed all that it has, and no WAL is on its way."""
    replay_awaits_wal: bool
    replay_blocked: bool
    """A reader holds up replay."""
    readers: bool
    streaming: dict[int, str]
    """This maps the process ID of each WAL sender to the standby that it streams to."""
    counted: list[str]
    """These standbys can release a commit."""
    impostors: list[int]
    """These processes can release a commit too, but serve a client that only has a standby's name."""
    system: str = ""
    timeline: int = 0
    position: int = 0

    @property
    def backlog(self) -> int:
        """This is how many bytes of WAL the server has, and has yet to replay."""
        caught_up = not self.in_recovery or self.replay_idle or self.replay_awaits_wal
        return 0 if caught_up else self.position - self.replayed


async def read(client: Client, run: str) -> Reading:
    logins = [APPLICATION_USER, APPLICATION_USER + ALTERNATE]
    ((text,),) = await client.prepared("reading", _QUERY, run, run, run, logins, SLOT_PREFIX)
    reading = msgspec.json.decode(text, type=Reading)
    # This comes last, so that the position is from after the posture took effect.
    ((reading.system, reading.timeline, position, _),) = await client.query("IDENTIFY_SYSTEM")
    reading.position = lsn(position)
    return reading


def lsn(text: str) -> int:
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)


def progress(reading: Reading) -> int:
    """Return the end of the WAL, less what crash recovery added, which would make a short copy look late."""
    # What a standby has received may end within a record.
    end = reading.replayed if reading.in_recovery and reading.replay_idle else reading.position
    match (reading.forked or "").split():
        case [timeline, position] if timeline == str(reading.timeline):
            return min(end, lsn(position))
    return end


def stored(reading: Reading, earlier: int) -> int:
    """Return the end of a whole record that has been flushed. `earlier` is the previous reading's result."""
    if reading.in_recovery:
        return min(reading.replayed, progress(reading))
    # A flush ends with a record or with a page, and recovery drops a record of which it finds only a part.
    return reading.position if reading.position % _WAL_PAGE else max(earlier, reading.replayed)


def state_of(reading: Reading, copies: int, stored: int) -> EngineState:
    posture = _posture(reading)
    return EngineState(
        incarnation=reading.incarnation,
        posture=posture,
        history=f"{reading.system}/{reading.timeline}",
        position=reading.position,
        stamp=reading.stamp,
        # Clients are let in only after the stamp.
        blank=reading.stamp is None,
        linked=reading.linked and reading.told.joined,
        copying=reading.copy is not None and reading.copy.startswith(("running", "done")),
        followed=not reading.in_recovery
        and any(each in posture.followers for each in reading.streaming.values()),
        copies_served=copies,
        progress=progress(reading),
        stored=stored,
        replaying=posture.mode in ("closed", "open") and reading.in_recovery and not reading.replay_idle,
    )


def _posture(reading: Reading) -> Posture:
    """Return the posture that the server was told, unless the server is still on the way there."""
    told = reading.told.posture
    if reading.in_recovery == (told.mode == "open"):
        # It is about to be promoted, or to be stopped.
        return Posture("open", followers=told.followers, guarded=True, barred=True)
    if told.mode != "open":
        return told
    followers = tuple(sorted({*told.followers, *reading.counted}))
    return msgspec.structs.replace(told, followers=followers, barred=told.barred or reading.told.draining)
