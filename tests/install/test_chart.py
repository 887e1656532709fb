"""The chart, as Helm 3 and Helm 4 render it."""

import re

import msgspec
import pytest

from tests.install.cases import BAD, GOOD, MISREAD, one
from tests.install.helm import VERSIONS, HelmRefused, helm, manifests, topology
from underway.api import TopologySpec

pytestmark = pytest.mark.programs
both = pytest.mark.parametrize("version", VERSIONS)


@both
@pytest.mark.parametrize("case", GOOD)
def test_good_values_give_a_topology_that_the_operator_can_read(saved, version, case):
    text, entries = GOOD[case]
    spec = topology(version, saved(text))
    assert spec["subdomains"] == entries
    msgspec.convert(spec, TopologySpec)


@both
@pytest.mark.parametrize("case", BAD)
def test_a_fault_is_named_by_its_path(saved, version, case):
    text, path, _ = BAD[case]
    with pytest.raises(HelmRefused) as refusal:
        topology(version, saved(text))
    # Helm writes /a/0/b, and names a bad key apart from its map.
    *parents, key = re.findall(r"underway\.dev/\w+|[-\w]+", path)
    key = key.replace("/", "~1")
    said = str(refusal.value)
    named = f"'{key}'" in said and f"/{'/'.join(parents[:3])}".rstrip("/") in said
    assert path + ":" in said or f"/{'/'.join([*parents, key])}'" in said or named


@pytest.mark.parametrize("case", MISREAD)
def test_helm_does_misread_what_validate_says_that_it_would(saved, case):
    text, _, entries = MISREAD[case]
    assert topology(VERSIONS[0], saved(text))["subdomains"] == entries


def test_helm_4_does_fail_on_utf_16(saved):
    with pytest.raises(HelmRefused, match="UTF-16"):
        topology(VERSIONS[1], saved(one().encode("utf-16")))


@both
def test_lint_passes(saved, version):
    assert "0 chart(s) failed" in helm(version, ["lint", "--strict"], saved(one()))


@both
def test_pods_are_not_root_and_those_that_last_have_probes(saved, version):
    workloads = [each for each in manifests(version, saved(one())) if "template" in each.get("spec", {})]
    assert {each["kind"] for each in workloads} == {"Deployment", "Job"}
    for workload in workloads:
        pod = workload["spec"]["template"]["spec"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["securityContext"]["runAsUser"] > 0
        for container in pod["containers"]:
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }
            assert workload["kind"] == "Job" or {"readinessProbe", "livenessProbe"} <= container.keys()


@both
def test_no_right_has_a_wildcard(saved, version):
    rules = [rule for each in manifests(version, saved(one())) for rule in each.get("rules", [])]
    assert rules
    assert [rule for rule in rules if "*" in str(rule)] == []


@both
def test_the_routers_mount_their_certificate_and_start_without_it(saved, version):
    rendered = manifests(version, saved(one() + "router: {tlsSecret: clients}"))
    pods = {each["metadata"]["name"]: each["spec"] for each in rendered if each["kind"] == "Deployment"}
    pod = pods["underway-router"]["template"]["spec"]
    assert {"name": "client-tls", "secret": {"secretName": "clients", "optional": True}} in pod["volumes"]
    assert "/etc/underway/client-tls" in [each["mountPath"] for each in pod["containers"][0]["volumeMounts"]]
