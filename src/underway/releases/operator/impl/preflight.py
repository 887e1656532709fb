"""This module reads a spec's manifest, and asks every cluster whether it can be applied.

It applies nothing.
"""

from underway.api import Release, Target, Wait
from underway.clusters.link.upgrades import CheckChart, FetchImage, LookAtNodes, NodesReport, Outcome
from underway.core import Clock, Refused, Unavailable
from underway.core.kube import Kube
from underway.releases.manifests import resolve
from underway.releases.operator.checks import (
    Cleared,
    Survey,
    cluster_objections,
    first_run,
    spec_objection,
    work_due,
)
from underway.releases.operator.findings import OBJECTION, UNREADABLE, first_few
from underway.releases.operator.gates import agent_away
from underway.releases.operator.impl.inventory import Inventory
from underway.releases.operator.impl.pins import Pins
from underway.releases.operator.work import chart_for

AGAIN_S = 30.0


class Preflight:
    """A preflight is one attempt to clear a Release.

    A refusal stands for `AGAIN_S`, after which the cause may have been mended.
    """

    def __init__(self, kube: Kube, inventory: Inventory, pins: Pins, clock: Clock) -> None:
        self._kube = kube
        self._inventory = inventory
        self._pins = pins
        self._clock = clock
        self._manifest: tuple[str, Target] | None = None
        self._fetched: set[tuple[str, str]] = set()
        self._refusal: tuple[Wait, float] | None = None

    @property
    def resolved(self) -> bool:
        return self._manifest is not None

    async def advance(self, release: Release) -> Cleared | Wait:
        if self._refusal and self._clock.now() < self._refusal[1]:
            return self._refusal[0]
        if self._refusal:
            self._manifest, self._refusal = None, None
        result = await self._try(release)
        if isinstance(result, Wait) and result.reason in (UNREADABLE, OBJECTION):
            self._refusal = result, self._clock.now() + AGAIN_S
        return result

    async def _try(self, release: Release) -> Cleared | Wait:
        if isinstance(found := await self.check(release), Wait):
            return found
        try:
            return await self._fetch_images(release, found) or found
        except Refused as error:
            return _refusal(str(error))

    async def check(self, release: Release) -> Cleared | Wait:
        """Check everything except whether the images can be pulled, since that check takes a pod."""
        inventory, edit = self._inventory, f"kubectl edit release {release.name}"
        try:
            digest, target = self._manifest = self._manifest or await self._read(release)
        except (Refused, Unavailable) as error:
            return Wait(UNREADABLE, str(error), edit, patience_s=0)
        if awaited := inventory.agents.unheard():
            return agent_away(min(awaited))
        if objection := spec_objection(release, inventory.clusters()):
            return Wait(OBJECTION, objection, edit, patience_s=0)
        clusters = sorted(release.spec.clusters or inventory.clusters())
        if away := next((each for each in clusters if each not in inventory.agents.connections()), None):
            return agent_away(away)
        try:
            surveys = {cluster: await self._survey(cluster, target) for cluster in clusters}
        except Refused as error:
            return _refusal(str(error))
        objections = [
            objection
            for cluster, survey in surveys.items()
            for objection in cluster_objections(release, target, cluster, survey, inventory.tenants())
        ]
        if objections:
            return _refusal(*objections)
        nodes = {cluster: survey.nodes for cluster, survey in surveys.items()}
        return Cleared(first_run(release, target, digest, surveys, inventory.tenants()), target, nodes)

    async def _read(self, release: Release) -> tuple[str, Target]:
        """Return the digest and the target, from the pinned copy if an earlier run had the same source.

        What some clusters have got from a source, the others then get too.
        """
        run = release.status.run
        if run and run.source == release.spec.source and (kept := await self._pins.read(release, run.digest)):
            return run.digest, kept
        found = await resolve(self._kube, release.spec)
        return found.digest, found.target

    async def _survey(self, cluster: str, target: Target) -> Survey:
        ask = self._inventory.agents.ask
        try:
            nodes, charts = await ask(cluster, LookAtNodes(), NodesReport), {}
            for chart in target.charts:
                charts[chart.chart] = await ask(cluster, CheckChart(chart_for(cluster, chart)), Outcome)
            return Survey(nodes, charts)
        except Refused as error:
            raise Refused(f"{cluster}: {error}") from error

    async def _fetch_images(self, release: Release, cleared: Cleared) -> Wait | None:
        for cluster, seen in cleared.nodes.items():
            for image in (work.image for work in work_due(release, cleared.target, seen.nodes)):
                if (cluster, image) in self._fetched:
                    continue
                outcome = await self._inventory.agents.ask(cluster, FetchImage(image), Outcome)
                if outcome.state == "Failed":
                    return _refusal(f"{cluster}: {outcome.message}")
                if outcome.state != "Succeeded":
                    message = f"seeing whether {cluster} can pull {image}"
                    return Wait("Checking", message, "kubectl get pods", 900)
                self._fetched.add((cluster, image))
        return None


def _refusal(*objections: str) -> Wait:
    return Wait(OBJECTION, first_few(objections), "underway status", patience_s=0)
