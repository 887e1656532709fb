"""The agent's table of routes, against the real API server."""

import pytest

from tests.core.kube.conftest import cluster, owner  # noqa: F401
from underway.core.kube import SERVICE
from underway.router.impl.table import SERVICE_LABELS, RouteTable

pytestmark = pytest.mark.lab


async def test_a_service_with_a_named_port_keeps_no_other_route_from_loading(cluster, owner):  # noqa: F811
    for name, target in ("edited", "engine"), ("whole", 10001):
        spec = {"ports": [{"port": 6379, "targetPort": target}]}
        await cluster.kube.create(
            SERVICE, {"metadata": {"name": name, "labels": SERVICE_LABELS}, "spec": spec}
        )
    table = RouteTable(cluster.kube, await cluster.store(owner, SERVICE, SERVICE_LABELS), tell=None)
    await table.load()
    assert [(route.subdomain, route.port) for route in table.routes()] == [("whole", 10001)]
