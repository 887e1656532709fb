"""Switchovers, and the routers that they go through."""

import json
import os
import signal
import socket
import statistics
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.credentials import entries
from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from underway.core import Refused

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module", autouse=True)
def _deployed(shared_site):
    shared_site.deploy(subdomain(image=NEW))


def full_copies(site):
    return {engine: site.driver.full_copies(site, engine) for engine in site.engine_pods()}


@pytest.mark.soak
def test_twenty_in_a_row(site):
    epoch, copies = site.record()["epoch"], full_copies(site)
    with site.losing_nothing() as drill:
        for _ in range(20):
            site.switch_over()
        # Each of PostgreSQL's four clients reconnects once each time.
        assert drill.progress().reconnects <= 20 * 4 * (site.driver.NAME == "postgres")
    assert site.record()["epoch"] == epoch + 20
    assert full_copies(site) == copies


@pytest.mark.soak
def test_a_lagging_standby_is_waited_for(site):
    usual_ms, pauses_ms = [], []
    with site.losing_nothing() as drill:
        for _ in range(5):
            site.switch_over()
            usual_ms.append(drill.lap())
        for _ in range(20):
            standby = site.pair()[1]
            site.stall(standby, 0.6)
            assert site.switch_over().active.engine == standby
            pauses_ms.append(drill.lap())
    assert statistics.median(pauses_ms) > max(usual_ms), "the delay must have bitten"


@pytest.mark.soak
def test_a_stalled_standby_is_not_promoted(site):
    before = site.pair()
    with site.losing_nothing() as drill:
        resume = site.stall(before[1], 30)
        with pytest.raises(Refused, match=site.driver.STALL_REFUSAL):
            site.switch_over()
        written = drill.progress().acknowledged
        until(lambda: drill.progress().acknowledged > written + 100, "the old active to take writes again")
        resume()
        site.wait()
    assert site.pair() == before


@pytest.mark.parametrize("component", ["masters", "agent"])
def test_it_ends_well_if_the_leader_dies_with_the_active_fenced(site, component):
    pod = site.leader(component)
    site.until_well()
    old, target = site.pair()
    leader, active = site.process_of(pod), site.direct(old, operator=True)
    assert not active.is_fenced()
    with site.losing_nothing(), ThreadPoolExecutor() as pool:
        resume = site.stall(target, 30)
        switching = pool.submit(site.switch_over)
        until(active.is_fenced, "the fence")
        os.kill(leader, signal.SIGKILL)
        assert site.record()["active"]["engine"] == old
        resume()
        site.kubectl("delete", "pod", pod, "--wait=false")
        assert switching.result().active.engine == target
    # Its container may have started again, and would take the Lease with it in the middle of a later test.
    until(lambda: pod not in site.names("pods"), "the pod of the dead leader to go")


