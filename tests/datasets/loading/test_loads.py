"""What both built-in loaders promise."""

import asyncio
import contextlib
import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.datasets.loading.engines import PRICES, price_file, prices
from tests.datasets.loading.proxy import Proxy
from tests.support.waiting import until
from underway.api.table import TableSettings
from underway.core import Refused, Unavailable
from underway.datasets.loading import Destination, Loaded, load, mark_loaded, read_loaded
from underway.drivers.capabilities.ledger import REMEMBERED_VERSIONS, Ledger

programs = pytest.mark.programs
SEVERAL_BATCHES = 6000


@pytest.fixture
def load_prices(engine, tmp_path):
    def run(version, count=50, through=engine):
        file = price_file(tmp_path, version, count)
        return load(through.destination, "pricing", str(version), file, PRICES)

    return run


def marks(engine):
    return asyncio.run(read_loaded(engine.destination, ["pricing", "tax"]))


@programs
def test_versions_are_loaded_read_back_and_rolled_back(engine, load_prices):
    assert marks(engine) == {}
    first = load_prices(1)
    assert (first.version, first.rows) == ("1", 50)
    assert (marks(engine), engine.prices()) == ({"pricing": first}, ("1", prices(1)))
    second = load_prices(2, count=20)
    assert (marks(engine), engine.prices()) == ({"pricing": second}, ("2", prices(2, 20)))
    assert load_prices(1) == first
    assert (marks(engine), engine.prices()) == ({"pricing": first}, ("1", prices(1)))


@programs
def test_the_same_prices_in_another_form_change_nothing(engine, load_prices, tmp_path):
    first, before = load_prices(1), engine.writes()
    rows = [{"Rate": float(rate), "Prefix": key} for key, rate in reversed(prices(1).items())]
    (tmp_path / "same.json").write_text(json.dumps(rows))
    assert load(engine.destination, "pricing", "1", tmp_path / "same.json", PRICES) == first
    assert engine.writes() == before


@programs
@pytest.mark.parametrize(
    ("version", "last_line", "cause"),
    [
        ("3", "0099999,abc", r"line 6002, column 2 \(rate\): 'abc' is not a number"),
        ("3", "003,1.00", "line 6002, column 1 .* duplicate key '003', also on line 2"),
        ("2", "", "version 2 of pricing was loaded before with other content"),
        ("1", "", "version 1 of pricing was loaded before with other content"),
    ],
)
def test_a_refused_load_leaves_everything_as_it_was(engine, load_prices, tmp_path, version, last_line, cause):
    load_prices(1)
    load_prices(2)
    file = price_file(tmp_path, 3, SEVERAL_BATCHES)
    file.write_text(f"{file.read_text()}{last_line}\n")
    with pytest.raises(Refused, match=cause):
        load(engine.destination, "pricing", version, file, PRICES)
    assert engine.prices() == ("2", prices(2))
    until(lambda: engine.things() == engine.at_rest, "the staged rows to go", every_s=0.01)


@programs
def test_what_is_no_dataset_is_never_overwritten(engine, load_prices):
    load_prices(1)
    engine.remove("pricing")
    assert marks(engine) == {}
    engine.occupy("pricing")
    with pytest.raises(Refused, match="pricing exists and is not a dataset"):
        load_prices(1)
    assert (engine.rows("pricing"), marks(engine)) == ([{"a": "b"}], {})
    engine.remove("pricing")
    load_prices(1)
    assert engine.prices() == ("1", prices(1))


@programs
def test_nor_is_what_takes_the_name_during_a_load(engine, load_prices):
    with (
        Proxy(engine.destination, 20_000, lambda: engine.occupy("pricing")) as proxy,
        pytest.raises(Refused, match="not a dataset"),
    ):
        load_prices(1, SEVERAL_BATCHES, proxy)
    assert engine.rows("pricing") == [{"a": "b"}]


@programs
def test_a_mark_without_its_rows_does_not_count(engine, load_prices):
    first = load_prices(1)
    engine.lose_rows("pricing")
    assert marks(engine) == {}
    with pytest.raises(Refused, match="other content"):
        load_prices(1, count=20)
    load_prices(1)
    assert (marks(engine), engine.prices()) == ({"pricing": first}, ("1", prices(1)))


@programs
@pytest.mark.parametrize("count", [50, SEVERAL_BATCHES])
def test_nor_does_a_mark_whose_rows_were_edited(engine, load_prices, count):
    first = load_prices(1, count)
    engine.set_rate("007", "99")
    assert marks(engine) == {}
    assert load_prices(1, count) == first
    assert (marks(engine), engine.prices()) == ({"pricing": first}, ("1", prices(1, count)))


@programs
def test_what_the_reader_decided_is_logged(valkey, tmp_path, caplog):
    (tmp_path / "p.csv").write_text("Prices\nprefix,rate\n01,1\n")
    with caplog.at_level("INFO", "loader"):
        load(valkey.destination, "pricing", "1", tmp_path / "p.csv", PRICES)
    assert "p.csv: skipped what is above the header on line 2" in caplog.messages


@programs
def test_the_mark_of_a_users_own_loader_counts_until_a_built_in_load(engine, load_prices):
    first, own = load_prices(1), Loaded("own'; --", "", 0)
    mark_loaded(engine.destination, "tax", own)
    mark_loaded(engine.destination, "pricing", own)
    assert marks(engine) == {"pricing": own, "tax": own}
    load_prices(1)
    assert marks(engine) == {"pricing": first, "tax": own}


