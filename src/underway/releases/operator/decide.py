"""This module decides the next step of a run."""

from msgspec.structs import replace

from underway.api import ChartTarget, Wait
from underway.clusters.link.upgrades import Outcome, UpgradeChart
from underway.releases.operator.checks import values_objections
from underway.releases.operator.gates import (
    aborted,
    agent_away,
    cannot_upgrade,
    gate,
    halt,
    until_gone,
    until_ready,
)
from underway.releases.operator.nodes import next_for_nodes
from underway.releases.operator.situation import Ask, Note, Situation, Step, failing, retry_request
from underway.releases.operator.spares import reserve, until_spares_gone
from underway.releases.operator.stages import DONE, ChartStage, NodeStage, for_retry, present_stage
from underway.releases.operator.work import chart_for

_CHART_S = 2100
"""This is longer than the agent's own limits, whose failures say more."""


def decide(situation: Situation) -> Step:
    run = situation.run
    if (request := retry_request(situation.release)) != run.retried:
        if run.failure:
            return Note(for_retry(run, request), "Retried", "trying again, as a person has asked")
        return Note(replace(run, retried=request))
    if (stage := present_stage(run)) is None:
        applied = Note(
            replace(run, outcome="Applied"), "Applied", f"{run.version} has been applied everywhere"
        )
        first = aborted(situation) or until_ready(situation) or reserve(situation)
        return first or until_spares_gone(situation) or applied
    cluster = stage.cluster.name
    if cluster not in situation.clusters:
        return Note(stage.noting(run, "Skipped"))
    if isinstance(stage, ChartStage):
        return _next_for_chart(situation, stage)
    if situation.nodes is None:
        refused = cannot_upgrade(f"{cluster}: {situation.refusal}")
        return _untouched(situation, stage) or (refused if situation.refusal else agent_away(cluster))
    return next_for_nodes(situation, stage, situation.nodes)


def _untouched(situation: Situation, stage: NodeStage) -> Step | None:
    """End or halt a stage that has not begun. Stopping such a stage needs no agent."""
    return (aborted(situation) or halt(situation)) if stage.state == "Pending" else None


def _next_for_chart(situation: Situation, stage: ChartStage) -> Step:
    run, cluster = situation.run, stage.cluster.name
    charts = situation.target.charts if situation.target else ()
    chart = next((each for each in charts if each.chart == stage.chart), None)
    if stage.state == "InProgress" and chart:
        return _follow(situation, stage, chart) if cluster in situation.connected else agent_away(cluster)
    message = f"upgrading the chart {stage.chart} in {cluster}"
    begun = Note(stage.noting(run, "InProgress"), "ChartBegun", message)
    stop = aborted(situation) or halt(situation) or until_gone(situation, cluster) or gate(situation)
    # A sub-domain may have been added since the first checks.
    objection = next(values_objections(chart, cluster, situation.tenants), None) if chart else None
    return stop or (cannot_upgrade(objection) if objection else reserve(situation) or begun)


def _follow(situation: Situation, stage: ChartStage, chart: ChartTarget) -> Ask:
    run, cluster = situation.run, stage.cluster.name

    def judge(outcome: Outcome) -> Note | Wait:
        noted = stage.noting(run, outcome.state, outcome.message)
        if outcome.state in DONE:
            return Note(noted, "ChartDone", f"{chart.chart} in {cluster}: {outcome.message}")
        if outcome.state == "Failed":
            return failing(noted, cluster, chart.chart, outcome.message, outcome.log)
        message = f"upgrading the chart {chart.chart} in {cluster}: {outcome.message}"
        wait = Wait("UpgradingChart", message, f"helm history {chart.chart}", _CHART_S)
        if not situation.overdue(wait):
            return wait
        late = f"it was not done within {_CHART_S // 60} minutes: {outcome.message}"
        return failing(stage.noting(run, "Failed", late), cluster, chart.chart, late)

    return Ask(cluster, UpgradeChart(chart_for(cluster, chart), run.attempt), judge=judge)
