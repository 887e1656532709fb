"""`underway join`, `underway leave` and `underway forget`."""

import asyncio
import contextlib
import re
import secrets
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from underway import __version__
from underway.api import (
    CLUSTER,
    CLUSTER_NAME,
    ENGINE,
    TOPOLOGY,
    Cluster,
    ClusterState,
    names,
    timestamp,
    token_hash,
)
from underway.cli.helm import helm, hook_failure, require_helm
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.text import printable
from underway.cli.wait import Seconds
from underway.core import Refused, Unavailable
from underway.install import chart_folder, kept_objects, remove_by_force
from underway.kube import DEPLOYMENT, NAMESPACE, SECRET, SERVICE, Kube, NotFound
from underway.membership import (
    JOIN_AUTHORITY,
    JOIN_TOKEN,
    LINK,
    exposed_address,
    read_authority,
    read_identity,
)

_RELEASE = "underway"
_TOKEN_LIFETIME = timedelta(hours=1)
_POLL_S = 0.25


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

    Args:
        name: What the topology calls that cluster.
        member_context: Its kubeconfig context. The default is its name.
        values: Values for the chart in that cluster, such as its gateway's.
        timeout: The most seconds to wait.
    """
    if name == names.HUB or not re.fullmatch(CLUSTER_NAME, name):
        raise Refused(f"a cluster's name is up to 30 small letters, digits and dashes, and not {names.HUB}")
    require_helm()
    context = member_context or name
    async with installation(options) as hub, _member(hub, context, options) as member:
        settings = await _settings(hub, name)
        await _register(hub, member, name)
        settings["member"] |= {"enrolment": (await _cluster(hub, name)).spec.enrolment}
        arguments = ["upgrade", "--install", _RELEASE, str(chart_folder()), "--reset-then-reuse-values"]
        arguments += ["-f", "-", *(["-f", str(values)] if values else []), "--timeout", f"{timeout:g}s"]
        try:
            await helm(arguments, context, member.namespace, settings)
        except Refused as error:
            raise Refused(await hook_failure(member) or str(error)) from None

        async def why_not() -> str | None:
            cluster = await _cluster(hub, name)
            if cluster.status.holds("Ready", cluster.metadata.generation):
                return None if cluster.status.version == __version__ else "its agent is being upgraded"
            return (
                ready.message
                if (ready := cluster.status.condition("Ready"))
                else "the masters have not seen it"
            )

        await _until(why_not, timeout)
        gateway = (await _cluster(hub, name)).status.gateway
    options.emit({"cluster": name, "gateway": gateway}, f"{name} has joined. Its gateway is {gateway}.")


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
            if await there.masters_answer():
                raise Refused("the masters are running here; `helm uninstall` takes everything down in order")
            _report(name, "is cleared", await remove_by_force(there.kube, there.everywhere), options)
        return
    require_helm()
    async with installation(options) as hub, _member(hub, context, options) as member:
        cluster = await _cluster(hub, name)
        if not await _holds_identity(hub.kube, member, cluster):
            raise Refused(f"context {context} does not lead to {name}; give --member-context")
        if not cluster.spec.admitted:
            raise Refused(
                f"{name} is shut out; use `underway forget {name}`, then `underway leave {name} --force`"
            )
        await _set_state(hub, name, "Leaving")
        await _until(lambda: _still_there(hub, name), timeout)
        await helm(["uninstall", _RELEASE, "--ignore-not-found"], context, member.namespace)
        await hub.kube.delete(CLUSTER, cluster)
        _report(name, "has left", await kept_objects(member), options)


async def forget(name: str, /, *, timeout: Seconds = 300, options: Options = DEFAULTS) -> None:
    """Write off a cluster that is gone for good, and list what is left there. If it returns, it is shut out.

    Args:
        name: The cluster.
        timeout: The most seconds to wait.
    """
    async with installation(options) as hub:
        cluster, left = await _cluster(hub, name), [f"its agent, routers and gateway in {hub.kube.namespace}"]
        ready = cluster.status.condition("Ready")
        if ready and ready.reason in ("Connected", "Leaving", "Terminating", "NoAddress"):
            raise Refused(f"the agent of {name} is connected; `underway leave {name}` loses nothing")
        for subdomain in await hub.subdomains():
            if (record := subdomain.status.record) is None:
                continue
            if (
                record.cluster_of(record.active.engine) == name
                and record.stamped_epoch
                and not subdomain.deleting
            ):
                remedy = (
                    f"run `underway failover {subdomain.name} --old-site-is-down`, or remove the sub-domain"
                )
                raise Refused(f"{record.active.engine} is the active, and is in {name}; first {remedy}")
            there = [home.engine for home in record.homes if home.cluster == name]
            left += [
                f"{'Engine and ' * (each in record.members)}PersistentVolumeClaim {each}" for each in there
            ]
            left += [f"Secret {names.credentials_name(subdomain.name)}"] * bool(there)
        await _set_state(hub, name, "Forgotten")
        await _until(lambda: _still_there(hub, name), timeout)
        await hub.kube.delete(CLUSTER, cluster)
    _report(name, "is forgotten", left, options)


@contextlib.asynccontextmanager
async def _member(hub: Installation, context: str | None, options: Options) -> AsyncIterator[Kube]:
    async with installation(replace(options, context=context, namespace=hub.kube.namespace)) as member:
        yield member.kube


async def _settings(hub: Installation, name: str) -> dict[str, dict[str, str]]:
    """The member runs the hub's own image."""
    if (version := (await hub.topology()).spec.operator_version) != __version__:
        raise Refused(f"the hub runs Underway {version}, and this command is {__version__}")
    address = exposed_address(await hub.kube.get(SERVICE, names.GATEWAY), LINK)
    masters = await hub.kube.get(DEPLOYMENT, names.MASTERS)
    if address is None or masters is None:
        raise Refused(
            "no other cluster can reach the hub; set gateway.type to LoadBalancer in the hub's values"
        )
    container = masters.spec.template.spec.containers[0]
    repository, tag = re.split(r":(?![^/]*/)", container.image, maxsplit=1)
    image = {"repository": repository, "tag": tag, "pullPolicy": container.image_pull_policy}
    return {"member": {"name": name, "hub": address}, "image": image}


