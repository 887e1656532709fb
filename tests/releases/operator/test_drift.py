"""What an applied Release says once people have changed its charts."""

import pytest
from msgspec.structs import replace

from tests.releases.operator.world import World
from underway.api import Condition
from underway.clusters.link.upgrades import Outcome
from underway.releases.operator.findings import findings_of, last_applied, matching
from underway.releases.operator.stages import ChartStage

SAME = Outcome("Skipped", difference="")
ROLLED_BACK = Outcome("Pending", difference="it is at 1, and the manifest has 2")
ABSENT = Outcome("Skipped", difference="it is not installed")


def applied():
    world = World()
    world.until()
    return ChartStage(world.run.clusters[0], "base", "Pending").noting(
        world.run, "Skipped", ABSENT.difference
    )


@pytest.mark.parametrize(
    ("checks", "holds", "words"),
    [
        ({("hub", "shop"): SAME, ("c2", "base"): ABSENT}, True, "versions and values"),
        ({("hub", "shop"): ROLLED_BACK, ("c2", "shop"): None}, False, "shop in hub: it is at 1"),
        ({("hub", "shop"): ABSENT}, False, "shop in hub: it is not installed"),
        ({("hub", "shop"): SAME, ("c2", "shop"): Outcome("Skipped")}, None, "no report on the charts in c2"),
        ({("hub", "shop"): SAME, ("c2", "shop"): None}, None, "no report on the charts in c2"),
    ],
)
def test_what_differs_is_named_and_what_is_unknown_is_not_claimed(checks, holds, words):
    run = applied()
    said = {each.type: each for each in findings_of(run, None, False, matching(run, checks))}
    assert said["Matches"].holds is holds
    assert words in said["Matches"].message
    assert said["Applied"].holds
    assert ("no longer matches" in said["Applied"].message) == (holds is False)


def test_only_the_release_that_was_applied_last_is_compared():
    def release(name, status, at):
        fields = {"reason": "", "message": "", "observed_generation": 1, "last_transition_time": at}
        found, condition = World().release, Condition(type="Applied", status=status, **fields)
        metadata = replace(found.metadata, name=name)
        return replace(found, metadata=metadata, status=replace(found.status, conditions=(condition,)))

    releases = [
        release("a", "True", "2027-02"),
        release("b", "True", "2027-01"),
        release("c", "False", "2027-03"),
    ]
    assert last_applied(releases).name == "a"
    assert last_applied(releases[2:]) is None
