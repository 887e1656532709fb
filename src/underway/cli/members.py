"""This module adds and removes member clusters: it implements `underway join`, `leave` and `forget`."""

import asyncio
import contextlib
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from underway import __version__
from underway.api import (
    CLUSTER,
    CLUSTER_NAME,
    ENGINE,
    TOPOLOGY,
    Cluster,
    ClusterState,
    Record,
    names,
    timestamp,
    token_hash,
)
from underway.cli.client_tls import tls_secret, tls_warning
from underway.cli.helm import HELM_RELEASE, Helm, require_helm
from underway.cli.installation import CONTEXT_ANNOTATION, Installation, installation
from underway.cli.options import DEFAULTS, Options, Seconds
from underway.cli.text import tell
from underway.clusters.membership import (
    JOIN_AUTHORITY,
    JOIN_TOKEN,
    LINK,
    exposed_address,
    read_authority,
    read_identity,
)
from underway.core import Refused, Unavailable
from underway.core.kube import DEPLOYMENT, NAMESPACE, SECRET, SERVICE, Kube, list_if_known
from underway.core.pki import Identity
from underway.install import kept_objects, remove_by_force

_TOKEN_LIFETIME = timedelta(hours=1)
_WRONG = "is --member-context right?"
_POLL_S = 0.25
_CONNECTED = "Connected", "Leaving", "Terminating", "NoAddress", "NoRouter", "NoCertificate"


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
    async with installation(options) as hub, _member_of(hub, context, options) as member:
        settings = await _member_values(hub, name)
        await _register(hub, member, name)
        await hub.kube.patch(CLUSTER, name, {"metadata": {"annotations": {CONTEXT_ANNOTATION: context}}})
        settings["member"]["enrolment"] = (await _registered(hub, name)).spec.enrolment
        if (secret := await tls_secret(hub.kube)) and not await tls_secret(member):
            settings["router"] = {"tlsSecret": secret}
        # The member runs the hub's image, and so needs the same login unless it has one of its own.
        if (logins := await _pull_secrets(hub.kube)) and not await _pull_secrets(member):
            settings["imagePullSecrets"] = logins
        flags = ["--reset-then-reuse-values", f"--timeout={timeout:g}s"]
        flags += ["-f", str(values)] if values else []
        await Helm(member, context).deploy(HELM_RELEASE, settings, *flags)
        await _until(lambda: _why_not_joined(hub, name), timeout)
        gateway = (await _registered(hub, name)).status.gateway
        needing = [each.name for each in await hub.subdomains() if each.spec.client_tls]
        if warning := await tls_warning(member, name, needing):
            tell(f"warning: {warning}")
    options.emit({"cluster": name, "gateway": gateway}, f"{name} has joined. Its gateway is {gateway}.")


async def _why_not_joined(hub: Installation, name: str) -> str | None:
    cluster = await _registered(hub, name)
    ready = cluster.status.condition("Ready")
    current = ready is not None and ready.observed_generation == cluster.metadata.generation
    # A missing certificate gets a warning afterwards.
    if ready and current and (ready.status == "True" or ready.reason == "NoCertificate"):
        return None if cluster.status.version == __version__ else "its agent is being upgraded"
    return ready.message if ready else "the masters have not seen it"


async def _member_values(hub: Installation, name: str) -> dict[str, Any]:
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


async def _pull_secrets(kube: Kube) -> list[dict[str, str]]:
    agent = await kube.get(DEPLOYMENT, names.AGENT)
    return [{"name": each.name} for each in agent.spec.template.spec.image_pull_secrets] if agent else []


async def _register(hub: Installation, member: Kube, name: str) -> None:
    known = {each.name: each for each in await hub.kube.list(CLUSTER)}
    authority, identity = (await read_authority(hub.kube)).certificate, await read_identity(member)
    await _require_free(hub, member, name, known, authority)
    if name not in known and len(known) + 1 >= names.MAX_CLUSTERS:
        raise Refused(f"a topology has at most {names.MAX_CLUSTERS} clusters")
    cluster = known.get(name)
    still_good = cluster is not None and identity is not None and _is_good(identity, cluster, authority)
    if cluster and _is_connected(cluster) and not still_good:
        raise Refused(f"another cluster is connected as {name}; {_WRONG}")
    if earlier := await member.get(SECRET, names.JOIN):
        await member.delete(SECRET, earlier)
    if still_good:
        await _set_state(hub, name, "Joined")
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