async def _register(underway: Installation, member: Kube, name: str) -> None:
    hub = underway.kube
    with contextlib.suppress(NotFound):
        if await member.list(TOPOLOGY):
            raise Refused(
                f"that cluster has a hub of its own in {member.namespace}; is --member-context right?"
            )
    known = {each.name: each for each in await hub.list(CLUSTER)}
    if name in known and known[name].spec.admitted:
        if await _holds_identity(hub, member, known[name]):
            await hub.patch(CLUSTER, name, {"spec": {"state": "Joined"}})
            return
        if (ready := known[name].status.condition("Ready")) and ready.reason == "Connected":
            raise Refused(f"another cluster is connected as {name}; is --member-context right?")
    if name not in known:
        if len(known) + 1 >= names.MAX_CLUSTERS:
            raise Refused(f"a topology has at most {names.MAX_CLUSTERS} clusters")
        for other in known.values():
            if await _holds_identity(hub, member, other):
                raise Refused(f"that cluster has already joined as {other.name}")
        await _require_no_leftovers(underway, member, name)
    token, authority = secrets.token_hex(24), await read_authority(hub)
    if await member.get(NAMESPACE, member.namespace) is None:
        await member.create(NAMESPACE, {"metadata": {"name": member.namespace}})
    if earlier := await member.get(SECRET, names.JOIN):
        await member.delete(SECRET, earlier)
    given = {JOIN_TOKEN: token, JOIN_AUTHORITY: authority.certificate}
    await member.create(
        SECRET, {"metadata": {"name": names.JOIN, "labels": names.MANAGED_BY}, "stringData": given}
    )
    expires = timestamp(datetime.now(UTC) + _TOKEN_LIFETIME)
    spec = {"state": "Joined", "tokenHash": token_hash(token), "tokenExpires": expires}
    await hub.apply(CLUSTER, {"metadata": {"name": name}, "spec": spec})


async def _require_no_leftovers(hub: Installation, member: Kube, name: str) -> None:
    """Engines that the records still place there are welcome, as after a restore of the hub."""
    records = [each.status.record for each in await hub.subdomains() if each.status.record]
    with contextlib.suppress(NotFound):
        for engine in await member.list(ENGINE):
            if not any(record.cluster_of(engine.name) == name for record in records):
                remedy = f"`underway leave {name} --force` removes it, and keeps its volume"
                raise Refused(f"that cluster runs {engine.name}, of which the hub knows nothing; {remedy}")


async def _holds_identity(hub: Kube, member: Kube, cluster: Cluster) -> bool:
    identity = await read_identity(member)
    if identity is None or identity.authority != (await read_authority(hub)).certificate:
        return False
    return identity.bearer == (cluster.name, cluster.spec.enrolment) and identity.expires > datetime.now(UTC)


async def _cluster(hub: Installation, name: str) -> Cluster:
    await hub.topology()
    known = {each.name: each for each in await hub.kube.list(CLUSTER)}
    if name not in known:
        raise Refused(f"there is no member cluster {name!r}; there is: {', '.join(known) or 'none'}")
    return known[name]


async def _set_state(hub: Installation, name: str, state: ClusterState) -> None:
    await hub.kube.patch(CLUSTER, name, {"spec": {"state": state}})


async def _still_there(hub: Installation, name: str) -> str | None:
    for subdomain in await hub.subdomains():
        record, waiting = subdomain.status.record, subdomain.status.waiting
        if record and name in record.clusters:
            return f"{subdomain.name} is still in {name}" + (f": {waiting.message}" if waiting else "")
    return None


async def _until(why_not: Callable[[], Awaitable[str | None]], timeout_s: float) -> None:
    deadline, said = asyncio.get_running_loop().time() + timeout_s, None
    while why := await why_not():
        if why != said:
            print(printable(said := why), file=sys.stderr)
        if asyncio.get_running_loop().time() >= deadline:
            raise Unavailable(
                f"not done after {timeout_s:g} s, and the same command goes on from here: {why}"
            )
        await asyncio.sleep(_POLL_S)


def _report(name: str, outcome: str, left: list[str], options: Options) -> None:
    lines = [f"{name} {outcome}." + " Left there:" * bool(left), *(f"  {printable(each)}" for each in left)]
    options.emit({"cluster": name, "left": left}, "\n".join(lines))
