"""A spare's steps where things go wrong or change on the way. `plan`'s tests have the whole rollouts."""

import dataclasses

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import DOWN, E1, E2, E3, gist, homes, permit, rollout
from underway.api import Home, Order, Process, Spare, Wait
from underway.clusters.link.messages import Exits
from underway.clusters.placement import Advice
from underway.drivers import Obstacle, Posture
from underway.masters.topology import demand, next_step
from underway.masters.topology.drains import drain_finding
from underway.masters.topology.impl.durations import Durations
from underway.masters.topology.spare_faults import IDLE_S, SEEDING_S
from underway.masters.topology.spares import DRAIN_S, LAGGING_S, spare_finding

EARLIER, LATER = "redis:7.2.11", "redis:8.8.0"
SEEDING, SEEDED = Spare(engine=E3), Spare(engine=E3, seeded=True)
FAILED = Spare(engine=E3, excuse="it has failed", failed_in=0)
BEHIND = {"in_sync_s": None}
CORDONED = {"cordoned": True, "node": "n2"}
NO_PLACE = Advice(refusal="no node takes it")
AS_PARTNER = {"partner": Process(engine=E3, incarnation="i")}
WAITED = {"cordons_s": DRAIN_S, "spare_behind_s": DRAIN_S}
IN_FLIGHT = {"homes": (*homes("hub", "hub"), Home(engine=E3, cluster="hub"))}
UPDATE = ("PermitRequested", E2)


def pair(images=("old", "old"), state=None, record=None, **rest):
    """With three images, the third engine is the spare."""
    rest = {"engines": 2, "spare": "auto", "cordons_s": 5} | rest
    return rollout(images, record={"spare": state} | (record or {}), **rest)


def three(state=SEEDED, images=("old", "old", "new"), **rest):
    return pair(images, state, **rest)


def done(state=SEEDED, **rest):
    return three(state, ["new"] * 3, **rest)


def removed(state=SEEDED, images=("new",) * 3, **rest):
    return three(state, images, record={"members": (E1, E2)}, **rest)


def with_state(situation, engine, **changes):
    seen = situation.snapshot.engines
    seen = {**seen, engine: dataclasses.replace(seen[engine], state=replace(seen[engine].state, **changes))}
    return dataclasses.replace(situation, snapshot=dataclasses.replace(situation.snapshot, engines=seen))


def copying(**rest):
    return with_state(three(SEEDING, observations={E3: BEHIND}, **rest), E3, copying=True)


def stuck(why, detail="", images=("old", "old", "new"), **rest):
    reports = {E3: {"phase": "WaitingForPods", "stuck": why, "detail": detail or why}}
    return three(SEEDING, images, observations={E3: DOWN}, reports=reports, **rest)


def active_spare(images=("new",) * 3, state=SEEDED, record=None, **rest):
    situation = three(
        state, images, record={"active": Process(engine=E3, incarnation="i")} | (record or {}), **rest
    )
    return with_state(situation, E3, posture=situation.snapshot.engines[E1].state.posture)


def order(action):
    return (Order(id="1", engine=E2, action=action, why="asked", by_person=True),)


def draining(state, images=("new", "new"), notice_s=None, **rest):
    reports = {E2: CORDONED | {"notice_s": notice_s}}
    return pair(images, state, reports=reports, observations={E3: BEHIND}, **rest)


