"""This module does the work of Helm's hook Jobs. Each hook can be run again after dying at any point."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence

from underway import __version__
from underway.api import RELEASE, TOPOLOGY, WRITTEN_BY_ANNOTATION, crds, names
from underway.core import Backoff, Refused, Unavailable
from underway.core.isolation import REPLICAS_ANNOTATION, ROLE_LABELS
from underway.core.kube import CRD, DEPLOYMENT, POD, SECRET, Kube, Manifest, NotFound, Workload, holding
from underway.core.web import new_token
from underway.install.chart import version_order

OPERATOR_REPLICAS = 2

_OPERATORS = names.MASTERS, names.AGENT
_POLL_S = 0.25
_OPERATORS_GONE_S = 30
_TRIES = 8
_log = logging.getLogger("hook")


async def update_crds(kube: Kube) -> None:
    """Apply the CRDs, which Helm installs once and never upgrades.

    A rollback leaves newer CRDs in place, since they hold every older field.
    """
    for crd in crds():
        present = await kube.get(CRD, crd["metadata"]["name"])
        written_by = present.metadata.annotations.get(WRITTEN_BY_ANNOTATION, "0") if present else "0"
        if version_order(written_by) <= version_order(__version__):
            # Act as Helm: Helm 4 applies CRDs at each install, and would conflict with another owner.
            await kube.apply(CRD, crd, manager="helm")


async def _provide_tokens(kube: Kube) -> None:
    """Create any missing tokens.

    They are not in the chart, where a tool that only renders it would change them at every sync.
    """
    present = await kube.get(SECRET, names.TOKENS)
    missing = {each: new_token() for each in names.TOKEN_PURPOSES if not (present and present.data.get(each))}
    if present is None:
        await kube.create(
            SECRET, {"metadata": {"name": names.TOKENS, "labels": names.MANAGED_BY}, "stringData": missing}
        )
    elif missing:
        await kube.patch(SECRET, names.TOKENS, {"stringData": missing})


async def prepare(
    kube: Kube, image: str, pull_secrets: Sequence[str], provide_identity: Callable[[], Awaitable[None]]
) -> None:
    """Stop the old operators before the new ones start, and never leave a Deployment at zero replicas."""
    if await _terminating(kube):
        raise Refused(
            "the agent is terminating, and its log says what it waits for; run this again once it has gone"
        )
    found = [deployment for name in _OPERATORS if (deployment := await kube.get(DEPLOYMENT, name))]
    replacing = any(each.spec.template.spec.containers[0].image != image for each in found)
    found += await kube.list(DEPLOYMENT, ROLE_LABELS)
    try:
        await update_crds(kube)
        await _provide_tokens(kube)
        await provide_identity()
        if replacing:
            _log.info("replacing the operators with %s", image)
            for each in found:
                await _patch(kube, each, {"spec": {"replicas": 0}})
            await _until_operators_gone(kube)
            new_image = {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}
            logins = [{"name": name} for name in pull_secrets]
            new_logins = {"op": "add", "path": "/spec/template/spec/imagePullSecrets", "value": logins}
            for each in found:
                await _patch(kube, each, [new_image, new_logins] if logins else [new_image])
    finally:
        # Restore the replicas even if the image is unchanged: an earlier run may have been killed at zero.
        await asyncio.gather(*(_restore(kube, each) for each in found))


async def _restore(kube: Kube, deployment: Workload) -> None:
    replicas = int(deployment.metadata.annotations.get(REPLICAS_ANNOTATION, OPERATOR_REPLICAS))
    change, backoff = {"spec": {"replicas": replicas}}, Backoff(cap_s=3)
    for _ in range(_TRIES - 1):
        try:
            return await _patch(kube, deployment, change)
        except Unavailable as error:
            _log.warning("%s", error)
            await asyncio.sleep(backoff.next_s())
    return await _patch(kube, deployment, change)


async def _patch(kube: Kube, deployment: Workload, change: Manifest | list[Manifest]) -> None:
    # A role's Deployment may have gone with its owner.
    with contextlib.suppress(NotFound):
        await kube.patch(DEPLOYMENT, deployment.name, change)


async def runs_operators(kube: Kube) -> bool:
    """Return whether operators run here. A rollback to the ingress alone would orphan their engines."""
    return await kube.get(DEPLOYMENT, names.AGENT) is not None


async def abort_releases(kube: Kube) -> None:
    """Abort the unfinished Releases, and wait for them to stop. Only the Job's deadline limits the wait.

    Otherwise a node would keep its mark, and the Release its finalizer.
    """
    said = ""
    while True:
        releases = await kube.list(RELEASE)
        held = [each.name for each in releases if names.FINALIZER in each.metadata.finalizers]
        for each in releases:
            version = each.spec.version
            unfinished = each.name in held or each.status.version != version
            if unfinished and each.metadata.annotations.get(names.ABORT_ANNOTATION) != version:
                with contextlib.suppress(NotFound):
                    abort = {"metadata": {"annotations": {names.ABORT_ANNOTATION: version}}}
                    await kube.patch(RELEASE, each.name, abort)
        if not held:
            return
        if said != held[0]:
            _log.info("waiting for the Release %s to stop at a safe point", said := held[0])
        await asyncio.sleep(_POLL_S)


async def remove_topology(kube: Kube, name: str) -> None:
    """Delete the Topology while operators can take it down in order. The Job's deadline limits the wait."""
    said = ""
    while topology := await kube.get(TOPOLOGY, name):
        if not topology.deleting:
            await kube.delete(TOPOLOGY, topology)
        elif (ready := topology.status.condition("Ready")) and ready.message != said:
            said = ready.message
            _log.info("%s", said)
        await asyncio.sleep(_POLL_S)


async def remove_agent(kube: Kube) -> None:
    """Have the agent terminate while it still has its rights. The Job's deadline limits the wait."""
    while agent := await kube.get(DEPLOYMENT, names.AGENT):
        if not agent.deleting:
            _log.info("waiting for the agent to terminate")
            await kube.delete(DEPLOYMENT, agent)
        await asyncio.sleep(_POLL_S)
        await _terminating(kube)


async def _terminating(kube: Kube) -> bool:
    """Return whether the agent is terminating. If its pods have already gone, remove its finalizer.

    A deletion in the foreground takes the agent's pods first, and leaves nobody to remove the finalizer.
    """
    agent = await kube.get(DEPLOYMENT, names.AGENT)
    if agent is None or not agent.deleting:
        return False
    if await kube.list(POD, {names.COMPONENT_LABEL: "agent"}):
        return True
    with contextlib.suppress(NotFound):
        await kube.patch(DEPLOYMENT, names.AGENT, holding(agent, False))
    return False


async def _until_operators_gone(kube: Kube) -> None:
    try:
        async with asyncio.timeout(_OPERATORS_GONE_S):
            for component in ("masters", "agent", "role"):
                while not all(pod.ended for pod in await kube.list(POD, {names.COMPONENT_LABEL: component})):
                    await asyncio.sleep(_POLL_S)
    except TimeoutError:
        # A pod on a dead node never goes. If it lives after all, the version stamp holds it back.
        _log.warning("an old operator's pod is still there; going on")
