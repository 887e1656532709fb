import secrets

import pytest

from tests.releases.nodes.stage import MINIMAL_CRD, Stage
from tests.support.crds import installed
from underway.core import LoopClock
from underway.core.kube import NAMESPACE, connect


@pytest.fixture(scope="module")
def plan_crd(shared_lab):
    with installed(shared_lab, MINIMAL_CRD):
        yield


@pytest.fixture
async def stage(lab, plan_crd, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(lab.kubeconfig()))
    async with connect(LoopClock(), namespace=f"nodes-{secrets.token_hex(3)}") as cluster:
        metadata = {"name": cluster.kube.namespace}
        namespace = await cluster.kube.create(NAMESPACE, {"metadata": metadata})
        stage = Stage(cluster)
        try:
            await stage.add_controller()
            await stage.start_agent()
            yield stage
        finally:
            await stage.clear()
            await cluster.kube.delete(NAMESPACE, namespace)


@pytest.fixture
async def node(stage):
    return await stage.add_node()
