"""PostgreSQL on images as they really are, and in a container that dies whole."""

import contextlib
import os
import signal
import time

import psycopg
import pytest

from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from tests.support.witness import Witness

pytestmark = pytest.mark.lab

DRIVER = "postgres"
NAME = "eighteen"


def of(image, **settings):
    return subdomain(
        NAME, image, databases=[{"name": "app", "extensions": ["pg_stat_statements"]}], **settings
    )


@pytest.mark.soak
def test_postgres_18_goes_from_alpine_to_debian_and_keeps_its_user(site):
    others = subdomain(image=NEW)
    site.deploy(others, of("postgres:18.6-alpine"))
    assert site.client(NAME).column("SELECT extname FROM pg_extension ORDER BY 1") == [
        "pg_stat_statements",
        "plpgsql",
    ]
    with site.losing_nothing(NAME):
        site.deploy(others, of("postgres:18.6"))
    assert site.shell(f"{NAME}-e1", "echo $(id -u) $(id -un) $(readlink /usr/bin/sh)") == "70 postgres dash\n"
    site.deploy(others)


@pytest.mark.soak
def test_another_user_stops_at_the_standby_and_a_reseed_takes_it_there(site):
    others, name = subdomain(image=NEW), "moved"
    site.deploy(others, subdomain(name, NEW, spare="never"))
    site.client(name).set("kept", "yes")
    active, standby = site.pair(name)
    site.apply(others, subdomain(name, NEW, spare="never", pod={"securityContext": {"runAsUser": 26}}))
    assert "belongs to user 999" in site.until_waiting("KeepsExiting", name)["message"]
    site.underway("reseed", standby)
    until(
        lambda: f"{active} has exited" in site.status(name).get("waiting", {}).get("message", ""),
        "the other's turn",
        180,
    )
    site.underway("reseed", active)
    site.until_well(name)
    assert (site.client(name).get("kept"), site.shell(active, "stat -c %u pgdata")) == ("yes", "26\n")
    site.deploy(others)


@pytest.mark.soak
def test_a_container_that_is_killed_whole_for_memory_loses_nothing_and_is_named(site):
    """cgroup v1 kills only the greedy process, so the test kills the rest, as v2 would."""
    others, name = subdomain(image=NEW), "greedy"
    site.deploy(
        others, of("postgres:18.6-alpine", resources={"limits": {"memory": "200Mi"}}) | {"name": name}
    )
    assert "pg_stat_statements" in site.client(name).column("SELECT extname FROM pg_extension")
    old, new = site.pair(name)
    (status,) = site.get("pod", f"{old}-0")["status"]["containerStatuses"]
    (node,) = (each for each in site.lab.layout[0].nodes if each.name == site.node_of(f"{old}-0"))
    with Witness(site, name) as witness:
        began = time.monotonic()
        until(lambda: witness.since(began, old, confirmed=True), "a confirmed write")
        with pytest.raises(psycopg.OperationalError):
            site.direct(old).query(
                "SELECT length(repeat('x', n)) FROM generate_series(900000000, 900000000) n"
            )
        for pid in node.cgroup.members()[status["containerID"].rpartition("/")[2]]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        until(lambda: witness.since(began, new, confirmed=True), "writes on the partner")
        site.until_well(name)
    assert site.get("pod", f"{old}-0")["status"]["containerStatuses"][0]["restartCount"] == 1
    assert "for running out of memory; raise resources.limits.memory" in site.underway("status").stdout
    assert not site.get("engine", old)["status"].get("losses")
    site.deploy(others)


@pytest.mark.soak
def test_a_new_pull_secret_reaches_the_engines_next_pods_and_restarts_none(site):
    site.deploy(subdomain(image=NEW))
    engines = site.pod_uids()
    site.deploy(subdomain(image=NEW), values={"imagePullSecrets": [{"name": "renewed"}]})

    def logins():
        return [
            each["spec"]["template"]["spec"].get("imagePullSecrets") for each in site.list("statefulsets")
        ]

    until(lambda: logins() == [[{"name": "renewed"}]] * 2, "the StatefulSets to have it")
    site.until_well()
    assert site.pod_uids() == engines
    site.deploy(subdomain(image=NEW))
