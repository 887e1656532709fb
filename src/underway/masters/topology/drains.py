"""This module lets a plain `kubectl drain` finish where that is safe.

A drain shows only as a cordon, and a cordon may stay for days. So a cordon moves the active away and opens
one engine's disruption budget (the permit is Offered), but weakens nothing. When the eviction comes, the pod
lingers in its preStop hook while the permit is requested and granted as for any stop. A pair
gets its spare before that budget opens.
"""

from hashlib import sha256

from underway.api import Finding, Permit, Record
from underway.availability import RETRY_AFTER_S, SETTLE_S, Commit, Send, commit
from underway.clusters.link.messages import SetBudget
from underway.masters.topology.formats import door_before, door_before_successor
from underway.masters.topology.situation import Rollout
from underway.masters.topology.spares import is_awaited, is_dismissed

TURN_S = 15.0
"""Nothing says which of several cordoned nodes is being drained, so their engines take turns."""
CALM_TURN_S = 120.0
"""A tool that asks first gets this long to look at a node, look again, and taint it."""
CORDONS_S = 2.0
"""The cordons must be unchanged for this long before the active moves. Nodes are often cordoned in a row."""


def set_budgets(rollout: Rollout) -> Send | None:
    """Open the disruption budgets of the engines that may be evicted. The others are closed first."""
    allowed = _evictable(rollout)
    for engine in sorted(rollout.reports, key=allowed.__contains__):
        if (
            rollout.reports[engine].evictable != (engine in allowed)
            and rollout.reports[engine].phase != "Removing"
            and not rollout.silent(engine)
        ):
            return Send(SetBudget(engine, rollout.record.revision, engine in allowed))
    return None


def _evictable(rollout: Rollout) -> set[str]:
    if (permit := rollout.record.permit) is None:
        return _open_while_calm(rollout)
    report = rollout.reports.get(permit.engine)
    for_release = permit.stage == "Granted" and report is not None and report.marked
    return {permit.engine} if permit.stage == "Offered" or for_release else set()


def _open_while_calm(rollout: Rollout) -> set[str]:
    """Return the engines whose budgets stand open, for a tool that leaves a node alone while one is closed.

    The first sign of a drain closes them all, and the drain then goes as any other.
    """
    record = rollout.record
    asked = _asked_about(rollout)
    if not asked or record.phase != "Serving" or record.partner is None:
        return set()
    stirring = any(each.cordoned or each.marked or each.ending for each in rollout.reports.values())
    if stirring or not all(rollout.sound(each, SETTLE_S) for each in record.members):
        return set()
    spared = {engine for engine in asked if not _calm_blocker(rollout, engine)}
    if rollout.spec.disruption_budgets == "open" or not spared:
        return spared
    # Karpenter may empty several nodes at once, so only one budget is open. The lot is drawn by node, so that
    # the engines of all sub-domains on one node have their turn together.
    turn = int(rollout.now / CALM_TURN_S)
    return {min(spared, key=lambda each: sha256(f"{turn} {rollout.reports[each].node}".encode()).digest())}


def _asked_about(rollout: Rollout) -> list[str]:
    mode = rollout.spec.disruption_budgets
    return [
        name
        for name, each in rollout.reports.items()
        if name in rollout.record.members and (mode == "open" or (mode == "auto" and each.asks_first))
    ]


def _calm_blocker(rollout: Rollout, engine: str) -> str | None:
    """Do as `_blocker` does. A drain evicts all pods of its node before the masters can close a budget."""
    own = {*rollout.reports[engine].nodes}
    if other := next((e for e, each in rollout.reports.items() if e != engine and own & {*each.nodes}), None):
        return f"{other} is on the same node; cordon the node, or keep engines apart with a constraint"
    return _blocker(rollout, engine)


