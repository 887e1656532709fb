"""What is exported of a topology in trouble, and that the rules ask for nothing else."""

import asyncio
import dataclasses
import re
import time
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from msgspec.structs import replace
from prometheus_client import CollectorRegistry, Gauge

from tests.core.metrics.sources import DATE, clusters_source, release_source, topology_source
from tests.masters.topology.situations import DOWN, E1, E2, rollout
from tests.support.monitoring import Scrape, metrics_in, promtool, rules
from underway.agent.topology_agent.impl.metrics import agent_samples
from underway.api import Wait, names
from underway.core.metrics import Metric, Metrics
from underway.core.web import probes
from underway.masters.topology.rollout import next_step

STUCK = Wait("EngineDown", "it is down", "underway status", patience_s=0)
TROUBLE = {
    "observations": {E2: DOWN},
    "reports": {E1: {"cordoned": True, "node": "n1", "ailments": ("its volume is over 90 % full",)}},
    "record": {"partner": None},
}


async def scrape(*sources):
    metrics = Metrics()
    for source in sources:
        metrics.include(source)
    return Scrape((await metrics.scrape()).decode())


@pytest.fixture
async def troubled():
    return await scrape(
        topology_source(rollout(["new", "new"], **TROUBLE), STUCK),
        release_source(),
        clusters_source(),
        lambda: agent_samples(SimpleNamespace(connected=False), SimpleNamespace(engines=list)),
    )


def test_trouble_shows(troubled):
    assert troubled.value("subdomain_stalled", subdomain="s1", reason="EngineDown") == 1
    assert {troubled.value(f"subdomain_{each}") for each in ("ready", "protected", "standbys_in_sync")} == {0}
    assert time.time() - troubled.value("subdomain_unprotected_timestamp_seconds") >= 0
    assert (
        "s1-e1 blocks the drain of n1: s1-e2 is not in sync"
        in troubled.find("subdomain_drain_blocked")[0].labels["blocker"]
    )
    assert [troubled.value("engine_up", engine=each) for each in (E1, E2)] == [1, 0]
    assert [troubled.value("engine_lag", engine=each) for each in (E1, E2)] == [0, None]
    assert troubled.value("engine_ailments", engine=E1) == 1
    assert troubled.value("subdomain_last_change_seconds", kind="Failover", stage="fence") == 0.02
    assert troubled.value("dataset_loaded", dataset="tax") == 0
    assert troubled.value("launch_queue_engines", state="Unmatched") == 1
    assert troubled.value("release_steps", phase="kubernetes", state="Pending") == 2
    assert {each.labels["cluster_name"]: each.value for each in troubled.find("agent_connected")} == {
        "hub": 1,
        "silent": 0,
    }
    assert not troubled.undocumented()


@pytest.mark.parametrize(
    ("situation", "deleted"),
    [({"observations": {E1: None, E2: None}}, None), ({"record": {"stamped_epoch": 0}}, None), ({}, DATE)],
    ids=["a silent agent", "a new sub-domain", "one that is being removed"],
)
async def test_no_outage_is_claimed_for(situation, deleted):
    found = await scrape(topology_source(rollout(["new", "new"], **situation), deleted=deleted))
    assert found.find("subdomain_info")
    assert not found.find("subdomain_writable") + found.find("subdomain_standbys_in_sync")


async def test_a_release_that_has_ended_is_neither_stalled_nor_paused(troubled):
    assert troubled.value("release_stalled") == troubled.value("release_paused") == 1
    given_up = await scrape(release_source("Aborted", annotations={names.ABORT_ANNOTATION: "2"}))
    assert (given_up.value("release_stalled"), given_up.value("release_paused")) == (None, 0)
    assert (await scrape(release_source(condition="Applied"))).value("release_paused") == 0


@pytest.mark.parametrize(("paused", "reason"), [(True, "Paused"), (False, "AwaitingApproval")])
async def test_a_rollout_that_waits_for_a_person_says_so(paused, reason):
    halfway = rollout(["old", "new"], paused=paused)
    halfway = dataclasses.replace(halfway, spec=replace(halfway.spec, approve_switchover=True))
    found = await scrape(topology_source(halfway, next_step(halfway)))
    assert (found.value("subdomain_paused"), found.value("subdomain_waiting", reason=reason)) == (paused, 1)


def test_the_rules_use_only_metrics_and_labels_that_are_exported(troubled):
    labels = {each.name: {*each.labels, "namespace", "pod"} for each in troubled.samples}
    # Only a process with an API server or an HAProxy has these, so the lab looks for them.
    labels["underway_watch_age_seconds"] = labels["underway_router_serving"] = {"namespace", "pod"}
    recorded = {}
    for rule in rules():
        expression = rule["expr"]
        known = set().union(*(recorded[each] for each in re.findall(r"(\w+:\w+:\w+)\{", expression)))
        for name, selected_by in metrics_in(expression):
            assert selected_by <= labels[name], name
            known |= labels[name]
        groups = [set(each.split(", ")) for each in re.findall(r"(?:by|on) \(([\w, ]+)\)", expression)]
        assert set().union(*groups) <= known, expression
        kept = groups[0] if "by (" in expression else known
        assert set(re.findall(r"\$labels\.(\w+)", str(rule.get("annotations")))) <= kept, expression
        recorded[rule.get("record")] = kept


@pytest.mark.programs
def test_promtool_accepts_it(troubled):
    promtool("check", "metrics", stdin=troubled.text)


async def test_a_label_stays_text():
    text = 'a"} 1\nforged{b="\\ %s ü'
    (sample,) = (await scrape(lambda: [Metric("underway_x", "X", "a").at(1, text)])).samples
    assert sample.labels == {"a": text}


async def test_other_tasks_run_during_a_long_scrape_and_a_source_may_end_meanwhile():
    metrics, metric, others_ran = Metrics(), Metric("underway_x", "X", "n"), False

    def until_others_have_run():
        for number in range(1_000_000):
            if others_ran:
                return
            yield metric.at(1, str(number))
        raise AssertionError("the loop was held")

    with metrics.including(until_others_have_run):
        scraping = asyncio.create_task(metrics.scrape())
        await asyncio.sleep(0)
    others_ran = True
    assert b"underway_x" in await scraping
    assert await metrics.scrape() == b""


@pytest.mark.parametrize("kind", [Metrics, CollectorRegistry])
async def test_any_registry_is_served(kind):
    registry, app = kind(), web.Application()
    Gauge("underway_x", "X", registry=registry).set(3)
    app.add_routes(probes(registry))
    async with TestClient(TestServer(app)) as client, client.get("/metrics") as answer:
        assert Scrape(await answer.text()).value("x") == 3
