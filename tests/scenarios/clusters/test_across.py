"""One sub-domain with an engine in each member, and the hub in a third place."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.datasets.operator.stage import published, read, whole
from tests.router.certificates import Authority
from tests.support.hub_site import MEMBERS, drill_in, spread, standing, target_in, until_cluster
from tests.support.site import NEW, OLD, subdomain
from tests.support.waiting import until
from tests.support.witness import Witness
from underway.core import Refused

pytestmark = pytest.mark.lab


def until_writing(witness, *routes, confirmed=True):
    now = time.monotonic()
    for via in routes:
        until(lambda via=via: witness.since(now, via, confirmed), f"a write by {via}")


@pytest.mark.soak
def test_an_upgrade_rolls_across_clusters_and_loses_nothing(hub):
    hub.deploy(spread(OLD))
    homes, (active, standby) = hub.homes(), hub.pair()
    assert sorted(homes.values()) == list(MEMBERS)
    assert {each["name"]: each["cluster"] for each in hub.ask("status")["subdomains"][0]["engines"]} == homes
    assert [hub.site_of(each).names("engines") for each in homes] == [[each] for each in homes]
    assert hub.names("engines") == []
    assert hub.members["c2"].ask("connect", "s1")["host"] == target_in(hub, "c2").host
    with hub.lab.entered(homes[active]), drill_in(hub, homes[active]) as beside, hub.lab.entered():
        with Witness(hub), hub.losing_nothing():
            hub.deploy(spread(NEW))
        result = beside.finish()
    assert (result.lost, result.refused, result.errors) == (0, 0, 0), result
    assert (hub.pair(), hub.homes()) == ((standby, active), homes)
    images = {hub.site_of(each).get("engine", each)["spec"]["image"] for each in homes}
    assert images == {hub.driver.IMAGES[NEW]}


def test_the_active_s_cluster_is_cut_off_and_comes_back(hub):
    """One client is connected inside the active's pod all along."""
    hub.deploy(spread())
    (old, new), homes, epoch = hub.pair(), hub.homes(), hub.record()["epoch"]
    with Witness(hub) as witness:
        until_writing(witness, old, "router", *(f"router in {each}" for each in MEMBERS))
        began = time.monotonic()
        with hub.faulty("cut", homes[old]):
            until_writing(witness, new, "router", f"router in {homes[new]}", confirmed=False)
            first = witness.since(began, new)[0]
            print(f"\nwrites were back {first.ended - began:.1f} s after the cut")
            assert witness.since(first.began, old, confirmed=True) == []
            until_cluster(hub, homes[old], "AgentSilent")
            silent = standing(hub, homes[old])
            assert (silent["state"], silent["silent_s"] >= 0) == ("Unknown", True)
            report = hub.ask("status")
            assert report["causes"][0]["subject"] == f"cluster/{homes[old]}"
            assert report["subdomains"][0]["if_active_died"].startswith(
                f"If {new} died now, no standby would"
            )
            assert hub.underway("switchover", "s1", check=False).returncode == 1
        hub.until_well()
        assert (hub.pair(), hub.record()["epoch"]) == ((new, old), epoch + 1)
        until_writing(witness, f"router in {homes[old]}")
        hub.switch_over(to=old)
        until_writing(witness, old, "router", *(f"router in {each}" for each in MEMBERS))


def test_with_the_hub_cut_off_writes_go_on(hub):
    hub.deploy(spread())
    before = hub.pair(), hub.record()["epoch"]
    with Witness(hub) as witness:
        with hub.faulty("cut", "c1"):
            for each in MEMBERS:
                until_cluster(hub, each, "AgentSilent")
            assert hub.until_waiting("AgentSilent")
            until_writing(witness, *(f"router in {each}" for each in MEMBERS))
        hub.until_well()
        until_writing(witness, "router")
    assert (hub.pair(), hub.record()["epoch"]) == before


@pytest.mark.soak
def test_a_silent_agent_is_no_dead_engine_and_holds_up_ready(hub):
    hub.deploy(spread(NEW))
    before, there = (hub.pair(), hub.record()["epoch"]), hub.site_of(hub.pair()[0])
    with hub.losing_nothing():
        there.kubectl("scale", "deployment/underway-agent", "--replicas=0")
        until_cluster(hub, there.cluster, "AgentSilent")
        hub.apply(spread(OLD))
        waited = hub.underway("wait", "--timeout", "15", check=False)
        assert waited.returncode == 1
        assert f"the agent of {there.cluster} is not connected" in waited.stderr
        assert hub.kubectl(
            "wait", "topology/underway", "--for=condition=Ready", "--timeout=1s", check=False
        ).returncode
        assert (hub.pair(), hub.record()["epoch"]) == before
        hub.apply(spread(NEW))
        there.kubectl("scale", "deployment/underway-agent", "--replicas=2")
        hub.until_well()


