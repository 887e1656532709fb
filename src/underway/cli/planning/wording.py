"""This module picks the operators' steps that a person would want to hear of, and words them."""

from collections.abc import Iterator

from underway.api import EngineSpec, Record, SubdomainSpec, amount
from underway.availability import Commit
from underway.cli.planning.plan import Action
from underway.clusters.link.messages import DropEngine
from underway.core import some

OPENINGS = "switchover", "failover", "open"
"""An engine begins to take writes through one of these actions."""

_KEYS_NAMED = 3
_CALLED = {"custom": "components", "pod": "pod settings", "databases": "extensions"}
_WORDED = "image", "config", "storage"
"""A change of any other setting is named without its values."""


def of_commit(before: Record, commit: Commit, served: bool, pooled: bool) -> tuple[Action, str, str] | None:
    """Return the action, the engine and the text for a commit, or None if it is not worth a step.

    `served` says whether the sub-domain may have had clients before the plan.
    """
    record = commit.record
    old, active = before.active.engine, record.active.engine
    match commit.reason:
        case "Alone" if before.partner and record.durability == "strict":
            return "block", active, f"{active} refuses writes until it has a standby again"
        case "Alone" if before.partner:
            return "alone", active, f"{active} runs alone, with the only copy"
        case "Paired" if record.partner:
            partner = record.partner.engine
            return "pair", partner, f"{partner} catches up and becomes the partner"
        case "Switched":
            reconnect = " and reconnect" * (record.barrier == "off")
            pool = ", but those of the pool only pause, once no transaction is in the way" * pooled
            return "switchover", active, f"from {old} to {active}; clients pause{reconnect}{pool}"
        case "FailedOver":
            return "failover", active, f"from {old}, which is down, to {active}"
        case "Stopped":
            return "stop", active, f"{active} stops taking writes"
        case "Opened":
            return "open", active, f"{active} opens to clients"
        case "BarrierArmed" | "BarrierLifted" if served:
            return "set", active, f"{commit.message}; clients reconnect"
        case "Sealing" if served:
            return "set", active, f"{commit.message}; clients pause"
        case "DurabilityChanged" | "Unsealed":
            return "set", active, commit.message
    return None


def changes_for_clients(old: SubdomainSpec, new: SubdomainSpec) -> Iterator[str]:
    """Describe the changes of the spec that restart no engine. Some of them may end connections."""
    if old.client_tls != new.client_tls:
        without = "can no longer" if new.custom else "need not"
        yield f"its clients {'must' if new.client_tls else without} use TLS"
    if barred := sorted(set(old.bindable_from) - set(new.bindable_from)):
        yield f"its Bindings in {', '.join(barred)} are withdrawn"
    if old.pooled != new.pooled:
        yield "it gets a pool" if new.pooled else "its pool goes, with its Service and its sessions"
    for called, was, now in (
        ("pool's Service", old.pool.service if old.pool else None, new.pool.service if new.pool else None),
        ("Service", old.service, new.service),
        ("read Service", old.read_service, new.read_service),
    ):
        if was != now:
            yield f"its {called} gets new settings, and is of type {now.type if now else 'ClusterIP'}"
    if old.constraints != new.constraints:
        yield "its new constraints apply when an engine is placed; none is moved"


def launch(engine: str, spec: EngineSpec, kept_volume: bool, replaced: str | None, copy: str | None) -> str:
    """`copy` is how much a spare copies, and None for any other engine."""
    text = f"{engine} with {spec.image}"
    if copy:
        return f"{text}, as a spare; it copies {copy}"
    if kept_volume:
        return f"{text}, on its kept volume"
    if replaced:
        return (
            f"{text}, on a new volume of class {spec.storage.class_name or 'default'}, to replace {replaced}"
        )
    return text


def removal(call: DropEngine) -> str:
    return (
        f"the spare {call.engine}, with its volume"
        if call.with_volume
        else f"{call.engine}; its volume stays"
    )


def changes(old: EngineSpec, new: EngineSpec) -> str:
    return "; ".join(_changes(old, new)) or "the same settings"


def _changes(old: EngineSpec, new: EngineSpec) -> Iterator[str]:
    if old.image != new.image:
        yield f"{old.image} to {new.image}"
    # Only the names are shown, since a value may be a secret.
    if keys := sorted({key for key, _ in old.config.items() ^ new.config.items()}):
        yield f"config {some(keys, _KEYS_NAMED)}"
    if old.storage.size != new.storage.size:
        yield f"storage {old.storage.size} to {new.storage.size}"
    if old.storage.class_name != new.storage.class_name:
        yield f"storage class {new.storage.class_name or 'by default'} for a new volume"
    for setting in old.changed(new):
        if setting not in _WORDED:
            yield f"new {_CALLED.get(setting) or setting.replace('_', ' ')}"
    if old.approved_template != new.approved_template:
        yield "this Underway's pod template"
    if new.order and new.order != old.order:
        yield new.order.why


def erases(old: EngineSpec, new: EngineSpec) -> bool:
    return new.order is not None and new.order != old.order and new.order.action == "Reseed"


def why_final(old: EngineSpec, new: EngineSpec) -> str | None:
    if erases(old, new):
        return "its data is set aside, and it copies the active afresh"
    return "a volume cannot shrink again" if amount(new.storage.size) > amount(old.storage.size) else None
