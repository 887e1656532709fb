"""Where a sub-domain's read Service leads."""

from underway.api import names
from underway.availability import leaving
from underway.link import SetReaders
from underway.topology.situation import Rollout


def readers(rollout: Rollout, cluster: str, settled: bool) -> SetReaders | None:
    """The standbys in sync, those of that cluster first; without any, the active. None changes nothing.

    Until it has `settled`, a new leader cannot tell a standby that lags from one that it has yet to judge.
    """
    record, snapshot = rollout.record, rollout.snapshot
    if record.phase in ("Switching", "FailingOver") or not (rollout.serving and snapshot.routed_to_active):
        return None
    standbys = [each for each in record.members if each not in (record.active.engine, leaving(record))]
    in_sync = [each for each in standbys if rollout.sound(each) and each in snapshot.addresses]
    if in_sync != standbys and not settled:
        return None
    chosen = sorted(in_sync) or [record.active.engine]
    near = [snapshot.addresses[each] for each in chosen if record.cluster_of(each) == cluster]
    return SetReaders(
        snapshot.subdomain,
        record.identity,
        record.revision,
        snapshot.service_port,
        rollout.driver.tls_start if rollout.spec.client_tls else "",
        addresses=tuple(near[: names.MAX_READERS]),
        remote=() if near else tuple(chosen[: names.MAX_READERS]),
    )
