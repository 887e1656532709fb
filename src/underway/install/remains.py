"""This module lists what stays after Underway has gone, and removes Underway without its own processes."""

import asyncio
import contextlib
from datetime import UTC, datetime

from underway.api import ENGINE, RELEASE, SUBDOMAIN, TOPOLOGY, Finding, Kind, Object, conditions, names
from underway.api.binding import BINDING, Binding
from underway.core.kube import (
    CLAIM,
    DEPLOYMENT,
    NODE,
    POD,
    ROLE_BINDING,
    SECRET,
    SERVICE,
    Kube,
    NotFound,
    let_go,
    list_if_known,
)

_PODS_GONE_S = 20


async def kept_objects(kube: Kube) -> list[str]:
    kinds: tuple[Kind[Object], ...] = CLAIM, SECRET
    return [f"{kind.name} {each.name}" for kind in kinds for each in await kube.list(kind, names.MANAGED_BY)]


async def remove_by_force(kube: Kube, everywhere: Kube) -> list[str]:
    """Remove Underway, and return what is left. Engines are not fenced, and no record is kept."""
    # The operators go first, or they would make the rest again.
    for name in (names.MASTERS, names.AGENT):
        if deployment := await kube.get(DEPLOYMENT, name):
            await kube.delete(DEPLOYMENT, deployment)
            await let_go(kube, DEPLOYMENT, name)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PODS_GONE_S):
            while await kube.list(POD, {names.COMPONENT_LABEL: "agent"}):
                await asyncio.sleep(0.25)
    kinds: tuple[Kind[Object], ...] = TOPOLOGY, SUBDOMAIN, ENGINE
    for kind in kinds:
        for each in await list_if_known(kube, kind):
            await kube.delete(kind, each)
            await let_go(kube, kind, each.name)
    for service in await kube.list(SERVICE, names.MANAGED_BY):
        await kube.delete(SERVICE, service)
    left = await kept_objects(kube)
    for release in await list_if_known(kube, RELEASE):
        await let_go(kube, RELEASE, release.name)
    left += [
        f"the cordon and the annotation {names.UPGRADE_ANNOTATION} of Node {node.name}, and its Plan"
        for node in await kube.list(NODE)
        if names.UPGRADE_ANNOTATION in node.metadata.annotations
    ]
    for binding in await list_if_known(everywhere, BINDING):
        ours = binding.spec.subdomain.namespace == kube.namespace
        if ours and names.FINALIZER in binding.metadata.finalizers:
            key = binding.full_name
            await _mark_gone(everywhere, binding, key)
            await let_go(everywhere, BINDING, key)
            left += [
                f"the details of Binding {key} in {each.kind} {each.name}"
                for each in binding.status.workloads
            ]
    for rights in await everywhere.list(
        ROLE_BINDING, {".metadata.name": names.binding_rights(kube.namespace)}
    ):
        await everywhere.delete(ROLE_BINDING, rights)
    return [*left, "the Helm release, if it is still installed"]


async def _mark_gone(everywhere: Kube, binding: Binding, key: str) -> None:
    why = f"Underway was removed from {binding.spec.subdomain.namespace} by force"
    findings = [Finding(each, False, "NotBindable", why) for each in ("Ready", "ServiceAvailable")]
    now = conditions(findings, binding.status, binding.metadata.generation, datetime.now(UTC))
    with contextlib.suppress(NotFound):
        await everywhere.patch_status(BINDING, key, {"status": {"conditions": now}})
