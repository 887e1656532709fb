"""The record, the permit, switchover and failover: how one writer is kept."""

from underway.availability.impl.health_checker import HEALTH_CHECKER, UNCHECKED
from underway.availability.interface import HealthChecker, Keeper, Outcome, Standing
from underway.availability.module import AvailabilityModule
from underway.availability.pace import AT_REST
from underway.availability.protocol import decide
from underway.availability.protocol.failover import FENCE_MARGIN_S
from underway.availability.protocol.permit import leaving
from underway.availability.protocol.switchover import RETRY_AFTER_S
from underway.availability.requests import ask_switchover, choose_active
from underway.availability.snapshot import Routed, Sight, Snapshot
from underway.availability.steps import Commit, Send, Step, Wait, commit, engine_busy, engine_logs
from underway.availability.timeline import SETTLE_S, Timeline

__all__ = [
    "AT_REST",
    "FENCE_MARGIN_S",
    "HEALTH_CHECKER",
    "RETRY_AFTER_S",
    "SETTLE_S",
    "UNCHECKED",
    "AvailabilityModule",
    "Commit",
    "HealthChecker",
    "Keeper",
    "Outcome",
    "Routed",
    "Send",
    "Sight",
    "Snapshot",
    "Standing",
    "Step",
    "Timeline",
    "Wait",
    "ask_switchover",
    "choose_active",
    "commit",
    "decide",
    "engine_busy",
    "engine_logs",
    "leaving",
]
