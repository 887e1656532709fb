"""This module takes one chart to its version: it writes the HelmChart, and follows the outcome."""

import dataclasses
from datetime import timedelta

from msgspec.structs import replace

from underway.api import ChartTarget
from underway.clusters.link.upgrades import Outcome
from underway.core import Clock, Refused, Unavailable
from underway.core.kube import SECRET, Kube, full_name, if_unchanged
from underway.releases.charts.impl.change import Change, chart_patch, new_chart, plan_change, secrets_needed
from underway.releases.charts.impl.jobs import HELM_JOB, complaint, first_job, has_failed_once, stop_command
from underway.releases.charts.impl.reader import Reader, helms_error
from underway.releases.charts.impl.redaction import without_values
from underway.releases.charts.impl.situation import (
    HOME,
    Baseline,
    Situation,
    baseline_of,
    cancelled_abort,
    difference,
    executors_objection,
    home_of,
    obstacle,
    owner,
)
from underway.releases.charts.impl.stated import our_secrets
from underway.releases.charts.impl.values import named_keys, unmet
from underway.releases.charts.impl.verdict import WORKLOAD_MINUTES, Progress, is_new, judge, succeeded
from underway.releases.charts.impl.workloads import unready
from underway.releases.controllers import (
    HELM_CHART,
    UNMANAGED,
    HelmChart,
    HelmChartConfig,
    find_controllers,
    is_made_by_us,
    release_namespace,
)

_UNINSTALLER = "wrangler.cattle.io/on-helm-chart-remove"
_FORGOTTEN_S = 60


