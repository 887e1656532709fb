"""Replication and other clusters' clients leave a gateway before its router ends."""

import pytest

from tests.support.hub_site import spread
from tests.support.waiting import until

pytestmark = [pytest.mark.lab, pytest.mark.soak]


def test_replacing_every_router_of_both_engines_clusters_costs_a_third_s_clients_nothing(hub):
    pooled = hub.driver.NAME == "postgres"
    hub.deploy(spread(pool={"enabled": pooled}))
    record, story = hub.record(), hub.story()
    with hub.losing_nothing(pool=pooled) as drill:
        for member in hub.members.values():
            before = {each["metadata"]["name"] for each in member.routers()}
            member.kubectl("rollout", "restart", "deployment/underway-router")
            until(
                lambda m=member, b=before: b.isdisjoint(m.names("pods")), "the old routers to end", 120, 0.5
            )
            print(f"the routers of {member.cluster}: a pause of {drill.lap()} ms")
        assert ("s1", "Alone") not in story()
        assert hub.record()["epoch"] == record["epoch"]
        hub.switch_over()
        assert drill.progress().closed == 0
