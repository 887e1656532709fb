"""What the masters tell the agents, so that constraints hold for an engine's next pod."""

import dataclasses

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import E1, E2, gist, homes, rollout
from underway.api import HOSTNAME_LABEL, AppliedConstraint, EngineSpec, NodeRule, Storage
from underway.clusters.link.messages import SetConstraints
from underway.masters.topology import next_step

UNIQUE = "@hostname", "UNIQUE"
NARROWED = EngineSpec(
    subdomain="s1", driver="valkey", image="new", nodes=(NodeRule(key="pool", operator="Exists"),)
)


def beside(*nodes):
    return (AppliedConstraint(words=UNIQUE, used=nodes),)


def on(node, told):
    return {"node": node, "constraints": told, "labels": {HOSTNAME_LABEL: node} if told else {}}


def constrained(reports, constraints=(UNIQUE, ("@cluster", "IS", "hub")), images=("new", "new"), **rest):
    given = rollout(images, reports=reports, **rest)
    return dataclasses.replace(given, spec=replace(given.spec, constraints=constraints))


@pytest.mark.parametrize(
    ("given", "told"),
    [
        (constrained({E1: on("a", beside()), E2: on("b", None)}), (E2, beside("a"))),
        (constrained({E1: on("a", beside()), E2: on("b", beside("a"))}), (E1, beside("b"))),
        (constrained({E1: on("a", beside("b")), E2: on("c", beside("a"))}), (E1, beside("c"))),
        (constrained({E1: on("a", beside("b")), E2: on("b", beside("a"))}), None),
        (constrained({E1: on("a", beside("b")), E2: on("b", beside("a"))}, ()), (E1, ())),
        (constrained({E1: on("a", None) | {"spec": NARROWED}}, ()), (E1, ())),
        (constrained({E1: on("a", None), E2: on("b", None)}, ()), None),
        (constrained({E1: on("a", beside()), E2: on(None, None)}), None),
        (constrained({E1: on("a", beside()), E2: {"node": "b"}}), None),
        (
            constrained(
                {E1: on("a", beside("b"))},
                images=["new", None],
                record={"homes": homes("hub", "far")},
                away=frozenset({"far"}),
            ),
            None,
        ),
    ],
    ids=[
        "a new engine",
        "the first hears of the second",
        "another has moved",
        "all is said",
        "they are removed",
        "also those of the launch",
        "there never were any",
        "it has not landed",
        "its agent takes none",
        "a silence takes nothing back",
    ],
)
def test_each_engine_is_told_where_the_others_are(given, told):
    call = getattr(next_step(given), "call", None)
    assert ((call.engine, call.constraints) if isinstance(call, SetConstraints) else None) == told


def test_naming_the_storage_class_needs_no_permit():
    given = rollout(["new", "new"])
    named = replace(given.spec, storage=Storage(class_name="local"))
    assert gist(next_step(dataclasses.replace(given, spec=named))) == ("PutEngine", E2)
