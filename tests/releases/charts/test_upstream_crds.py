"""Helm Controller's own CRDs take what we write. Every write asks for strict validation."""

import pytest

from tests.releases.charts import made
from tests.releases.charts.stage import said
from underway.core.kube import SECRET

pytestmark = pytest.mark.lab
UPSTREAM_CRDS = True

KEPT = {
    "authSecret": {"name": "auth"},
    "dockerRegistrySecret": {"name": "registry"},
    "repoCA": "pem",
    "repoCAConfigMap": {"name": "ca"},
    "plainHTTP": True,
    "insecureSkipTLSVerify": True,
    "createNamespace": True,
    "timeout": "9m",
    "bootstrap": True,
    "jobImage": "mine",
    "takeOwnership": True,
    "forceConflicts": True,
    "securityContext": {"runAsUser": 7},
    "set": {"a": 1, "b": "c"},
    "values": {"d": 1},
    "valuesContent": "e: 1",
}


async def test_a_new_helm_chart(stage):
    await stage.revision(1, "1.0.0", values={"a": 1})
    await stage.config(valuesContent="b: 2")
    said(await stage.upgrade(), "Failed", "reinstall")
    await stage.config(valuesContent="b: 2", failurePolicy="abort")
    name = f"underway-repository-{stage.name}"
    access = {"username": b"me", "password": b"sesame", "ca.crt": b"pem"}
    await stage.kube.create(SECRET, {"metadata": {"name": name, "namespace": stage.home}, "data": access})
    said(await stage.upgrade(), "InProgress")
    spec = (await stage.chart()).spec
    assert (spec["repo"], spec["authSecret"], spec["repoCA"]) == (made.REPOSITORY, {"name": name}, "pem")
    assert await stage.our_values() == {"a": 1}


async def test_a_changed_one_keeps_the_rest(stage):
    await stage.revision(1, "1.0.0")
    await stage.helm_chart(repo=made.REPOSITORY, chartContent=made.chart_content("1.0.0"), **KEPT)
    said(await stage.upgrade(repository="oci://example.test/charts/", values={"f": 1}), "InProgress")
    spec = (await stage.chart()).spec
    assert spec.items() >= (KEPT | {"chart": f"oci://example.test/charts/{stage.name}"}).items()
    assert (spec["version"], spec["failurePolicy"], spec["backOffLimit"]) == ("2.0.0", "abort", 3)
    assert not {"repo", "chartContent"} & spec.keys()
