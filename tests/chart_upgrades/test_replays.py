"""The states in which Helm Controller misleads, replayed against the real API server."""

import functools

import pytest

from tests.chart_upgrades import made
from tests.chart_upgrades.stage import comes_to, said
from underway.chart_upgrades import start_chart_upgrades
from underway.kube import DEPLOYMENT, JOB, SECRET
from underway.link.upgrades import LookAtPackaged, UpgradeChart

pytestmark = pytest.mark.lab


@pytest.fixture
async def begun(stage):
    await stage.revision(1, "1.0.0")
    await stage.helm_chart()
    await stage.job("1.0.0", "Complete")
    said(await stage.upgrade(), "InProgress", "from 1.0.0 to 2.0.0")
    return stage


async def test_absent_or_at_the_version_is_skipped_and_needs_no_controller(stage):
    await stage.kube.delete(DEPLOYMENT, await stage.cluster.kube.get(DEPLOYMENT, "controller"))
    said(await stage.upgrade(), "Skipped", "not installed")
    await stage.revision(9, "1.0.0", "superseded")
    await stage.revision(10, "2.0.0")
    said(await stage.check(), "Skipped", "2.0.0")
    said(await stage.upgrade(), "Skipped", "2.0.0")
    said(await stage.check(version="3.0.0"), "Failed", "releases.executors")
    await stage.revision(10, "2.0.0", "uninstalled")
    said(await stage.upgrade(version="3.0.0"), "Skipped", "not installed")
    assert await stage.chart() is None


async def test_what_cannot_be_done_is_said_and_nothing_is_written(stage):
    await stage.revision(1, "1.0.0", values={"a": 1})
    said(await stage.check(), "Pending")
    for call in (stage.check, stage.upgrade):
        said(await call(version="1.0.0-rc.1"), "Failed", "downgrade")
        said(await call(repository=None), "Failed", "no repository")
    await stage.revision(1, "1.0.0", namespace="default")
    said(await stage.upgrade(), "Failed", f"default, {stage.namespace}")
    said(await stage.check(namespace=stage.namespace), "Pending")
    for status in ("failed", "pending-upgrade"):
        await stage.revision(2, "2.0.0", status)
        rollback = f"helm rollback {stage.name} 1 -n {stage.namespace}"
        said(await stage.upgrade(namespace=stage.namespace), "Failed", status, rollback)
    assert await stage.chart() is None
    assert not [each for each in await stage.kube.list(SECRET) if f"values-{stage.name}" in each.name]


async def test_a_config_with_only_values_would_cancel_abort(stage):
    await stage.revision(1, "1.0.0")
    await stage.config(valuesContent="a: 1")
    said(await stage.upgrade(), "Failed", "HelmChartConfig", "reinstall")
    await stage.config(valuesContent="a: 1", failurePolicy="abort")
    said(await stage.check(), "Pending")


async def test_only_the_new_job_with_its_release_and_workloads_is_a_success(begun):
    said(await begun.upgrade(), "InProgress", "no Job")
    await begun.drop_job()
    said(await begun.upgrade(), "InProgress", "no Job")
    await begun.job("1.5.0", "Failed")
    said(await begun.upgrade(), "InProgress", "no Job")
    await begun.job("2.0.0")
    await begun.revision(2, "2.0.0", "pending-upgrade")
    said(await begun.upgrade(), "InProgress", "still upgrading")
    said(await begun.check(), "Pending")
    await begun.job("2.0.0", "Complete", CONFIG_HASH="new")
    await begun.revision(2, "2.0.0", labels={"helmcharts.helm.cattle.io/configHash": "old"})
    said(await begun.upgrade(), "InProgress", "other settings")
    await begun.workload(available=False)
    await begun.revision(2, "2.0.0", labels={"helmcharts.helm.cattle.io/configHash": "new"})
    said(await begun.upgrade(), "InProgress", "Deployment")
    said(await begun.check(), "Pending")
    await begun.workload(available=True)
    await comes_to("Succeeded", begun.upgrade)

    await begun.workload(available=False)
    await begun.drop_job()
    generation = (await begun.chart()).metadata.generation
    said(await begun.upgrade(attempt="2"), "Succeeded")
    said(await begun.check(), "Skipped")
    assert (await begun.chart()).metadata.generation == generation


async def test_a_job_that_ends_well_without_acting_is_no_success(begun):
    await begun.job("2.0.0", "Complete")
    said(await begun.upgrade(), "InProgress", "is complete, but")
    begun.clock.skipped_s = 65
    said(await begun.upgrade(), "Failed", "deployed at 1.0.0")
    await begun.revision(2, "2.0.0", "failed")
    said(await begun.upgrade(), "Failed", "helm rollback")


async def test_no_job_fails_in_time_and_a_joining_attempt_is_no_retry(begun):
    said(await begun.upgrade(attempt="2"), "InProgress")
    begun.clock.skipped_s = 121
    said(await begun.upgrade(attempt="2"), "Failed", "after 2 min", "no Job")


