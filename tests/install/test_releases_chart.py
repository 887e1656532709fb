"""The rights for Releases are there only when they are asked for."""

import pytest

from tests.install.cases import one
from tests.install.helm import VERSIONS, manifests

pytestmark = pytest.mark.programs


@pytest.mark.parametrize(
    ("values", "enabled", "executors"),
    [("", False, False), ("{enabled: true}", True, False), ("{enabled: true, executors: true}", True, True)],
)
def test_each_switch_adds_its_own_rights(saved, values, enabled, executors):
    rendered = manifests(VERSIONS[0], saved(f"{one()}releases: {values}"))
    deployments = {each["metadata"]["name"]: each for each in rendered if each["kind"] == "Deployment"}
    (agent,) = deployments["underway-agent"]["spec"]["template"]["spec"]["containers"]
    assert {"name": "RELEASES", "value": str(enabled).lower()} in agent["env"]
    assert any("cattle.io" in str(each.get("rules")) for each in rendered) == enabled
    assert ("underway-executors" in deployments) == executors
    assert any(each.get("roleRef", {}).get("name") == "cluster-admin" for each in rendered) == executors
