"""From one layout to the other and back, under load."""

import pytest

from tests.datasets.operator.stage import published, read, whole
from tests.support.monitoring import sound_scrape, until_exported
from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab

ENGINE_ROLES = "engine-operator", "pod-monitor", "engine-health-checker"


def roles(site):
    return {each["metadata"]["name"] for each in site.list("deployments", "underway.dev/component=role")}


def acting_roles(site):
    """As their own pods tell Prometheus."""
    site.kubectl("wait", "--for=condition=Ready", "pods", "-l", "underway.dev/component=role")
    scrapes = map(sound_scrape, site.list("pods", "underway.dev/component=role"))
    return sorted(each.labels["role"] for scrape in scrapes for each in scrape.find("leader") if each.value)


@pytest.fixture
def isolated(site):
    def deploy(layout="isolated", **settings):
        site.layout = layout
        site.apply(subdomain(image=NEW, **settings))
        site.wait()

    before = site.layout
    site.deploy(subdomain(image=NEW))
    yield deploy
    if site.layout != before:
        deploy(before)


def test_a_change_of_layout_disturbs_no_engine(site, isolated):
    (active, standby), pods, story = site.pair(), site.pod_uids(), site.story()
    with site.losing_nothing():
        isolated()
        assert roles(site) == {
            "subdomain-operator-s1",
            "subdomain-health-checker-s1",
            *(f"{role}-{engine}" for role in ENGINE_ROLES for engine in pods),
        }
        site.switch_over()
        logs = site.kubectl("logs", "-l", "underway.dev/role=subdomain-operator-s1", "--tail=-1").stdout
        assert f"{standby} is active" in logs
        until_exported(site, "engine_info", engine=standby, role="active")
        until_exported(site, "engine_up", engine=active)
        assert acting_roles(site) == sorted(
            ["subdomain-operator", "subdomain-health-checker", *ENGINE_ROLES * 2]
        )
        isolated("compact")
        until(lambda: not roles(site), "the roles' Deployments to go")
    assert (site.pod_uids(), site.pair()) == (pods, (standby, active))
    assert not {reason for _, reason in story()} & {"Alone", "FailingOver", "PodLost", "Updated"}


@pytest.mark.soak
def test_isolated_roles_load_fail_over_and_heal(site, isolated):
    isolated(datasets={"pricing": published(site, "pricing", 71)})
    assert "pricing-operator-s1" in roles(site)
    assert read(site, site.client()) == whole(71)
    active, standby = site.pair()
    site.kubectl("delete", "pods", "-l", "underway.dev/component=role", "--wait=false")
    site.fault("kill", active)
    until(lambda: site.record()["active"]["engine"] == standby, "the failover")
    site.until_well()

    story = site.story()
    site.underway("reseed", active)
    until(lambda: (active, "StartSucceeded") in story(), "the new start", 120, 0.5)
    site.until_well()
    assert {f"engine-starter-{active}", f"engine-stopper-{active}"} <= set(site.names("jobs"))
    site.kubectl("delete", "pod", f"{active}-0", "--grace-period=1")
    until(lambda: (active, "PodLost") in story(), "the pod-monitor to say so")
    site.until_well()
    site.kubectl("create", "quota", "full", "--hard=pods=1")
    try:
        site.kubectl("delete", "pods", "-l", "underway.dev/role=subdomain-operator-s1")
        assert "subdomain-operator-s1" in site.until_waiting("RoleAbsent")["next"]
        assert site.condition("subdomain", "s1", "Available")["status"] == "Unknown"
        assert site.client().takes_writes()
    finally:
        site.kubectl("delete", "quota", "full")
    isolated()
    until(lambda: "pricing-operator-s1" not in roles(site), "its Deployment to go")