@programs
@pytest.mark.parametrize("key", [(), ('a");_drop_%s',), ("n", 'a");_drop_%s')])
def test_names_and_values_stay_text(engine, tmp_path, key):
    texts = [
        "\\N",
        "\\.",
        "a\tb\nc",
        "'); DROP TABLE x; --",
        '"%s %(a)s {}',
        "*1\n$4\nPING",
        "\x01é€😀",
        "a:b\\",
    ]
    exact = "-12345678901234567890.000000000000000000010"
    settings = TableSettings(columns={"n": "integer", "select": "decimal"}, key=key)
    for version in (1, 2):
        rows = [
            {'a");_drop_%s': text, "n": 2**63 - version - n, "select": exact, "s": ""}
            for n, text in enumerate(texts)
        ]
        (tmp_path / "odd.json").write_text(json.dumps(rows))
        load(engine.destination, "odd-one", str(version), tmp_path / "odd.json", settings)
        assert sorted(engine.rows("odd-one"), key=lambda row: -row["n"]) == rows


@programs
def test_a_reader_never_sees_a_mixture_during_twenty_loads(engine, load_prices):
    count, seen, done = 1000, set(), threading.Event()

    def read():
        while not done.is_set():
            version, rows = engine.prices()
            assert rows == prices(int(version), count)
            seen.add(int(version))

    load_prices(0, count)
    with ThreadPoolExecutor() as pool:
        reader = pool.submit(read)
        try:
            for version in range(1, 21):
                load_prices(version, count)
                until(lambda version=version: version in seen or reader.done(), "a read", every_s=0.002)
        finally:
            done.set()
        reader.result()
    assert seen >= set(range(1, 21))


def cut_everywhere(engine, load_prices, count, step):
    load_prices(1, count)
    with Proxy(engine.destination) as whole:
        load_prices(2, count, whole)
    load_prices(1, count)
    # Just after each message, so that it takes effect unanswered, and in the middle of it.
    points = sorted({*whole.ends, *(end - 3 for end in whole.ends), *range(step, whole.ends[-1], step)})
    outcomes = set()
    for at in points:
        with Proxy(engine.destination, at) as proxy, contextlib.suppress(Unavailable):
            load_prices(2, count, proxy)
        version, rows = engine.prices()
        assert rows == prices(int(version), count), f"cut after {at} bytes"
        until(
            lambda: len(engine.things()) <= len(engine.at_rest) + 1,
            "at most one set of staged rows",
            every_s=0.01,
        )
        outcomes.add(version)
        if version == "2":
            load_prices(1, count)
    assert outcomes == {"1", "2"}
    load_prices(2, count)
    assert engine.prices() == ("2", prices(2, count))
    until(lambda: engine.things() == engine.at_rest, "the staged rows to go", every_s=0.01)


@programs
def test_a_load_may_be_cut_at_any_message(engine, load_prices):
    cut_everywhere(engine, load_prices, count=50, step=1000)


@programs
@pytest.mark.soak
@pytest.mark.timeout(600)
def test_a_long_load_may_be_cut_anywhere(engine, load_prices):
    cut_everywhere(engine, load_prices, count=10_000, step=20_011)


@programs
def test_a_loader_that_is_overtaken_mixes_nothing_in(engine, load_prices):
    load_prices(1)
    with Proxy(engine.destination) as whole:
        load_prices(2, SEVERAL_BATCHES, whole)
    for version, share in ((3, 0.1), (5, 0.5), (7, 0.95)):
        at = int(whole.ends[-1] * share)
        with Proxy(engine.destination, at, lambda other=version + 1: load_prices(other)) as proxy:
            try:
                load_prices(version, SEVERAL_BATCHES, proxy)
                expected = str(version), prices(version, SEVERAL_BATCHES)
            except Unavailable:
                expected = str(version + 1), prices(version + 1)
        assert engine.prices() == expected
    until(lambda: engine.things() == engine.at_rest, "the staged rows to go", every_s=0.01)


@programs
def test_of_two_loaders_with_other_content_under_one_version_the_later_loses(engine, load_prices):
    with (
        Proxy(engine.destination, 20_000, lambda: load_prices(1)) as proxy,
        pytest.raises((Refused, Unavailable), match=r"other content|taken over"),
    ):
        load_prices(1, SEVERAL_BATCHES, proxy)
    assert engine.prices() == ("1", prices(1))


async def test_reading_the_marks_of_a_silent_engine_ends():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        places = [
            Destination(*silent.getsockname(), "u", "secret", "", driver=each)
            for each in ("valkey", "postgres")
        ]
        errors = await asyncio.gather(
            *(read_loaded(each, ["tax"]) for each in places), return_exceptions=True
        )
    assert [type(error) for error in errors] == [Unavailable, Unavailable]
    assert "secret" not in f"{errors} {places}"


def test_reading_marks_needs_no_parser():
    stores = "underway.drivers.valkey.loader.store, underway.drivers.postgres.loader.store"
    code = f"import sys, {stores}; sys.exit('underway.datasets.tables' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_least_recently_loaded_version_is_forgotten():
    ledger = Ledger()
    for version in [*range(REMEMBERED_VERSIONS), 0, REMEMBERED_VERSIONS]:
        ledger = Ledger(None, ledger.after(Loaded(str(version), "sum", 1)))
    assert [version for version in range(REMEMBERED_VERSIONS + 1) if not ledger.remembers(str(version))] == [
        1
    ]


def test_a_loader_starts_without_the_heaviest_libraries():
    code = "import sys, underway.loader; print(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "underway.drivers" in imported
    assert not imported & {"aiohttp", "psycopg"}
