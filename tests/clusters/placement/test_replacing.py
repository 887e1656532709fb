"""An engine that replaces another for the sake of a new volume."""

import dataclasses

from tests.clusters.placement.offer_source import Clusters, allows, demand, first_advice, node, settings
from underway.api import HOSTNAME_LABEL
from underway.clusters.placement import Replacement

REPLACING = dataclasses.replace(
    demand(settings(), "hub/a"), replacement=Replacement("hub", ("s1-e2", "s1-e4"))
)


async def test_it_gets_no_kept_volume_and_stays_in_the_cluster_away_from_the_others():
    clusters = Clusters(hub=[node("a"), node("b")], east=[node("c")])
    clusters.volumes = {"hub": ("s1-e1", "s1-e2", "s1-e3")}
    home = (await first_advice(clusters, REPLACING)).home
    assert (home.engine, home.cluster) == ("s1-e4", "hub")
    assert [allows(home.nodes, {HOSTNAME_LABEL: each}) for each in "ab"] == [False, True]


async def test_it_shares_the_only_node():
    assert (await first_advice(Clusters(hub=[node("a")]), REPLACING)).home.nodes == ()


async def test_it_waits_while_every_name_has_a_kept_volume():
    clusters = Clusters(hub=[node("a")], east=[node("c")])
    clusters.volumes = {"hub": ("s1-e2",), "east": ("s1-e4",)}
    advice = await first_advice(clusters, REPLACING)
    assert (advice.home, "delete the claim of one, such as s1-e2" in advice.refusal) == (None, True)
