"""A DBA's work on PostgreSQL."""

import json
import subprocess

import psycopg
import pytest

from tests.router.certificates import Authority
from tests.support.plain_postgres import PlainPostgres
from tests.support.site import NEW, subdomain
from tests.support.users import live_through
from underway.lab import program

pytestmark = pytest.mark.lab
DRIVER = "postgres"


def encrypted(site, **how):
    """Log in as a stock libpq does, and return whether the hop to the engine has TLS."""
    login = site.target()
    details = {"hostaddr": login.host, "user": login.username, "password": login.password, "dbname": "app"}
    with psycopg.connect(**details, host=f"s1.{site.namespace}.svc", **how) as connection:
        return connection.execute("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()").fetchone()[0]


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    """Two databases, three roles and an extension, from a server that Underway does not run."""
    with PlainPostgres(tmp_path_factory.mktemp("elsewhere") / "data") as server:
        with server.admin("postgres") as admin:
            admin.execute("DROP DATABASE app")
            admin.execute("DROP ROLE app")
            for role in ("shop", "clerk", "auditor"):
                admin.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'typed'")
            for database in ("orders", "stock"):
                admin.execute(f"CREATE DATABASE {database} OWNER shop")
        with server.admin("orders") as admin:
            admin.execute("CREATE EXTENSION earthdistance CASCADE")
            admin.execute("SET ROLE shop; CREATE TABLE sites AS SELECT ll_to_earth(0, 0)")
            admin.execute("GRANT SELECT ON sites TO clerk")
        command = [program("pg_dumpall"), "-h", server.host, "-p", str(server.port), "-U", "postgres"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_dump_from_elsewhere_restores_with_no_error_and_pg_dumpall_works(dump, site):
    site.deploy(subdomain(image=NEW))
    restored = site.underway("shell", "s1", "--admin", "--", "-q", "-v", "ON_ERROR_STOP=1", stdin=dump)
    assert restored.stderr == ""
    with psycopg.connect(host=site.target().host, user="clerk", password="typed", dbname="orders") as clerk:
        assert clerk.execute("SELECT count(*) FROM sites").fetchone() == (1,)
    again = site.underway("shell", "s1", "--admin", "--program", "pg_dumpall").stdout
    assert all(each in again for each in ("CREATE ROLE auditor", "CREATE DATABASE stock", "public.sites"))


def test_libpq_logs_in_plain_and_with_our_certificate(site, tmp_path):
    site.deploy(subdomain(image=NEW))
    (authority := tmp_path / "ca.crt").write_text(site.ask("connect", "s1")["authority"])
    assert encrypted(site, sslmode="disable")
    assert encrypted(site, sslmode="verify-full", sslrootcert=authority, channel_binding="require")


@pytest.mark.soak
def test_libpq_logs_in_with_the_users_own_certificate(site, tmp_path):
    issued = Authority().issue("s1", f"s1.{site.namespace}.svc")
    files = {name: content.decode() for name, content in issued.items()}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "theirs"}, "stringData": files}
    site.kubectl("apply", "-f", "-", stdin=json.dumps(secret))
    (authority := tmp_path / "ca.crt").write_text(files["ca.crt"])
    site.apply(
        subdomain(image=NEW, clientTls=True), values={"router": {"tlsSecret": "theirs"}}, flags=["--wait"]
    )
    site.kubectl("rollout", "status", "deployment/underway-router")
    site.wait()
    assert encrypted(site, sslmode="verify-full", sslrootcert=authority)
    with pytest.raises(psycopg.OperationalError, match="requires TLS"):
        encrypted(site, sslmode="disable")
    assert site.underway("shell", "s1", "--admin", "--", "-Atc", "SELECT user").stdout == "operator\n"
    site.deploy(subdomain(image=NEW))
    site.kubectl("rollout", "status", "deployment/underway-router")


@pytest.mark.soak
def test_two_logins_alternate_in_a_rotation(site):
    live_through(site)
