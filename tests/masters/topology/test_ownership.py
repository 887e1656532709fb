"""Which sub-domains the Topology may stop, and what a team's own may name."""

import msgspec
import pytest

from underway.api import Subdomain, names
from underway.drivers import all_drivers
from underway.masters.topology import is_stopped_by, why_blocked


def subdomain(labels=None, **spec):
    spec = {"driver": "valkey", "image": "valkey:9"} | spec
    return msgspec.convert({"metadata": {"name": "s1", "labels": labels or {}}, "spec": spec}, Subdomain)


OURS = names.subdomain_labels("s1")


@pytest.mark.parametrize(
    ("found", "wanted", "stopped"),
    [
        pytest.param(subdomain(OURS), [], True, id="dropped"),
        pytest.param(subdomain(OURS), ["s1"], False, id="listed"),
        pytest.param(subdomain(OURS, protect=True), [], False, id="protected"),
        pytest.param(subdomain(), [], False, id="a team's"),
        pytest.param(subdomain(names.subdomain_labels("s0")), [], False, id="a team's copy of one of ours"),
    ],
)
def test_what_a_topology_stops(found, wanted, stopped):
    assert is_stopped_by(found, wanted) == stopped


def volume(**source):
    return {"pod": {"volumes": [{"name": "v", **source}]}}


def variable(secret):
    return [{"name": "A", "valueFrom": {"secretKeyRef": {"name": secret, "key": "k"}}}]


def sidecar(**fields):
    return {"pod": {"sidecars": [{"name": "s", "image": "s", **fields}]}}


def custom(**spec):
    main = {"name": "a", "main": True, "template": {"spec": {"containers": [{"name": "c"}]} | spec}}
    return {
        "driver": "custom",
        "custom": {"port": 1, "controlPort": 2, "selfFenceSeconds": 0, "components": [main]},
    }


def dataset(name, secret):
    return {"datasets": {name: {"version": "1", "from": {"loader": "l:1", "pullSecret": secret}}}}


CLONE = {"volumeClaimTemplate": {"spec": {"dataSource": {"kind": "PersistentVolumeClaim", "name": "s2-e1"}}}}
REFUSED = [
    ({"pod": {"env": variable("underway-tokens")}}, "pod.env[0].valueFrom.secretKeyRef.name"),
    (sidecar(env=variable("s2-credentials")), "pod.sidecars[0].env[0].valueFrom.secretKeyRef.name"),
    (
        sidecar(envFrom=[{"secretRef": {"name": "underway-kept-s2"}}]),
        "pod.sidecars[0].envFrom[0].secretRef.name",
    ),
    (sidecar(securityContext={"privileged": True}), "pod.sidecars[0].securityContext.privileged"),
    (volume(secret={"secretName": "underway-authority"}), "pod.volumes[0].secret.secretName"),
    (volume(projected={"sources": [{"secret": {"name": "s2-credentials"}}]}), "sources[0].secret.name"),
    (
        volume(csi={"nodePublishSecretRef": {"name": "sh.helm.release.v1.underway.v1"}}),
        "nodePublishSecretRef.name",
    ),
    (volume(persistentVolumeClaim={"claimName": "s2-e1"}), "persistentVolumeClaim.claimName"),
    (volume(ephemeral=CLONE), "dataSource.name"),
    (volume(hostPath={"path": "/"}), "pod.volumes[0].hostPath"),
    ({"perCluster": {"config": volume(secret={"secretName": "underway-identity"})}}, "perCluster.config.pod"),
    (custom(serviceAccountName="underway-agent"), "template.spec.serviceAccountName"),
    (custom(imagePullSecrets=[{"name": "underway-tokens"}]), "imagePullSecrets[0].name"),
    (dataset("labels", "s2-credentials"), "datasets.labels.from.pullSecret"),
]


@pytest.mark.parametrize(("spec", "path"), REFUSED, ids=[path for _, path in REFUSED])
def test_a_teams_own_may_not_name_what_is_not_the_teams(spec, path):
    wait = why_blocked(subdomain(**spec), "9", all_drivers())
    assert wait.reason == "InvalidSpec" and path in wait.message
    assert why_blocked(subdomain(OURS, operatorVersion="9", **spec), "9", all_drivers()) is None


@pytest.mark.parametrize(
    "spec",
    [
        {},
        sidecar(env=variable("s1-credentials")),
        volume(secret={"secretName": "theirs"}),
        volume(persistentVolumeClaim={"claimName": "exports"}),
        {"config": {"privileged": "yes"}, "pod": {"annotations": {"secret": "underway-tokens"}}},
        dataset("prices", "regcred"),
    ],
)
def test_it_needs_no_version_and_may_name_its_own(spec):
    assert why_blocked(subdomain(**spec), "9", all_drivers()) is None
