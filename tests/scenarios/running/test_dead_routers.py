"""A router whose node is lost leaves the Services long before Kubernetes would notice, and comes back."""

import json
import socket

import pytest

from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab

ROUTERS = "underway.dev/component=router"


@pytest.fixture(scope="module", autouse=True)
def _deployed(shared_site):
    shared_site.deploy(subdomain(image=NEW))


def routers(site):
    return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in site.list("pods", ROUTERS)}


def behind(site, service):
    slices = site.list("endpointslices", f"kubernetes.io/service-name={service}")
    ends = (end for each in slices for end in each["endpoints"] or ())
    return {end["targetRef"]["name"] for end in ends if end["conditions"]["ready"]}


def all_connect(target):
    try:
        for _ in range(20):
            socket.create_connection((target.host, target.port), 0.5).close()
    except OSError:
        return False
    return True


def until_removed(site, router):
    until(lambda: router not in behind(site, "s1"), f"{router} to leave", every_s=0.3)
    assert site.condition("pod", router, "Ready")["reason"] == "NodeSilent"


def until_all_back(site):
    pods = "pods", "-l", "underway.dev/component in (router,masters,agent)"
    site.kubectl("wait", "--for=condition=Ready", *pods, "--timeout=90s")
    site.until_well()


def test_a_router_on_a_node_that_is_cut_off_leaves_every_service_and_returns(site):
    # The fewer leaders and actives the node has, the sooner this test is over.
    busy = [
        site.node_of(pod) for pod in (site.leader("agent"), site.leader("masters"), f"{site.pair()[0]}-0")
    ]
    router, node = min(routers(site).items(), key=lambda each: busy.count(each[1]))
    story, target = site.story(), site.target()
    with site.faulty("cut", node):
        until_removed(site, router)
        until(lambda: all_connect(target), "every new connection to be accepted")
        until(lambda: router not in behind(site, "underway-gateway"), "it to leave the gateway")
        until(lambda: (router, "NodeSilent") in story(), "the Event")
        assert router in site.underway("status", check=False).stdout
    until_all_back(site)
    until(lambda: behind(site, "s1") == routers(site).keys(), "both routers")


def test_the_agent_can_do_nothing_else_to_a_pod_s_status(site):
    agent = f"{site.namespace}:underway-agent"

    def refusal(pod, *change):
        flags = (
            "--subresource=status",
            "--dry-run=server",
            "--type=json",
            f"--as=system:serviceaccount:{agent}",
        )
        return site.kubectl("patch", "pod", pod, *flags, "-p", json.dumps(change), check=False).stderr

    def setting(pod, condition, status):
        index = [each["type"] for each in site.get("pod", pod)["status"]["conditions"]].index(condition)
        return {
            "op": "replace",
            "path": f"/status/conditions/{index}",
            "value": {"type": condition, "status": status},
        }

    router = min(routers(site))
    mark = setting(router, "Ready", "False")
    # kubectl reads what it is about to patch.
    site.kubectl("create", "role", "status", "--verb=get", "--resource=pods/status")
    site.kubectl("create", "rolebinding", "status", "--role=status", f"--serviceaccount={agent}")
    until(lambda: refusal(router, mark) == "", "the mark to be allowed", 20)
    for pod, *change in (
        ("s1-e1-0", setting("s1-e1-0", "Ready", "False")),
        (router, setting(router, "Ready", "True")),
        (router, setting(router, "Initialized", "False")),
        (router, mark, {"op": "replace", "path": "/status/podIP", "value": "127.0.0.1"}),
        (router, mark, {"op": "add", "path": "/status/message", "value": "new"}),
        (router, mark, {"op": "add", "path": "/metadata/labels/new", "value": "new"}),
    ):
        assert "may only mark" in refusal(pod, *change), change


@pytest.mark.soak
def test_it_leaves_if_the_leading_agent_dies_too_and_routers_join_while_there_is_no_agent(site):
    node = site.node_of(site.leader("agent"))
    router = site.put_on(node, "router")
    try:
        with site.faulty("kill", node):
            until_removed(site, router)
            site.kubectl("scale", "deployment/underway-agent", "--replicas=0")
            site.kubectl("scale", "deployment/underway-router", "--replicas=3")
            until(lambda: len(behind(site, "s1")) == 2, "a new router", every_s=0.3)
        until(lambda: router in behind(site, "s1"), f"{router} to come back", every_s=0.3)
    finally:
        site.kubectl("scale", "deployment/underway-agent", "deployment/underway-router", "--replicas=2")
    site.kubectl("rollout", "status", "deployment/underway-agent", "deployment/underway-router")
    until(lambda: len(routers(site)) == 2, "the third router to go", every_s=0.3)
    until_all_back(site)


@pytest.mark.soak
def test_a_frozen_node_loses_its_router_too_but_the_last_router_stays(site):
    leading = site.node_of(site.leader("agent"))
    others = [each for each in site.names("nodes") if each != leading]
    site.kubectl("taint", "node", leading, "test=routers:NoSchedule")
    try:
        site.kubectl("rollout", "restart", "deployment/underway-router")
        site.kubectl("rollout", "status", "deployment/underway-router")
        until(lambda: sorted(routers(site).values()) == others, "a router on each other node", every_s=0.3)
    finally:
        site.kubectl("taint", "node", leading, "test-")
    (first, first_node), (last, last_node) = routers(site).items()
    with site.faulty("freeze", first_node):
        until_removed(site, first)
        with site.faulty("cut", last_node):
            # Only Kubernetes itself takes the last one out, and gives no reason of ours.
            until(lambda: not behind(site, "s1"), "Kubernetes to notice", 120, every_s=1)
            assert site.condition("pod", last, "Ready").get("reason") != "NodeSilent"
    until_all_back(site)
