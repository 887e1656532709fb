"""The sentence on what would be lost, against the tables of docs/guarantees.md."""

import pytest

from tests.cli.explaining.reports import condition, report, subdomain, waiting
from underway.cli.status_text import render

ALONE = {"states": ("Serving", "Down"), "alone": True}


@pytest.mark.parametrize(
    ("given", "says", "never"),
    [
        ({}, "s1-e2 would take over with every confirmed write; the last moment of plain", "strict"),
        ({"barrier": "sealed"}, "s1-e2 would take over with every acknowledged write.", "plain"),
        ({"node": "n7"}, "could be lost. Both run on n7, so its loss would stop both.", "strict"),
        ({"node": "n7", "clusters": ("hub", "c2")}, "s1-e2 would take over", "Both"),
        (ALONE | {"node": "n7"}, "it has no partner", "Both"),
        (
            {"masters": "unasked"},
            "According to the last record, if s1-e1 died now, s1-e2 would take over",
            "unknown",
        ),
        ({"wait": waiting("RoleAbsent")}, "There is no failover now", "would"),
        ({"driver": "postgres"}, "s1-e2 would take over with every confirmed commit.", "plain"),
        ({"driver": "custom"}, "if the engine keeps the driver's contract", "plain"),
        ({"durability": "strict"}, "writes would then wait for a new partner", "no partner"),
        (
            {"states": ("Serving", "CatchingUp")},
            "not in sync, and the plain writes that it lacks",
            "take over",
        ),
        ({"states": ("Serving", "Down")}, "writes would stop, as its partner s1-e2", "take over"),
        ({"states": ("Serving", "Unknown")}, "until Underway can reach s1-e2", "take over"),
        ({"lag": None}, "until Underway can reach s1-e2", "take over"),
        (
            ALONE,
            "no standby would take over: it has no partner. A restart could lose its last writes",
            "confirmed",
        ),
        (ALONE | {"states": ("Serving", "InSync")}, "it has no partner", "s1-e2"),
        (ALONE | {"driver": "postgres"}, "A restart would lose nothing; losing its volume", "second"),
        (ALONE | {"durability": "strict"}, "under strict it takes no writes", "no partner."),
        ({"states": ("Serving",)}, "it is the only engine", "standby"),
        (
            {"states": ("Unknown", "InSync")},
            "The risk is unknown, since there is no recent report on s1-e1",
            "would",
        ),
        ({"masters": "silent"}, "The risk is unknown, since the masters do not answer", "would"),
        (ALONE | {"states": ("Down", "Closed")}, "no standby is known to have every write", "only copy"),
        (
            {"states": ("Down", "Down")},
            "The risk is unknown, since Underway gets no answer from s1-e1",
            "not serving",
        ),
        (
            {"states": ("Starting", "Starting")},
            "The risk is unknown, since Underway gets no answer",
            "not serving",
        ),
        ({"states": ("Closed", "Closed")}, "s1-e1 is not serving at the moment", "unknown"),
        ({"states": ("Down", "Closed"), "phase": "FailingOver"}, "a failover is under way", "If"),
        ({"states": ("Closed", "Closed"), "phase": "Stopped"}, "is not allowed to take writes", "If"),
    ],
)
def test_the_sentence(given, says, never):
    sentence = subdomain(**given)["if_active_died"]
    assert says in sentence and never not in sentence


@pytest.mark.parametrize(
    ("available", "active", "masters", "said"),
    [
        (True, "Serving", "answer", True),
        (False, "Serving", "answer", False),
        (True, "Unknown", "answer", False),
        (True, "Serving", "silent", False),
    ],
)
def test_that_writes_go_on_is_said_only_where_it_is_known(available, active, masters, said):
    given = {"wait": waiting("EngineDown"), "conditions": [condition("Available", available)]}
    text = render(report(subdomain(states=(active, "Down"), masters=masters, **given), masters=masters))
    assert ("1 taking writes" in text, "takes writes but is not ready" in text) == (said, said)
