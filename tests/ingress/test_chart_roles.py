"""What the users of a namespace may do with Routes."""

import pytest
import yaml

from tests.install.helm import VERSIONS, helm

pytestmark = pytest.mark.programs

AGGREGATE = "rbac.authorization.k8s.io/aggregate-to-"


def aggregated(tmp_path, *options):
    (file := tmp_path / "values.yaml").write_text("routes: {alone: true}")
    rendered = filter(
        None, yaml.load_all(helm(VERSIONS[0], ["template", "t", *options], file), yaml.CSafeLoader)
    )
    return {
        label.removeprefix(AGGREGATE): each
        for each in rendered
        for label in each["metadata"].get("labels", ())
        if label.startswith(AGGREGATE)
    }


def test_those_who_may_read_secrets_get_routes_for_as_long_as_the_crd_stays(tmp_path):
    roles = aggregated(tmp_path)
    assert set(roles) == {"admin", "edit"}
    assert [rule["resources"] for rule in roles["edit"]["rules"]] == [["routes"]]
    assert roles["edit"]["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    assert aggregated(tmp_path, "--api-versions", "route.openshift.io/v1") == {}
