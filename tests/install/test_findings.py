"""What each fact about a cluster means for an install."""

import msgspec
import pytest

from underway import __version__
from underway.api import WRITTEN_BY_ANNOTATION, Object, names
from underway.core.kube import Claim, Node
from underway.install import HelmRelease
from underway.install import findings as f
from underway.releases.controllers import Installed, PlanHome


def thing(name, **metadata):
    return msgspec.convert({"metadata": {"name": name, **metadata}}, Object)


def node(version="v1.34.3+rke2r1", ready="True", **spec):
    status = {"conditions": [{"type": "Ready", "status": ready}], "nodeInfo": {"kubeletVersion": version}}
    return msgspec.convert({"metadata": {"name": "n"}, "spec": spec, "status": status}, Node)


def release(*releases, operators_run=False):
    return f.of_release("data", "underway", [HelmRelease(*each) for each in releases], operators_run)


def crd(version):
    return thing("crd", annotations={WRITTEN_BY_ANNOTATION: version})


def having(*subdomains, **more):
    return {"topology": {"subdomains": list(subdomains)}} | more


TOLERANT = {"pod": {"tolerations": [{"operator": "Exists"}]}}
S1, ON_FAST = {"name": "s1"}, {"name": "s1", "storage": {"className": "fast"}}
FAST = thing("fast")
LOCAL = thing("local", annotations={"storageclass.kubernetes.io/is-default-class": "true"})
KEPT = thing("data-s1-e1-0", namespace="data", labels={names.SUBDOMAIN_LABEL: "s1"})
ON_LOCAL = msgspec.convert({"metadata": KEPT.metadata, "spec": {"storageClassName": "local"}}, Claim)
RESTRICTED = thing("data", labels={"pod-security.kubernetes.io/enforce": "restricted"})
OURS = "underway", f"underway-{__version__}"
NO_CONTROLLERS = Installed(None, helm_controller=False, executors=False)
TAINTED = node(taints=[{"effect": "NoSchedule"}])

CASES = [
    (f.of_helm("v3.9.4"), "fail", "3.14"),
    (f.of_helm("v3.14.0"), "pass", "v3.14.0"),
    (f.of_kubernetes([node("v1.29.9-eks-1")]), "fail", "1.30"),
    (f.of_kubernetes([node("v1.29.9"), node()]), "warn", "v1.29.9"),
    (f.of_kubernetes([node("v1.30.0")]), "pass", "v1.30.0"),
    (f.of_nodes([node(ready="Unknown"), node(unschedulable=True), TAINTED], {}), "fail", "0 of 3"),
    (f.of_nodes([node(), node(taints=[{"effect": "PreferNoSchedule"}])], having(S1)), "pass", "2 of 2"),
    (f.of_nodes([node(), node()], having(S1 | {"engines": 3})), "warn", "fewer than 3"),
    (f.of_nodes([TAINTED] * 2, having(S1 | TOLERANT, operators=TOLERANT, router=TOLERANT)), "pass", "2 of 2"),
    (f.of_nodes([TAINTED] * 2, having(S1 | TOLERANT, operators=TOLERANT)), "fail", "take those of `router`"),
    (f.of_nodes([node()] * 2, having(S1 | {"pod": {"nodeSelector": {"a": "b"}}})), "warn", "those of s1"),
    (f.of_clusters(["east"], [S1 | {"perCluster": {"hub": {}, "east": {}}}]), "pass", "has those"),
    (f.of_clusters(["east"], [S1 | {"perCluster": {"est": {}}}]), "warn", "names est"),
    (f.of_storage([], [], None), "fail", "provisioner"),
    (f.of_storage([FAST], [], None), "warn", "one of: fast"),
    (f.of_storage([FAST, LOCAL], [], None), "pass", "local (the default)"),
    (f.of_storage([FAST], [], [S1]), "fail", "s1 needs a default"),
    (f.of_storage([FAST], [], [ON_FAST]), "pass", "fast"),
    (f.of_storage([LOCAL], [], [ON_FAST]), "fail", "s1 needs the storage class fast"),
    (f.of_storage([], [KEPT], [S1]), "pass", "no new volume"),
    (f.of_storage([LOCAL], [ON_LOCAL], [ON_FAST]), "fail", "s1 needs the storage class fast"),
    (f.of_storage([], [ON_LOCAL], [S1 | {"storage": {"className": "local"}}]), "pass", "no new volume"),
    (f.of_namespace("data", None, []), "pass", "will be created"),
    (f.of_namespace("data", thing("data", deletionTimestamp="now"), []), "fail", "being deleted"),
    (f.of_namespace("data", RESTRICTED, [S1]), "pass", "restricted"),
    (f.of_namespace("data", RESTRICTED, [S1 | {"custom": {"port": 1}}]), "warn", "templates of s1"),
    (release(), "pass", "first install"),
    (release((*OURS, "failed"), operators_run=True), "pass", "upgraded"),
    (release((*OURS, "pending-upgrade")), "fail", "helm rollback underway -n data"),
    (release((*OURS, "pending-install")), "fail", "helm uninstall underway -n data"),
    (release(("underway", "underway-99.0.0", "deployed")), "fail", "99.0.0"),
    (release(("underway", "underway-shop-1.0.0", "deployed")), "fail", "underway-shop"),
    (release(("shop", "shop-1.0.0", "deployed")), "warn", "shop"),
    (
        release(("umbrella", "umbrella-1.0.0", "deployed"), operators_run=True),
        "fail",
        "the tool that installed",
    ),
    (f.of_volumes([KEPT], [], [S1]), "warn", "-n data -l underway.dev/subdomain=s1"),
    (f.of_volumes([KEPT], ["s1"], [S1]), "pass", "none"),
    (f.of_volumes([KEPT], [], [{"name": "s2"}]), "pass", "none"),
    (f.of_crds([crd(__version__)], first_install=True), "pass", __version__),
    (f.of_crds([crd("9.0.0"), crd("10.0.0")], first_install=True), "fail", "10.0.0"),
    (f.of_crds([crd("10.0.0")], first_install=False), "warn", "stay"),
    (f.of_controllers(NO_CONTROLLERS, False, None), "warn", "Upgrade Controller and Helm Controller"),
    (f.of_controllers(Installed(PlanHome("a", "b"), True, False), False, None), "pass", "controllers"),
    (f.of_controllers(NO_CONTROLLERS, True, thing("kube-system")), "pass", "executors"),
    (f.of_controllers(NO_CONTROLLERS, True, RESTRICTED), "warn", "privileged"),
    (f.of_foreign_kinds(["podmonitors.monitoring.coreos.com"]), "fail", "podmonitors"),
]


@pytest.mark.parametrize(("finding", "result", "words"), CASES)
def test_a_fact_passes_or_comes_with_the_way_out(finding, result, words):
    assert finding.result == result
    assert words in f"{finding.message} {finding.remedy}"
    assert bool(finding.remedy) == (result != "pass")
