"""This module judges what each fact about a cluster means for an install. It does no I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from underway import __version__
from underway.api import GROUP, WRITTEN_BY_ANNOTATION, Object, PodSettings, Toleration, names
from underway.core import some
from underway.core.kube import Claim, Node
from underway.core.yaml import merged
from underway.install.chart import OLDEST_HELM, OLDEST_KUBERNETES, version_order
from underway.install.reading import GivenValues, section, subdomain_entries
from underway.install.rights import Right
from underway.releases.controllers import UNMANAGED, HelmChart, Installed, is_made_by_us, owner_notice

_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
_ENFORCE = "pod-security.kubernetes.io/enforce"
_ANYWHERE = PodSettings(tolerations=(Toleration(operator="Exists"),))
_Entries = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Finding:
    result: Literal["pass", "warn", "fail"]
    message: str
    remedy: str = ""


@dataclass(frozen=True)
class HelmRelease:
    name: str
    chart: str
    """The chart's name includes its version, as in underway-0.1.0."""
    status: str

    @property
    def underway_version(self) -> str | None:
        """This is the version of Underway's chart, or None if the release is of another chart."""
        version = self.chart.removeprefix("underway-")
        return version if version != self.chart and version[:1].isdigit() else None


def of_helm(version: str) -> Finding:
    if version_order(version) < version_order(OLDEST_HELM):
        return Finding("fail", f"{version} is too old", f"install Helm {OLDEST_HELM} or later")
    return Finding("pass", version)


def of_kubernetes(nodes: Sequence[Node]) -> Finding:
    """Judge Kubernetes' version by the kubelets.

    The kubelets must know what Underway's pods ask for, and are never ahead of the API server.
    """
    versions = sorted({node.status.node_info.kubelet_version for node in nodes}, key=version_order)
    old = [each for each in versions if version_order(each) < version_order(OLDEST_KUBERNETES)]
    if not versions:
        return Finding("warn", "there is no node to read its version from", "add nodes")
    if old:
        result: Literal["warn", "fail"] = "fail" if old == versions else "warn"
        return Finding(result, f"nodes run {some(old)}", f"upgrade them to {OLDEST_KUBERNETES} or later")
    return Finding("pass", some(versions))


def of_rights(missing: Sequence[Right]) -> Finding:
    if missing:
        remedy = "the chart has CRDs and ClusterRoles; give --context of a cluster administrator"
        return Finding("fail", f"you may not {some(missing)}", remedy)
    return Finding("pass", "you may create all that the chart holds")


def of_nodes(nodes: Sequence[Node], values: GivenValues) -> Finding:
    """Judge the nodes for the kind of pod that has the fewest to spare."""
    own = ["routes"] if section(values, "routes").get("alone") else ["operators", "router"]
    kinds = [(f"those of `{name}`", section(section(values, name), "pod"), 2, True) for name in own]
    for entry in subdomain_entries(values):
        pod = merged(section(entry, "pod"), section(_in_hub(entry), "pod"))
        kinds.append((f"those of {entry['name']}", pod, max(2, entry.get("engines", 2)), False))
    found = (_of_nodes_for(nodes, *each) for each in kinds)
    return min(found, key=lambda finding: ("fail", "warn", "pass").index(finding.result))


def _of_nodes_for(nodes: Sequence[Node], whose: str, pod: GivenValues, wanted: int, needed: bool) -> Finding:
    settings = msgspec.convert(pod, PodSettings)
    usable, open_ = (sum(node.takes(each) for node in nodes) for each in (settings, _ANYWHERE))
    count = f"{usable} of {len(nodes)} are ready and take {whose if usable < open_ else 'pods'}"
    remedy = "add nodes, or see in `kubectl describe nodes` which are cordoned, tainted or down"
    remedy += "; `pod.tolerations` admits pods to tainted ones" if usable < open_ else ""
    if not usable:
        # An autoscaler may add the nodes that a selector asks for, and an engine may go to another cluster.
        return Finding("fail" if needed and not settings.node_selector else "warn", count, remedy)
    if usable < wanted:
        return Finding(
            "warn", f"{count}; with fewer than {wanted}, replicas share a node and its fate", remedy
        )
    return Finding("pass", count)


