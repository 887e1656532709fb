"""What a plan shows of a pair's spare. These also take a spare through whole rollouts."""

import pytest
from msgspec.structs import replace

from tests.cli.planning.outlooks import NEW, NODES, amid, entry, gist, outlook, planned, topology
from tests.cli.planning.test_releases import TARGET
from tests.cli.planning.test_releases import planned as planned_release
from underway.api import ChartTarget
from underway.cli.plan_text import plan_text

STANDBY = "launch e3, pair e3, restart e2"
FORMER = "switchover e2, pair e3, restart e1, pair e1, remove e3"
UPGRADE = f"{STANDBY}, pair e2, {FORMER}"
EARLIER, LATER = "redis:7.2.11", "redis:8.8.0"
EVERYTHING = replace(TARGET, kubernetes="v1.34.3", charts=(ChartTarget(chart="underway", version="2"),))


def pair(name="s1", **settings):
    return entry(name, spare="auto", **settings)


def with_offers(before, **changes):
    return replace(before, offers={name: replace(each, **changes) for name, each in before.offers.items()})


@pytest.mark.parametrize(
    ("before", "after", "steps"),
    [
        ({}, {"image": NEW}, UPGRADE),
        ({"durability": "strict"}, {"image": NEW}, UPGRADE),
        ({}, {"config": {"databases": "4"}}, UPGRADE),
        ({"driver": "postgres", "image": "postgres:17.9"}, {"image": "postgres:17.10"}, UPGRADE),
        ({}, {"image": NEW, "approveSwitchover": True}, f"{STANDBY}, approve s1, pair e2, {FORMER}"),
        ({"image": EARLIER}, {"image": LATER}, f"{STANDBY}, approve s1, pair e2, restart e3, {FORMER}"),
        ({}, {"config": {"maxmemory": "1gb"}}, "reload e2, reload e1"),
        ({}, {"storage": {"size": "2Gi"}}, "reload e2, reload e1"),
        ({}, {"engines": 3}, "launch e3"),
    ],
)
def test_one_spare_serves_a_change_that_restarts_engines(before, after, steps):
    plan = planned(outlook(pair(**before)), pair(**before | after))
    assert (gist(plan), plan.stops, plan.exposures) == (steps, [], [])


def test_it_shows_the_size_of_the_copy_and_that_the_volume_goes():
    text = plan_text(planned(outlook(pair()), pair(image=NEW)), [])
    assert f"s1-e3 with {NEW}, as a spare; it copies about 1.5 GiB" in text
    assert "the spare s1-e3, with its volume" in text
    untold = amid(outlook(pair()), {"s1-e1": {"data_size": None}})
    assert "it copies at most 1Gi" in plan_text(planned(untold, pair(image=NEW)), [])


def test_until_the_approval_the_spare_runs_the_present_image():
    assert EARLIER in planned(outlook(pair(image=EARLIER)), pair(image=LATER)).steps[0].text


def test_a_spare_takes_no_kept_volume():
    before = with_offers(outlook(pair()), volumes=("s1-e1", "s1-e2", "s1-e3"))
    assert gist(planned(before, pair(image=NEW))) == UPGRADE.replace("e3", "e4")


@pytest.mark.parametrize(
    ("durability", "words"), [("available", "has no standby"), ("strict", "refuses writes")]
)
def test_without_a_place_it_says_why_there_is_no_spare(durability, words):
    apart = {"constraints": [["@cluster", "UNIQUE"]], "durability": durability}
    plan = planned(outlook(pair(**apart), homes=("hub", "c2")), pair(image=NEW, **apart))
    assert (len(plan.exposures), plan.stops) == (2, [])
    (line,) = (each for each in plan_text(plan, []).splitlines() if words in each and "!" in each)
    assert line.endswith("No spare can be had: no node takes s1-e3: 6 fail [@cluster, UNIQUE].")


def test_no_spare_goes_where_its_volume_could_not_be_deleted():
    before = outlook(pair(), homes=("hub", "c2"))
    assert planned(before, pair(image=NEW)).steps[0].cluster == "c2"
    before.offers["c2"] = replace(before.offers["c2"], takes_spares=False)
    assert planned(before, pair(image=NEW)).steps[0].cluster == "hub"
    (first, _) = planned(with_offers(before, takes_spares=False), pair(image=NEW)).exposures
    assert "Underway 0.2.0" in first.no_spare


@pytest.mark.parametrize(("room", "exposed"), [(7, 0), (5, 30)])
def test_spares_need_room_side_by_side_but_not_all_at_once(room, exposed):
    names = [f"s{number}" for number in range(10, 55)]
    before = outlook(*map(pair, names))
    nodes = tuple(replace(node, free=node.free | {"pods": room}) for node in before.offers["hub"].nodes)
    plan = planned(with_offers(before, nodes=nodes), *(pair(name, image=NEW) for name in names))
    assert len({each.subdomain for each in plan.exposures}) == exposed


@pytest.mark.parametrize("homes", [("hub", "hub"), ("hub", "c2")])
@pytest.mark.parametrize("durability", ["available", "strict"])
def test_one_spare_serves_a_whole_release(homes, durability):
    spread = {"durability": durability, "constraints": [["@cluster", "GROUP_BY"]]}
    before = outlook(pair(**spread), homes=homes)
    plan = planned_release(before, EVERYTHING, topology(pair(image=NEW, **spread)))
    actions = [step.action for step in plan.steps]
    assert (actions.count("launch"), actions.count("remove"), plan.exposures, plan.stops) == (1, 1, [], [])
    assert actions.count("os") == len(NODES) * len(set(homes))
    assert actions[actions.index("launch") + 1] == "cordon"
    assert "s1-e3" not in [step.subject for step in plan.steps if step.action == "switchover"]


def test_a_release_lets_the_spare_go_after_the_pair_s_last_node():
    assert gist(planned_release(outlook(pair()))) == (
        "cordon n3, os n3, "
        "launch e3, cordon n2, pair e3, os n2, "
        "cordon n1, pair e2, switchover e2, pair e3, os n1, "
        "pair e1, remove e3, chart shop"
    )


def test_on_two_nodes_a_release_has_no_spare_but_its_rollout_has():
    before = outlook(pair())
    before = with_offers(before, nodes=before.offers["hub"].nodes[:2])
    plan = planned_release(before, replace(EVERYTHING, kubernetes=None), topology(pair(image=NEW)))
    assert [each.no_spare for each in plan.exposures] == [
        "no node takes s1-e3: 2 have one of its other engines"
    ] * 2
    assert plan.steps[-1].action == "remove"
