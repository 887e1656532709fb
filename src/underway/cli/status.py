"""This module implements `underway status`, and gathers the report that it shows."""

import asyncio
import contextlib
from collections.abc import Awaitable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from underway.api import (
    CLUSTER,
    ENGINE,
    SUBDOMAIN,
    TOPOLOGY,
    Kind,
    Object,
    Subdomain,
    Topology,
    names,
    timestamp,
)
from underway.api.meta import GROUP
from underway.cli.explaining.causes import causes, causes_about
from underway.cli.explaining.losses import Masters
from underway.cli.failures import in_short
from underway.cli.ingress import find_ingress, gather_ingress
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.refusals import refusals, refused_deployments
from underway.cli.releases import all_releases
from underway.cli.screen import Screen
from underway.cli.status_parts import (
    describe_cluster,
    describe_engine,
    describe_node,
    describe_release,
    describe_silent_nodes,
    describe_subdomain,
    describe_topology,
)
from underway.cli.status_text import outage, status_tree
from underway.core import Refused, Unavailable
from underway.core.isolation import ROLE_LABELS
from underway.core.kube import DEPLOYMENT, LEASE, NAMESPACE, NODE, POD, Forbidden, NotFound
from underway.masters.topology import LiveEngine
from underway.releases.controllers import is_made_by_us, owner_notice, owning_chart
from underway.router import saved_actives

T = TypeVar("T")
Resource = TypeVar("Resource", bound=Object)

_LIVE_S = 4.0
_WATCH_S = 1.0
_NODES_ASKED = 30
_OF_ROLES = "RoleStarting", "RoleAbsent"


async def status(*subdomains: str, watch: bool = False, options: Options = DEFAULTS) -> None:
    """Show everything in one tree, root cause first, with what would be lost if an active died now.

    It answers in part where a cluster or the masters are down, or a right is missing. With a member's
    context it shows that cluster's own engines.

    Example: `underway status -n data`
    Example: `underway status s1 --watch`
    Example: `underway status -o json | jq '.causes[0].next'`

    Args:
        subdomains: Those to show, with only the causes that concern them. Otherwise, among many, the healthy
            ones are folded.
        watch: Show it again every second, until Ctrl-C.
    """
    async with installation(options) as underway:
        for name in subdomains:
            await underway.subdomain(name)
        report, screen = await gather(underway), Screen.of_output()
        if not watch:
            options.emit(_led_by(report, subdomains), screen.text(status_tree(report, subdomains)))
            return
        problem = None
        while True:
            tree = status_tree(report, subdomains)
            options.emit(
                _led_by(report, subdomains) | {"api_server_problem": problem},
                screen.frame([outage(report, problem), *tree] if problem else tree),
            )
            await asyncio.sleep(_WATCH_S)
            try:
                report, problem = await gather(underway), None
            except (Unavailable, Refused) as error:
                # An API server that is starting also refuses what it later allows.
                problem = in_short(error)


def _led_by(report: dict[str, Any], named: Sequence[str]) -> dict[str, Any]:
    return report | {"causes": causes_about(report, named)} if named else report


