"""The subdomain-operator's decisions."""

import pytest

from tests.masters.topology.situations import DOWN, E1, E2, E3, gist, permit, rollout
from underway.api import Process, Wait
from underway.drivers import CLOSED, EngineState, Stamp
from underway.masters.topology import next_step

OTHER_VERSION = Wait("OtherVersion", "", "")

FOREIGN = EngineState(
    incarnation="i", posture=CLOSED, history="x", position=1, stamp=Stamp("b", 1), blank=False
)
CASES = {
    "nothing to do": (rollout(["new", "new"]), None),
    "the standby goes first": (rollout(["old", "old"]), ("PermitRequested", E2)),
    "a third engine goes before the partner": (rollout(["old"] * 3), ("PermitRequested", E3)),
    "a broken partner goes before a sound third engine": (
        rollout(
            ["old"] * 3, observations={E2: DOWN}, record={"partner": Process(engine=E3, incarnation="i")}
        ),
        ("PermitRequested", E2),
    ),
    "the active goes last": (rollout(["old", "new"]), ("PermitRequested", E1)),
    "not while the standby settles": (
        rollout(["old", "new"], observations={E2: {"in_sync_s": 1.0}}),
        "CatchingUp",
    ),
    "not while the standby is down": (rollout(["old", "new"], observations={E2: DOWN}), "EngineDown"),
    "not in a sync loop": (
        rollout(["old", "new"], observations={E2: {"in_sync_s": None, "full_copies": 3}}),
        "SyncLoop",
    ),
    "not on a silence": (rollout(["old", "old"], observations={E1: None}), "EngineDown"),
    "not for another version": (rollout(["old", "old"], blocked=OTHER_VERSION), "OtherVersion"),
    "not before the permit is granted": (
        rollout(["old", "old"], record=permit(E2, "Requested")),
        "AwaitingPermit",
    ),
    "the holder is updated": (
        rollout(["old", "old"], record=permit(E2, "Granted", partner=None)),
        ("PutEngine", E2),
    ),
    "one that does not return stops the rollout": (
        rollout(
            ["old", "new"], reports={E2: {"phase": "Starting"}}, record=permit(E2, "Granted", partner=None)
        ),
        "EngineStarting",
    ),
    "a revert overrides that": (
        rollout(
            ["old", "new"],
            want="old",
            reports={E2: {"phase": "Starting"}},
            record=permit(E2, "Granted", partner=None),
        ),
        ("PutEngine", E2),
    ),
    "a revert overrides a catch-up": (
        rollout(
            ["old", "new"], want="old", observations={E2: DOWN}, record=permit(E2, "Rejoining", partner=None)
        ),
        ("PermitRequested", E2),
    ),
    "a revert spares the active": (
        rollout(["old", "old"], want="old", record=permit(E1, "Requested")),
        "PermitReturned",
    ),
    "the permit is kept until it is in sync": (
        rollout(["old", "new"], observations={E2: {"in_sync_s": None}}, record=permit(E2, "Rejoining")),
        "CatchingUp",
    ),
    "then it is returned": (rollout(["old", "new"], record=permit(E2, "Rejoining")), "PermitReturned"),
    "an active that never ran is cured": (
        rollout(
            ["bad"],
            engines=2,
            observations={E1: DOWN},
            reports={E1: {"phase": "Starting"}},
            record={"stamped_epoch": 0},
        ),
        ("PermitRequested", E1),
    ),
    "a spec that has failed on the standby is not tried on a troubled active": (
        rollout(["old", "new"], observations={E1: DOWN | {"down_s": 60}, E2: DOWN}, record={"partner": None}),
        "EngineDown",
    ),
    "one that runs there is": (
        rollout(["old", "new"], observations={E1: DOWN | {"down_s": 60}}, record={"partner": None}),
        ("PermitRequested", E1),
    ),
    "a broken companion on the active does not keep the cure from the standby": (
        rollout(["old", "old"], reports={E1: {"phase": "Starting", "main_runs": True}}),
        ("PermitRequested", E2),
    ),
    "nor from the active": (
        rollout(["old"], reports={E1: {"phase": "Starting", "main_runs": True}}),
        ("PermitRequested", E1),
    ),
    "nor a missing member from being made": (
        rollout(
            ["new", None], observations={E2: None}, reports={E1: {"phase": "Starting", "main_runs": True}}
        ),
        ("PutEngine", E2),
    ),
    "an engine may follow before its companions are ready": (
        rollout(
            ["old", "new"],
            reports={E2: {"phase": "Starting", "main_runs": True}},
            record=permit(E2, "Granted"),
        ),
        "Rejoining",
    ),
    "a standby with another data set is left to a person": (
        rollout(["new", "new"], observations={E2: {"state": FOREIGN, "in_sync_s": None}}),
        "ForeignData",
    ),
    "growing comes before updating": (rollout(["old"], engines=2), "EngineAdded"),
    "a new member is created": (rollout(["new", None], observations={E2: None}), ("PutEngine", E2)),
    "but only once the others run": (
        rollout(["new", None], observations={E2: None}, reports={E1: {"phase": "Starting"}}),
        "EngineStarting",
    ),
    "shrinking takes the third engine": (rollout(["new"] * 3, engines=2), ("PermitRequested", E3)),
    "and removes it once granted": (
        rollout(["new"] * 3, engines=2, record=permit(E3, "Granted")),
        "EngineRemoved",
    ),
    "an engine outside the record is dropped": (
        rollout(["new"] * 3, engines=2, record={"members": (E1, E2)}),
        ("DropEngine", E3),
    ),
    "an Engine deleted by hand needs the permit": (
        rollout(["new", "new"], reports={E1: {"deleting": True}}),
        ("PermitRequested", E1),
    ),
    "a new template alone restarts nothing": (
        rollout(["new", "new"], reports={E2: {"pending_template": "t"}}),
        None,
    ),
    "an approved one does": (
        rollout(["new", "new"], reports={E2: {"pending_template": "t"}}, approved=frozenset({"t"})),
        ("PermitRequested", E2),
    ),
    "an earlier approval does not": (
        rollout(["new", "new"], reports={E2: {"pending_template": "u"}}, approved=frozenset({"t"})),
        None,
    ),
}


@pytest.mark.parametrize(("given", "expected"), CASES.values(), ids=CASES)
def test_next_step(given, expected):
    assert gist(next_step(given)) == expected
