"""A router that is drained or replaced closes a session only when that is idle."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import valkey

from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab


def routers(site):
    return {
        pod["metadata"]["name"]: pod for pod in site.routers() if "deletionTimestamp" not in pod["metadata"]
    }


def door(site, pod, service="s1"):
    """Where that router takes the Service's clients."""
    port = site.get("service", service)["spec"]["ports"][0]["targetPort"]
    return {"host": pod["status"]["podIP"], "port": port, "password": site.target().password}


def is_closed(connection):
    try:
        return connection.can_read()
    except valkey.ConnectionError:
        return True


@pytest.mark.only_on("valkey")
@pytest.mark.parametrize("durability", ["available", pytest.param("async", marks=pytest.mark.soak)])
def test_it_waits_for_a_blocked_command_and_a_transaction_and_closes_the_idle(site, durability):
    site.deploy(subdomain(image=NEW, **({"durability": durability} if durability == "async" else {})))
    name, pod = routers(site).popitem()
    idle, blocked, queueing = (valkey.Connection(**door(site, pod), socket_timeout=60) for _ in range(3))
    for connection, command in (idle, ["PING"]), (queueing, ["MULTI"]):
        connection.send_command(*command)
        connection.read_response()
    blocked.send_command("BLPOP", "jobs", 0)
    site.kubectl("delete", "pod", name, "--wait=false")
    until(lambda: is_closed(idle), "the idle session to be closed")
    site.client().rpush("jobs", "last")
    assert blocked.read_response() == [b"jobs", b"last"]
    until(lambda: is_closed(blocked), "the answered session to be closed")
    queueing.send_command("EXEC")
    assert queueing.read_response() == []
    until(lambda: name not in site.names("pods"), "the router to end long before its time", 60)
    site.kubectl("rollout", "status", "deployment/underway-router")


@pytest.mark.soak
@pytest.mark.only_on("postgres")
def test_a_query_of_a_minute_survives_the_drain_of_its_router_s_node(site):
    site.deploy(subdomain(image=NEW, pool={"enabled": True}))
    active = site.node_of(f"{site.pair()[0]}-0")
    name, pod = next((name, pod) for name, pod in routers(site).items() if pod["spec"]["nodeName"] != active)
    node = pod["spec"]["nodeName"]
    with contextlib.ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor())

        def sessions():
            doors = (door(site, pod, service) for service in ("s1", "s1-pool"))
            return [
                stack.enter_context(psycopg.connect(**each, user="app", autocommit=True)) for each in doors
            ]

        idle, working = sessions(), sessions()
        queries = [threads.submit(each.execute, "SELECT 'done' FROM pg_sleep(60)") for each in working]
        stack.callback(site.kubectl, "uncordon", node)
        with site.losing_nothing(pool=True):
            site.kubectl("drain", node, "--timeout=150s")
        assert all(each.done() for each in queries)
        assert [each.result().fetchone() for each in queries] == [("done",)] * 2
        with pytest.raises(psycopg.errors.AdminShutdown):
            idle[0].execute("SELECT")
        with pytest.raises(psycopg.OperationalError):
            idle[1].execute("SELECT")
    assert name not in site.names("pods")
    site.until_well()


@pytest.mark.soak
@pytest.mark.only_on("valkey")
def test_it_waits_no_longer_than_drain_seconds(site):
    site.deploy(subdomain(image=NEW), values={"router": {"drainSeconds": 8}})
    site.kubectl("rollout", "status", "deployment/underway-router")
    name, pod = routers(site).popitem()
    (blocked := valkey.Connection(**door(site, pod))).send_command("BLPOP", "never", 0)
    site.kubectl("delete", "pod", name, "--wait=false")
    assert "drainSeconds is over; closing 1 sessions" in site.kubectl("logs", "--follow", name).stdout
    assert is_closed(blocked)
    site.deploy(subdomain(image=NEW))
    site.kubectl("rollout", "status", "deployment/underway-router")
