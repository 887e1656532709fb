"""What sub-domains do differently when there are many."""

import dataclasses

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import DOWN, E1, E2, E3, gist, permit, rollout
from underway.api import Condition, Member, Metadata, Spare, Subdomain, SubdomainStatus
from underway.masters.topology import next_step
from underway.masters.topology.impl.leader_grace import LeaderGrace
from underway.masters.topology.impl.update_turn import UpdateTurn, update_rate_limiter

UNHEARD = rollout(["new", "new"], observations={E1: None, E2: None}).snapshot


class Masters:
    """The time, the count of sub-domains and the agents' connections."""

    time, subdomains, connection = 0.0, 1000, 1

    def now(self):
        return self.time

    def count(self):
        return self.subdomains

    def connections(self):
        return {"hub": self.connection}


def outcome(turn, situation, now=0.0):
    return gist(turn.delay(dataclasses.replace(situation, now=now), next_step(situation)))


@pytest.fixture
def line():
    """A hundred sub-domains whose standbys are all due at once."""
    rate_limiter = update_rate_limiter(Masters())
    turns = [UpdateTurn(rate_limiter) for _ in range(100)]
    for turn in turns:
        outcome(turn, rollout(["old", "old"]))
    return turns


@pytest.mark.parametrize(("now", "begun"), [(0, 20), (10.5, 30), (80, 100)])
def test_twenty_updates_begin_at_once_and_then_one_a_second(line, now, begun):
    outcomes = [outcome(turn, rollout(["old", "old"]), now) for turn in line]
    assert outcomes == [("PermitRequested", E2)] * begun + ["Queued"] * (100 - begun)


def test_a_pair_queues_before_its_spare_is_made_and_not_again():
    rate_limiter, wanting = update_rate_limiter(Masters()), rollout(["old", "old"], spare="auto")
    turns = [UpdateTurn(rate_limiter) for _ in range(100)]
    assert [outcome(turn, wanting) for turn in turns] == ["SpareWanted"] * 7 + ["Queued"] * 93
    assert [outcome(turn, wanting, 30) for turn in turns].count("SpareWanted") == 17

    seeded = {"spare": Spare(engine=E3, seeded=True)}
    going_on = rollout(["old", "old", "new"], engines=2, spare="auto", record=seeded)
    assert outcome(turns[0], going_on) == ("PermitRequested", E2)
    outcome(turns[0], rollout(["old", "new", "new"], engines=2, record=permit(E2, "Granted", **seeded)))
    assert outcome(turns[0], going_on) == ("PermitRequested", E2)
    # A spare that a Release has brought has paid for no turn.
    assert outcome(UpdateTurn(rate_limiter), going_on) == "Queued"
    outcome(turns[0], rollout(["new", "new"]))
    assert outcome(turns[0], wanting) == "Queued"


@pytest.mark.parametrize(
    "trouble",
    [
        {"observations": {E2: DOWN}},
        {"reports": {E2: {"ending": True}}},
        {"reports": {E2: {"marked": True}}},
        {"reports": {E1: {"cordoned": True}}},
        {"record": permit(E2, "Rejoining")},
    ],
    ids=["a cure", "an eviction", "a release", "a drain", "a rollback of one that is under way"],
)
def test_nothing_urgent_waits_in_line(line, trouble):
    assert outcome(line[-1], rollout(["old", "old"], **trouble)) == ("PermitRequested", E2)


@pytest.mark.parametrize(
    "between", [rollout(["old", "old"], record=permit(E2, "Requested")), rollout(["new", "new"])]
)
def test_a_turn_is_good_for_one_update(line, between):
    outcome(line[0], between)
    assert outcome(line[0], rollout(["old", "new"])) == "Queued"


def ready(generation=1, **record):
    said = {"reason": "", "message": "", "observed_generation": 1, "last_transition_time": ""}
    situation = rollout(["new", "new"], record=record)
    status = SubdomainStatus(
        observed_generation=1,
        conditions=tuple(Condition(type=each, status="True", **said) for each in ("Ready", "Protected")),
        record=situation.record,
        engines=(Member(name=E1, role="active", state="Serving"),),
    )
    return Subdomain(metadata=Metadata(name="s1", generation=generation), spec=situation.spec, status=status)


def test_a_new_leader_leaves_ready_standing_for_a_while_and_only_so_long():
    masters = Masters()
    grace, excused = LeaderGrace(masters, masters, masters), []
    for masters.time in range(0, 60, 10):
        masters.connection += 1
        excused.append(grace.excuses(ready(), UNHEARD))
    assert excused == [True, True, True, False, False, False]


@pytest.mark.parametrize(
    "subdomain",
    [
        ready(generation=2),
        ready(phase="FailingOver"),
        ready(partner=None),
        ready(active=replace(ready().status.record.active, engine=E2)),
    ],
)
def test_what_has_really_changed_is_said_at_once(subdomain):
    masters = Masters()
    assert not LeaderGrace(masters, masters, masters).excuses(subdomain, UNHEARD)


def test_so_is_an_engine_that_is_seen_to_be_down():
    masters, seen = Masters(), rollout(["new", "new"], observations={E1: DOWN}).snapshot
    assert not LeaderGrace(masters, masters, masters).excuses(ready(), seen)
