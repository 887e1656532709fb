"""What the API server itself enforces, given our CRDs."""

import asyncio
import subprocess

import pytest

from tests.support.waiting import eventually
from underway.api import ENGINE, SUBDOMAIN, TOPOLOGY, Process, Record, names
from underway.availability import AvailabilityModule, commit
from underway.clusters.link import open_links
from underway.core import LoopClock, Refused
from underway.core.kube import DEPLOYMENT, POD, Conflict
from underway.drivers import all_drivers
from underway.install import prepare

pytestmark = pytest.mark.lab

S1 = {"name": "s1", "driver": "valkey", "image": "valkey/valkey:9.1.0"}
SETTINGS = {"driver": "valkey", "image": "valkey/valkey:9.1.0"}
DATASET = {"version": "1", "from": {"configMap": "c"}}


def pricing(name="pricing", **changes):
    return [S1 | {"datasets": {name: DATASET | changes}}]


def topology(*entries):
    return {"metadata": {"name": "t"}, "spec": {"operatorVersion": "1", "subdomains": entries}}


@pytest.mark.parametrize(
    ("entries", "path"),
    [
        ([S1 | {"engine": 3}], "spec.subdomains[0].engine"),
        ([S1, S1], "spec.subdomains[1]"),
        ([S1 | {"name": "s" * 31}], "spec.subdomains[0].name"),
        ([S1 | {"name": "s1-e2"}], "spec.subdomains[0].name"),
        ([S1 | {"engines": 0}], "spec.subdomains[0].engines"),
        ([S1 | {"engines": 1, "durability": "strict"}], "spec.subdomains[0].engines"),
        ([S1 | {"driver": "postgres"}], "spec.subdomains[0].driver"),
        ([S1 | {"storage": {"size": "1023Mi"}}], "spec.subdomains[0].storage.size"),
        (pricing(name="Pricing"), "spec.subdomains[0].datasets"),
        (pricing(version=1.1), "spec.subdomains[0].datasets.pricing.version"),
        (pricing(**{"from": {}}), "exactly one of"),
        (pricing(**{"from": {"configMap": "c", "image": "i"}}), "exactly one of"),
        (pricing(**{"from": {"loader": "l", "plainHttp": True}}), "plainHttp goes only with image"),
    ],
)
async def test_a_bad_change_is_refused_with_its_path(cluster, entries, path):
    before = await cluster.kube.create(TOPOLOGY, topology(S1))
    with pytest.raises(Refused) as refusal:
        await cluster.kube.patch(TOPOLOGY, "t", topology(*entries))
    assert path in str(refusal.value)
    assert await cluster.kube.get(TOPOLOGY, "t") == before


async def test_a_storage_class_can_be_named_exchanged_and_unnamed(cluster):
    def on(name):
        return topology(S1 | {"storage": {"className": name}})

    await cluster.kube.create(TOPOLOGY, topology(S1))
    await cluster.kube.patch(TOPOLOGY, "t", on("fast"))
    changed = await cluster.kube.patch(TOPOLOGY, "t", on("slow"))
    assert changed.spec.subdomains[0].storage.class_name == "slow"
    await cluster.kube.patch(TOPOLOGY, "t", topology(S1))


async def test_the_rules_can_afford_a_thousand_subdomains_with_datasets(cluster):
    entries = [S1 | {"name": f"s{n}", "datasets": {"pricing": DATASET, "tax": DATASET}} for n in range(1000)]
    created = await cluster.kube.create(TOPOLOGY, topology(*entries))
    assert created.spec.subdomains[-1].datasets["tax"].source.config_map == "c"


async def test_a_crd_that_is_too_old_refuses_a_new_field_by_name(cluster):
    spec = SETTINGS | {"subdomain": "s1", "fromTheFuture": True}
    with pytest.raises(Refused, match=r"spec\.fromTheFuture"):
        await cluster.kube.create(ENGINE, {"metadata": {"name": "s1-e1"}, "spec": spec})


async def test_an_engines_revision_cannot_go_back(cluster):
    await cluster.kube.create(ENGINE, {"metadata": {"name": "s1-e1"}, "spec": SETTINGS | {"subdomain": "s1"}})
    await cluster.kube.patch_status(ENGINE, "s1-e1", {"status": {"revision": 7}})
    with pytest.raises(Refused, match="cannot go back"):
        await cluster.kube.patch_status(ENGINE, "s1-e1", {"status": {"revision": 6}})


async def test_a_leader_with_a_stale_cache_cannot_change_the_record(cluster, proxied, proxy, owner):
    kube, clock = cluster.kube, LoopClock()
    record = Record(
        identity="a", revision=1, epoch=1, stamped_epoch=1, phase="Serving", durability="available",
        members=("s1-e1", "s1-e2"), active=Process(engine="s1-e1"),
    )  # fmt: skip
    await kube.create(SUBDOMAIN, {"metadata": {"name": "s1"}, "spec": SETTINGS | {"operatorVersion": "1"}})
    await kube.patch_status(SUBDOMAIN, "s1", {"status": {"record": record}})
    proxy.watches_allowed.clear()
    stale = await proxied.store(owner, SUBDOMAIN)
    winner = commit(record, "Alone", "").record
    await kube.patch_status(SUBDOMAIN, "s1", {"status": {"record": winner}})

    async with open_links(clock) as agents:
        controller = AvailabilityModule(
            stale, agents, all_drivers(), cluster.events(owner, "test"), clock
        ).failover_controller("s1")
        owner.start("keeper", controller.run)
        assert controller.standing().snapshot.record == record
        with pytest.raises(Conflict):
            await controller.amend(commit(record, "FailedOver", "", epoch=2, active=Process(engine="s1-e2")))
    assert (await kube.get(SUBDOMAIN, "s1")).status.record == winner
    assert stale.get("s1").status.record == winner


async def test_the_upgrade_hook_scales_back_when_it_is_stopped(cluster):
    kube, labels = cluster.kube, {names.COMPONENT_LABEL: "masters"}
    pod = {"containers": [{"name": "c", "image": "old"}], "nodeSelector": {"no": "node"}}
    template = {"metadata": {"labels": {"a": "b"}}, "spec": pod}
    spec = {"replicas": 2, "selector": {"matchLabels": {"a": "b"}}, "template": template}
    await kube.create(DEPLOYMENT, {"metadata": {"name": names.MASTERS}, "spec": spec})

    async def lingering_pod():
        try:
            return await kube.create(POD, {"metadata": {"name": "lingering", "labels": labels}, "spec": pod})
        except Refused:  # until the namespace has its service account
            return None

    async def replicas():
        return (await kube.get(DEPLOYMENT, names.MASTERS)).spec.replicas

    async def at_zero():
        return await replicas() == 0

    await eventually(lingering_pod, "a pod that does not go")
    hook = asyncio.create_task(prepare(kube, "new", [], lambda: asyncio.sleep(0)))
    await eventually(at_zero, "the hook to scale down")
    hook.cancel()
    await asyncio.wait([hook])
    assert await replicas() == 2


async def test_kubectl_explains_the_fields(cluster, lab):
    def explained():
        command = lab.command(["kubectl", "explain", "subdomain.status.record.partner"])
        return (
            "whose copy counts"
            in subprocess.run(command, env=lab.environment(), capture_output=True, text=True).stdout
        )

    await eventually(explained, "the schema to be published")