def _was_enrolled(identity: Identity, cluster: Cluster | None) -> bool:
    """Return whether this hub gave the identity, if under an earlier authority."""
    use = cluster.status.enrolled if cluster else None
    return use is not None and use.enrolment == identity.bearer.enrolment


async def _require_free(
    hub: Installation, member: Kube, name: str, known: Mapping[str, Cluster], authority: str
) -> None:
    """Refuse a cluster that is in use, so that a wrong context takes none from its hub or renames it."""
    if await list_if_known(member, TOPOLOGY):
        raise Refused(f"that cluster has a hub of its own in {member.namespace}; {_WRONG}")
    if (identity := await read_identity(member)) and await member.get(DEPLOYMENT, names.AGENT):
        if identity.authority != authority and not _was_enrolled(identity, known.get(name)):
            remedy = f"if that hub is gone, delete the Secret {names.IDENTITY} there first"
            raise Refused(f"that cluster belongs to another hub; {remedy}")
        if (other := identity.bearer.cluster) != name and other in known:
            raise Refused(f"that cluster has already joined as {other}; {_WRONG}")
    records = [each.status.record for each in await hub.subdomains() if each.status.record]
    for engine in await list_if_known(member, ENGINE):
        if not any(record.cluster_of(engine.name) == name for record in records):
            remedy = f"`underway leave {name} --force` stops it, and keeps its volume"
            raise Refused(f"that cluster runs {engine.name}, which this hub does not expect there; {remedy}")


async def leave(
    name: str,
    /,
    *,
    member_context: str | None = None,
    force: bool = False,
    timeout: Seconds = 1800,
    options: Options = DEFAULTS,
) -> None:
    """Move a cluster's engines out, remove its agent, and unregister it. Volumes and credentials stay.

    Example: `underway leave west -n data --member-context prod-west`

    Args:
        name: The cluster.
        member_context: Its kubeconfig context. The default is its name.
        force: Finish in that cluster alone, without masters or agent. Its engines stop at once.
            The name may be hub.
        timeout: The most seconds to wait for the engines.
    """
    context = member_context or (options.context if name == names.HUB else name)
    if force:
        async with installation(replace(options, context=context)) as there:
            await _require_clearable(there.kube, name)
            _report_remains(name, "is cleared", await remove_by_force(there.kube, there.everywhere), options)
        return
    require_helm()
    async with installation(options) as hub, _member_of(hub, context, options) as member:
        cluster, identity = await _registered(hub, name), await read_identity(member)
        if not cluster.spec.admitted or cluster.status.enrolled is None:
            raise Refused(
                f"{name} has no link; use `underway forget {name}`, then `underway leave {name} --force`"
            )
        if identity is None or identity.bearer != (name, cluster.spec.enrolment):
            raise Refused(f"context {context} does not lead to {name}; give --member-context")
        await _set_state(hub, name, "Leaving")
        await _until(lambda: _still_there(hub, name), timeout)
        await Helm(member, context).run("uninstall", HELM_RELEASE, "--ignore-not-found")
        await hub.kube.delete(CLUSTER, cluster)
        _report_remains(name, "has left", await kept_objects(member), options)


async def _require_clearable(kube: Kube, name: str) -> None:
    """Refuse unless the namespace belongs to the cluster `name` and has no masters.

    A namespace that is being deleted passes: it has lost its identity, and has nothing left to lose.
    """
    namespace, identity = await kube.get(NAMESPACE, kube.namespace), await read_identity(kube)
    if namespace and namespace.deleting:
        return
    if identity is None or identity.bearer.cluster != name:
        found = f"is {identity.bearer.cluster}" if identity else "has no Underway"
        raise Refused(f"namespace {kube.namespace} of that cluster {found}; are -n and the context right?")
    if await kube.get(DEPLOYMENT, names.MASTERS):
        raise Refused("the masters are still here; `helm uninstall` takes everything down in order")


