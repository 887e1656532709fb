"""Before v0.16.3, System Upgrade Controller's CRD has a number for a drain's timeout."""

import json

import pytest

from tests.releases.nodes.stage import MINIMAL_CRD
from tests.support.crds import installed

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def plan_crd(shared_lab):
    def with_field(name, schema):
        return {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": {name: schema}}

    crd = json.loads(MINIMAL_CRD)
    schema = with_field("spec", with_field("drain", with_field("timeout", {"type": "integer"})))
    crd["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
    with installed(shared_lab, json.dumps(crd)):
        yield


async def test_a_node_is_drained_all_the_same(stage, node):
    await stage.admit(node)
    drain = (await stage.plan()).spec.drain
    assert drain is not None and not drain.timeout
