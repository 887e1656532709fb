"""The chart, as Helm 3 and Helm 4 render it."""

import json
import re

import msgspec
import pytest

from tests.install.cases import BAD, GOOD, MISREAD, one
from tests.install.helm import VERSIONS, HelmRefused, helm, manifests, topology
from underway.api import OwnPodSettings, PodSettings, TopologySpec
from underway.core.kube import Container, Own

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
        assert "runAsUser" not in pod["securityContext"], "a cluster must be free to assign one"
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


@both
@pytest.mark.parametrize("text", ["# nothing yet\n", "routes: {enabled: true}", "---\n# ours\n---\n"])
def test_a_hub_without_its_list_of_sub_domains_fails_with_no_cluster_to_look_at(saved, version, text):
    with pytest.raises(HelmRefused, match="would stop every sub-domain"):
        manifests(version, saved(text))


EVERYTHING = "routes: {enabled: true}\nreleases: {enabled: true, executors: true}\n"


@both
def test_what_is_rendered_can_be_applied_as_it_stands(saved, version):
    rendered = manifests(version, saved(one("bindableFrom: [shop]") + EVERYTHING))
    keys = [(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]) for each in rendered]
    assert len(set(keys)) == len(keys), "Argo CD would take the last of two, and Flux refuses them"
    global_kinds = "Cluster", "CustomResourceDefinition", "ValidatingAdmissionPolicy"
    assert [key for key in keys if (key[1] is None) != key[0].startswith(global_kinds)] == []
    (job,) = (name for kind, _, name in keys if kind == "Job")
    assert job.startswith("underway-prepare-"), "the uninstall hook would stop everything"
    changed = manifests(version, saved(one() + "image: {tag: other}"))
    assert job not in [each["metadata"]["name"] for each in changed], "a Job cannot be changed"


MEMBER = "member: {name: east, hub: 'hub.test:1', bindings: %s}\n"


@pytest.mark.parametrize(
    ("text", "listed", "anywhere", "binds"),
    [
        (one(), [], False, "true"),
        (
            one("bindableFrom: [shop, a]") + "bindings: {namespaces: [b, a]}",
            ["a", "b", "shop"],
            False,
            "true",
        ),
        (MEMBER % "false", [], False, "false"),
        (MEMBER % "true", [], True, "true"),
        (MEMBER % "true" + "bindings: {namespaces: [a]}", ["a"], False, "true"),
        (MEMBER % "false" + "bindings: {namespaces: [a]}", ["a"], False, "true"),
    ],
)
def test_the_agent_may_take_rights_only_where_the_values_say(saved, text, listed, anywhere, binds):
    found = {(each["kind"], each["metadata"]["name"]): each for each in manifests(VERSIONS[1], saved(text))}
    policy = found["ValidatingAdmissionPolicy", "underway-bindings-default"]["spec"]
    first, *others = policy["validations"][0]["expression"].split(" ||")
    assert (json.loads(first.removeprefix("request.namespace in ")), bool(others)) == (listed, anywhere)
    rules = found["ClusterRole", "underway-agent-default"]["rules"]
    assert any("bind" in each["verbs"] for each in rules) == bool(listed or anywhere)
    everywhere = [
        each["roleRef"]["name"] for (kind, _), each in found.items() if kind == "ClusterRoleBinding"
    ]
    assert sorted(everywhere) == ["underway-agent-default", "underway-prepare-default"]
    (agent,) = found["Deployment", "underway-agent"]["spec"]["template"]["spec"]["containers"]
    assert {"name": "BINDS", "value": binds} in agent["env"]


SETTINGS = {
    "resources": {"limits": {"memory": "300Mi"}},
    "pod": {
        "labels": {"team": "db", "sidecar.istio.io/inject": "true"},
        "annotations": {"a": "{{ . }}"},
        "nodeSelector": {"pool": "db"},
        "tolerations": [{"key": "db", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1}]}},
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone"}],
        "priorityClassName": "high",
        "securityContext": {"runAsUser": 1000660000},
        "env": [{"name": "HTTPS_PROXY", "value": "http://$(POD_NAME):3128"}],
        "sidecars": [{"name": "logs", "image": "logs:1"}],
        "volumes": [{"name": "trust", "configMap": {"name": "trust"}}],
        "volumeMounts": [{"name": "trust", "mountPath": "/trust"}],
    },
}


@both
def test_the_chart_fits_every_pod_as_the_operators_fit_theirs(saved, version):
    assert len(SETTINGS["pod"]) == len(PodSettings.__struct_fields__)
    values = {"topology": {"subdomains": []}, "releases": {"enabled": True, "executors": True}}
    given = {"operators": SETTINGS, "router": SETTINGS, "routes": SETTINGS | {"enabled": True}}
    given["imagePullSecrets"] = [{"name": "regcred"}]

    def templates(more):
        rendered = manifests(version, saved(json.dumps(values | more)))
        return [
            (each["kind"], each["spec"]["template"])
            for each in rendered
            if "template" in each.get("spec", {})
        ]

    shared = {"imagePullSecrets": given["imagePullSecrets"], "internalTls": True}
    told = msgspec.convert(SETTINGS | shared, OwnPodSettings)
    pairs = list(zip(templates({"routes": {"enabled": True}}), templates(given), strict=True))
    assert len(pairs) == 6
    for (kind, plain), (_, fitted) in pairs:
        if kind == "Job":
            fitted["spec"]["containers"][0]["env"].remove({"name": "PULL_SECRETS", "value": "regcred "})
        for pod in plain, fitted:
            for variable in pod["spec"]["containers"][0]["env"]:
                if variable["name"] == "POD_SETTINGS":
                    said = msgspec.json.decode(variable.pop("value").replace("$$", "$"), type=OwnPodSettings)
                    assert said == (told if pod is fitted else OwnPodSettings(internal_tls=True))
        assert fitted == Own(Container(), told).fitted(plain["metadata"], plain["spec"], ends=kind == "Job")