async def forget(name: str, /, *, timeout: Seconds = 300, options: Options = DEFAULTS) -> None:
    """Write off a cluster that is gone for good, and list what is left there. If it returns, it is shut out.

    Example: `underway forget west -n data`

    Args:
        name: The cluster.
        timeout: The most seconds to wait.
    """
    async with installation(options) as hub:
        await hub.topology()
        left = [f"its agent, routers and Secrets in {hub.kube.namespace}"]
        for subdomain in await hub.subdomains():
            if record := subdomain.status.record:
                left += _engines_in(name, record)
                if _has_active_in(name, record) and not subdomain.deleting:
                    remedy = f"run `underway failover {subdomain.name} --old-site-is-down`"
                    raise Refused(f"{record.active.engine} is active in {name}; first {remedy}")
        cluster = await _to_forget(hub, name, mentioned=len(left) > 1)
        await _set_state(hub, name, "Forgotten")
        await _until(lambda: _still_there(hub, name), timeout)
        await hub.kube.delete(CLUSTER, cluster)
    _report_remains(name, "is forgotten", left, options)


async def _to_forget(hub: Installation, name: str, mentioned: bool) -> Cluster:
    # A kept record may name a cluster that has left since.
    if mentioned and name != names.HUB and await hub.kube.get(CLUSTER, name) is None:
        spec = {
            "state": "Forgotten",
            "tokenHash": secrets.token_hex(32),
            "tokenExpires": timestamp(datetime.now(UTC)),
        }
        await hub.kube.create(CLUSTER, {"metadata": {"name": name}, "spec": spec})
    if _is_connected(cluster := await _registered(hub, name)):
        raise Refused(f"the agent of {name} is connected; `underway leave {name}` loses nothing")
    return cluster


def _engines_in(name: str, record: Record) -> list[str]:
    there = (home.engine for home in record.homes if home.cluster == name)
    return [f"{'Engine and ' * (each in record.members)}PersistentVolumeClaim {each}" for each in there]


def _has_active_in(name: str, record: Record) -> bool:
    return record.stamped_epoch > 0 and record.cluster_of(record.active.engine) == name


async def _still_there(hub: Installation, name: str) -> str | None:
    for subdomain in await hub.subdomains():
        record, waiting = subdomain.status.record, subdomain.status.waiting
        if record and name in record.clusters:
            return f"{subdomain.name} is still in {name}" + (f": {waiting.message}" if waiting else "")
    return None


def _report_remains(name: str, outcome: str, left: list[str], options: Options) -> None:
    lines = [f"{name} {outcome}." + " Left there:" * bool(left), *(f"  {each}" for each in left)]
    options.emit_lines({"cluster": name, "left": left}, lines)


@contextlib.asynccontextmanager
async def _member_of(hub: Installation, context: str | None, options: Options) -> AsyncIterator[Kube]:
    async with installation(replace(options, context=context, namespace=hub.kube.namespace)) as member:
        yield member.kube


async def _registered(hub: Installation, name: str) -> Cluster:
    await hub.topology()
    known = {each.name: each for each in await hub.kube.list(CLUSTER)}
    if name not in known:
        raise Refused(f"there is no member cluster {name!r}; there is: {', '.join(known) or 'none'}")
    return known[name]


def _is_connected(cluster: Cluster) -> bool:
    ready = cluster.status.condition("Ready")
    return ready is not None and ready.reason in _CONNECTED


async def _set_state(hub: Installation, name: str, state: ClusterState) -> None:
    await hub.kube.patch(CLUSTER, name, {"spec": {"state": state}})


async def _until(why_not: Callable[[], Awaitable[str | None]], timeout_s: float) -> None:
    deadline, said = asyncio.get_running_loop().time() + timeout_s, None
    while why := await why_not():
        if why != said:
            tell(said := why)
        if asyncio.get_running_loop().time() >= deadline:
            raise Unavailable(
                f"not done after {timeout_s:g} s, and the same command goes on from here: {why}"
            )
        await asyncio.sleep(_POLL_S)
