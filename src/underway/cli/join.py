"""This module implements `underway join`."""

import contextlib
import re
import secrets
import sys
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from underway import __version__
from underway.api import CLUSTER, CLUSTER_NAME, ENGINE, TOPOLOGY, Cluster, names, timestamp, token_hash
from underway.cli.client_tls import tls_secret, tls_warning
from underway.cli.helm import HELM_RELEASE, helm, require_helm
from underway.cli.installation import CONTEXT_ANNOTATION, Installation, installation
from underway.cli.members import is_connected, member_of, registered, set_state, until
from underway.cli.options import DEFAULTS, Options, Seconds
from underway.clusters.membership import (
    JOIN_AUTHORITY,
    JOIN_TOKEN,
    LINK,
    exposed_address,
    read_authority,
    read_identity,
)
from underway.core import Refused
from underway.core.kube import DEPLOYMENT, NAMESPACE, SECRET, SERVICE, Kube, NotFound
from underway.core.pki import Identity
from underway.install import chart_folder

_TOKEN_LIFETIME = timedelta(hours=1)
_WRONG = "is --member-context right?"


async def join(
    name: str,
    /,
    *,
    member_context: str | None = None,
    values: Annotated[Path | None, Parameter(alias="-f")] = None,
    timeout: Seconds = 300,
    options: Options = DEFAULTS,
) -> None:
    """Install an agent in another cluster, and register it in the hub. Run it again to upgrade that agent.

    --context names the hub, as in every command. It needs helm.

    Example: `underway join west -n data --member-context prod-west`

    Args:
        name: What the topology calls that cluster.
        member_context: Its kubeconfig context. The default is its name.
        values: Values for the chart in that cluster, such as its gateway's.
        timeout: The most seconds to wait.
    """
    if name == names.HUB or not re.fullmatch(CLUSTER_NAME, name):
        raise Refused(f"a cluster's name is up to 30 small letters, digits and dashes, and not {names.HUB}")
    if values and not values.is_file():
        raise Refused(f"there is no file {values}")
    require_helm()
    context = member_context or name
    async with installation(options) as hub, member_of(hub, context, options) as member:
        settings = await _settings(hub, name)
        await _register(hub, member, name)
        await hub.kube.patch(CLUSTER, name, {"metadata": {"annotations": {CONTEXT_ANNOTATION: context}}})
        settings["member"]["enrolment"] = (await registered(hub, name)).spec.enrolment
        if (secret := await tls_secret(hub.kube)) and not await tls_secret(member):
            settings["router"] = {"tlsSecret": secret}
        arguments = ["upgrade", "--install", HELM_RELEASE, str(chart_folder()), "--reset-then-reuse-values"]
        arguments += ["-f", "-", *(["-f", str(values)] if values else []), "--timeout", f"{timeout:g}s"]
        await helm(arguments, context, member, settings)
        await until(lambda: _why_not_joined(hub, name), timeout)
        gateway = (await registered(hub, name)).status.gateway
        needing = [each.name for each in await hub.subdomains() if each.spec.client_tls]
        if warning := await tls_warning(member, name, needing):
            print(f"warning: {warning}", file=sys.stderr)
    options.emit({"cluster": name, "gateway": gateway}, f"{name} has joined. Its gateway is {gateway}.")


async def _why_not_joined(hub: Installation, name: str) -> str | None:
    cluster = await registered(hub, name)
    ready = cluster.status.condition("Ready")
    current = ready is not None and ready.observed_generation == cluster.metadata.generation
    # A missing certificate gets a warning afterwards.
    if ready and current and (ready.status == "True" or ready.reason == "NoCertificate"):
        return None if cluster.status.version == __version__ else "its agent is being upgraded"
    return ready.message if ready else "the masters have not seen it"


