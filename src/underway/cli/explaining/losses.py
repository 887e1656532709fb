"""This module says what would be lost if an active died now. It follows the tables of docs/guarantees.md."""

from typing import Any, Literal

from underway.drivers import capabilities_of
from underway.drivers.capabilities import LossWording

Masters = Literal["answer", "silent", "unasked"]
"""The masters are `unasked` when the user lacks the right to ask, and so has to trust the resources."""


_CLOSED = "CatchingUp", "Closed", "Disabled", "InSync", "Loading"
"""In these states an engine has itself said that it takes no writes, or is held stopped."""
_LOCKED_OUT = "PasswordRefused", "SecretMissing"


def if_active_died(subdomain: dict[str, Any], masters: Masters) -> str:
    active, partner = subdomain["active"], subdomain["partner"]
    terms = capabilities_of(subdomain["driver"]).losses
    if subdomain["barrier"] == "sealed":
        terms = terms._replace(kept="every acknowledged write", in_sync="", behind="")
    if active is None:
        return "There is no active yet, so no write is being taken."
    if subdomain["phase"] == "Stopped":
        return f"{active} is not allowed to take writes at the moment. The data on the volumes is kept."
    states = {each["name"]: believed_state(each, masters) for each in subdomain["engines"]}
    known = f"{partner} has {terms.kept}" if partner else "no standby is known to have every write"
    recorded = f"According to the last record, {known}."
    if masters == "silent":
        return f"The risk is unknown, since the masters do not answer. {recorded}"
    if (subdomain["waiting"] or {}).get("reason") == "RoleAbsent":
        return f"There is no failover now, as its operator is not running. {recorded}"
    if subdomain["phase"] == "FailingOver":
        return f"{active} has failed, and a failover is under way. {recorded}"
    if states.get(active, "Unknown") == "Unknown":
        return f"The risk is unknown, since there is no recent report on {active}. {recorded}"
    if states[active] in _CLOSED:
        return f"{active} is not serving at the moment. {recorded}"
    if states[active] not in ("Serving", "Fenced"):
        return f"The risk is unknown, since Underway gets no answer from {active}. {recorded}"
    outcome = _with_partner(subdomain, states, terms) if partner else _alone(subdomain, terms)
    opening = "According to the last record, if" if masters == "unasked" else "If"
    return f"{opening} {active} died now, {outcome}{_shared_fate(subdomain)}"


def takes_writes(subdomain: dict[str, Any], masters: Masters) -> bool | None:
    """Return whether the sub-domain takes writes, or None if that is not known."""
    available = _holds(subdomain, "Available")
    states = [believed_state(each, masters) for each in subdomain["engines"] if each["role"] == "active"]
    if masters == "silent" or available is None or (available and "Unknown" in states):
        return None
    # An agent that cannot log in learns nothing of an engine, whose clients may be well.
    if (subdomain["waiting"] or {}).get("reason") in _LOCKED_OUT and not {"Serving", *_CLOSED} & set(states):
        return None
    return available and "Serving" in states


def has_second_copy(subdomain: dict[str, Any], masters: Masters) -> bool | None:
    """Return whether a partner on another node follows the active, or None if that is not known."""
    protected = _holds(subdomain, "Protected")
    states = [believed_state(e, masters) for e in subdomain["engines"] if e["name"] == subdomain["partner"]]
    if masters == "silent" or protected is None or (protected and "Unknown" in states):
        return None
    return protected and bool({"InSync", "CatchingUp"} & set(states))


def _holds(subdomain: dict[str, Any], type_: str) -> bool | None:
    status = next((each["status"] for each in subdomain["conditions"] if each["type"] == type_), "False")
    return None if status == "Unknown" else status == "True"


def believed_state(engine: dict[str, Any], masters: Masters) -> str:
    """Return the engine's state, or "Unknown" if the masters' live figures do not bear out a healthy one."""
    state: str = engine["state"]
    doubted = engine["age_s"] is None or (state == "InSync" and engine["lag"] is None)
    return "Unknown" if masters == "answer" and doubted and state in ("Serving", "InSync") else state


def _with_partner(subdomain: dict[str, Any], states: dict[str, str], terms: LossWording) -> str:
    partner = subdomain["partner"]
    strict = " Under strict, writes would then wait for a new partner." * (
        subdomain["durability"] == "strict"
    )
    match states.get(partner, "Unknown"):
        case "InSync":
            return f"{partner} would take over with {terms.kept}{terms.in_sync}.{strict}"
        case "CatchingUp":
            return f"{partner} would have {terms.kept}, but it is not in sync{terms.behind}.{strict}"
        case "Unknown":
            return f"writes would stop until Underway can reach {partner}, which should have {terms.kept}."
        case _:
            return f"writes would stop, as its partner {partner} is not following. {terms.restart}."


def _shared_fate(subdomain: dict[str, Any]) -> str:
    """Return a warning if the active and its partner share a node.

    Engines only prefer to be apart, and adopted volumes can hold them together.
    """
    places = {each["name"]: (each["cluster"], each["node"]) for each in subdomain["engines"]}
    cluster, node = places[subdomain["active"]]
    if node and places.get(subdomain["partner"]) == (cluster, node):
        return f" Both run on {node}, so its loss would stop both."
    return ""


def _alone(subdomain: dict[str, Any], terms: LossWording) -> str:
    if len(subdomain["engines"]) == 1:
        return (
            f"writes would stop: it is the only engine. {terms.restart}; losing its volume loses everything."
        )
    why = "it has no partner"
    if subdomain["durability"] == "strict":
        why = "it has no partner, so under strict it takes no writes"
    return f"no standby would take over: {why}. {terms.restart}; losing its volume loses what no standby has."
