"""A namespace in the real API server, reached directly and through a proxy that can misbehave."""

import secrets

import pytest

from tests.core.kube.proxy import ApiProxy
from tests.support.waiting import eventually
from underway.api import ENGINE, SUBDOMAIN, TOPOLOGY, Kind, Object
from underway.core import LoopClock, Supervisor
from underway.core.kube import NotFound, connect
from underway.install.hooks import update_crds

NAMESPACE = Kind("v1", "Namespace", "namespaces", Object, namespaced=False)


async def _served(kube):
    try:
        return [await kube.list(kind) for kind in (TOPOLOGY, SUBDOMAIN, ENGINE)]
    except NotFound:
        return False


@pytest.fixture
async def cluster(lab, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(lab.kubeconfig()))
    async with connect(LoopClock(), namespace=f"api-{secrets.token_hex(3)}") as module:
        namespace = await module.kube.create(NAMESPACE, {"metadata": {"name": module.kube.namespace}})
        await update_crds(module.kube)
        await eventually(lambda: _served(module.kube), "the CRDs to be served")
        yield module
        await module.kube.delete(NAMESPACE, namespace)


@pytest.fixture
async def proxy(cluster, lab, tmp_path):
    async with ApiProxy(lab.kubeconfig(), tmp_path).running() as running:
        yield running


@pytest.fixture
async def proxied(cluster, proxy, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(proxy.kubeconfig))
    async with connect(LoopClock(), namespace=cluster.kube.namespace, watch_s=2) as module:
        yield module


@pytest.fixture
async def owner():
    async with Supervisor() as supervisor:
        yield supervisor
