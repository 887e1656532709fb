from msgspec.structs import replace

from tests.cli.planning.outlooks import NEW, NODES, entry, gist, outlook, topology
from underway.api import ChartTarget, Metadata, Release, ReleaseSpec, Target
from underway.cli.plan_text import plan_text
from underway.cli.planning import plan_release
from underway.clusters.link import Heard
from underway.clusters.link.upgrades import NodeReport, NodesReport, Outcome
from underway.drivers import all_drivers
from underway.releases.operator import Cleared, Tenant
from underway.releases.operator.checks import Survey, first_run

TARGET = Target(os_image="registry.test/os:2", charts=(ChartTarget(chart="shop", version="2"),))


def planned(before, target=TARGET, after=None, not_ready=(), **spec):
    release = Release(metadata=Metadata(name="r"), spec=ReleaseSpec(version="2", registry="r.test/m", **spec))
    nodes = NodesReport(
        nodes=tuple(
            NodeReport(name=name, control_plane=name == "n3", ready=name not in not_ready, kubelet="v1.33.4")
            for name in NODES
        )
    )
    survey = Survey(nodes, {each.chart: Outcome("Pending") for each in target.charts})
    tenants = [
        Tenant(
            name=each.name,
            record=each.status.record,
            unready=None,
            has_writer=True,
            engines={r.engine: Heard(r, "", 0) for r in before.reports[each.name]},
        )
        for each in before.subdomains
    ]
    run = first_run(release, target, "sha256:0", dict.fromkeys(before.fates, survey), tenants)
    cleared = Cleared(run, target, dict.fromkeys(before.fates, nodes))
    return plan_release(before, release, cleared, after, all_drivers())


def test_a_pair_in_one_cluster_is_switched_once_in_a_phase():
    plan = planned(outlook(entry()), paused=True)
    assert gist(plan) == (
        "cordon n3, os n3, "
        "cordon n2, alone e1, os n2, pair e2, "
        "cordon n1, switchover e2, alone e2, os n1, pair e1, "
        "chart shop"
    )
    assert plan.stops == []
    assert "! Steps 2, 5 and 10 cannot be undone: no Release takes an OS back." in plan_text(plan, [])


def test_all_layers_in_two_clusters():
    target = replace(
        TARGET, kubernetes="v1.34.3", charts=(*TARGET.charts, ChartTarget(chart="underway", version="2"))
    )
    plan = planned(outlook(entry(), homes=("hub", "c2")), target, topology(entry(image=NEW)))
    shown = [
        (s.cluster, s.action, s.subject) for s in plan.steps if s.action not in ("cordon", "alone", "pair")
    ]
    assert shown == [
        *(("c2", phase, node) for phase in ("os", "kubernetes") for node in ("n3", "n1", "n2")),
        ("c2", "chart", "shop"),
        ("hub", "os", "n3"),
        ("hub", "os", "n2"),
        ("c2", "switchover", "s1-e2"),
        ("hub", "os", "n1"),
        *(("hub", "kubernetes", node) for node in ("n3", "n1", "n2")),
        ("hub", "chart", "shop"),
        ("hub", "chart", "underway"),
        ("hub", "restart", "s1-e1"),
        ("hub", "switchover", "s1-e1"),
        ("c2", "restart", "s1-e2"),
        ("c2", "chart", "underway"),
    ]
    assert len(plan.exposures) == 6


def test_a_single_engine_is_down_while_its_node_is():
    plan = planned(outlook(entry(engines=1)))
    assert "cordon n1, stop e1, os n1, open e1" in gist(plan)
    assert "! s1 is down during steps 6-8." in plan_text(plan, [])


def test_what_would_hold_it_up_is_named():
    assert [each.reason for each in planned(outlook(entry()), not_ready=["n2"]).stops] == ["NodeNotReady"]
    stops = planned(outlook(entry(), down=["s1-e2"])).stops
    assert [(each.subject, each.reason) for each in stops] == [
        ("s1", "EngineDown"),
        ("release/r", "Replicating"),
    ]
