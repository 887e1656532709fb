"""The ingress's part of the chart."""

import json

import pytest
import yaml

from tests.install.cases import one
from tests.install.helm import VERSIONS, helm, manifests

pytestmark = [pytest.mark.programs, pytest.mark.parametrize("version", VERSIONS)]

CRD = "CustomResourceDefinition", "routes.route.openshift.io"
EVERYTHING = """
routes:
  enabled: true
  replicas: 3
  service: {type: LoadBalancer, externalTrafficPolicy: Local, annotations: {a/b: "1"}}
  env: {ROUTER_MAX_CONNECTIONS: 1000000, ROUTER_STRICT_SNI: true, ROUTER_SUBDOMAIN: "${name}.$(POD_IP)"}
  defaultCertificate: "1"
  destinationCA: {configMap: authority, key: service-ca.crt}
  template: {configMap: mine}
"""


def by_name(rendered):
    return {(each["kind"], each["metadata"]["name"]): each for each in rendered}


def test_it_is_off_by_default(saved, version):
    found = by_name(manifests(version, saved(one())))
    assert [name for _, name in found if "ingress" in name or "openshift" in name] == []


def test_enabling_it_changes_nothing_else(saved, version):
    without = manifests(version, saved(one()))
    having = manifests(version, saved(one() + EVERYTHING))
    assert [each for each in without if each not in having] == []


def test_alone_it_brings_nothing_else_but_a_guard_against_a_rollback(saved, version):
    found = by_name(manifests(version, saved("routes: {alone: true, service: , env: , template: }")))
    others = {key: each for key, each in found.items() if not key[1].startswith("underway-ingress")}
    assert others.pop(CRD)
    assert all("pre-rollback" in each["metadata"]["annotations"]["helm.sh/hook"] for each in others.values())


def test_the_crd_is_kept_for_ever_and_left_out_where_routes_are_served(saved, version):
    file = saved("routes: {alone: true}")
    assert (
        by_name(manifests(version, file))[CRD]["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    )
    served = helm(version, ["template", "t", "--api-versions", "route.openshift.io/v1"], file)
    assert CRD not in by_name(filter(None, yaml.load_all(served, yaml.CSafeLoader)))


def test_it_reads_no_secret_and_one_config_map(saved, version):
    found = by_name(manifests(version, saved(one() + EVERYTHING)))
    rules = (
        found["ClusterRole", "underway-ingress-default"]["rules"] + found["Role", "underway-ingress"]["rules"]
    )
    assert [rule for rule in rules if "secrets" in rule["resources"] or "*" in str(rule)] == []
    assert [rule["resourceNames"] for rule in rules if "configmaps" in rule["resources"]] == [["mine"]]


def test_its_pod_gets_the_values_as_text_and_can_be_drained(saved, version):
    deployment = by_name(manifests(version, saved(one() + EVERYTHING)))["Deployment", "underway-ingress"][
        "spec"
    ]
    pod = deployment["template"]["spec"]
    env = {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}
    settings = json.loads(env["ROUTER_SETTINGS"])
    assert (settings["ROUTER_MAX_CONNECTIONS"], settings["ROUTER_STRICT_SNI"]) == ("1000000", "true")
    assert settings["ROUTER_SUBDOMAIN"] == "$${name}.$$(POD_IP)"
    assert deployment["replicas"] == 3
    assert {"name": "default-certificate", "secret": {"secretName": "1", "optional": True}} in pod["volumes"]
    assert [each for each in pod["volumes"] if "emptyDir" in each] == []


def test_lint_passes(saved, version):
    assert "0 chart(s) failed" in helm(version, ["lint", "--strict"], saved(one() + EVERYTHING))