async def test_only_a_new_attempt_replaces_a_failed_job(begun):
    await begun.job("2.0.0", "Failed")
    for _ in range(2):
        said(await begun.upgrade(), "Failed", "BackoffLimitExceeded", "repository")
    assert await begun.present_job()
    for _ in range(2):
        said(await begun.upgrade(attempt="2"), "InProgress")
    assert not await begun.present_job()
    await begun.job("2.0.0", "Complete")
    await begun.revision(2, "2.0.0")
    said(await begun.upgrade(attempt="2"), "Succeeded")


async def test_a_helm_chart_elsewhere_is_found_and_keeps_its_values(stage):
    stage.home = stage.namespace
    await stage.revision(1, "1.0.0", values={"a": {"b": 1}})
    await stage.helm_chart(targetNamespace="", values={"a": {"b": 1, "c": 2}})
    said(await stage.upgrade(values={"a": {"c": None}}), "InProgress")
    spec = (await stage.chart()).spec
    assert (spec["values"], spec["targetNamespace"]) == ({"a": {"b": 1, "c": None}}, stage.namespace)


async def test_users_values_outlast_releases_and_a_failed_one_leaves_none(stage):
    theirs = {"name": "theirs", "keys": ["k"], "ignoreUpdates": True}
    await stage.revision(1, "1.0.0", values={"mine": 1})
    await stage.helm_chart(valuesContent="mine: 1 # why", valuesSecrets=[theirs])
    await stage.upgrade(values={"second": 2})
    await stage.revision(2, "2.0.0")
    await stage.upgrade(version="3.0.0", values={"bad": 3})
    assert await stage.our_values() == {"second": 2, "bad": 3}
    await stage.upgrade(version="3.0.1", values={"good": 3})
    assert await stage.our_values() == {"second": 2, "good": 3}
    spec = (await stage.chart()).spec
    assert (spec["valuesContent"], spec["valuesSecrets"][:-1]) == ("mine: 1 # why", [theirs])


@pytest.mark.soak
async def test_the_log_outlasts_the_pod_and_shows_no_value(stage):
    await stage.revision(1, "1.0.0", values={"password": "opensesame"})
    call = UpgradeChart(stage.target(), "1")
    upgrade = functools.partial(start_chart_upgrades(stage.cluster, stage.clock).perform, call)
    await upgrade()
    job = made.job(stage.name, stage.home, "2.0.0")
    job["spec"]["backoffLimit"] = 2
    job["spec"]["template"]["spec"]["containers"][0]["command"] = ["sh", "-c", "echo bad opensesame; exit 1"]
    await stage.kube.create(JOB, job)
    assert (await comes_to("Failed", upgrade, 90)).log == "bad ***"


@pytest.mark.soak
async def test_an_image_that_cannot_be_pulled_is_named(begun):
    await begun.drop_job()
    job = made.job(begun.name, begun.home, "2.0.0")
    job["spec"]["template"]["spec"]["containers"][0] |= {"image": "absent:1", "imagePullPolicy": "Never"}
    await begun.kube.create(JOB, job)
    begun.clock.skipped_s = 121
    said(await comes_to("Failed", begun.upgrade), "Failed", "cannot pull", "absent:1")


@pytest.mark.parametrize("distribution", ["rke2", "k3s"])
async def test_packaged_components(stage, distribution):
    async def ship(version):
        if distribution == "rke2":
            await stage.helm_chart(made.OF_RKE2, version="", chartContent=made.chart_content(version))
        else:
            url = f"https://%{{KUBERNETES_API}}%/static/charts/traefik-crd-{version}.tgz"
            await stage.helm_chart(made.OF_ADDON, version="", chart=url)

    look = functools.partial(start_chart_upgrades(stage.cluster, stage.clock).perform, LookAtPackaged())
    await stage.helm_chart(made.OF_ADDON)
    said(await look(), "Skipped")
    await ship("1.0.0+up1")
    await stage.revision(1, "1.0.0+up1")
    await stage.job("", "Complete")
    said(await look(), "InProgress", "changes any more")
    await ship("2.0.0+up2")
    stage.clock.skipped_s += 11
    said(await look(), "InProgress", "is to be at 2.0.0+up2")
    await stage.job("", "Failed")
    said(await look(), "Failed", stage.name, "BackoffLimitExceeded")
    await stage.job("")
    await stage.revision(2, "2.0.0+up2", "failed", error="hook failed")
    assert (await look()).log == "hook failed"
    await stage.revision(2, "2.0.0+up2")
    said(await look(), "InProgress", "has not finished")
    await stage.job("", "Complete")
    await stage.workload(available=False)
    stage.clock.skipped_s += 11
    said(await look(), "InProgress", "Deployment")
    await stage.workload(available=True)
    await comes_to("Succeeded", look)
    stage.clock.skipped_s += 3600
    said(await look(), "InProgress", "changes any more")
