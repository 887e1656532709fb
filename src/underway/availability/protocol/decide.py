"""This module decides the next step for one sub-domain."""

from typing import assert_never

from underway.availability.protocol.adoption import catch_up
from underway.availability.protocol.failover import failing_over
from underway.availability.protocol.permit import grant_in_outage
from underway.availability.protocol.serving import serving
from underway.availability.protocol.stopped import stopped, stopping
from underway.availability.protocol.switchover import switching
from underway.availability.protocol.takeover import settle
from underway.availability.snapshot import Snapshot
from underway.availability.steps import Step


def decide(snapshot: Snapshot) -> Step | None:
    """Return the next step, or None if all is as it should be."""
    record = snapshot.record
    if step := catch_up(snapshot) or settle(snapshot) or grant_in_outage(snapshot):
        return step
    match record.phase:
        case "Serving" | "Joining" | "Pairing":
            return serving(snapshot)
        case "Switching":
            return switching(snapshot)
        case "FailingOver":
            return failing_over(snapshot)
        case "Stopping":
            return stopping(snapshot)
        case "Stopped":
            return stopped(snapshot)
        case _:
            assert_never(record.phase)