CASES = {
    "an update wants one": (pair(), "SpareWanted"),
    "so does the active's, after a cure of the standby": (pair(["old", "new"]), "SpareWanted"),
    "and a restart that was ordered": (pair(["new"] * 2, orders=order("Restart")), "SpareWanted"),
    "but no reseed": (pair(["new"] * 2, orders=order("Reseed")), UPDATE),
    "nor a standby that is down": (pair(observations={E2: DOWN}), UPDATE),
    "nor one whose pod is ending": (pair(["new"] * 2, reports={E2: {"ending": True}}), UPDATE),
    "a moment's lag is no failure": (pair(observations={E2: BEHIND}, lagging_s=1), "SpareWanted"),
    "a long one is": (pair(observations={E2: BEHIND}, lagging_s=LAGGING_S), UPDATE),
    "three engines need none": (pair(["old"] * 3, engines=3), ("PermitRequested", E3)),
    "the update waits for the queue": (pair(state=Spare(), advice=Advice()), "Placing"),
    "it is launched": (pair(state=Spare()), "SpareAdded"),
    "no place is said first": (pair(state=Spare(), advice=NO_PLACE), "NoSpare"),
    "and then the work goes on": (pair(state=Spare(excuse="x"), advice=NO_PLACE), UPDATE),
    "a place that comes later is taken": (pair(["old", "new"], Spare(excuse="x")), "SpareAdded"),
    "the copy is waited for": (copying(spare_behind_s=3600), "Seeding"),
    "but not for ever": (copying(spare_behind_s=SEEDING_S), "NoSpare"),
    "one that does nothing is given up": (three(observations={E3: DOWN}, spare_idle_s=IDLE_S), "NoSpare"),
    "so is one with no node": (
        three(
            SEEDING,
            record=IN_FLIGHT,
            observations={E3: DOWN},
            in_flight_s=60,
        ),
        "NoSpare",
    ),
    "one that cannot finish its copy": (three(observations={E3: BEHIND | {"full_copies": 3}}), "NoSpare"),
    "one over the quota": (stuck("Refused", "exceeded quota: claims"), "NoSpare"),
    "one that cannot pull the present image": (stuck("Image", images=["new"] * 3, release="r"), "NoSpare"),
    "a bad image stops the rollout at the spare": (stuck("Image", spare_idle_s=IDLE_S), "EngineStarting"),
    "even if that is paused": (stuck("Image", paused=True), "EngineStarting"),
    "and so does a pod that is refused": (stuck("Refused", record=IN_FLIGHT, in_flight_s=600), "PodRefused"),
    "one that was restarted is bound by the same limits": (
        three(SEEDING, record=permit(E3, "Rejoining"), observations={E3: BEHIND}),
        "PermitReturned",
    ),
    "an active whose companion is away still has a second copy": (
        pair(reports={E1: {"phase": "Starting", "main_runs": True}}),
        "SpareWanted",
    ),
    "a node that is marked waits for none that comes late": (
        pair(["new"] * 2, Spare(excuse="x"), release="r", reports={E2: {"marked": True}}),
        UPDATE,
    ),
    "so do bad settings": (
        three(SEEDING, observations={E3: DOWN | {"exits": Exits(3, "Error", "typo")}}),
        "KeepsExiting",
    ),
    "a correction goes to the spare first": (stuck("Image", want="newer"), ("PermitRequested", E3)),
    "a rollback removes it": (stuck("Image", want="old"), "SpareRemoved"),
    "a failed one is removed": (three(FAILED, observations={E3: DOWN}), "SpareRemoved"),
    "and holds up nothing meanwhile": (
        removed(FAILED, ["old", "old", "new"], reports={E3: {"phase": "Removing"}}),
        UPDATE,
    ),
    "no other is tried": (pair(state=replace(FAILED, engine=None)), UPDATE),
    "until the values change": (pair(state=replace(FAILED, engine=None), generation=1), "SpareWanted"),
    "it is noted as seeded": (three(SEEDING), "SpareSeeded"),
    "then the standby goes": (three(), UPDATE),
    "a spare that is relieving the partner is not stopped": (
        three(
            want="old",
            release="r",
            record={"phase": "Joining", "candidate": AS_PARTNER["partner"]},
            observations={E3: BEHIND},
        ),
        "Pairing",
    ),
    "it stays through a pause": (three(paused=True), "Paused"),
    "and while the operators are of another version": (done(blocked=Wait("Other", "", "")), "Other"),
    "and for a Release, with the sub-domain ready": (done(release="r"), None),
    "but not on a node of the pair": (
        done(release="r", reports={E1: {"node": "n"}, E3: {"node": "n"}}),
        "NoSpare",
    ),
    "it goes once the work is done": (done(), "SpareRemoved"),
    "or is no longer allowed": (three(spare="never"), "SpareRemoved"),
    "but not while the standby is behind": (done(observations={E2: BEHIND}), "CatchingUp"),
    "as the partner it is relieved first": (done(record=AS_PARTNER), ("PermitRequested", E3)),
    "unless its relief dies": (
        done(record=permit(E3, "Requested", **AS_PARTNER), observations={E2: DOWN}),
        "PermitReturned",
    ),
    "after a failover it hands the active back": (active_spare(), "SwitchoverRequested"),
    "once the others are updated": (active_spare(["old", "new", "new"]), ("PermitRequested", E1)),
    "it is dropped": (removed(), ("DropEngine", E3)),
    "but not if the standby has died since": (removed(observations={E2: DOWN}), "EngineDown"),
    "the sub-domain is not ready until it has gone": (
        removed(reports={E3: {"phase": "Removing"}}),
        "Removing",
    ),
    "and then it is forgotten": (removed(images=["new", "new", None]), "SpareGone"),
    "a third engine that is wanted is the spare": (three(engines=3), "SpareKept"),
    "it goes before scaling down": (done(engines=1), "SpareRemoved"),
    "unless the standby is dead": (done(engines=1, observations={E2: DOWN}), "SpareKept"),
    "it stands in for an engine that is written off": (three(record={"members": (E1, E3)}), "SpareKept"),
    "none could copy from an upgraded partner": (
        pair([EARLIER, LATER], Spare(), want=EARLIER, record={"data_format": 11}),
        "NoSpare",
    ),
    "a cordon moves the active first": (pair(["new"] * 2, reports={E1: CORDONED}), "SwitchoverRequested"),
    "a cordon of the standby wants one": (draining(None), "SpareWanted"),
    "once the cordons are steady": (draining(None, cordons_s=1), None),
    "the budget stays closed for the copy": (draining(SEEDING, ["new"] * 3), "Seeding"),
    "for a while": (draining(SEEDING, ["new"] * 3, **WAITED), "NoSpare"),
    "but an old cordon makes no failure of a moment's lag": (
        draining(SEEDED, ["new"] * 3, cordons_s=86_400, spare_behind_s=1),
        "Seeding",
    ),
    "nor rules out a place that comes later": (draining(Spare(excuse="x"), cordons_s=86_400), "SpareAdded"),
    "and then opens": (
        draining(replace(SEEDING, excuse="x"), ["new"] * 3, **WAITED),
        "PermitOffered",
    ),
    "but not under strict durability": (
        draining(SEEDING, ["new"] * 3, **WAITED, durability="strict", record={"durability": "strict"}),
        "Seeding",
    ),
    "a node that is about to go waits for none": (draining(Spare(), notice_s=0), "NoSpare"),
    "with a spare the budget opens": (done(reports={E2: CORDONED}), "PermitOffered"),
    "the spare is the refuge of last resort": (
        done(reports={E1: CORDONED, E2: CORDONED}),
        "SwitchoverRequested",
    ),
    "an uncordon ends the want": (pair(["new"] * 2, Spare(excuse="x")), "SpareUnwanted"),
}


