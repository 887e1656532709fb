"""Real faults, the real pods' metrics, and the chart's rules in the real Prometheus."""

import pytest

from tests.support.monitoring import log_lines, sound_scrape, unreadable_release, until_exported
from tests.support.prometheus import running_prometheus
from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = [pytest.mark.lab, pytest.mark.soak]

# The site is shared, and earlier tests may have failed over.
OF_THE_PAST = {"Failover", "SetAside"}


@pytest.fixture
def prometheus(site, tmp_path):
    site.deploy(subdomain(image=NEW))
    with running_prometheus(site, tmp_path) as running:
        until(lambda: running.query("subdomain:underway_subdomain_writable:max == 1"), "the rules")
        until(lambda: not running.alerts().keys() - OF_THE_PAST, "no alert at rest")
        yield running


def test_a_lost_standby_a_blocked_drain_and_a_lost_writer_alert_through_a_change_of_leader(site, prometheus):
    (active, standby), story = site.pair(), site.story()
    node = site.node_of(f"{active}-0")
    with site.faulty("freeze", standby):
        until(lambda: "partner" not in site.record(), "the active to run alone")
        prometheus.until_firing("NoStandby", subdomain="s1")
        until_exported(site, "engine_up", 0, engine=standby)
        site.kubectl("cordon", node)
        try:
            said = prometheus.until_firing("DrainBlocked", subdomain="s1")["annotations"]["description"]
        finally:
            site.kubectl("uncordon", node)
        assert said.startswith(f"{active} blocks the drain of {node}: {standby} is not in sync; `underway")
        assert ("s1", "DrainBlocked") in story()

        prometheus.until_over("NoWriter")
        with site.faulty("freeze", active):
            began = prometheus.until_firing("NoWriter", subdomain="s1")["activeAt"]
            prometheus.until_firing("RolloutStalled", subdomain="s1", reason="ActiveDown")
            site.kill_leader("masters")
            prometheus.until_firing("MastersAbsent")
            prometheus.until_over("MastersAbsent")
            assert prometheus.until_firing("NoWriter")["activeAt"] == began
    site.until_well()
    prometheus.until_over("NoWriter", "NoStandby", "RolloutStalled")


def test_a_silent_agent_is_no_outage(site, prometheus):
    site.kubectl("scale", "deployment/underway-agent", "--replicas=0")
    try:
        prometheus.until_firing("AgentSilent", cluster_name="hub")
        until(lambda: prometheus.query('underway_subdomain_waiting{reason="AgentSilent"}'), "the wait")
        assert prometheus.alerts().keys() - OF_THE_PAST == {"AgentSilent"}
    finally:
        site.kubectl("scale", "deployment/underway-agent", "--replicas=2")
    site.until_well()
    prometheus.until_over("AgentSilent")


def test_routers_that_are_gone_alert(site, prometheus):
    site.kubectl("scale", "deployment/underway-router", "--replicas=0")
    try:
        prometheus.until_firing("NoRouter")
    finally:
        site.kubectl("scale", "deployment/underway-router", "--replicas=2")
    site.kubectl("rollout", "status", "deployment/underway-router")
    prometheus.discover()
    prometheus.until_over("NoRouter")


def test_forgotten_pauses_alert_as_such(site, prometheus):
    changed = subdomain(image=NEW, approveSwitchover=True, resources={"requests": {"memory": "65Mi"}})
    site.apply(changed, values={"routes": {"enabled": True}})
    prometheus.until_firing("RolloutPaused", subdomain="s1")
    assert site.status()["waiting"]["reason"] == "AwaitingApproval"

    site.underway("pause", "s1")
    try:
        until_exported(site, "subdomain_paused", subdomain="s1")
        until_exported(site, "subdomain_waiting", reason="Paused")
        assert "RolloutStalled" not in prometheus.alerts()
    finally:
        site.underway("resume", "s1")

    with unreadable_release(site, paused=True):
        prometheus.until_firing("ReleasePaused", release="r")
        prometheus.until_firing("ReleaseStalled", release="r", reason="BadManifest")
        site.underway("abort", "r")
        until_exported(site, "release_paused", 0, release="r")

    site.kubectl("rollout", "status", "deployment/underway-ingress")
    for pod in site.list("pods", "underway.dev/component=ingress"):
        sound_scrape(pod)
    assert log_lines(site, "underway.dev/component=ingress")
    prometheus.discover()
    until(lambda: prometheus.query('underway_leader{role="ingress"} == 1'), "the ingress to be scraped")
