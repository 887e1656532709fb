"""This module chooses the engines that a sub-domain's read Service leads to."""

from underway.api import names
from underway.availability import SETTLE_S, leaving
from underway.clusters.link import offered_tls
from underway.clusters.link.messages import SetReaders
from underway.drivers import client_tls
from underway.masters.topology.situation import Rollout

Readers = tuple[str, ...]


def choose_readers(rollout: Rollout, before: Readers | None, settled: bool) -> Readers | None:
    """Return the standbys that are in sync, or the active if there are none. None changes nothing.

    A spare serves only while no other standby does. A new leader has no `before`. Until it has `settled`, it
    cannot tell a standby that lags from one that it has yet to judge.
    """
    record, snapshot = rollout.record, rollout.snapshot
    if record.phase == "Switching" or not record.stamped_epoch:
        return None
    standbys = tuple(each for each in record.members if each != record.active.engine)
    present = standbys if before is None else before
    if record.phase != "FailingOver" and rollout.serving and snapshot.routed_to_active:
        staying = [each for each in standbys if each != leaving(record)]
        # Each change closes every read session, so a newcomer must first show that it will last.
        chosen = [each for each in staying if rollout.sound(each, 0 if each in present else SETTLE_S)]
        doubt = not settled and any(each in present and each not in chosen for each in staying)
        chosen = [each for each in chosen if each != record.spare_member] or chosen
        if doubt and not any(_going(rollout, each) for each in present):
            return None
    else:
        # Without the active nobody's lag is known, so engines only leave.
        chosen = [each for each in present if not (_going(rollout, each) or _broken(rollout, each))]
        if settled:
            chosen = [each for each in chosen if each in snapshot.engines] or chosen
        if tuple(chosen) == present:
            return before
    for engines in sorted(chosen), [record.active.engine]:
        if reachable := tuple(each for each in engines if each in snapshot.addresses):
            return reachable
    return None


def readers_call(rollout: Rollout, chosen: Readers, cluster: str) -> SetReaders | None:
    """Return the call that gives a cluster its readers. The cluster's own engines are preferred."""
    record, snapshot = rollout.record, rollout.snapshot
    if not snapshot.addresses.keys() >= set(chosen):
        return None
    near = [each for each in chosen if record.cluster_of(each) == cluster]
    leads = {
        each: snapshot.addresses[each] if near else each for each in (near or chosen)[: names.MAX_READERS]
    }
    return SetReaders(
        snapshot.subdomain,
        record.identity,
        record.revision,
        snapshot.service_port,
        client_tls(rollout.driver, rollout.spec),
        addresses=tuple(leads.values()) if near else (),
        remote=() if near else tuple(leads),
        offer=offered_tls(rollout.driver, rollout.spec),
        encrypted=tuple(lead for engine, lead in leads.items() if snapshot.tls.get(engine)),
    )


def _going(rollout: Rollout, engine: str) -> bool:
    return engine == leaving(rollout.record) or engine not in rollout.record.members


def _broken(rollout: Rollout, engine: str) -> bool:
    """Return whether the engine is unfit to serve reads.

    A failover closes the partner, which loses nothing by that. Any other closed engine may be blank.
    """
    snapshot, partner = rollout.snapshot, rollout.record.partner
    if (state := snapshot.usable(engine)) is None:
        return engine in snapshot.engines
    successor = partner is not None and partner.engine == engine and not snapshot.restarted(partner)
    return state.posture.mode == "closed" and not successor
