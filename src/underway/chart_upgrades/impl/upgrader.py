"""Takes one chart to its version: writes the HelmChart, and follows what comes of it."""

from msgspec.structs import replace

from underway.api import ChartTarget
from underway.chart_upgrades.impl.baseline import Baseline, baseline_of
from underway.chart_upgrades.impl.change import Change, chart_patch, new_chart, plan_change, secrets_needed
from underway.chart_upgrades.impl.jobs import HELM_JOB, complaint, has_stumbled, stop_command
from underway.chart_upgrades.impl.reader import Reader, helms_error
from underway.chart_upgrades.impl.redaction import without_values
from underway.chart_upgrades.impl.situation import (
    Situation,
    cancelled_abort,
    executors_objection,
    home_of,
    key_of,
    obstacle,
    owner,
)
from underway.chart_upgrades.impl.verdict import Progress, is_new, judge, succeeded
from underway.chart_upgrades.impl.workloads import unready
from underway.controllers import HELM_CHART, HelmChart, HelmChartConfig, find_controllers
from underway.core import Clock, Refused
from underway.kube import SECRET, Kube
from underway.link import Outcome


class Upgrader:
    def __init__(self, everywhere: Kube, clock: Clock) -> None:
        self._kube = everywhere
        self._read = Reader(everywhere)
        self._clock = clock
        self._last_log = ("", "")
        """With its Job's UID. Kubernetes removes the pod of a Job that gives up, and the log with it."""

    async def check(self, target: ChartTarget) -> Outcome:
        situation = await self._look(target)
        if isinstance(situation, Outcome):
            return situation
        chart, baseline = situation.chart, _begun(situation)
        if chart and baseline and not baseline.done:
            if (await self._judge(situation, chart, baseline)).state != "Failed":
                return Outcome("Pending", f"the upgrade to {target.version} has begun")
        elif situation.release.deployed_at(target.version):
            return _left_alone(situation)
        change = await self._plan(situation)
        return change if isinstance(change, Outcome) else Outcome("Pending", _step(situation))

    async def upgrade(self, target: ChartTarget, attempt: str) -> Outcome:
        situation = await self._look(target)
        if isinstance(situation, Outcome):
            return situation
        chart, baseline = situation.chart, _begun(situation)
        if chart and baseline and not baseline.done:
            outcome = await self._judge(situation, chart, baseline)
            if outcome.state != "Failed":
                await self._go_on(chart, baseline, attempt, outcome.state == "Succeeded")
            if outcome.state != "Failed" or baseline.attempt == attempt:
                return outcome
        elif situation.release.deployed_at(target.version):
            return succeeded(baseline) if baseline else _left_alone(situation)
        change = await self._plan(situation)
        if isinstance(change, Outcome):
            return change
        try:
            await self._begin(situation, change, attempt)
        except Refused as error:
            return Outcome("Failed", _refusal(situation, error))
        return Outcome("InProgress", _step(situation))

    async def _look(self, target: ChartTarget) -> Situation | Outcome:
        namesakes = [each for each in await self._read.charts() if each.name == target.chart]
        revisions = await self._read.revisions(target.chart)
        try:
            release = await self._read.release(revisions, target.chart, target.namespace)
            chart = owner(namesakes, release.namespace if release else target.namespace)
        except Refused as error:
            return Outcome("Failed", str(error))
        config = await self._read.config(home_of(chart), target.chart)
        if not release:
            if chart and (baseline := baseline_of(chart)) and not baseline.done:
                problem = f"the release of HelmChart {key_of(chart)} was uninstalled during its upgrade"
                remedy = "install it again, or delete the HelmChart"
                return _warned(Outcome("Failed", f"{problem}; {remedy}"), config)
            return Outcome("Skipped", "it is not installed")
        return Situation(target, release, chart, config, namesakes)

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
        job = await self._read.job(chart) if chart else None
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
            await self._kube.patch(HELM_CHART, key_of(chart), chart_patch(chart, change, baseline))
        else:
            await self._kube.create(HELM_CHART, new_chart(name, change, baseline))

    async def _go_on(self, chart: HelmChart, baseline: Baseline, attempt: str, done: bool) -> None:
        # An attempt that joins an upgrade under way must not count as a retry when that fails.
        if (noted := replace(baseline, attempt=attempt, done=done)) != baseline:
            await self._kube.patch(HELM_CHART, key_of(chart), chart_patch(chart, Change({}), noted))
        if baseline.rerun and (job := await self._read.job(chart)) and job.metadata.uid == baseline.job:
            await self._kube.delete(HELM_JOB, job)

    async def _judge(self, situation: Situation, chart: HelmChart, baseline: Baseline) -> Outcome:
        release, job = situation.release, await self._read.job(chart)
        job = job if job and is_new(job, baseline) else None
        pods = await self._read.pods(job) if job else ()
        lacks = unready(await self._read.workloads(), release) if job and job.condition("Complete") else []
        progress = Progress(
            asked=chart.spec.version,
            release=release,
            job=job,
            pods=pods,
            unready=lacks,
            complaint=complaint(chart),
            stop_command=stop_command(chart),
        )
        outcome = _warned(judge(baseline, progress, self._clock.date()), situation.config)
        failed, values = outcome.state == "Failed", [release.values, situation.target.values]
        if job and (failed or any(map(has_stumbled, pods))) and (log := await self._read.log(pods, values)):
            self._last_log = job.metadata.uid, log
        if not failed:
            return outcome
        log = self._last_log[1] if job and self._last_log[0] == job.metadata.uid else ""
        # Once the container has restarted, its log says only that the release has failed, and not why.
        error = helms_error(release, values)
        return replace(outcome, log=log if error in log else f"{error}\n{log}".strip())


def _refusal(situation: Situation, error: Refused) -> str:
    # Before these words, the API server quotes the whole of a patched object.
    _, strict, cause = str(error).rpartition("strict decoding error: ")
    if strict and "spec.valuesSecrets" in cause:
        cause += "; that takes Helm Controller v0.16.7 or later, with its CRD"
    elif not strict:
        cause = without_values(cause, [situation.release.values, situation.target.values])
    return f"the cluster refused the HelmChart or its values: {cause}"


def _warned(outcome: Outcome, config: HelmChartConfig | None) -> Outcome:
    """Of a HelmChartConfig that has come since the upgrade began. To fail for it would not stop the Job."""
    if outcome.state == "Succeeded" or not (danger := cancelled_abort(config)):
        return outcome
    return replace(outcome, message=f"{danger}. Meanwhile, {outcome.message}")


def _begun(situation: Situation) -> Baseline | None:
    baseline = baseline_of(situation.chart)
    return baseline if baseline and baseline.version == situation.target.version else None


def _left_alone(situation: Situation) -> Outcome:
    return Outcome("Skipped", f"it is at {situation.release.version} already")


def _step(situation: Situation) -> str:
    return f"from {situation.release.version} to {situation.target.version}"