class Upgrader:
    def __init__(self, everywhere: Kube, clock: Clock) -> None:
        self._kube = everywhere
        self._read = Reader(everywhere)
        self._clock = clock
        self._last_log = ("", "")
        """This holds a Job's UID and its last log.

        Kubernetes removes the pod of a Job that gives up, and the log with it.
        """
        self._asked_at = clock.now()
        self._awaited = ("", ""), clock.date()

    async def check(self, target: ChartTarget) -> Outcome:
        situation = await self._look(target)
        if isinstance(situation, Outcome):
            return replace(situation, difference=situation.message)
        return replace(await self._check(situation), difference=difference(situation.release, target))

    async def _check(self, situation: Situation) -> Outcome:
        chart, baseline = situation.chart, _begun(situation)
        if chart and baseline and not baseline.done:
            if (await self._judge(situation, chart, baseline)).state != "Failed":
                return Outcome("Pending", f"the upgrade to {baseline.version} has begun")
            situation = _without_ours(situation)
        elif not difference(situation.release, situation.target):
            if lacks := await self._lacks(situation):
                return Outcome("Pending", lacks)
            return Outcome("Skipped", f"it is at {situation.release.version} already")
        change = await self._plan(situation)
        return change if isinstance(change, Outcome) else Outcome("Pending", _step(situation))

    async def upgrade(self, target: ChartTarget, attempt: str, may_begin: bool) -> Outcome:
        self._asked_at = self._clock.now()
        situation = await self._look(target)
        if isinstance(situation, Outcome):
            return situation
        chart, baseline = situation.chart, _begun(situation)
        if chart and baseline and not baseline.done:
            outcome = await self._judge(situation, chart, baseline)
            if outcome.state != "Failed" or baseline.attempt == attempt:
                await self._go_on(chart, baseline, attempt, outcome)
                return outcome
            situation = _without_ours(situation)
        elif not difference(situation.release, target):
            return await self._arrived(situation, attempt)
        if not may_begin:
            raise Unavailable("the agent is terminating, and begins no chart")
        change = await self._plan(situation)
        if isinstance(change, Outcome):
            return change
        try:
            await self._begin(situation, change, attempt)
        except Refused as error:
            return Outcome("Failed", _refusal(situation, error))
        return Outcome("InProgress", _step(situation))

    async def sweep(self, awaited: bool) -> str:
        """Let go of our HelmCharts that have no more to do, and say which is still at work.

        With `awaited`, a verdict that the masters may yet ask for is left to them.
        """
        left = ""
        for chart in await self._read.charts():
            if not is_made_by_us(chart) or not (baseline := baseline_of(chart)) or _is_uninstalling(chart):
                continue
            asked = awaited and self._clock.now() - self._asked_at < _FORGOTTEN_S
            if (asked and not baseline.done) or await self._is_at_work(chart, baseline):
                left = f"Helm is at work for HelmChart {chart.full_name}"
            else:
                await _let_go(self._kube, chart)
        return left

    async def _is_at_work(self, chart: HelmChart, baseline: Baseline) -> bool:
        target = ChartTarget(chart=chart.name, version=baseline.version, namespace=release_namespace(chart))
        if isinstance(situation := await self._look(target), Outcome):
            return False
        job = await self._read.job(chart)
        if job and job.finished and is_new(job, baseline):
            return False
        if situation.chart:
            return (await self._judge(situation, chart, baseline)).state == "InProgress"
        # The controller may have begun another run, whose end would leave the release pending.
        return situation.release.status.startswith("pending") and bool(job and await self._read.pods(job))

    async def _arrived(self, situation: Situation, attempt: str) -> Outcome:
        """Judge a release that is as the manifest states it already.

        That also happens after a lost answer, and on a retry of an upgrade whose workloads had failed.
        """
        if situation.spent:
            await _let_go(self._kube, situation.spent)
        if not (lacks := await self._lacks(situation)):
            return succeeded(situation.target.version)
        # A new agent begins this wait again, and the masters' own limit bounds that.
        if self._awaited[0] != (wait := (situation.target.chart, attempt)):
            self._awaited = wait, self._clock.date()
        if self._clock.date() - self._awaited[1] < timedelta(minutes=WORKLOAD_MINUTES):
            return Outcome("InProgress", lacks)
        return Outcome("Failed", f"after {WORKLOAD_MINUTES} min, {lacks}")

    async def _lacks(self, situation: Situation) -> str:
        """Return what the workloads still lack, for a chart that has its version.

        An earlier attempt may have failed for these very workloads.
        """
        if _begun(situation):
            return ""
        return "; ".join(unready(await self._read.workloads(), situation.release)[:3])

    async def _look(self, target: ChartTarget) -> Situation | Outcome:
        namesakes = [each for each in await self._read.charts() if each.name == target.chart]
        revisions = await self._read.revisions(target.chart)
        try:
            release = await self._read.release(revisions, target.chart, target.namespace)
            chart = owner(namesakes, release.namespace if release else target.namespace)
        except Refused as error:
            return Outcome("Failed", str(error))
        config = await self._read.config(home_of(chart), target.chart)
        baseline = baseline_of(chart)
        if not release:
            if chart and baseline and not baseline.done:
                problem = f"the release of HelmChart {chart.full_name} was uninstalled during its upgrade"
                remedy = "install it again, or delete the HelmChart"
                return _warned(Outcome("Failed", f"{problem}; {remedy}"), config)
            return Outcome("Skipped", "it is not installed")
        situation = Situation(target, release, chart, config, namesakes)
        if chart and baseline:
            over = baseline.done or UNMANAGED in chart.metadata.annotations
            return _without_ours(situation) if over or baseline.version != target.version else situation
        return situation

    async def _plan(self, situation: Situation) -> Change | Outcome:
        chart, installed = situation.chart, await find_controllers(self._kube)
        problem = obstacle(situation, installed)
        if not problem and chart and not installed.helm_controller:
            problem = executors_objection(chart, await self._read.written_spec(chart))
        if problem:
            return Outcome("Failed", problem)
        secrets = await self._read.secrets(home_of(chart), secrets_needed(situation))
        try:
            return plan_change(situation, secrets)
        except Refused as error:
            return Outcome("Failed", str(error))

    async def _begin(self, situation: Situation, change: Change, attempt: str) -> None:
        chart, name = situation.chart, situation.target.chart
        if situation.spent:
            await _let_go(self._kube, situation.spent)
        # The Job of a HelmChart that has been let go outlasts it for a moment.
        job = await (self._read.job(chart) if chart else self._kube.get(HELM_JOB, first_job(name)))
        baseline = Baseline(
            version=situation.target.version,
            attempt=attempt,
            began=self._clock.date(),
            revision=situation.release.revision,
            job=job.metadata.uid if job else "",
            rerun=not change.spec,
        )
        if change.secret:
            await self._kube.apply(SECRET, change.secret)
        if chart:
            await self._kube.patch(HELM_CHART, chart.full_name, chart_patch(chart, change, baseline))
        else:
            await self._kube.create(HELM_CHART, new_chart(name, change, baseline))

    async def _go_on(self, chart: HelmChart, baseline: Baseline, attempt: str, outcome: Outcome) -> None:
        # Left in place, our HelmChart would have Helm run again over whatever people do to the release.
        if outcome.state != "InProgress" and is_made_by_us(chart) and not _is_uninstalling(chart):
            await _let_go(self._kube, chart)
            return
        if outcome.state == "Failed":
            return
        done = outcome.state == "Succeeded"
        # An attempt that joins an upgrade under way must not count as a retry when that fails.
        if (noted := replace(baseline, attempt=attempt, done=done)) != baseline:
            await self._kube.patch(HELM_CHART, chart.full_name, chart_patch(chart, Change({}), noted))
        if baseline.rerun and (job := await self._read.job(chart)) and job.metadata.uid == baseline.job:
            await self._kube.delete(HELM_JOB, job)

    async def _judge(self, situation: Situation, chart: HelmChart, baseline: Baseline) -> Outcome:
        release, job = situation.release, await self._read.job(chart)
        job = job if job and is_new(job, baseline) else None
        pods = await self._read.pods(job) if job else ()
        lacks = unready(await self._read.workloads(), release) if job and job.complete else []
        progress = Progress(
            asked=chart.spec.version,
            release=release,
            job=job,
            pods=pods,
            unready=lacks,
            complaint=complaint(chart),
            stop_command="" if is_made_by_us(chart) else stop_command(chart),
            difference=difference(release, situation.target),
        )
        outcome = _warned(judge(baseline, progress, self._clock.date()), situation.config)
        failed = outcome.state == "Failed"
        if not (failed or any(map(has_failed_once, pods))):
            return outcome
        values = [release.values, situation.target.values, *await self._read.stated(chart, situation.config)]
        if job and (log := await self._read.log(pods, values)):
            self._last_log = job.metadata.uid, log
        if not failed:
            return outcome
        log = self._last_log[1] if job and self._last_log[0] == job.metadata.uid else ""
        # Once the container has restarted, its log says only that the release has failed, and not why.
        error = helms_error(release, values)
        return replace(outcome, log=log if error in log else f"{error}\n{log}".strip())


