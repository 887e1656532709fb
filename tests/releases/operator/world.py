"""Clusters and one sub-domain, as small as the release's decisions allow. The decisions are the real ones."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from underway.api import (
    ChartTarget,
    EngineSpec,
    Home,
    Metadata,
    Permit,
    Process,
    Record,
    Release,
    ReleaseSpec,
    Target,
    Wait,
)
from underway.clusters.link import Heard
from underway.clusters.link.messages import EngineReport
from underway.clusters.link.upgrades import (
    AdmitNode,
    DropPlans,
    LookAtPackaged,
    MarkNode,
    NodeReport,
    NodesReport,
    Outcome,
    ReturnNode,
    UpgradeChart,
)
from underway.releases.operator.checks import Survey, first_run
from underway.releases.operator.decide import decide
from underway.releases.operator.situation import Ask, Note, Situation
from underway.releases.operator.stages import NodeStage, present_stage
from underway.releases.operator.tenants import Tenant

TARGET = Target(
    os_image="registry.test/os:2",
    kubernetes="v1.34.3+rke2r1",
    charts=(
        ChartTarget(chart="base", version="2"),
        ChartTarget(chart="underway", version="2", values={"topology": {}, "hooks": {}}),
        ChartTarget(chart="shop", version="2"),
    ),
)
MONDAY_NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)


class World:
    def __init__(self, places=(("hub", "n2"), ("c2", "n2")), clusters=("hub", "c2"), target=TARGET, **spec):
        """`places` has the cluster and the node of each engine, the active's first."""
        self.nodes = {
            (cluster, name): NodeReport(name=name, control_plane=name == "n3", ready=True, kubelet="v1.33.4")
            for cluster in clusters
            for name in ("n1", "n2", "n3")
        }
        self.places = {f"s1-e{number}": place for number, place in enumerate(places, 1)}
        self.clusters, self.connected, self.target = set(clusters), set(clusters), target
        self.active, self.permit, self.behind = "s1-e1", None, False
        self.broken, self.busy, self.packaged = set(), "", Outcome("Succeeded")
        self.has_writer, self.unapplied, self.refusal, self.denied = True, None, "", set()
        self.date, self.switchovers, self.departing = MONDAY_NOON, 0, set()
        self.done, self.plans, self.values, self._work, self._charts = [], set(), {}, {}, {}
        self.release = Release(
            metadata=Metadata(name="r"), spec=ReleaseSpec(version="2", registry="registry.test/m", **spec)
        )
        self._store(first_run(self.release, target, "sha256:0", self.surveys(), self.tenants()), None)

    @property
    def run(self):
        return self.release.status.run

    def edit(self, **spec):
        self.release = replace(self.release, spec=replace(self.release.spec, **spec))

    def annotate(self, key, value):
        self.release = replace(
            self.release, metadata=replace(self.release.metadata, annotations={key: value})
        )

    def marked(self):
        return {place: node.stage for place, node in self.nodes.items() if node.stage}

    def surveys(self):
        charts = {chart.chart: Outcome("Pending") for chart in self.target.charts}
        return {cluster: Survey(self._report(cluster), charts) for cluster in self.clusters}

    def _report(self, cluster):
        nodes = tuple(node for (home, _), node in self.nodes.items() if home == cluster)
        return NodesReport(nodes=nodes, busy=self.busy)

    def tenants(self):
        if not self.places:
            return []
        record = Record(
            identity="a",
            revision=1,
            epoch=1,
            stamped_epoch=1,
            phase="Serving",
            durability="available",
            members=tuple(self.places),
            homes=tuple(Home(engine=engine, cluster=place[0]) for engine, place in self.places.items()),
            active=Process(engine=self.active),
            permit=self.permit,
        )
        spec = EngineSpec(subdomain="s1", driver="valkey", image="i")
        engines = {
            engine: Heard(
                EngineReport(
                    engine=engine, spec=spec, phase="Running", nodes=place[1:], marked=place in self.marked()
                ),
                place[0],
                0,
            )
            for engine, place in self.places.items()
        }
        return [
            Tenant(
                name="s1",
                record=record,
                unready="catching up" if self.behind else None,
                has_writer=self.has_writer,
                engines=engines,
            )
        ]

    def decision(self):
        stage = present_stage(self.run)
        seen = isinstance(stage, NodeStage) and stage.cluster.name in self.connected and not self.refusal
        return decide(
            Situation(
                release=self.release,
                run=self.run,
                target=self.target,
                nodes=self._report(stage.cluster.name) if seen else None,
                tenants=self.tenants(),
                unapplied=self.unapplied,
                refusal=self.refusal,
                clusters=self.clusters,
                connected=self.connected,
                departing=self.departing,
                date=self.date,
            )
        )

    def step(self, dies=None):
        """The masters may die before the call, or after it."""
        step = self.decision()
        if isinstance(step, Ask):
            if step.first:
                self._store(step.first.run, None)
            if dies == "before":
                return None
            outcome = self._perform(step.cluster, step.call)
            if dies == "after":
                return None
            step = step.judge(outcome) if step.judge else step.then
        if step:
            self._store(*((step.run, None) if isinstance(step, Note) else (self.run, step)))
        return step

    def _store(self, run, wait):
        waiting = wait and wait.recorded(self.release.status.waiting, self.date)
        self.release = replace(self.release, status=replace(self.release.status, run=run, waiting=waiting))

    def _perform(self, cluster, call):
        place = cluster, getattr(call, "node", "")
        if type(call) in self.denied:
            return Outcome("InProgress", "a policy denies it")
        match call:
            case MarkNode(work=work):
                assert not self.marked()
                assert not self.behind
                assert not self.permit
                self._change(place, stage="Marked", phase=work.phase)
                return Outcome("Succeeded")
            case AdmitNode(work=work):
                for engine in (engine for engine, home in self.places.items() if home == place):
                    assert self.permit == Permit(engine=engine, stage="Granted")
                    assert self.active != engine
                assert not self.busy
                self._work[place] = work
                self.plans.add(cluster)
                self._change(place, stage="Upgrading")
                return Outcome("Succeeded")
            case ReturnNode():
                node = self.nodes[place]
                assert node.stage != "Upgrading" or node.between_tries
                if (node.stage, node.phase) == ("Upgraded", "os"):
                    self._change(place, os_image=self._work[place].goal)
                self._change(place, stage=None, phase=None)
            case DropPlans():
                assert not self.marked()
                self.plans.discard(cluster)
            case LookAtPackaged():
                return self.packaged
            case UpgradeChart(target=chart, attempt=attempt):
                self.values[cluster, chart.chart] = chart.values
                return self._charts.setdefault((cluster, chart.chart, attempt), Outcome("InProgress"))
        return None

    def _change(self, place, **changes):
        self.nodes[place] = replace(self.nodes[place], **changes)

    def let_engines_act(self):
        leaving = next((engine for engine, place in self.places.items() if place in self.marked()), None)
        if leaving and not self.permit:
            self.permit = Permit(engine=leaving, stage="Requested")
        elif leaving and leaving == self.active:
            self.active = next(engine for engine in self.places if engine != leaving)
            self.switchovers += 1
        elif leaving:
            self.permit = Permit(engine=leaving, stage="Granted")
        else:
            self.permit, self.behind = None, self.permit is not None

    def let_controllers_act(self):
        for place, node in self.nodes.items():
            if node.stage == "Upgrading" and place in self.broken:
                self._change(place, stage="Failed", detail="its Job has failed", log="no space left")
            elif node.stage == "Upgrading":
                self.done.append((*place, node.phase))
                kubelet = self._work[place].goal if node.phase == "kubernetes" else node.kubelet
                self._change(place, stage="Upgraded", kubelet=kubelet)
        for key, outcome in self._charts.items():
            if outcome.state == "InProgress":
                self._charts[key] = Outcome("Failed" if key[:2] in self.broken else "Succeeded")
                self.done += [] if key[:2] in self.broken else [key[:2]]

    def until(self, condition=lambda: False, engines=True, controllers=True):
        """Returns the last wait, if it comes to rest first."""
        last = None
        for _ in range(400):
            if condition() or self.run.outcome:
                return None
            last = self.step()
            if engines:
                self.let_engines_act()
            if controllers and isinstance(last, Wait):
                self.let_controllers_act()
        assert isinstance(last, Wait), last
        return last

    def pass_time(self, **how_long):
        self.date += timedelta(**how_long)
