"""A HelmChart that stays has Helm run again, over whatever people have done to the release since."""

import asyncio
import json

import pytest

from tests.releases.charts import made
from tests.releases.charts.stage import comes_to, said
from tests.support.waiting import eventually
from underway.clusters.link.upgrades import UpgradeChart
from underway.core import Unavailable
from underway.core.kube import SECRET
from underway.install.findings import of_owner
from underway.releases.charts import ChartUpgrades
from underway.releases.controllers import HELM_CHART, UNMANAGED, is_made_by_us, owning_chart

pytestmark = pytest.mark.lab

UNINSTALLER = "wrangler.cattle.io/on-helm-chart-remove"
VALUES = {"image": "new"}


async def as_another(stage, manager, metadata=None, **spec):
    metadata = {"name": stage.name, "namespace": stage.home} | (metadata or {})
    await stage.kube.apply(HELM_CHART, {"metadata": metadata} | ({"spec": spec} if spec else {}), manager)


@pytest.fixture
async def ours(stage):
    """With Helm Controller's claim on it. Nobody here lifts the finalizer, which stands for an uninstall."""
    await stage.revision(1, "1.0.0", values={"mine": 1})
    said(await stage.upgrade(values=VALUES), "InProgress")
    claim = {"finalizers": [UNINSTALLER], "annotations": {"helmcharts.cattle.io/managed-by": "controller"}}
    await as_another(stage, "helm-controller", claim)
    yield stage
    if await stage.chart():
        await stage.kube.patch(HELM_CHART, stage.key, {"metadata": {"finalizers": None}})


async def left(stage):
    secrets = [each.name for each in await stage.kube.list(SECRET) if f"values-{stage.name}" in each.name]
    return [*secrets, *(["HelmChart"] if await stage.chart() else [])]


async def helm_succeeds(stage):
    await stage.revision(2, "2.0.0", values=await stage.our_values())
    await stage.job("2.0.0", "Complete")


async def as_an_earlier_version_left_it(stage):
    await helm_succeeds(stage)
    key = "underway.dev/chart-upgrade"
    done = json.loads((await stage.chart()).metadata.annotations[key]) | {"done": True}
    await stage.kube.patch(HELM_CHART, stage.key, {"metadata": {"annotations": {key: json.dumps(done)}}})


async def test_it_is_let_go_when_its_chart_is_done_and_a_rollback_then_shows(ours):
    await helm_succeeds(ours)
    for _ in range(2):
        said(await ours.upgrade(values=VALUES), "Succeeded")
        assert await left(ours) == []
    assert (await ours.check(values=VALUES)).difference == ""
    await ours.revision(3, "1.0.0", values={"mine": 1})
    assert (await ours.check(values=VALUES)).difference == "it is at 1.0.0, and the manifest has 2.0.0"
    assert await left(ours) == []


async def test_it_is_let_go_when_helm_has_failed_so_that_the_rollback_lasts(ours):
    hashed = {"helmcharts.helm.cattle.io/configHash": "h"}
    await ours.job("2.0.0", CONFIG_HASH="h")
    await ours.revision(2, "2.0.0", "failed", labels=hashed, error=f'Upgrade "{ours.name}" failed: no')
    for _ in range(2):
        said(failed := await ours.upgrade(values=VALUES), "Failed", f"helm rollback {ours.name} 1")
        assert "repeats the upgrade" not in failed.message
        assert await left(ours) == []
    await ours.revision(3, "1.0.0", values={"mine": 2})
    said(await ours.upgrade("2"), "InProgress")
    assert await ours.our_values() == {"mine": 2}
    said(await ours.upgrade("2"), "InProgress", "no Job")


async def test_one_that_ran_out_of_time_cannot_upgrade_later(ours):
    await ours.job("2.0.0")
    ours.clock.skipped_s = 301
    said(failed := await ours.upgrade(values=VALUES), "Failed", "has not begun")
    assert "may still upgrade" not in failed.message
    assert await left(ours) == []


