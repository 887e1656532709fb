"""A person can force a failover in any cluster while the hub is away, and only that cluster can tell of it.

So the hub opens nobody on a record that may have been overtaken, until every cluster that could have served
since has been heard. No length of silence stands in for that word. A person can.
"""

from underway.api import Wait, names
from underway.availability.snapshot import Snapshot

_PATIENCE_S = 30.0


def await_word_to_reopen(snapshot: Snapshot) -> Wait | None:
    """Wait for silent clusters before reopening.

    The active has restarted, as it does when a site that was given up for lost comes back.
    """
    record = snapshot.record
    silent = sorted({*_silent(snapshot), *snapshot.strangers})
    if not (silent and record.stamped_epoch):
        return None
    return _wait(silent, f"underway failover {snapshot.subdomain} --to {record.active.engine}")


def await_word_to_promote(snapshot: Snapshot) -> Wait | None:
    """Wait for silent clusters before promoting, if the hub may have been lost.

    The hub cannot have been lost if it has watched the active, or still has a promotable standby.
    """
    record = snapshot.record
    homes = {record.cluster_of(successor.engine) for successor in record.promotable}
    if snapshot.witnessed or not homes or names.HUB in homes:
        return None
    silent = sorted(_silent(snapshot))
    command = f"underway failover {snapshot.subdomain} --to {record.promotable[0].engine}"
    return _wait(silent, command) if silent else None


def _silent(snapshot: Snapshot) -> set[str]:
    """Return the clusters that have an engine which is not heard of.

    Every engine counts, since only the one that was forced is sure to show it.
    """
    record = snapshot.record
    homes = (home for home in record.homes if home.landed and home.engine in record.members)
    return {home.cluster for home in homes if home.engine not in snapshot.engines}


def _wait(silent: list[str], command: str) -> Wait:
    message = (
        f"there is no answer from {', '.join(silent)}, where a person may have forced a failover meanwhile; "
        "restore the connection, or choose the active once you know that no engine takes writes there"
    )
    return Wait("SiteUnheard", message, command, _PATIENCE_S)