def of_clusters(members: Sequence[str], entries: _Entries) -> Finding:
    known = [names.HUB, *members]
    named = {cluster for entry in entries for cluster in entry.get("perCluster") or ()}
    if unknown := sorted(named.difference(known)):
        message = f"perCluster names {some(unknown)}, and the topology has only {some(known)}"
        return Finding("warn", message, "mend the name, or add that cluster with `underway join`")
    return Finding("pass", "the topology has those that perCluster names")


def _in_hub(entry: Mapping[str, Any]) -> GivenValues:
    return (entry.get("perCluster") or {}).get(names.HUB) or {}


def of_storage(classes: Sequence[Object], claims: Sequence[Claim], entries: _Entries | None) -> Finding:
    """Judge the storage classes. Without `entries`, assume values that name no class."""
    known = [each.name for each in classes]
    default = next((c.name for c in classes if c.metadata.annotations.get(_DEFAULT_CLASS) == "true"), "")
    remedy = f"set storage.className to one of: {some(known)}" if known else "install a volume provisioner"
    if entries is None and not default:
        return Finding("warn" if known else "fail", "there is no default storage class", remedy)
    used = set()
    for entry in entries or ():
        named = ((entry.get("storage") or {}) | section(_in_hub(entry), "storage")).get("className")
        own = (each for each in claims if each.metadata.labels.get(names.SUBDOMAIN_LABEL) == entry["name"])
        if (chosen := named or default) in known:
            used.add(chosen)
        elif not any(not named or each.spec.storage_class_name == named for each in own):
            lacking = f"the storage class {named}" if named else "a default storage class"
            return Finding("fail", f"{entry['name']} needs {lacking}, and there is none", remedy)
    used |= {default} if entries is None else set()
    shown = [f"{name} (the default)" if name == default else name for name in sorted(used)]
    return Finding("pass", f"class {some(shown)}" if shown else "no new volume is needed")


def of_namespace(name: str, namespace: Object | None, entries: _Entries) -> Finding:
    if namespace is None:
        return Finding("pass", f"{name} will be created")
    if namespace.deleting:
        return Finding("fail", f"{name} is being deleted", "wait until it has gone, or give another with -n")
    level = namespace.metadata.labels.get(_ENFORCE, "privileged")
    if level == "privileged":
        return Finding("pass", f"{name} exists")
    enforces = f"{name} enforces the {level} Pod Security level, which Underway's pods pass"
    if custom := [entry["name"] for entry in entries if entry.get("custom")]:
        return Finding("warn", enforces, f"see that the pod templates of {some(custom)} pass it too")
    return Finding("pass", enforces)


def of_release(
    namespace: str, own_name: str, releases: Sequence[HelmRelease], operators_run: bool
) -> Finding:
    """Judge the namespace's Helm releases. `own_name` names the one that would be installed or upgraded."""
    own = next((each for each in releases if each.name == own_name), None)
    elsewhere = "give Underway a namespace of its own with -n"
    if own and not own.underway_version:
        return Finding("fail", f"the Helm release {own.name} is of the chart {own.chart}", elsewhere)
    if not own and operators_run:
        message = f"an Underway runs in {namespace} that is no Helm release of its own"
        return Finding("fail", message, "change it with the tool that installed it, or give another -n")
    if own and own.status not in ("deployed", "failed"):
        undo = "rollback" if own.status in ("pending-upgrade", "pending-rollback") else "uninstall"
        remedy = f"wait for that Helm; if it has died, run `helm {undo} {own.name} -n {namespace}`"
        return Finding("fail", f"{own.name} is {own.status}", remedy)
    if own and version_order(own.underway_version or "") > version_order(__version__):
        message = f"{own.name} is {own.underway_version}, and this command is only {__version__}"
        return Finding("fail", message, "upgrade this command; `helm rollback` is the way back")
    if others := [each.name for each in releases if each != own]:
        message = f"{namespace} also has the Helm releases {some(others)}, whose Secrets Underway can read"
        return Finding("warn", message, elsewhere)
    if own:
        return Finding("pass", f"{own.name} {own.underway_version} is {own.status}, and will be upgraded")
    return Finding("pass", "this is a first install")


