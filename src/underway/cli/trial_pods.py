"""This module tries the pods of an install as dry runs, so that the cluster's own policies judge them."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from underway.agent.engine import trial_templates
from underway.api import CLUSTER_FIELD, TOPOLOGY, EngineSpec, OwnPodSettings, TopologySpec, names
from underway.core import Refused
from underway.core.kube import (
    NAMESPACE,
    Kube,
    Manifest,
    Own,
    cause_of_refusal,
    lacks_quota,
    may_not_try,
    try_pod,
)
from underway.drivers import all_drivers
from underway.install import Finding

_MOST_ENGINES = 20
_REMEDY = "give those pods the `resources` or `pod` that the cluster asks for; docs/pods.md has examples"


async def try_pods(kube: Kube, manifests: Sequence[Manifest], installed: bool) -> Finding:
    """Try one pod of each kind. `installed` says whether earlier pods use a part of the quota."""
    with contextlib.suppress(Refused):
        if await kube.get(NAMESPACE, kube.namespace) is None:
            return Finding("pass", f"not tried, since {kube.namespace} does not exist yet")
    own = {
        each["metadata"]["name"]: _without_account(each)
        for each in manifests
        if "template" in each.get("spec", {})
    }
    ids: Mapping[str, int] = {}
    try:
        for name, template in own.items():
            pod = await try_pod(kube, name, template)
            ids = Own.of(pod, OwnPodSettings()).ids if name == names.AGENT else ids
        engines = dict(_engine_templates(manifests, ids))
        for name, template in engines.items():
            await try_pod(kube, name, template)
    except Refused as error:
        if may_not_try(error):
            return Finding("warn", "not checked: you may not create pods")
        cause = cause_of_refusal(str(error))
        # The pod that is replaced gives its quota back, and the real pods have accounts of their own.
        doubtful = (installed and lacks_quota(cause)) or "serviceaccount" in cause.lower().replace(" ", "")
        return Finding(
            "warn" if doubtful else "fail", f"the cluster refuses those of {name}: {cause}", _REMEDY
        )
    return Finding("pass", f"the cluster admits all {len(own) + len(engines)} kinds")


def _without_account(workload: Manifest) -> Manifest:
    """Return the template for the default account, since its own may not exist yet."""
    template: Manifest = workload["spec"]["template"]
    return template | {
        "spec": {key: value for key, value in template["spec"].items() if key != "serviceAccountName"}
    }


def _engine_templates(
    manifests: Sequence[Manifest], ids: Mapping[str, int]
) -> Iterator[tuple[str, Manifest]]:
    """Yield the pods of the first sub-domains that differ, and that no constraint may keep from the hub."""
    topologies = (
        msgspec.convert(each["spec"], TopologySpec) for each in manifests if each["kind"] == TOPOLOGY.name
    )
    tried: set[bytes] = set()
    for entry in (entry for each in topologies for entry in each.subdomains):
        settings = entry.in_cluster(names.HUB).engine_settings()
        key, anywhere = (
            msgspec.json.encode(settings),
            all(each[0] != CLUSTER_FIELD for each in entry.constraints),
        )
        if anywhere and key not in tried and len(tried) < _MOST_ENGINES:
            tried.add(key)
            spec = EngineSpec(**settings, subdomain=entry.name)
            yield from trial_templates(spec, all_drivers()[entry.driver], ids).items()
