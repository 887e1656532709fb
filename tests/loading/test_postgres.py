"""What only the PostgreSQL loader must mind."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from tests.loading.engines import PRICES, price_file, prices
from tests.support.waiting import until
from underway.api.table import TableSettings
from underway.core import Refused, Unavailable
from underway.loading import load
from underway.loading.impl.postgres_session import postgres_session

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


def test_no_wait_is_endless(postgres):
    with (
        pytest.raises(Unavailable, match="no answer in time"),
        postgres_session(postgres.destination, 1) as session,
    ):
        session.run("SELECT pg_sleep(60)")