def of_owner(chart: HelmChart, releases_enabled: bool) -> Finding:
    """Judge the HelmChart that owns the Helm release.

    The agent can let go of a HelmChart that Underway has made, but only if it has the rights for Releases.
    """
    if is_made_by_us(chart) and releases_enabled:
        return Finding("pass", f"a Release has left HelmChart {chart.name}, and the agent will let go of it")
    message, edit = owner_notice(chart)
    let_go = f"kubectl annotate helmchart {chart.name} -n {chart.metadata.namespace} {UNMANAGED}=true"
    return Finding("fail", message, f"make the change with `{edit}`, or take the release from it: `{let_go}`")


def of_volumes(claims: Sequence[Object], running: Sequence[str], entries: _Entries | None) -> Finding:
    """Warn if the install would adopt volumes that were kept from sub-domains that no longer run."""
    kept = {claim.metadata.labels.get(names.SUBDOMAIN_LABEL, "") for claim in claims} - {"", *running}
    adopted = sorted(kept if entries is None else kept & {entry["name"] for entry in entries})
    if not adopted:
        return Finding("pass", "none from an earlier install will be adopted")
    selector = f"{names.SUBDOMAIN_LABEL}={adopted[0]}"
    erase = f"kubectl delete pvc,secret -n {claims[0].metadata.namespace} -l {selector}"
    return Finding(
        "warn",
        f"the kept data and credentials of {some(adopted)} will be adopted",
        f"to start empty, choose another name, or erase them for good: `{erase}`",
    )


def of_crds(present: Sequence[Object], first_install: bool) -> Finding:
    if not present:
        return Finding("pass", f"those of {GROUP} will be installed")
    newest = max(
        (each.metadata.annotations.get(WRITTEN_BY_ANNOTATION, "0") for each in present), key=version_order
    )
    if version_order(newest) <= version_order(__version__):
        return Finding("pass", f"they are of Underway {newest}")
    message, remedy = f"they are of the newer Underway {newest}", f"use Underway {newest} or later"
    if first_install:
        return Finding("fail", f"{message}, and an install may replace them with older ones", remedy)
    return Finding("warn", f"{message}, and stay as they are", remedy)


def of_controllers(installed: Installed, executors: bool, system: Object | None) -> Finding:
    """Judge the upgrade controllers, for values with releases.enabled. `system` is kube-system."""
    if executors and system and system.metadata.labels.get(_ENFORCE, "privileged") != "privileged":
        message = "kube-system refuses the privileged pods that upgrade nodes"
        return Finding("warn", message, f"label it {_ENFORCE}=privileged")
    if executors:
        return Finding("pass", "the built-in executors will carry out Releases")
    served = {"System Upgrade Controller": installed.plan_home, "Helm Controller": installed.serves_charts}
    if absent := [name for name, present in served.items() if not present]:
        remedy = "install what is missing, or set releases.executors: true"
        return Finding("warn", f"a Release would wait for {' and '.join(absent)}", remedy)
    return Finding("pass", "there are controllers for Plans and HelmCharts")


def of_foreign_kinds(absent: Sequence[str]) -> Finding:
    if absent:
        remedy = "install the operator that serves them, or turn off the value that asks for them"
        return Finding("fail", f"the values need {some(absent)}, which the cluster lacks", remedy)
    return Finding("pass", "the cluster has those that the values need")
