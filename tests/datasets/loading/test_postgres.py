"""What only the PostgreSQL loader must mind."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from tests.datasets.loading.engines import PRICES, price_file, prices
from tests.support.waiting import until
from underway.api.table import TableSettings
from underway.core import Refused, Unavailable
from underway.datasets.loading import load, read_loaded
from underway.drivers.postgres.loader.session import postgres_session

pytestmark = pytest.mark.programs


@pytest.fixture
def load_text(postgres, tmp_path):
    def run(version, text, settings=PRICES):
        (tmp_path / "prices.csv").write_text(text)
        return load(postgres.destination, "pricing", version, tmp_path / "prices.csv", settings)

    return run


def test_an_open_snapshot_neither_holds_a_load_up_nor_sees_it(postgres, tmp_path):
    load(postgres.destination, "pricing", "1", price_file(tmp_path, 1), PRICES)
    postgres.client.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert postgres.prices() == ("1", prices(1))
    load(postgres.destination, "pricing", "2", price_file(tmp_path, 2), PRICES)
    assert postgres.prices() == ("1", prices(1))
    postgres.client.execute("COMMIT")
    assert postgres.prices() == ("2", prices(2))


def test_views_grants_indexes_and_references_stay(postgres, load_text):
    load_text("1", "prefix,rate\n01,0.1\n02,0.2\n")
    postgres.client.execute("""
        CREATE VIEW dear AS SELECT rate FROM pricing WHERE rate > 0.15;
        GRANT SELECT ON pricing TO pg_monitor;
        CREATE INDEX by_rate ON pricing (rate);
        CREATE TABLE offers (prefix text REFERENCES pricing);
        INSERT INTO offers VALUES ('01')""")
    load_text("2", "prefix,rate\n01,0.10\n03,0.3\n")
    granted = "has_table_privilege('pg_monitor', 'pricing', 'SELECT')"
    query = f"SELECT rate, {granted}, to_regclass('by_rate') FROM dear"
    assert postgres.client.execute(query).fetchall() == [(Decimal("0.3"), True, "by_rate")]
    with pytest.raises(Refused, match="foreign key"):
        load_text("3", "prefix,rate\n03,0.4\n")
    assert postgres.prices() == ("2", {"01": "0.10", "03": "0.3"})


@pytest.mark.parametrize(
    ("change", "noticed"),
    [
        ("DELETE FROM pricing WHERE prefix = '01'", True),
        ("INSERT INTO pricing VALUES ('03', 0.3)", True),
        ("UPDATE pricing SET rate = 0.3 - rate", True),
        ("ALTER TABLE pricing DROP COLUMN rate", True),
        ("ALTER TABLE pricing ADD COLUMN remark text; UPDATE pricing SET remark = 'mine'", False),
        ("UPDATE pricing SET rate = rate WHERE prefix = '01'; CLUSTER pricing USING pricing_pkey", False),
    ],
)
def test_only_a_change_of_what_was_loaded_is_an_edit(postgres, load_text, change, noticed):
    text = "prefix,rate\n01,0.1\n02,0.2\n"
    loaded = load_text("1", text)
    postgres.client.execute(change)
    assert (asyncio.run(read_loaded(postgres.destination, ["pricing"])) == {}) == noticed
    load_text("1", text)
    assert asyncio.run(read_loaded(postgres.destination, ["pricing"])) == {"pricing": loaded}
    assert postgres.prices() == ("1", {"01": "0.1", "02": "0.2"})


def test_rows_that_take_too_long_to_compare_leave_the_mark_standing(postgres, tmp_path):
    loaded = load(postgres.destination, "pricing", "1", price_file(tmp_path, 1), PRICES)
    postgres.client.execute("""
        CREATE POLICY slow ON pricing USING (pg_sleep(0.1) IS NOT NULL);
        ALTER TABLE pricing ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY""")
    assert asyncio.run(read_loaded(postgres.destination, ["pricing"])) == {"pricing": loaded}


def test_a_new_column_waits_for_readers_without_queueing_them_and_a_rollback_empties_it(postgres, load_text):
    load_text("1", "prefix,rate\n01,0.1\n")
    log = postgres.server.folder / "server.log"
    with ThreadPoolExecutor() as pool, postgres.server.connect() as slow:
        with slow.transaction():
            slow.execute("SELECT FROM pricing")
            loading = pool.submit(load_text, "2", "prefix,zone,rate\n01,north,0.2\n")
            until(lambda: "lock timeout" in log.read_text(), "the loader to give way", every_s=0.01)
            assert postgres.prices() == ("1", {"01": "0.1"})
        loading.result()
    assert postgres.rows("pricing") == [{"prefix": "01", "rate": "0.2", "zone": "north"}]
    load_text("1", "prefix,rate\n01,0.1\n")
    assert postgres.rows("pricing") == [{"prefix": "01", "rate": "0.1", "zone": None}]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (TableSettings(key=("prefix",)), "rate is numeric in PostgreSQL, and would become text"),
        (
            TableSettings(columns=PRICES.columns),
            r"the key is \(prefix\) in PostgreSQL, and would become \(\)",
        ),
    ],
)
def test_a_type_or_the_key_changes_only_with_a_new_table(postgres, load_text, settings, cause):
    load_text("1", "prefix,rate\n01,0.1\n")
    with pytest.raises(Refused, match=cause):
        load_text("2", "prefix,rate\n01,0.2\n", settings)
    postgres.remove("pricing")
    load_text("2", "prefix,rate\n01,0.2\n", settings)
    assert postgres.prices() == ("2", {"01": "0.2"})


def test_a_column_that_only_a_refused_load_had_may_change_its_type(postgres, load_text):
    typed = TableSettings(columns={"rate": "decimal", "setup": "decimal"}, key=("prefix",))
    load_text("1", "prefix,rate\n01,0.1\n")
    postgres.client.execute("ALTER TABLE pricing ADD CHECK (rate >= 0)")
    with pytest.raises(Refused, match="check constraint"):
        load_text("2", "prefix,rate,setup\n01,-1,5\n")
    load_text("1b", "prefix,rate\n01,0.2\n")
    load_text("2", "prefix,rate,setup\n01,1,5\n", typed)
    assert postgres.client.execute("SELECT setup FROM pricing").fetchall() == [(Decimal(5),)]
    with pytest.raises(Refused, match="setup is numeric"):
        load_text("3", "prefix,rate,setup\n01,1,5\n")


def test_a_commit_that_waits_for_the_standby_cannot_land_on_a_rollback(postgres, tmp_path):
    def run(version, name="pricing"):
        return load(postgres.destination, name, str(version), price_file(tmp_path, version), PRICES)

    def waiting(event):
        return admin.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = %s", [event]).fetchall()

    def require_standby(name):
        admin.execute(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        admin.execute("SELECT pg_reload_conf()")

    def commits_wait():
        probe = pool.submit(postgres.client.execute, "INSERT INTO probe DEFAULT VALUES")
        until(lambda: probe.done() or waiting("SyncRep"), "the probe", every_s=0.01)
        return not probe.done()

    first, tax = run(1), run(1, "tax")
    postgres.client.execute("CREATE TABLE probe ()")
    with ThreadPoolExecutor() as pool, postgres.server.admin() as admin, postgres.server.connect() as holder:
        try:
            # The standby goes only once the rows are staged, so that the last commit is the one to wait.
            holder.execute("BEGIN; LOCK pricing IN SHARE MODE")
            second = pool.submit(run, 2)
            until(lambda: waiting("relation"), "the loader to publish", every_s=0.01)
            require_standby("gone")
            until(commits_wait, "commits to wait", every_s=0.01)
            holder.execute("ROLLBACK")
            until(lambda: len(waiting("SyncRep")) == 2, "the loader's commit", every_s=0.01)
            with pytest.raises(Unavailable, match="still being committed"):
                asyncio.run(read_loaded(postgres.destination, ["pricing"]))
            assert asyncio.run(read_loaded(postgres.destination, ["tax"])) == {"tax": tax}
            rollback = pool.submit(run, 1)
            until(lambda: rollback.done() or waiting("advisory"), "the rollback", every_s=0.01)
        finally:
            require_standby("")
        assert (second.result().version, rollback.result()) == ("2", first)
    assert postgres.prices() == ("1", prices(1))


def test_no_wait_is_endless(postgres):
    with (
        pytest.raises(Unavailable, match="no answer in time"),
        postgres_session(postgres.destination, 1) as session,
    ):
        session.run("SELECT pg_sleep(60)")