@pytest.mark.soak
def test_a_dataset_in_the_hub_is_loaded_wherever_the_active_is(hub):
    hub.deploy(spread())
    for version in (1, 2):
        hub.deploy(spread(datasets={"pricing": published(hub, "pricing", version)}))
        assert read(hub, hub.client()) == whole(version)
        hub.switch_over()
        hub.wait()
    hub.deploy(spread())


@pytest.mark.soak
def test_a_drain_in_one_cluster_moves_the_active_to_the_other(hub):
    hub.deploy(spread())
    active, standby = hub.pair()
    there = hub.site_of(active)
    node = there.node_of(f"{active}-0")
    with Witness(hub):
        try:
            there.kubectl("drain", node, f"--pod-selector=underway.dev/engine={active}", "--timeout=120s")
            assert hub.record()["active"]["engine"] == standby
        finally:
            there.kubectl("uncordon", node)
        hub.until_well()


@pytest.mark.soak
def test_an_uninstall_takes_all_down_everywhere_and_a_new_hub_adopts_it(hub):
    hub.deploy(spread())
    before, client = (hub.pair(), hub.homes()), hub.client()
    client.fill(100)
    size = client.size()
    hub.helm("uninstall", "underway")
    for member in hub.members.values():
        assert member.names("engines,statefulsets") == []
        assert member.list("services", "app.kubernetes.io/managed-by=underway") == []
    hub.apply(spread())
    # Its load balancer has a new address.
    for name in MEMBERS:
        hub.underway("join", name)
    hub.until_well()
    assert ((hub.pair(), hub.homes()), hub.client().size()) == (before, size)


@pytest.mark.soak
def test_there_and_back_with_an_early_request_a_dying_leader_and_a_sync(hub):
    hub.deploy(spread())
    (first, second), epoch, story = hub.pair(), hub.record()["epoch"], hub.story()
    with Witness(hub), hub.losing_nothing(), ThreadPoolExecutor() as pool:
        both = [pool.submit(hub.switch_over, to=second) for _ in range(2)]
        assert sorted(isinstance(each.exception(), Refused) for each in both) == [False, True]
        hub.apply(spread())
        assert hub.pair() == (second, first)
        hub.kill_leader("masters")
        hub.until_well()
        hub.switch_over(to=first)
    assert hub.record()["epoch"] == epoch + 2
    assert "SetAside" not in {reason for _, reason in story()}


