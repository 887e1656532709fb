"""This module works out how far the routers' barrier should be armed, and what it may release."""

from collections.abc import Iterable

from underway.api import Barrier, Record, SubdomainSettings
from underway.clusters.link.messages import AgentReport, EngineReport
from underway.drivers import Driver


def wanted_barrier(
    record: Record,
    settings: SubdomainSettings,
    driver: Driver,
    engines: Iterable[EngineReport],
    agents: Iterable[AgentReport | None],
) -> Barrier:
    """Return "off", "on" or "sealed". `agents` has None for each cluster whose agent is away."""
    reports = list(engines)
    wanted = driver.capabilities.barrier and settings.durability != "async"
    if not (wanted and all(each.current_agent for each in reports)):
        return "off"
    # Routers get their key once the active has taken every login, and without it they would serve nobody.
    active = next((each.probe for each in reports if each.engine == record.active.engine), None)
    if record.barrier == "off" and active and active.state and not active.state.accounts:
        return "off"
    # A seal is worth little if its secret crosses the network in the clear.
    encrypted = settings.internal_tls and (record.sealing or all(each.tls for each in reports))
    # A silent cluster is taken to be as it was.
    relayed = all(each.routers.relays if each else record.sealing for each in agents)
    return "sealed" if encrypted and relayed else "on"


def handed_over(record: Record) -> str:
    """Return the history that ended with a fence. A leader that missed the fence has noted the next one."""
    move = record.move
    switched = move and (move.kind, move.epoch) == ("Switchover", record.epoch)
    return move.history if move and switched and move.old_position is not None else ""
