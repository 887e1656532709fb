"""PostgreSQL's pool: other people's clients, with their default settings, notice no planned work."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from tests.support.credentials import entries
from tests.support.shop import Shop
from tests.support.site import NEW, OLD, subdomain
from tests.support.waiting import until
from underway.lab import program

pytestmark = pytest.mark.lab
DRIVER = "postgres"
POOL = {"enabled": True}
CLIENTS = Path(__file__).with_name("stock_clients")


def environment_of(site):
    login = site.target(pool=True)
    given = {"host": login.host, "user": login.username, "password": login.password, "database": "app"}
    return os.environ | {f"PG{key.upper()}": value for key, value in given.items()}


def session(site, **how):
    login = site.target(pool=True)
    details = {"hostaddr": login.host, "user": login.username, "password": login.password, "dbname": "app"}
    return psycopg.connect(**details, host=f"s1-pool.{site.namespace}.svc", autocommit=True, **how)


@contextlib.contextmanager
def pgbench(site, *modes):
    """Run its own transaction in each mode all through the block. It ends a client at its first error."""
    command, environment = program("postgres").with_name("pgbench"), environment_of(site)
    subprocess.run([command, "-i", "-q"], env=environment, check=True, capture_output=True)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "env": environment}
    with contextlib.ExitStack() as stack:
        runs = []
        for mode in modes:
            argv = command, "-n", "-c4", "-R40", "-T3600", "-M", mode
            runs.append(stack.enter_context(subprocess.Popen(argv, **pipes)))
            stack.callback(runs[-1].kill)
        until(lambda: site.client().column("SELECT count(*) FROM pgbench_history") != [0], "pgbench")
        yield
        for run in runs:
            # This is how its own timer ends a run.
            run.send_signal(signal.SIGALRM)
        reports = [run.communicate(timeout=60)[0] for run in runs]
    print(*reports)
    assert [run.returncode for run in runs] == [0] * len(runs)
    done = sum(int(each.split("actually processed: ")[1].split()[0]) for each in reports)
    assert site.client().column("SELECT count(*) FROM pgbench_history") == [done]


def test_a_pool_restarts_nothing_and_a_switchover_closes_none_of_its_sessions(site, tmp_path):
    site.deploy(subdomain(image=NEW))
    assert "has no pool" in site.underway("connect", "s1", "--pool", check=False).stderr
    pods = site.pod_uids()
    site.deploy(subdomain(image=NEW, pool=POOL))
    details = site.ask("connect", "s1", "--pool")
    assert details["dns"] == f"s1-pool.{site.namespace}.svc"
    (authority := tmp_path / "ca.crt").write_text(details["authority"])
    with session(site, sslmode="verify-full", sslrootcert=authority) as idle, pgbench(site, "prepared"):
        result = site.ask("drill", "s1", "--pool")
        assert [result[each] for each in ("lost", "refused", "errors", "closed")] == [0] * 4
        assert idle.execute("SHOW cluster_name").fetchone() == (site.pair()[0],)
    assert site.pod_uids() == pods


@pytest.mark.soak
def test_a_long_transaction_is_waited_for_and_at_last_ended_alone(site):
    site.deploy(subdomain(image=NEW, pool=POOL))
    for commits in True, False:
        with session(site) as slow, site.losing_nothing(pool=True) as drill, ThreadPoolExecutor() as threads:
            active, _ = site.pair()
            slow.execute("BEGIN; CREATE TEMPORARY TABLE draft (line int) ON COMMIT DROP")
            switching = threads.submit(site.switch_over)
            site.until_waiting("LongTransaction")
            assert site.condition("subdomain", "s1", "Available")["status"] == "True"
            if commits:
                slow.execute("COMMIT")
            assert switching.result().active.engine != active
            with contextlib.nullcontext() if commits else pytest.raises(psycopg.OperationalError):
                slow.execute("SELECT")
            assert drill.progress().closed == 0


@pytest.mark.soak
def test_it_serves_a_binding_through_a_rotation_and_goes_when_it_is_turned_off(site):
    shop = Shop(site)
    declared = {"users": [{"name": "analyst", "access": "read"}], "bindableFrom": [shop.namespace]}
    site.deploy(subdomain(image=NEW, pool=POOL | {"service": {"type": "NodePort"}}, **declared))
    assert site.get("service", "s1-pool")["spec"]["type"] == "NodePort"
    shop.bind(user="analyst", pool=True)
    shop.until_said("Bound")

    def bound_user():
        bound = entries(shop, "store-binding")
        assert bound["host"] == f"s1-pool.{site.namespace}.svc"
        with psycopg.connect(bound["uri"], hostaddr=site.target(pool=True).host) as connection:
            return connection.execute("SELECT session_user").fetchone()[0]

    assert bound_user() == "analyst"
    with site.losing_nothing(pool=True) as drill:
        site.underway("rotate", "s1")
        site.switch_over()
        assert drill.progress().closed == 0
    assert bound_user() == "analyst_alt"
    with session(site) as cancelled, ThreadPoolExecutor() as threads:
        sleeping = threads.submit(cancelled.execute, "SELECT pg_sleep(600)")
        asleep = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        until(lambda: site.direct(site.pair()[0], operator=True).query(asleep), "the query")
        cancelled.cancel_safe()
        assert isinstance(sleeping.exception(60), psycopg.errors.QueryCanceled)
    site.kubectl("delete", "service", "s1-pool")
    until(lambda: site.get("service", "s1-pool"), "the Service to be back")
    site.deploy(subdomain(image=NEW, **declared))
    assert site.get("service", "s1-pool") is None
    assert "has no pool" in shop.until_said("SecretFailed")
    site.kubectl("delete", "namespace", shop.namespace, "--wait=false")


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    """There is no way out of the lab's network, so they are fetched before that is entered."""
    folder = tmp_path_factory.mktemp("libraries")
    pip = sys.executable, "-m", "pip", "install", "--quiet", f"--target={folder}"
    subprocess.run([*pip, "--requirement", CLIENTS / "sessions.txt"], check=True)
    return folder


@pytest.mark.soak
def test_stock_clients_see_no_error_in_fifty_switchovers_and_an_upgrade(libraries, site):
    site.deploy(subdomain(image=OLD, pool=POOL))
    site.client().query("DROP TABLE IF EXISTS visits")
    environment = environment_of(site) | {"PYTHONPATH": str(libraries)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": environment}
    with (
        pgbench(site, "simple", "prepared"),
        subprocess.Popen([sys.executable, CLIENTS / "sessions.py"], **pipes) as writers,
    ):
        assert writers.stdout.readline() == "ready\n"
        for _ in range(50):
            site.switch_over()
        site.deploy(subdomain(image=NEW, pool=POOL))
        print(acknowledged := json.loads(writers.communicate(timeout=60)[0]))
    assert dict(site.client().query("SELECT library, count(*) FROM visits GROUP BY 1")) == acknowledged