@contextlib.contextmanager
def throttled(member):
    """Its API server answers 429 to any call of the agent that overlaps another."""
    about = {"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "metadata": {"name": member.namespace}}
    limited = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    agent = {
        "kind": "ServiceAccount",
        "serviceAccount": {"namespace": member.namespace, "name": "underway-agent"},
    }
    everything = dict.fromkeys(("verbs", "apiGroups", "resources", "namespaces"), ("*",)) | {
        "clusterScope": True
    }
    schema = {
        "priorityLevelConfiguration": {"name": member.namespace},
        "matchingPrecedence": 50,
        "rules": [{"subjects": [agent], "resourceRules": [everything]}],
    }
    items = [
        about | {"kind": "PriorityLevelConfiguration", "spec": {"type": "Limited", "limited": limited}},
        about | {"kind": "FlowSchema", "spec": schema},
    ]
    manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    member.kubectl("create", "-f", "-", stdin=manifest)
    try:
        yield
    finally:
        member.kubectl("delete", "-f", "-", stdin=manifest)


@pytest.mark.soak
def test_a_throttled_agent_backs_off_and_does_its_work(hub):
    hub.deploy(spread())
    member = hub.members["c3"]

    def log():
        return member.kubectl("logs", "-l", "underway.dev/component=agent", "--since=2m", "--tail=-1").stdout

    with Witness(hub), throttled(member):
        hub.apply(spread(), subdomain("slow", NEW, engines=1, constraints=[["@cluster", "IS", "c3"]]))
        hub.until_well("slow")
        until(lambda: "429" in log(), "a refusal", 120, 1)
        hub.switch_over()
    hub.deploy(spread())


@pytest.mark.soak
def test_a_cluster_without_its_api_server_holds_up_no_other(hub):
    elsewhere = subdomain("only", NEW, engines=1, constraints=[["@cluster", "IS", "c2"]])
    hub.deploy(spread())
    before = hub.pair()
    with hub.losing_nothing(), hub.faulty("kill", "c3"):
        hub.apply(spread(), elsewhere)
        hub.until_well("only")
        until_cluster(hub, "c3", "AgentSilent")
    hub.deploy(spread())
    assert hub.pair() == before


@pytest.mark.soak
def test_a_member_whose_crds_are_old_names_the_field_until_it_is_upgraded(hub):
    path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/nodes"
    removal = json.dumps([{"op": "remove", "path": path}])
    hub.members["c2"].kubectl("patch", "crd/engines.underway.dev", "--type=json", "-p", removal)
    narrowed = subdomain(
        "narrow", NEW, engines=1, constraints=[["@cluster", "IS", "c2"], ["@hostname", "IS", "c2-n1"]]
    )
    hub.apply(spread(), narrowed)
    until(lambda: hub.get("subdomain", "narrow"), "the Subdomain")
    assert "spec.nodes" in hub.until_waiting("StepFailed", "narrow")["message"]
    hub.underway("join", "c2")
    hub.until_well("narrow")
    assert hub.members["c2"].node_of("narrow-e1-0") == "c2-n1"
    hub.deploy(spread())


@pytest.mark.soak
def test_each_cluster_reads_from_the_standby_wherever_that_is(hub):
    hub.deploy(spread())
    for _ in range(2):
        standby = hub.pair()[1]
        there = hub.site_of(standby)
        with hub.lab.entered(there.cluster):
            process = there.direct(standby).process()
        for cluster in "c1", *MEMBERS:
            with hub.lab.entered(cluster):
                until(lambda: hub.reader(cluster=cluster).process() == process, f"{cluster} to read from it")  # noqa: B023
        hub.switch_over()
        hub.until_well()


@pytest.mark.soak
def test_a_member_s_router_ends_its_clients_tls(hub):
    files = {name: content.decode() for name, content in Authority().issue("s1", "s1").items()}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "clients"}, "stringData": files}
    hub.deploy(spread())
    member = hub.site_of(hub.pair()[1])
    for site in hub, member:
        site.kubectl("apply", "-f", "-", stdin=json.dumps(secret))
    hub.deploy(spread(clientTls=True), values={"router": {"tlsSecret": "clients"}})
    assert "warning" not in hub.underway("join", member.cluster).stderr
    member.kubectl("rollout", "status", "deployment/underway-router")
    hub.until_well()
    assert member.ask("connect", "s1")["tls"] is True
    with hub.lab.entered(member.cluster), drill_in(hub, member.cluster) as drill, hub.lab.entered():
        hub.switch_over()
        drill.lap()
        result = drill.finish()
    assert (result.acknowledged > 0, result.lost, result.refused, result.errors) == (True, 0, 0, 0), result
    hub.deploy(spread())


@pytest.mark.soak
def test_a_launch_that_gets_no_node_fails_and_the_next_goes_elsewhere(hub):
    """No offer shows a quota, so the queue learns of it only by trying."""
    hub.deploy(spread())
    story, anywhere = (
        hub.story(),
        subdomain("any", NEW, engines=1, constraints=[["@cluster", "UNLIKE", "hub"]]),
    )
    for member in hub.members.values():
        member.kubectl("create", "quota", "full", "--hard=pods=1")
    try:
        hub.apply(spread(), anywhere)
        until(lambda: hub.get("subdomain", "any") and "homes" in hub.record("any"), "a launch")
        (tried,) = hub.homes("any").values()
        (other,) = set(MEMBERS) - {tried}
        hub.members[other].kubectl("delete", "quota", "full")
        hub.until_well("any")
    finally:
        for member in hub.members.values():
            member.kubectl("delete", "quota", "full", "--ignore-not-found")
    assert (list(hub.homes("any").values()), story().count(("any", "LaunchFailed"))) == ([other], 1)
    assert [each for each in hub.members[tried].names("engines,statefulsets") if each.startswith("any")] == []
    hub.deploy(spread())


@pytest.mark.soak
def test_storage_and_pods_differ_by_cluster(hub):
    there = {"storage": {"className": "disk", "size": "200Mi"}, "pod": {"labels": {"site": "third"}}}
    varied = spread(pod={"labels": {"team": "db"}}, perCluster={"c3": there}) | {"name": "varied"}
    hub.deploy(spread(), varied)
    found = {}
    for cluster, site in hub.members.items():
        (claim,), (pod,) = (site.list(kind, "underway.dev/subdomain=varied") for kind in ("pvc", "pods"))
        labels = pod["metadata"]["labels"]
        found[cluster] = claim["spec"]["storageClassName"], labels["team"], labels.get("site")
    assert found == {"c2": ("local", "db", None), "c3": ("disk", "db", "third")}
    hub.deploy(spread())
