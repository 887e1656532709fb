"""What Prometheus and a log collector get from the real pods."""

import pytest

from tests.support.monitoring import (
    log_lines,
    metrics_in,
    rules,
    scrape_pod,
    sound_scrape,
    unreadable_release,
    until_exported,
)
from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab

OURS = "underway.dev/component in (masters,agent,router,role)"
# The scenarios that have such trouble, or a Release under way, look for them.
NOT_AT_REST = {f"underway_subdomain_{each}" for each in ("waiting", "stalled", "drain_blocked")}
NOT_AT_REST.add("underway_release_steps")


@pytest.fixture(scope="module", autouse=True)
def _deployed(shared_site):
    shared_site.deploy(subdomain(image=NEW))


def test_every_pod_exports_what_the_rules_ask_for_and_only_leaders_tell_of_the_topology(site):
    site.kubectl(
        "rollout", "status", *(f"deployment/underway-{each}" for each in ("masters", "agent", "router"))
    )
    with unreadable_release(site):
        until_exported(site, "release_stalled", release="r", reason="BadManifest")
        pods = [pod for pod in site.list("pods", OURS) if "deletionTimestamp" not in pod["metadata"]]
        scrapes = {pod["metadata"]["name"]: sound_scrape(pod) for pod in pods}

    def those(test):
        return [name for name, scrape in scrapes.items() if test(scrape)]

    masters, agent = site.leader("masters"), site.leader("agent")
    assert those(lambda each: each.value("leader", role="masters")) == [masters]
    assert those(lambda each: each.find("subdomain_info") or each.find("agent_connected")) == [masters]
    assert those(lambda each: each.value("leader", role="agent")) == [agent]
    assert those(lambda each: each.value("uplink_connected")) == [agent]
    assert len(those(lambda each: each.value("router_route_held", route="s1") == 0)) == 2

    exported = {each.name: {*each.labels, "namespace"} for one in scrapes.values() for each in one.samples}
    for name, selected_by in (each for rule in rules() for each in metrics_in(rule["expr"])):
        assert name in NOT_AT_REST or selected_by <= exported[name], name


def test_the_leading_agent_exports_the_engines_own_figures(site):
    def figures():
        scrape = scrape_pod(site.get("pod", site.leader("agent")))
        found = [scrape.value("engine_data_bytes", subdomain="s1", engine=each) for each in site.pair()]
        return all(found) and scrape

    scrape, active = until(figures, "both engines' figures", every_s=0.3), site.pair()[0]
    used, most = (scrape.value(f"engine_{each}connections", engine=active) for each in ("", "max_"))
    assert 0 < used < most


def test_a_switchover_shows_in_the_metrics_and_the_log(site):
    epoch = site.switch_over().epoch
    active, standby = site.pair()
    until_exported(site, "subdomain_epoch", epoch, subdomain="s1")
    until_exported(site, "subdomain_last_change_seconds", 0, kind="Switchover", stage="detect")
    until_exported(site, "engine_info", engine=active, role="active", cluster_name="hub")
    until_exported(site, "engine_lag", 0, engine=standby)

    told = {(line["role"], line.get("subdomain"), line.get("reason")) for line in log_lines(site, OURS)}
    assert ("subdomain-operator", "s1", "SwitchoverRequested") in told
