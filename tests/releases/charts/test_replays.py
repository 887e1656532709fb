"""The states in which Helm Controller misleads, replayed against the real API server."""

import functools

import pytest

from tests.releases.charts import made
from tests.releases.charts.stage import comes_to, said
from tests.support.waiting import eventually
from underway.clusters.link.upgrades import LookAtPackaged, UpgradeChart
from underway.core import Refused
from underway.core.kube import CRD, DEPLOYMENT, JOB, SECRET
from underway.releases.charts import ChartUpgrades
from underway.releases.controllers import HELM_CHART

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
    said(await stage.upgrade(), "Succeeded", "2.0.0")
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
    said(await begun.upgrade(attempt="2"), "Failed", "after 2 min", "no Job", "unmanaged=true")


async def test_an_interrupted_upgrade_is_marked_failed_and_tried_again(begun):
    await begun.job("2.0.0")
    for number, status in ((2, "pending-upgrade"), (2, "failed"), (3, "pending-upgrade"), (3, "deployed")):
        await begun.revision(number, "2.0.0", status)
        said(await begun.upgrade(), "InProgress", "still upgrading")
    await begun.end_job("Complete")
    said(await begun.upgrade(), "Succeeded")


async def test_a_new_job_starts_suspended(begun):
    await begun.job("2.0.0", suspend=True)
    said(await begun.upgrade(), "InProgress", "has not begun")
    begun.clock.skipped_s = 301
    said(await begun.upgrade(), "Failed", "after 5 min", f"delete job helm-install-{begun.name}")
    begun.clock.skipped_s = 0
    await begun.change_job(spec={"suspend": False})
    await begun.revision(2, "2.0.0")
    await begun.end_job("Complete")
    said(await begun.upgrade(), "Succeeded")


@pytest.mark.parametrize("end", ["Complete", "Failed"])
async def test_a_job_that_is_being_deleted_does_not_count(begun, end):
    await begun.job("2.0.0", end)
    await begun.revision(2, "2.0.0")
    await begun.change_job(metadata={"finalizers": ["example.test/hold"]})
    try:
        await begun.drop_job()
        assert (await begun.present_job()).deleting
        said(await begun.upgrade(), "InProgress", "no Job")
    finally:
        await begun.change_job(metadata={"finalizers": None})


async def test_a_stale_failed_condition_fails_nothing(stage):
    await stage.revision(1, "1.0.0")
    await stage.helm_chart()
    await stage.complain("long ago")
    for _ in range(2):
        said(await stage.upgrade(), "InProgress")
    await stage.job("2.0.0", "Complete")
    await stage.revision(2, "2.0.0")
    said(await stage.upgrade(), "Succeeded")


async def test_a_fresh_failed_condition_explains_a_missing_job(begun):
    await begun.complain("cannot create the Job")
    said(await begun.upgrade(), "InProgress", "no Job")
    begun.clock.skipped_s = 121
    said(await begun.upgrade(), "Failed", "cannot create the Job")


async def test_the_controller_runs_the_job_again_after_a_rollback(begun):
    hashed = {"helmcharts.helm.cattle.io/configHash": "h"}
    failure = {"labels": hashed, "error": f'Upgrade "{begun.name}" failed: no'}
    await begun.job("2.0.0", CONFIG_HASH="h")
    await begun.revision(2, "2.0.0", "failed", **failure)
    said(await begun.upgrade(), "Failed", "repeats the upgrade after a rollback")
    await begun.revision(1, "1.0.0", "superseded")
    await begun.revision(3, "1.0.0")
    said(await begun.upgrade(), "Failed", "rolled back")
    await begun.job("2.0.0", CONFIG_HASH="h")
    await begun.revision(4, "2.0.0", "pending-upgrade", labels=hashed)
    said(await begun.upgrade("2"), "InProgress", "still upgrading")
    await begun.revision(4, "2.0.0", "failed", **failure)
    said(await begun.upgrade("2"), "Failed", f"helm rollback {begun.name} 3")
    await begun.revision(5, "1.0.0", "superseded")
    await begun.job("2.0.0", "Complete", CONFIG_HASH="h")
    await begun.revision(6, "2.0.0", labels=hashed)
    said(await begun.upgrade("2"), "Succeeded")


