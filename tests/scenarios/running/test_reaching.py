"""The ways in: a load balancer for clients, and a port-forward where the control plane cannot dial pods."""

import pytest

from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from underway.lab import program

pytestmark = pytest.mark.lab

FIREWALL = "table inet firewall { chain out { type filter hook output priority 0; tcp dport 8080 drop; }; }"


def test_a_service_takes_its_settings_and_gives_them_up_with_no_restart(site):
    site.deploy(subdomain(image=NEW))
    engines = site.pod_uids()
    site.deploy(
        subdomain(image=NEW, service={"type": "LoadBalancer", "annotations": {"example.com/internal": "yes"}})
    )
    address, login = until(lambda: site.ask("connect", "s1").get("external"), "an address"), site.target()
    assert site.driver.Client(address, login.username, login.password).set("from", "outside")
    assert site.get("service", "s1")["metadata"]["annotations"]["example.com/internal"] == "yes"
    assert site.get("service", "s1-read")["spec"]["type"] == "ClusterIP"
    site.deploy(subdomain(image=NEW))
    service = site.get("service", "s1")
    assert (service["spec"]["type"], service["spec"]["clusterIP"]) == ("ClusterIP", login.host)
    assert "example.com/internal" not in service["metadata"]["annotations"]
    assert site.pod_uids() == engines


def test_the_commands_work_where_the_api_server_cannot_reach_pods(site):
    site.deploy(subdomain(image=NEW))
    _, standby = site.pair()
    site.run(program("nft"), "-f", "-", stdin=FIREWALL)
    try:
        proxy = f"/api/v1/namespaces/{site.namespace}/services/underway-masters:8080/proxy/healthz"
        assert site.kubectl("get", "--raw", proxy, "--request-timeout=1s", check=False).returncode
        assert site.ask("status")["masters"] == "answer"
        site.underway("switchover", "s1")
        site.underway("wait")
    finally:
        site.run(program("nft"), "delete", "table", "inet", "firewall")
    assert site.pair()[0] == standby
