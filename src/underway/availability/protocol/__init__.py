"""This package keeps a sub-domain to one writer, with pure functions from a snapshot to the next step.

Three rules carry the argument.

1. An engine's posture is a function of the record. So calls of one revision cannot contradict each
   other, and an agent refuses those of earlier ones.
2. An engine that is seen in its posture at the present revision stays in it until the record
   changes or it restarts, and it restarts closed. Only such sightings are evidence.
3. The record names the process that may be open. A restarted engine is opened only by a new record.
"""

from underway.availability.protocol.decide import decide
from underway.availability.protocol.failover import FENCE_MARGIN_S, proof_of_fence
from underway.availability.protocol.permit import leaving
from underway.availability.protocol.postures import in_posture
from underway.availability.protocol.reopening import machine_caveat
from underway.availability.protocol.sites import await_word_to_promote
from underway.availability.protocol.switchover import RETRY_AFTER_S
from underway.availability.protocol.takeover import foreseen

__all__ = [
    "FENCE_MARGIN_S",
    "RETRY_AFTER_S",
    "await_word_to_promote",
    "decide",
    "foreseen",
    "in_posture",
    "leaving",
    "machine_caveat",
    "proof_of_fence",
]
