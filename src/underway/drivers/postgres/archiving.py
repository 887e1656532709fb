"""This module carries a user's `archive_command` across a switchover.

The fence does not wait for the command, and no file is left out.
"""

import contextlib
import logging

from underway.core import Refused, Unavailable
from underway.drivers.postgres.connection import Client, Target
from underway.drivers.postgres.reading import Reading

_WAITING = r"""
SELECT left(name, -length('.ready')) AS file, modification FROM pg_ls_archive_statusdir()
WHERE name ~ '^[0-9A-F]+(\.history)?\.ready$' ORDER BY name
"""
_STUCK = f"SELECT 1 FROM ({_WAITING}) AS waiting WHERE modification < now() - interval '1 min' LIMIT 1"


async def require_unarchived_wal(own_client: Client, source_client: Client, engine: str) -> None:
    """Refuse unless the standby has every WAL file that its source has yet to archive.

    Only then can the standby take the archiving over.
    """
    waiting = await source_client.query(_WAITING)
    if waiting and not await own_client.query("SELECT 1 FROM pg_ls_waldir() WHERE name = {}", waiting[0][0]):
        raise Refused(
            f"the active has yet to archive WAL that {engine} does not have, and a switchover would"
            " leave a gap in the archive; mend config.archive_command"
        )


async def take_over_archiving(engine: str, own: Target, source: Target) -> None:
    """Move the old active's unarchived WAL files into the new active's archive queue.

    A standby marks what it receives as archived, and the old active archives nothing as a standby.
    """
    try:
        async with (
            await Client.open(source, replication=True) as source_client,
            await Client.open(own, replication=True) as own_client,
        ):
            files = " ".join(file for file, _ in await source_client.query(_WAITING))
            await own_client.run(_mark(files, "done", "ready"))
            # The reload wakes the archiver.
            await own_client.query("SELECT pg_reload_conf()")
            await source_client.run(_mark(files, "ready", "done"))
    except (Unavailable, Refused) as error:
        logging.getLogger("engine-operator").warning(
            "%s: its archive may lack the old active's last WAL: %s", engine, error, extra={"engine": engine}
        )


async def end_stuck_command(client: Client) -> None:
    """End a stuck archive command, since the archiver reads a new one only after the last has ended.

    The server starts the archiver again.
    """
    if await client.query(_STUCK):
        for (pid,) in await client.query(
            "SELECT pid FROM pg_stat_activity WHERE wait_event = 'ArchiveCommand'"
        ):
            with contextlib.suppress(Unavailable):
                await client.run_openly(f"kill -TERM -{pid}")


async def archive_warnings(client: Client, reading: Reading) -> list[str]:
    stuck = reading.archiving and not reading.in_recovery and await client.query(_STUCK)
    return ["its archive_command fails or hangs, and the WAL that waits fills its volume"] if stuck else []


def _mark(files: str, was: str, now: str) -> str:
    return (
        f"cd pg_wal/archive_status\nfor file in {files}; do\n"
        f"  [ ! -e $file.{was} ] || mv $file.{was} $file.{now}\ndone"
    )