async def _settings(hub: Installation, name: str) -> dict[str, dict[str, str]]:
    """Return the chart's values for the member, which runs the hub's own image."""
    if (version := (await hub.topology()).spec.operator_version) != __version__:
        raise Refused(f"the hub runs Underway {version}, and this command is {__version__}")
    address = exposed_address(await hub.kube.get(SERVICE, names.GATEWAY), LINK)
    masters = await hub.kube.get(DEPLOYMENT, names.MASTERS)
    if address is None or masters is None:
        raise Refused(
            "the hub's gateway has no address; set gateway.type to LoadBalancer in the hub's values"
        )
    container = masters.spec.template.spec.containers[0]
    repository, tag = re.split(r":(?![^/]*/)", container.image, maxsplit=1)
    image = {"repository": repository, "tag": tag, "pullPolicy": container.image_pull_policy}
    return {"member": {"name": name, "hub": address}, "image": image}


async def _register(hub: Installation, member: Kube, name: str) -> None:
    known = {each.name: each for each in await hub.kube.list(CLUSTER)}
    authority, identity = (await read_authority(hub.kube)).certificate, await read_identity(member)
    await _require_free(hub, member, name, known, authority)
    if name not in known and len(known) + 1 >= names.MAX_CLUSTERS:
        raise Refused(f"a topology has at most {names.MAX_CLUSTERS} clusters")
    cluster = known.get(name)
    still_good = cluster is not None and identity is not None and _is_good(identity, cluster, authority)
    if cluster and is_connected(cluster) and not still_good:
        raise Refused(f"another cluster is connected as {name}; {_WRONG}")
    if earlier := await member.get(SECRET, names.JOIN):
        await member.delete(SECRET, earlier)
    if still_good:
        await set_state(hub, name, "Joined")
        return
    if await member.get(NAMESPACE, member.namespace) is None:
        await member.create(NAMESPACE, {"metadata": {"name": member.namespace}})
    given = {JOIN_TOKEN: secrets.token_hex(24), JOIN_AUTHORITY: authority}
    await member.create(
        SECRET, {"metadata": {"name": names.JOIN, "labels": names.MANAGED_BY}, "stringData": given}
    )
    expires = timestamp(datetime.now(UTC) + _TOKEN_LIFETIME)
    spec = {"state": "Joined", "tokenHash": token_hash(given[JOIN_TOKEN]), "tokenExpires": expires}
    await hub.kube.apply(CLUSTER, {"metadata": {"name": name}, "spec": spec})


def _is_good(identity: Identity, cluster: Cluster, authority: str) -> bool:
    own = (identity.authority, *identity.bearer) == (authority, cluster.name, cluster.spec.enrolment)
    return own and cluster.spec.admitted and identity.expires > datetime.now(UTC)


async def _require_free(
    hub: Installation, member: Kube, name: str, known: Mapping[str, Cluster], authority: str
) -> None:
    """Refuse a cluster that is in use, so that a wrong context takes none from its hub or renames it."""
    with contextlib.suppress(NotFound):
        if await member.list(TOPOLOGY):
            raise Refused(f"that cluster has a hub of its own in {member.namespace}; {_WRONG}")
    if (identity := await read_identity(member)) and await member.get(DEPLOYMENT, names.AGENT):
        if identity.authority != authority:
            remedy = f"if that hub is gone, delete the Secret {names.IDENTITY} there first"
            raise Refused(f"that cluster belongs to another hub; {remedy}")
        if (other := identity.bearer.cluster) != name and other in known:
            raise Refused(f"that cluster has already joined as {other}; {_WRONG}")
    records = [each.status.record for each in await hub.subdomains() if each.status.record]
    with contextlib.suppress(NotFound):
        for engine in await member.list(ENGINE):
            if not any(record.cluster_of(engine.name) == name for record in records):
                remedy = f"`underway leave {name} --force` stops it, and keeps its volume"
                raise Refused(
                    f"that cluster runs {engine.name}, which this hub does not expect there; {remedy}"
                )
