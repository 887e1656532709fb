"""The objects for the Prometheus Operator."""

import json

import pytest

from tests.install.cases import one
from tests.install.helm import VERSIONS, manifests
from tests.support.monitoring import dashboard, rules

pytestmark = pytest.mark.programs

ON = "monitoring: {enabled: true, labels: {release: stack}}\n"


def render(tmp_path, values):
    (tmp_path / "values.yaml").write_text(values)
    return manifests(VERSIONS[0], tmp_path / "values.yaml")


def for_prometheus(rendered):
    return {each["kind"]: each for each in rendered if each["apiVersion"] == "monitoring.coreos.com/v1"}


@pytest.mark.parametrize(
    ("values", "kinds"),
    [
        (one(), set()),
        (f"{one()}monitoring:\n", set()),
        (f"{ON}routes: {{alone: true}}", {"PodMonitor"}),
        (f"{ON}member: {{name: b, hub: 'hub.test:8443'}}", {"PodMonitor"}),
    ],
)
def test_rules_are_only_where_masters_are_and_only_on_request(tmp_path, values, kinds):
    assert for_prometheus(render(tmp_path, values)).keys() == kinds


@pytest.mark.parametrize(("values", "shipped"), [(one(), False), (one() + ON, True)])
def test_the_dashboard_comes_with_the_monitoring_for_grafana_to_find(tmp_path, values, shipped):
    found = [each for each in render(tmp_path, values) if each["metadata"]["name"] == "underway-dashboard"]
    assert len(found) == shipped
    for config_map in found:
        assert config_map["metadata"]["labels"].items() >= {("grafana_dashboard", "1"), ("release", "stack")}
        board = json.loads(config_map["data"]["underway-default.json"])
        assert (board["title"], board["panels"]) == ("Underway in default", dashboard()["panels"])


def test_every_deployment_is_scraped_and_the_rules_keep_to_their_namespace(tmp_path):
    everything = "routes: {enabled: true}\nreleases: {enabled: true, executors: true}"
    rendered = render(tmp_path, one() + ON + everything)
    found = for_prometheus(rendered)
    assert {each["metadata"]["labels"]["release"] for each in found.values()} == {"stack"}

    monitor = found["PodMonitor"]["spec"]
    (selector,), (endpoint,) = monitor["selector"]["matchExpressions"], monitor["podMetricsEndpoints"]
    pods = [each["spec"]["template"] for each in rendered if each["kind"] == "Deployment"]
    assert {pod["metadata"]["labels"][selector["key"]] for pod in pods} == set(selector["values"]) - {"role"}
    assert all(
        {"name": endpoint["port"], "containerPort": 8080} in pod["spec"]["containers"][0]["ports"]
        for pod in pods
    )

    (group,) = found["PrometheusRule"]["spec"]["groups"]
    for shipped, plain in zip(group["rules"], rules(), strict=True):
        assert shipped | {"expr": ""} == plain | {"expr": ""}
        assert shipped["expr"].count('{namespace="default"') == plain["expr"].count("{") > 0
