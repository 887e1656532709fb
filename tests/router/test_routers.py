"""What the agent makes of the masters' calls about TLS, against the real API server."""

import contextlib

import pytest

from tests.core.kube.conftest import cluster, owner  # noqa: F401
from tests.support.waiting import eventually
from underway.clusters.link.messages import SetPassages, SetReaders, SetRoute
from underway.core.kube import POD, SERVICE, Forbidden
from underway.router import Routers
from underway.router.impl.fleet import Fleet
from underway.router.impl.pool_services import POOL_LABELS, PoolServices
from underway.router.impl.table import ROUTER_LABELS, SERVICE_LABELS, RouteTable
from underway.router.impl.tunnel_table import DETOUR_LABELS, TunnelTable

# ruff: noqa: F811
pytestmark = pytest.mark.lab

NEAR, NEAR_TLS, EXIT = "10.0.0.1:6379", "10.0.0.1:6380", "127.0.0.1:20000"
PASSAGES = "s1", 6379, {"s1-e1": NEAR}, {"s1-e2": "east"}


@pytest.fixture
async def parts(cluster, owner):
    pods = await cluster.store(owner, POD, ROUTER_LABELS)
    fleet = Fleet(pods, 0, None, list)
    plain = await cluster.store(owner, SERVICE, SERVICE_LABELS)
    table = RouteTable(cluster.kube, plain, fleet.tell)
    pools = PoolServices(await cluster.store(owner, SERVICE, POOL_LABELS), plain, table.route)
    tunnels = TunnelTable(cluster.kube, await cluster.store(owner, SERVICE, DETOUR_LABELS), lambda _: None)
    owner.start("tunnels", tunnels.run)
    return Routers(table, tunnels, pools, fleet, pods), table, tunnels, pods


async def test_a_detour_gains_its_port_in_place_and_routes_keep_their_plain_address(cluster, parts):
    def led():
        return [(route.addresses, route.offer, dict(route.tls_addresses)) for route in table.routes()]

    routers, table, tunnels, _ = parts
    await routers.perform(SetPassages(*PASSAGES))
    before = await cluster.kube.get(SERVICE, "underway-to-s1-e2")
    await routers.perform(SetPassages(*PASSAGES, tls=True))
    await routers.perform(SetPassages("s2", 80, {"s2-e1": "10.0.0.2:80"}, {}))
    after = await cluster.kube.get(SERVICE, "underway-to-s1-e2")
    assert (len(before.spec.ports), after.metadata.uid) == (1, before.metadata.uid)
    assert [(each.port, each.target_port) for each in after.spec.ports] == [(6379, 20000), (6380, 20000)]
    assert routers.detours("s1") == {"s1-e2": f"{before.spec.cluster_ip}:6379"}
    await eventually(lambda: len(tunnels.in_force.entries) == 2, "the tunnels")
    assert tunnels.in_force.tls_entries == {"s1-e1"}

    await routers.perform(SetRoute("s1", "data", 1, 6379, NEAR, offer="direct", encrypted=True))
    await routers.read_from_active("s1")
    assert led() == [((NEAR,), "direct", {NEAR: NEAR_TLS})] * 2
    await routers.perform(
        SetRoute("s1", "data", 2, 6379, "far", remote="s1-e2", offer="direct", encrypted=True)
    )
    await routers.perform(SetReaders("s1", "data", 2, 6379, "", (NEAR,), ("s1-e2",), "direct", ("s1-e2",)))
    assert led() == [((EXIT,), "direct", {EXIT: EXIT}), ((NEAR, EXIT), "direct", {EXIT: EXIT})]


async def test_the_users_certificate_is_reported_for_pods_that_do_not_run_and_between_pods(cluster, parts):
    async def replace_pod(*volumes):
        spec = {
            "containers": [{"name": "main", "image": "none"}],
            "schedulerName": "none",
            "volumes": volumes,
        }
        pod = await eventually(lambda: created(spec), "the namespace's service account")
        during = routers.report().users_certificate
        await pods.delete(pod)
        await eventually(lambda: not pods.all(), "the pod's end")
        return during, routers.report().users_certificate

    async def created(spec):
        with contextlib.suppress(Forbidden):
            return await pods.create({"metadata": {"name": "router", "labels": ROUTER_LABELS}, "spec": spec})

    routers, _, _, pods = parts
    assert await replace_pod({"name": "client-tls", "secret": {"secretName": "clients"}}) == (True, True)
    assert await replace_pod() == (False, False)