async def _let_go(everywhere: Kube, chart: HelmChart) -> None:
    """Remove a HelmChart that we have made and our Secrets, and keep the Helm release.

    The HelmChart goes last, so that interrupted work is found.
    """
    # This is one write, so that the controller neither adds its finalizer again nor uninstalls.
    metadata = {
        "annotations": {UNMANAGED: "true"},
        "finalizers": [each for each in chart.metadata.finalizers if each != _UNINSTALLER],
    }
    await everywhere.patch(HELM_CHART, chart.full_name, if_unchanged(chart, {"metadata": metadata}))
    for name in our_secrets(chart.name):
        if secret := await everywhere.get(SECRET, full_name(HOME, name)):
            await everywhere.delete(SECRET, secret)
    await everywhere.delete(HELM_CHART, chart)


def _refusal(situation: Situation, error: Refused) -> str:
    # Before these words, the API server quotes the whole of a patched object.
    _, strict, cause = str(error).rpartition("strict decoding error: ")
    if strict and "spec.valuesSecrets" in cause:
        cause += "; that takes Helm Controller v0.16.7 or later, with its CRD"
    elif not strict:
        cause = without_values(cause, [situation.release.values, situation.target.values])
    return f"the cluster refused the HelmChart or its values: {cause}"


def _warned(outcome: Outcome, config: HelmChartConfig | None) -> Outcome:
    """Add a warning if a HelmChartConfig that cancels `abort` has come since the upgrade began.

    To fail the upgrade for that would not stop the Job.
    """
    if outcome.state == "Succeeded" or not (danger := cancelled_abort(config)):
        return outcome
    return replace(outcome, message=f"{danger}. Meanwhile, {outcome.message}")


def _begun(situation: Situation) -> Baseline | None:
    baseline = baseline_of(situation.chart)
    return baseline if baseline and baseline.version == situation.target.version else None


def _is_uninstalling(chart: HelmChart) -> bool:
    """Return whether a person has deleted the HelmChart, and so has asked to uninstall its release."""
    return chart.deleting and UNMANAGED not in chart.metadata.annotations


def _without_ours(situation: Situation) -> Situation:
    """Return the situation with our own HelmChart marked as spent.

    The next upgrade begins from the release as it is, and from nothing that our last HelmChart holds.
    """
    if not (chart := situation.chart) or not is_made_by_us(chart) or _is_uninstalling(chart):
        return situation
    others = [each for each in situation.namesakes if each is not chart]
    return dataclasses.replace(situation, chart=None, namesakes=others, spent=chart)


def _step(situation: Situation) -> str:
    release, target = situation.release, situation.target
    if release.deployed_at(target.version) and (lacking := unmet(target.values, release.values)):
        return f"new values for {named_keys(lacking)}"
    return f"from {release.version} to {target.version}"