async def test_a_late_config_is_noticed_and_so_is_the_uninstall_that_it_allows(begun):
    await begun.job("2.0.0")
    await begun.config(valuesContent="a: 1")
    said(await begun.upgrade(), "InProgress", "HelmChartConfig", "reinstall", "has not begun")
    await begun.revision(1, "1.0.0", "uninstalled")
    said(await begun.upgrade(), "Failed", "HelmChartConfig", "uninstalled during its upgrade")


async def test_a_release_is_uninstalled_during_its_upgrade(begun):
    history = f"{begun.namespace}/sh.helm.release.v1.{begun.name}.v1"
    await begun.kube.delete(SECRET, await begun.kube.get(SECRET, history))
    for attempt in "12":
        said(await begun.upgrade(attempt), "Failed", "uninstalled during its upgrade")


async def test_under_the_executors_a_config_counts_for_nothing_and_their_fields_are_checked(stage):
    await stage.use_executors()
    await stage.revision(1, "1.0.0", values={"a": 1})
    await stage.config(valuesContent="a: 1")
    await stage.helm_chart(timeout="9m", createNamespace=True)
    said(await stage.check(), "Failed", stage.key, "do not cover spec.createNamespace, spec.timeout")
    await stage.helm_chart()
    said(await stage.upgrade(values={"b": 2}), "InProgress")
    assert await stage.our_values() == {"a": 1, "b": 2}


@pytest.fixture
async def old_crd(stage):
    """That of a Helm Controller from before `valuesSecrets`."""
    path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec"
    texts = "chart", "repo", "version", "targetNamespace", "failurePolicy", "valuesContent"
    fields = {each: {"type": "string"} for each in texts} | {"backOffLimit": {"type": "integer"}}

    async def takes_it():
        metadata = {"name": f"{stage.name}-probe", "namespace": stage.home}
        try:
            probe = await stage.kube.create(HELM_CHART, {"metadata": metadata, "spec": {"valuesSecrets": []}})
        except Refused:
            return False
        await stage.kube.delete(HELM_CHART, probe)
        return True

    async def allow(more):
        async def has_effect():
            return await takes_it() == more

        policy = {"failurePolicy": {"type": "string", "default": "reinstall"}}
        spec = {"type": "object", "properties": policy if more else fields}
        spec |= {"x-kubernetes-preserve-unknown-fields": True} if more else {}
        change = [{"op": "replace", "path": path, "value": spec}]
        await stage.cluster.kube.patch(CRD, "helmcharts.helm.cattle.io", change)
        await eventually(has_effect, "the changed CRD")

    await allow(more=False)
    yield
    await allow(more=True)


async def test_a_crd_without_values_secrets_fails_the_chart(stage, old_crd):
    await stage.revision(1, "1.0.0", values={"a": 1})
    said(await stage.upgrade(), "Failed", "spec.valuesSecrets", "v0.16.7")
    await stage.helm_chart(valuesContent="password: opensesame")
    outcome = await stage.upgrade()
    said(outcome, "Failed", "spec.valuesSecrets", "v0.16.7")
    assert "opensesame" not in outcome.message
    assert (await stage.chart()).spec["version"] == "1.0.0"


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
    await stage.revision(2, "2.0.0", values={"mine": 1, "second": 2})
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
    upgrade = functools.partial(ChartUpgrades(stage.cluster, stage.clock).perform, call)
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

    look = functools.partial(ChartUpgrades(stage.cluster, stage.clock).perform, LookAtPackaged())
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
    stage.clock.skipped_s += 11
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


async def test_a_packaged_components_stale_failure_may_be_replaced(stage):
    look = functools.partial(ChartUpgrades(stage.cluster, stage.clock).perform, LookAtPackaged())
    await stage.helm_chart(made.OF_RKE2, version="", chartContent=made.chart_content("1.0.0"))
    await stage.revision(1, "1.0.0", "failed")
    await stage.job("", "Failed")
    said(await look(), "InProgress")
    stage.clock.skipped_s += 6
    await stage.helm_chart(made.OF_RKE2, version="", chartContent=made.chart_content("2.0.0"))
    said(await look(), "InProgress")
    stage.clock.skipped_s += 6
    said(await look(), "InProgress")
    await stage.revision(2, "2.0.0")
    await stage.job("", "Complete")
    stage.clock.skipped_s += 6
    said(await look(), "Succeeded")