@pytest.mark.parametrize("leader_dies", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_clients_are_back_before_the_record_can_be_written(site, leader_dies):
    site.until_well()
    (old, target), epoch, pod = site.pair(), site.record()["epoch"], site.leader("masters")
    leader, active = site.process_of(pod), site.direct(old, operator=True)
    with site.losing_nothing() as drill, ThreadPoolExecutor() as pool:
        resume = site.stall(target, 30)
        switching = pool.submit(site.switch_over)
        until(active.is_fenced, "the fence")
        with site.faulty("cut", "c1-api"):
            written = drill.progress().acknowledged
            resume()
            until(lambda: drill.progress().acknowledged > written + 100, "writes through the new active")
            assert site.record()["active"]["engine"] == old
            if leader_dies:
                os.kill(leader, signal.SIGKILL)
        assert switching.result().active.engine == target
    site.until_well()
    assert site.record()["epoch"] == epoch + 1


def test_a_client_that_bypasses_the_router_is_closed_too(site):
    client = site.direct(site.pair()[0])
    client.set("k", "v")
    before = client.session()
    site.switch_over()
    with pytest.raises(site.driver.ERRORS):
        client.set("k", "v")
    assert before not in site.direct(site.pair()[1], operator=True).sessions()


@pytest.mark.soak
def test_routers_are_replaced_without_a_refusal_while_the_operators_are_away(site):
    site.switch_over()
    address = site.get("engine", site.pair()[0])["status"]["address"]
    until(
        lambda: address in site.get("configmap", "underway-routes")["data"]["routes.json"], "the saved route"
    )
    operators = ["deployment/underway-masters", "deployment/underway-agent"]
    with site.losing_nothing():
        site.kubectl("scale", *operators, "--replicas=0")
        old = [pod["metadata"]["name"] for pod in site.list("pods", "underway.dev/component=router")]
        site.kubectl("rollout", "restart", "deployment/underway-router")
        site.until_routers_are_replaced()
        assert not set(old) & set(site.names("pods"))
        report = site.ask("status")
        assert report["control_plane_problem"]
        assert {(each["age_s"], each["lag"]) for each in report["subdomains"][0]["engines"]} == {(None, None)}
        site.kubectl("scale", *operators, "--replicas=2")
        until(lambda: not site.ask("status")["control_plane_problem"], "the masters")
        site.wait()


def test_a_leaving_router_can_be_told_to_hold_for_as_long_as_it_has_clients(site):
    """Clients that nobody holds get errors from a fenced active."""
    pod = site.list("pods", "underway.dev/component=router")[0]
    name, process = pod["metadata"]["name"], site.process_of(pod["metadata"]["name"])
    proxies = [
        Path("/proc", each) for each in Path(f"/proc/{process}/task/{process}/children").read_text().split()
    ]
    assert proxies

    def is_deaf():
        with socket.socket() as probe:
            probe.settimeout(5)
            return probe.connect_ex((pod["status"]["podIP"], 8080)) != 0

    site.kubectl("delete", "pod", name, "--wait=false")
    until(is_deaf, "it to take no more calls", every_s=0.005)
    assert not any(each.exists() for each in proxies)
    site.kubectl("rollout", "status", "deployment/underway-router")


def test_every_replica_answers_and_only_with_the_token(site):
    token = site.kubectl(
        "get", "secret/underway-tokens", "-o", "go-template={{base64decode .data.api}}"
    ).stdout
    leader = site.leader("masters")
    for pod in site.list("pods", "underway.dev/component=masters"):
        url = f"http://{pod['status']['podIP']}:8080/v1/live"
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.urlopen(url)
        with urllib.request.urlopen(
            urllib.request.Request(url, headers={"X-Underway-Token": token})
        ) as answer:
            assert answer.headers["X-Underway-Leader"].startswith(leader)
            assert set(json.load(answer)) == set(site.pair())
    with urllib.request.urlopen(
        f"http://{site.get('pod', leader)['status']['podIP']}:8080/metrics"
    ) as answer:
        assert b'underway_watch_age_seconds{kind="topologies"}' in answer.read()


def test_status_can_be_watched(site):
    command = sys.executable, "-m", "underway.cli", "status", "--watch", "-o", "json", "-n", site.namespace
    with site.start(*command) as watching:
        try:
            assert watching.stdout.readline()
            epoch = site.switch_over().epoch
            assert any(f'"epoch": {epoch},' in line for line in watching.stdout)
        finally:
            watching.kill()


def test_drill_switches_over_by_default_and_cleans_up(site):
    epoch = site.record()["epoch"]
    result = site.ask("drill", "s1")
    assert result["acknowledged"] > 0
    assert (result["lost"], result["refused"]) == (0, 0)
    assert result["longest_pause_ms"] > 0
    assert site.record()["epoch"] == epoch + 1
    assert site.client().drill_remains() == []


def test_drill_sees_lost_writes(site, tmp_path):
    eraser = tmp_path / "eraser.py"
    eraser.write_text(site.driver.drill_eraser(site.target()))
    outcome = site.underway("drill", "s1", "-o", "json", "--", sys.executable, eraser, check=False)
    assert outcome.returncode == 1
    assert json.loads(outcome.stdout)["lost"] > 0


@pytest.mark.parametrize(
    ("argv", "says"),
    [
        (["switchover", "s11"], "there is no sub-domain 's11'; there is: s1"),
        (["switchover", "s1", "--to", "s1-e9"], "has no engine 's1-e9'"),
        (["status", "--context", "elsewhere"], "there is no context 'elsewhere'"),
        (["connect"], "SUBDOMAIN"),
    ],
)
def test_a_mistake_gets_one_line(site, argv, says):
    outcome = site.underway(*argv, check=False)
    assert outcome.returncode != 0
    assert says in outcome.stderr
    assert len(outcome.stderr.splitlines()) == 1


def test_no_password_reaches_logs_resources_or_arguments(site):
    passwords = [value for key, value in entries(site).items() if key.endswith("password")]
    assert len(passwords) == 3
    logs = site.kubectl("logs", "-l", "underway.dev/component", "--prefix", "--tail=-1", "--ignore-errors")
    resources = site.kubectl("get", "underway,pods,statefulsets,configmaps,events", "-o", "yaml")
    arguments = site.shell(site.pair()[0], "cat /proc/[0-9]*/cmdline", check=False)
    assert site.driver.SERVER in arguments
    assert all(f"[pod/{engine}-0/" in logs.stdout for engine in site.pair())
    lines = f"{logs.stdout}\n{resources.stdout}\n{arguments}".splitlines()
    assert [line for line in lines if any(password in line for password in passwords)] == []