async def gather(underway: Installation) -> dict[str, Any]:
    """Return the status report. Raise only if there is nothing to show.

    The parts that the user may not read are named under `unread`.
    """
    reader = _Reader(underway)
    report = blank_report(underway.kube.namespace)
    report |= {"context": underway.context, "namespace_deleted": await _deleted_at(underway)}
    refused = await refusals(underway.kube)
    owner, rollout = await _helm_chart_of(underway), await find_ingress(underway.kube)
    try:
        hub = await underway.is_hub()
        report["member"] = not hub and await underway.is_member()
    except Forbidden:
        # Rights to a topology's own resources are enough for the rest.
        hub = True
    if rollout:
        # The ingress comes first: a replica on a dead node takes seconds, which would age all the rest.
        report["ingress"] = await reader.part("the ingress", gather_ingress(underway.kube, rollout), None)
    if report["member"]:
        report |= await reader.member()
    elif hub or not rollout:
        try:
            report |= await reader.hub()
        except Refused:
            # Each of these explains why there is no topology.
            if not (report["namespace_deleted"] or refused or (hub and reader.missing_crds)):
                raise
    if report["ingress"] and not hub:
        report["ready"] = report["ingress"]["ready"]
    if any(each["waiting"] and each["waiting"]["reason"] in _OF_ROLES for each in report["subdomains"]):
        refused += await refused_deployments(underway.kube, ROLE_LABELS)
    if report["namespace_deleted"] or reader.missing_crds or refused:
        report["ready"] = False
    report |= {
        "at": timestamp(datetime.now(UTC)),
        "unread": reader.unread(),
        "missing_crds": reader.missing_crds,
        "refusals": [each._asdict() for each in refused],
        "helm_chart": owner,
    }
    return report | {"causes": causes(report)}


async def _deleted_at(underway: Installation) -> str | None:
    with contextlib.suppress(Forbidden):
        if namespace := await underway.kube.get(NAMESPACE, underway.kube.namespace):
            return namespace.metadata.deletion_timestamp
    return None


async def _helm_chart_of(underway: Installation) -> dict[str, str] | None:
    """Describe the owning HelmChart, if any. Return None if a Release uses it, or the user may not look."""
    try:
        agent = await underway.kube.get(DEPLOYMENT, names.AGENT)
        release = agent.metadata.annotations.get("meta.helm.sh/release-name") if agent else None
        chart = await owning_chart(underway.everywhere, release, underway.kube.namespace) if release else None
    except Refused:
        return None
    if not chart or is_made_by_us(chart):
        return None
    message, command = owner_notice(chart)
    return {"name": chart.name, "namespace": chart.metadata.namespace, "message": message, "next": command}


def blank_report(namespace: str) -> dict[str, Any]:
    return {
        "topology": None,
        "namespace": namespace,
        "context": None,
        "namespace_deleted": None,
        "missing_crds": [],
        "refusals": [],
        "helm_chart": None,
        "version": None,
        "ready": False,
        "stalled": False,
        "message": None,
        "masters": "unasked",
        "masters_last_seen": None,
        "control_plane_problem": None,
        "member": False,
        "routers_ready": None,
        "clusters": [],
        "nodes": [],
        "silent_nodes": [],
        "subdomains": [],
        "dropped": [],
        "engines": [],
        "releases": [],
        "ingress": None,
        "unread": [],
    }


def _lingers(subdomain: Subdomain) -> bool:
    return subdomain.owned and subdomain.spec.protect and not subdomain.deleting


