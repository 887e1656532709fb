"""This package keeps a sub-domain to one writer, with the record, the permit, switchover and failover."""

from underway.availability.barrier import wanted_barrier
from underway.availability.impl.health_checker import HEALTH_CHECKER, UNCHECKED
from underway.availability.interface import FailoverController, HealthChecker, Outcome, Standing
from underway.availability.module import AvailabilityModule
from underway.availability.protocol import FENCE_MARGIN_S, RETRY_AFTER_S, decide, leaving
from underway.availability.requests import ask_switchover
from underway.availability.snapshot import Observation, Routed, Snapshot
from underway.availability.steps import Commit, Send, Step, commit, engine_busy, engine_logs
from underway.availability.timeline import AT_REST, SETTLE_S

__all__ = [
    "AT_REST",
    "FENCE_MARGIN_S",
    "HEALTH_CHECKER",
    "RETRY_AFTER_S",
    "SETTLE_S",
    "UNCHECKED",
    "AvailabilityModule",
    "Commit",
    "FailoverController",
    "HealthChecker",
    "Observation",
    "Outcome",
    "Routed",
    "Send",
    "Snapshot",
    "Standing",
    "Step",
    "ask_switchover",
    "commit",
    "decide",
    "engine_busy",
    "engine_logs",
    "leaving",
    "wanted_barrier",
]