def make_way(rollout: Rollout) -> Commit | None:
    """Move the active off a cordoned node, or offer the permit to an engine on such a node.

    The sub-domain's permit must be free or only offered.
    """
    record, active = rollout.record, rollout.record.active.engine
    cordoned = _cordoned(rollout)
    elsewhere = [
        each
        for each in record.members
        if each not in cordoned and rollout.sound(each) and not door_before(rollout, each)
    ]
    if record.spare_member in elsewhere and (len(elsewhere) > 1 or is_dismissed(rollout)):
        elsewhere.remove(record.spare_member)
    # A standby that is still settling counts too: the active must move before its pod may be evicted.
    if active in cordoned and elsewhere:
        refuges = [each for each in elsewhere if rollout.sound(each, SETTLE_S)]
        cooling = record.aborted and rollout.snapshot.phase_s < RETRY_AFTER_S
        steady = rollout.cordons_s >= CORDONS_S
        if refuges and record.phase == "Serving" and record.partner and steady and not cooling:
            # The budget of the engine that was offered closes before the switchover begins.
            if record.permit:
                return withdraw_offer(record, record.permit)
            target = record.partner.engine if record.partner.engine in refuges else refuges[0]
            cause = f"{active}'s node {rollout.reports[active].node} is cordoned"
            return commit(record, "SwitchoverRequested", cause, handover=target, cause=cause)
        cordoned.remove(active)
    safe = [each for each in cordoned if not (_awaits_spare(rollout, each) or _blocker(rollout, each))]
    due = safe[int(rollout.now / TURN_S) % len(safe)] if safe else None
    if record.permit and record.permit.engine != due:
        return withdraw_offer(record, record.permit)
    if due and not record.permit:
        return commit(
            record, "PermitOffered", f"{due} may be evicted", permit=Permit(engine=due, stage="Offered")
        )
    return None


def withdraw_offer(record: Record, permit: Permit) -> Commit:
    return commit(record, "PermitReturned", f"{permit.engine} may no longer be evicted", permit=None)


def drain_finding(rollout: Rollout) -> Finding:
    for engine in _cordoned(rollout):
        if _awaits_spare(rollout, engine):
            return Finding(
                "DrainBlocked", False, "Seeding", f"{engine} may be evicted once a spare is in sync"
            )
        if blocker := _blocker(rollout, engine):
            message = f"{engine} blocks the drain of {rollout.reports[engine].node}: {blocker}"
            return Finding("DrainBlocked", True, "DrainBlocked", message)
    # No drain is under way, so this is no alarm. A tool that asks first would never begin one.
    for engine in _asked_about(rollout):
        if blocker := _calm_blocker(rollout, engine):
            return Finding(
                "DrainBlocked", False, "BudgetClosed", f"{engine}'s budget stays closed: {blocker}"
            )
    return Finding("DrainBlocked", False, "None", "no engine blocks a drain")


def _cordoned(rollout: Rollout) -> list[str]:
    reports = rollout.reports
    return [
        each
        for each in rollout.record.members
        if each in reports and reports[each].cordoned and not (reports[each].ending or reports[each].marked)
    ]


def _awaits_spare(rollout: Rollout, engine: str) -> bool:
    return engine in rollout.pair and is_awaited(rollout)


def _blocker(rollout: Rollout, engine: str) -> str | None:
    """Return why evicting the engine now would be unsafe, and the remedy."""
    record, snapshot = rollout.record, rollout.snapshot
    counted = engine == record.active.engine or record.is_partner(engine)
    if not counted and snapshot.down_for(engine, 0):
        return None
    if len(record.members) == 1:
        return f"it is the only engine; add one, or accept the outage with `kubectl delete pod {engine}-0`"
    if engine == record.active.engine and (door := door_before_successor(rollout)):
        return f"{door.message}; go on with `{door.next}`, or roll back"
    if record.durability == "strict" and len(record.members) == 2 and counted:
        return "under strict durability writes would stop without it; add a third engine"
    if not counted and rollout.serving and not rollout.sound(engine):
        return None
    excused = record.spare is not None and record.spare.excuse and record.durability != "strict"
    needed = rollout.pair if excused else record.members
    if other := next((each for each in needed if each != engine and not rollout.sound(each)), None):
        return f"{other} is not in sync; `underway status` says why, and the drain goes on once it is"
    return None