async def test_a_retry_still_waits_for_workloads_that_had_failed(ours):
    await helm_succeeds(ours)
    await ours.workload(available=False)
    ours.clock.skipped_s = 605
    said(await ours.upgrade(values=VALUES), "Failed", "Deployment")
    said(await ours.upgrade("2", values=VALUES), "InProgress", "Deployment")
    said(await ours.check(values=VALUES), "Pending", "Deployment")
    await ours.workload(available=True)
    await comes_to("Succeeded", lambda: ours.upgrade("2", values=VALUES))


async def test_a_new_agent_lets_go_of_one_that_an_earlier_version_left(ours):
    await as_an_earlier_version_left_it(ours)
    chart = await owning_chart(ours.kube, ours.name, ours.namespace)
    assert [of_owner(chart, enabled).result for enabled in (True, False)] == ["pass", "fail"]

    async def gone():
        return not await left(ours)

    sweeping = asyncio.create_task(ChartUpgrades(ours.cluster, ours.clock).sweep_forever())
    try:
        await eventually(gone, "it to be let go")
    finally:
        sweeping.cancel()
        await asyncio.wait([sweeping])


async def test_the_values_of_one_that_was_left_do_not_come_back_with_the_next_release(ours):
    await as_an_earlier_version_left_it(ours)
    await ours.revision(3, "1.0.0", values={"mine": 1})
    said(await ours.upgrade("2", version="3.0.0"), "InProgress")
    assert await ours.our_values() == {"mine": 1}


async def test_one_that_a_person_has_adopted_stays_and_is_named_as_the_owner(ours):
    await as_another(ours, "kubectl", valuesContent="theirs: 1")
    await helm_succeeds(ours)
    said(await ours.upgrade(values=VALUES), "Succeeded")
    assert await ChartUpgrades(ours.cluster, ours.clock).wind_down() == ""
    chart = await owning_chart(ours.kube, ours.name, ours.namespace)
    assert not is_made_by_us(chart)
    finding = of_owner(chart, releases_enabled=True)
    assert finding.result == "fail"
    assert f"HelmChart {ours.key} owns" in finding.message
    assert await owning_chart(ours.kube, ours.name, "default") is None
    await ours.kube.patch(HELM_CHART, ours.key, {"metadata": {"annotations": {UNMANAGED: "true"}}})
    assert await owning_chart(ours.kube, ours.name, ours.namespace) is None


async def test_a_terminating_agent_finishes_its_chart_and_begins_no_other(ours):
    upgrades = ChartUpgrades(ours.cluster, ours.clock)
    await ours.job("2.0.0")
    said(await upgrades.perform(UpgradeChart(ours.target(values=VALUES), "1"), may_begin=False), "InProgress")
    assert ours.key in await upgrades.wind_down()
    await helm_succeeds(ours)
    assert await upgrades.wind_down() == ""
    with pytest.raises(Unavailable, match="terminating"):
        await upgrades.perform(UpgradeChart(ours.target("3.0.0"), "1"), may_begin=False)
    assert await left(ours) == []


async def test_new_values_at_the_same_version_are_an_upgrade_that_is_done_only_with_them(stage):
    await stage.revision(1, "2.0.0", values={"image": "old", "mine": 1})
    said(await stage.check(values={"mine": 1}), "Skipped")
    said(await stage.check(values=VALUES), "Pending", "new values for image")
    said(await stage.upgrade(values=VALUES), "InProgress")
    await stage.job("2.0.0", "Complete")
    await stage.revision(2, "2.0.0", values={"image": "old", "mine": 1})
    said(await stage.upgrade(values=VALUES), "InProgress", "other values for image")
    await stage.revision(3, "2.0.0", values=await stage.our_values())
    said(await stage.upgrade(values=VALUES), "Succeeded")


async def test_a_value_that_only_a_secret_has_is_kept_out_of_helms_error(stage):
    metadata = {"name": f"{stage.name}-theirs", "namespace": stage.home}
    await stage.kube.create(SECRET, {"metadata": metadata, "data": {"k": b"pin: 48151623"}})
    await stage.revision(1, "1.0.0")
    await stage.helm_chart(valuesSecrets=[{"name": metadata["name"], "keys": ["k"]}], repo=made.REPOSITORY)
    said(await stage.upgrade(), "InProgress")
    await stage.revision(2, "2.0.0", "failed", error='Upgrade "x" failed: no port 4.8151623e+07')
    assert (await stage.upgrade()).log == 'Upgrade "x" failed: no port ***'
