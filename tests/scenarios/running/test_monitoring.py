"""What Prometheus and a log collector get from the real pods."""

import json
from functools import partial

import pytest

from tests.support import waiting
from tests.support.monitoring import metrics_in, prometheus, promtool, rules, scrape_pod, until_exported
from tests.support.site import NEW, subdomain
from underway import __version__

pytestmark = pytest.mark.lab
until = partial(waiting.until, timeout_s=120, every_s=1)

OURS = "underway.dev/component in (masters,agent,router,role)"
# The scenarios that have such trouble look for them.
ONLY_IN_TROUBLE = {f"underway_subdomain_{each}" for each in ("waiting", "stalled", "drain_blocked")}


@pytest.fixture(scope="module", autouse=True)
def _deployed(shared_site):
    shared_site.deploy(subdomain(image=NEW))


@pytest.fixture
def stuck_release(site):
    spec = {"version": "1.0.0", "configMap": "missing", "paused": True}
    release = {
        "apiVersion": "underway.dev/v1alpha1",
        "kind": "Release",
        "metadata": {"name": "r"},
        "spec": spec,
    }
    site.kubectl("create", "-f", "-", stdin=json.dumps(release))
    yield
    site.kubectl("delete", "releases.underway.dev/r")


def running(site):
    return [pod for pod in site.list("pods", OURS) if "deletionTimestamp" not in pod["metadata"]]


def test_every_pod_exports_and_only_leaders_tell_of_the_topology(site, stuck_release):
    until_exported(site, "release_stalled", release="r", reason="BadManifest")
    scrapes = {}
    for pod in running(site):
        assert {"name": "http", "containerPort": 8080, "protocol": "TCP"} in pod["spec"]["containers"][0][
            "ports"
        ]
        scrapes[pod["metadata"]["name"]] = scrape = scrape_pod(pod)
        promtool("check", "metrics", stdin=scrape.text)
        assert scrape.find("build_info", version=__version__)[0].labels["role"] in pod["metadata"]["name"]
        assert "process_resident_memory_bytes" in scrape.names
        assert not scrape.undocumented()

    def those(test):
        return [name for name, scrape in scrapes.items() if test(scrape)]

    masters, agent = site.leader("masters"), site.leader("agent")
    assert those(lambda each: each.value("leader", role="masters")) == [masters]
    assert those(lambda each: each.find("subdomain_info") or each.find("agent_connected")) == [masters]
    assert those(lambda each: each.value("leader", role="agent") and each.value("uplink_connected")) == [
        agent
    ]
    assert len(those(lambda each: each.value("router_route_held", route="s1") == 0)) == 2

    needed = {name for rule in rules() for name, _ in metrics_in(rule["expr"])}
    exported = {name for scrape in scrapes.values() for name in scrape.names}
    assert needed - exported <= ONLY_IN_TROUBLE | {"underway_release_steps"}


def test_a_switchover_shows_in_the_metrics_and_every_log_line_is_an_object(site):
    epoch = site.switch_over().epoch
    active, standby = site.pair()
    until_exported(site, "subdomain_epoch", epoch, subdomain="s1")
    until_exported(site, "subdomain_last_change_seconds", 0, kind="Switchover", stage="detect")
    until_exported(site, "engine_info", engine=active, role="active", cluster_name="hub")
    until_exported(site, "engine_lag", 0, engine=standby)

    log = site.kubectl("logs", "-l", OURS, "--tail=-1", "--ignore-errors").stdout
    lines = [json.loads(line) for line in log.splitlines()]
    assert all(line.keys() >= {"time", "level", "role", "message"} for line in lines)
    told = {(line["role"], line.get("subdomain"), line.get("reason")) for line in lines}
    assert ("subdomain-operator", "s1", "SwitchoverRequested") in told


@pytest.mark.soak
def test_the_real_prometheus_alerts_on_real_faults_and_through_a_change_of_leader(site, tmp_path):
    with prometheus(site, tmp_path) as query:

        def state_of(name):
            return [each["alertstate"] for each in query(f'ALERTS{{alertname="Underway{name}"}}')]

        def began():
            return query('ALERTS_FOR_STATE{alertname="UnderwayNoWriter"}')

        until(lambda: len(query("underway_build_info")) == len(running(site)), "every pod to be scraped")
        until(lambda: query("subdomain:underway_subdomain_writable:max == 1"), "the rules")
        until(lambda: not query("ALERTS"), "no alert at rest")

        active, standby = site.pair()
        with site.faulty("cut", standby):
            until(
                lambda: "partner" not in site.record() and state_of("NoStandby") == ["pending"], "the alert"
            )
            until(lambda: not state_of("NoWriter"), "the active to write alone")
            with site.faulty("freeze", active):
                before = until(began, "NoWriter to be pending")
                assert (before[0]["namespace"], before[0]["subdomain"]) == (site.namespace, "s1")
                site.kill_leader("masters")
                until(lambda: state_of("NoWriter") == ["firing"], "NoWriter to fire")
                assert began() == before
        site.until_well()
        until(lambda: not state_of("NoWriter") + state_of("NoStandby"), "both to clear")

        site.kubectl("scale", "deployment/underway-agent", "--replicas=0")
        try:
            until(lambda: state_of("AgentSilent") == ["pending"], "AgentSilent")
            site.until_waiting("AgentSilent")
            assert not state_of("NoWriter") + state_of("NoStandby"), "a silence is no outage"
        finally:
            site.kubectl("scale", "deployment/underway-agent", "--replicas=2")
        site.until_well()
        until(lambda: not state_of("AgentSilent"), "it to clear")