@pytest.mark.parametrize(("situation", "expected"), CASES.values(), ids=CASES)
def test_next_step(situation, expected):
    assert gist(next_step(situation)) == expected


@pytest.mark.parametrize("reports", [{E1: CORDONED}, {E1: {"marked": True}}])
def test_the_active_goes_to_the_pair_s_standby_though_the_spare_is_the_partner(reports):
    assert next_step(done(record=AS_PARTNER, reports=reports)).record.handover == E2


def test_a_spare_that_is_active_on_the_old_settings_waits_for_approval():
    situation = active_spare(["new", "new", "old"])
    asking = dataclasses.replace(situation, spec=replace(situation.spec, approve_switchover=True))
    assert gist(next_step(asking)) == "AwaitingApproval"


def test_the_volume_goes_unless_a_failover_has_left_data_there():
    assert next_step(removed()).call.with_volume
    deposed = next_step(done(record={"deposed": (E3,)}, observations={E3: DOWN})).record.spare
    assert not next_step(removed(deposed)).call.with_volume
    assert not next_step(removed(reports={E3: {"set_aside": ("set-aside-1",)}})).call.with_volume


def test_work_that_cannot_keep_two_copies_says_so():
    later = {"data_format": 11, "partner": Process(engine=E1, incarnation="i")}
    going_back = active_spare([LATER, LATER, EARLIER], want=EARLIER, record=later)
    assert gist(next_step(with_state(going_back, E1, posture=Posture("following")))) == "NoSpare"
    on_a = {each: {"storage_class": "a"} for each in (E1, E2)}
    stuck_on_a = pair(state=Spare(), record={"homes": homes("hub", "hub")}, reports=on_a, advice=NO_PLACE)
    spec = replace(stuck_on_a.spec, storage=replace(stuck_on_a.spec.storage, class_name="b"))
    assert "its replacement comes first" in next_step(dataclasses.replace(stuck_on_a, spec=spec)).message


@pytest.mark.parametrize(("spare", "want", "moves"), [(EARLIER, LATER, True), (LATER, EARLIER, False)])
def test_a_full_disk_is_left_for_the_spare_unless_that_makes_an_upgrade_final(spare, want, moves):
    situation = three(images=[EARLIER, want, spare], want=want, record=AS_PARTNER | {"data_format": 11})
    full = with_state(situation, E1, obstacle=Obstacle("DiskFull", "full"))
    assert (gist(next_step(full)) == "SwitchoverRequested") == moves


def test_room_is_asked_for_only_once_the_turn_has_come_and_a_release_needs_a_node_for_it():
    assert demand(pair()).next is None
    assert not demand(pair(state=Spare())).replacement.own_node
    assert demand(pair(state=Spare(), release="r")).replacement.own_node


def test_status_says_what_a_drain_waits_for_and_raises_no_alarm():
    situation = draining(SEEDING, ["new"] * 3, notice_s=90)
    assert "the drain of n2 waits for at most 90 s" in next_step(situation).message
    assert (drain_finding(situation).holds, spare_finding(situation).reason) == (False, "Seeding")
    said = spare_finding(pair(state=Spare(excuse="no node takes it")))
    assert (said.reason, said.message.endswith("is stopped: no node takes it")) == ("NoSpare", True)


def test_a_spare_is_idle_only_while_it_could_be_copying():
    durations, down = Durations(), three(SEEDING, observations={E3: DOWN})
    no_active = three(SEEDING, observations={E1: DOWN, E3: DOWN})
    history = [down, down, copying(), down, down, no_active, down]
    timed = [durations.timed(dataclasses.replace(each, now=10 * at)) for at, each in enumerate(history)]
    assert [each.spare_idle_s for each in timed] == [0, 10, 0, 0, 10, 0, 0]
    assert [each.spare_behind_s for each in timed] == [0, 10, 20, 30, 40, 0, 0]