class _Reader:
    def __init__(self, underway: Installation) -> None:
        self._underway = underway
        self._kube = underway.kube
        self._refusals: dict[str, Refused] = {}
        self.missing_crds: list[dict[str, str]] = []

    def unread(self) -> list[dict[str, str]]:
        return [{"part": part, "problem": in_short(error)} for part, error in sorted(self._refusals.items())]

    async def part(
        self, what: str, reading: Awaitable[T], otherwise: T, refusal: type[Refused] = Forbidden
    ) -> T:
        try:
            return await reading
        except refusal as error:
            self._refusals[what] = error
            return otherwise

    async def _listed(self, kind: Kind[Resource]) -> Sequence[Resource]:
        """List the objects of a kind. If its CRD is missing, note that and return none, as none can exist."""
        try:
            return await self._kube.list(kind)
        except NotFound:
            # Importing it would slow every other run of this command.
            from underway.install import chart_folder

            file = chart_folder() / "crds" / f"{kind.plural}.yaml"
            self.missing_crds.append({"name": f"{kind.plural}.{GROUP}", "file": str(file)})
            return ()

    async def _topology(self) -> Topology:
        # If there is no Topology, `topology` raises an error that says where else to look.
        return next(iter(await self._listed(TOPOLOGY)), None) or await self._underway.topology()

    async def member(self) -> dict[str, Any]:
        engines = await self.part("the engines", self._listed(ENGINE), ())
        routed: set[str] = await self.part("the routers' table", saved_actives(self._kube), set())
        routers = await self.part("the routers", self._underway.ready_pods("router"), None)
        return {
            "ready": bool(routers) and all(each.status.phase == "Running" for each in engines),
            "routers_ready": routers,
            "silent_nodes": await self._silent_nodes(),
            "engines": [describe_engine(each, routed) for each in engines],
        }

    async def hub(self) -> dict[str, Any]:
        topology = await self.part("the topology", self._topology(), None)
        live, masters, problem = await self._live()
        found = await self.part("the sub-domains", self._listed(SUBDOMAIN), None)
        if topology is None and found is None:
            raise self._refusals["the topology"]
        subdomains = [describe_subdomain(each, live, masters) for each in found or ()]
        listed = {entry.name for entry in topology.spec.subdomains} if topology else None
        dropped = [e.name for e in found or () if listed is not None and e.name not in listed and _lingers(e)]
        clusters = await self.part("the clusters", self._listed(CLUSTER), ())
        if masters == "silent" or not all(each["ready"] for each in subdomains):
            # The agent cannot start without the Engine CRD, and nothing else here would say so.
            with contextlib.suppress(Forbidden):
                await self._listed(ENGINE)
        # `all_releases` also raises Refused where the CRD is missing.
        releases = await self.part("the releases", all_releases(self._kube), [], Refused)
        return (describe_topology(topology) if topology else {}) | {
            "masters": masters,
            "masters_last_seen": await self._masters_last_seen() if masters == "silent" else None,
            "control_plane_problem": problem,
            "routers_ready": await self.part("the routers", self._underway.ready_pods("router"), None),
            "clusters": [describe_cluster(each, self._underway.contexts) for each in clusters],
            "nodes": await self.part("the nodes", self._suspect_nodes(subdomains), []),
            "silent_nodes": await self._silent_nodes(),
            "subdomains": subdomains,
            "dropped": dropped,
            "releases": [describe_release(each) for each in releases],
        }

    async def _live(self) -> tuple[dict[str, LiveEngine], Masters, str | None]:
        try:
            async with asyncio.timeout(_LIVE_S):
                return await self._underway.ask_masters("/v1/live", dict[str, LiveEngine]), "answer", None
        except Refused as error:
            self._refusals["the masters' live figures"] = error
            # The resources freeze when the masters stop, and would go on saying that all is well.
            if await self.part("the masters' pods", self._underway.ready_pods("masters"), None) == 0:
                return {}, "silent", "none of their pods is ready"
            return {}, "unasked", str(error)
        except (Unavailable, TimeoutError) as error:
            return {}, "silent", str(error) or f"no answer within {_LIVE_S:g} s"

    async def _masters_last_seen(self) -> str | None:
        with contextlib.suppress(Forbidden):
            if (lease := await self._kube.get(LEASE, names.MASTERS)) and lease.spec.renew_time:
                return timestamp(datetime.fromisoformat(lease.spec.renew_time))
        return None

    async def _silent_nodes(self) -> list[dict[str, Any]]:
        pods = self._kube.list(POD, {names.NAME_LABEL: "underway"})
        return describe_silent_nodes(await self.part("the routers", pods, ()))

    async def _suspect_nodes(self, subdomains: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Describe the hub's nodes that may explain why a sub-domain is not ready."""
        suspects = dict.fromkeys(
            engine["node"]
            for each in subdomains
            if not each["ready"] or any(c["reason"] == "DrainBlocked" for c in each["conditions"])
            for engine in each["engines"]
            if engine["cluster"] == names.HUB and engine["node"]
        )
        nodes = [await self._kube.get(NODE, name) for name in list(suspects)[:_NODES_ASKED]]
        return [describe_node(each) for each in nodes if each]
