"""What `underway join` finds out about a cluster's client certificate."""

import pytest

from underway.cli.client_tls import tls_secret, tls_warning
from underway.core.kube import DEPLOYMENT, SECRET

pytestmark = pytest.mark.lab


async def test_a_warning_names_what_the_routers_lack(cluster):
    kube, labels = cluster.kube, {"app": "router"}
    assert await tls_warning(kube, "east", []) is None
    assert await tls_warning(kube, "east", ["s1"]) is None
    pod = {
        "containers": [{"name": "router", "image": "none"}],
        "volumes": [{"name": "client-tls", "secret": {"secretName": "clients"}}],
    }
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    await kube.create(DEPLOYMENT, {"metadata": {"name": "underway-router"}, "spec": spec})
    assert await tls_secret(kube) == "clients"
    assert "the Secret clients" in await tls_warning(kube, "east", ["s1"])
    await kube.create(SECRET, {"metadata": {"name": "clients"}})
    assert await tls_warning(kube, "east", ["s1"]) is None
