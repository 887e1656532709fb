"""This module finds the rights that Helm needs for a rendered chart, and which of them the user lacks."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product

from underway.core.kube import ACCESS_REVIEW, Kube, Manifest

_RBAC = "rbac.authorization.k8s.io"
_HELM_VERBS = "get", "create", "patch", "delete"


@dataclass(frozen=True, order=True)
class Right:
    group: str
    resource: str
    verb: str
    namespace: str = ""
    """An empty namespace means the whole cluster."""
    subresource: str = ""
    name: str = ""

    def __str__(self) -> str:
        what = "/".join(filter(None, (self.resource, self.subresource, self.name)))
        return f"{self.verb} {what}" + (f" in {self.namespace}" if self.namespace else "")


def group_and_plural(manifest: Manifest) -> tuple[str, str]:
    kind = manifest["kind"].lower()
    return manifest["apiVersion"].rpartition("/")[0], kind[:-1] + "ies" if kind.endswith("y") else kind + "s"


async def missing_rights(kube: Kube, manifests: Sequence[Manifest], new_namespace: bool) -> list[Right]:
    needed = {Right("", "secrets", verb, kube.namespace) for verb in ("list", "create", "update")}
    needed |= {Right("", "namespaces", "create")} if new_namespace else set()
    for each in manifests:
        scope = _scope(each, kube.namespace)
        # Helm never deletes a CRD.
        verbs = _HELM_VERBS[:-1] if each["kind"] == "CustomResourceDefinition" else _HELM_VERBS
        needed |= {Right(*group_and_plural(each), verb, scope) for verb in verbs}
    if missing := await _refused(kube, needed):
        return missing
    # Kubernetes lets a user grant only what they hold, unless they may escalate and bind.
    beyond = (Right(_RBAC, *each) for each in product(("roles", "clusterroles"), ("escalate", "bind")))
    return await _refused(kube, beyond) and await _refused(kube, set(_granted(manifests, kube.namespace)))


def _scope(manifest: Manifest, namespace: str) -> str:
    if manifest["kind"].startswith(("ClusterRole", "CustomResourceDefinition", "ValidatingAdmissionPolicy")):
        return ""
    return str(manifest["metadata"].get("namespace", namespace))


def _granted(manifests: Sequence[Manifest], namespace: str) -> Iterator[Right]:
    own = {each["metadata"]["name"] for each in manifests if "rules" in each}
    for each in manifests:
        scope = _scope(each, namespace)
        if (role := each.get("roleRef")) and role["name"] not in own:
            yield Right(_RBAC, "clusterroles", "bind", scope, name=role["name"])
        for rule in each.get("rules") or ():
            named = rule.get("resourceNames") or [""]
            for group, path, verb, name in product(
                rule["apiGroups"], rule["resources"], rule["verbs"], named
            ):
                resource, _, subresource = path.partition("/")
                yield Right(group, resource, verb, scope, subresource, name)


async def _refused(kube: Kube, rights: Iterable[Right]) -> list[Right]:
    ordered = sorted(rights)
    answers = await asyncio.gather(*(is_allowed(kube, right) for right in ordered))
    return [right for right, allowed in zip(ordered, answers, strict=True) if not allowed]


async def is_allowed(kube: Kube, right: Right) -> bool:
    """Ask the API server whether the user has the right. Every user may ask this, and nothing is stored."""
    review = await kube.create(ACCESS_REVIEW, {"metadata": {}, "spec": {"resourceAttributes": asdict(right)}})
    return review.status.allowed
