"""Helm Controller's CRDs with no controller behind them."""

import json
import secrets

import pytest

from tests.releases.charts import made
from tests.releases.charts.stage import Stage
from tests.support.checkout import ROOT
from tests.support.crds import installed
from underway.core import LoopClock
from underway.core.kube import DEPLOYMENT, NAMESPACE, SECRET, connect
from underway.releases.controllers import HELM_CHART, HELM_CHART_CONFIG

UPSTREAM = ROOT.parent / "shared/contracts/data"
KINDS = (HELM_CHART, HELM_CHART_CONFIG)


def _minimal(kind):
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    spec = anything | {"properties": {"failurePolicy": {"type": "string", "default": "reinstall"}}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": anything}}}
    crd = {
        "group": "helm.cattle.io",
        "scope": "Namespaced",
        "names": {"kind": kind.name, "plural": kind.plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return json.dumps(head | {"metadata": {"name": f"{kind.plural}.helm.cattle.io"}, "spec": crd})


@pytest.fixture(scope="module")
def crds(request, shared_lab):
    """Minimal ones, unless the module sets UPSTREAM_CRDS."""
    if not getattr(request.module, "UPSTREAM_CRDS", False):
        texts = map(_minimal, KINDS)
    elif UPSTREAM.exists():
        texts = ((UPSTREAM / f"helm.cattle.io_{kind.plural}.yaml").read_text() for kind in KINDS)
    else:
        pytest.skip("the upstream CRDs are not here")
    with installed(shared_lab, "".join(f"---\n{each}\n" for each in texts)):
        yield


@pytest.fixture
async def stage(crds, lab, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(lab.kubeconfig()))
    name = f"rke2-{secrets.token_hex(3)}"
    async with connect(LoopClock(), namespace=f"of-{name}") as cluster:
        stage, kube = Stage(cluster, name), cluster.everywhere
        namespace = await cluster.kube.create(NAMESPACE, {"metadata": {"name": stage.namespace}})
        idle = made.deployment("controller", stage.namespace, "rancher/helm-controller:v0", replicas=0)
        await kube.create(DEPLOYMENT, idle)
        yield stage
        await stage.drop_job()
        if controller := await cluster.kube.get(DEPLOYMENT, "controller"):
            await kube.delete(DEPLOYMENT, controller)
        for kind in (*KINDS, SECRET):
            for each in await kube.list(kind):
                if name in each.name:
                    await kube.delete(kind, each)
        await cluster.kube.delete(NAMESPACE, namespace)
