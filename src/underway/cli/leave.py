"""This module implements `underway leave` and `underway forget`."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime

from underway.api import CLUSTER, Cluster, Record, names, timestamp
from underway.cli.helm import HELM_RELEASE, helm, require_helm
from underway.cli.installation import Installation, installation
from underway.cli.members import is_connected, member_of, registered, set_state, until
from underway.cli.options import DEFAULTS, Options, Seconds
from underway.cli.text import printable
from underway.clusters.membership import read_identity
from underway.core import Refused
from underway.core.kube import DEPLOYMENT, NAMESPACE, Kube
from underway.install import kept_objects, remove_by_force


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
            _report(name, "is cleared", await remove_by_force(there.kube, there.everywhere), options)
        return
    require_helm()
    async with installation(options) as hub, member_of(hub, context, options) as member:
        cluster, identity = await registered(hub, name), await read_identity(member)
        if not cluster.spec.admitted or cluster.status.enrolled is None:
            raise Refused(
                f"{name} has no link; use `underway forget {name}`, then `underway leave {name} --force`"
            )
        if identity is None or identity.bearer != (name, cluster.spec.enrolment):
            raise Refused(f"context {context} does not lead to {name}; give --member-context")
        await set_state(hub, name, "Leaving")
        await until(lambda: _still_there(hub, name), timeout)
        await helm(["uninstall", HELM_RELEASE, "--ignore-not-found"], context, member)
        await hub.kube.delete(CLUSTER, cluster)
        _report(name, "has left", await kept_objects(member), options)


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
        await set_state(hub, name, "Forgotten")
        await until(lambda: _still_there(hub, name), timeout)
        await hub.kube.delete(CLUSTER, cluster)
    _report(name, "is forgotten", left, options)


async def _to_forget(hub: Installation, name: str, mentioned: bool) -> Cluster:
    # A kept record may name a cluster that has left since.
    if mentioned and name != names.HUB and await hub.kube.get(CLUSTER, name) is None:
        spec = {
            "state": "Forgotten",
            "tokenHash": secrets.token_hex(32),
            "tokenExpires": timestamp(datetime.now(UTC)),
        }
        await hub.kube.create(CLUSTER, {"metadata": {"name": name}, "spec": spec})
    if is_connected(cluster := await registered(hub, name)):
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


def _report(name: str, outcome: str, left: list[str], options: Options) -> None:
    lines = [f"{name} {outcome}." + " Left there:" * bool(left), *(f"  {printable(each)}" for each in left)]
    options.emit({"cluster": name, "left": left}, "\n".join(lines))
