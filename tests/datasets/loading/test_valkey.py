"""What only the Valkey loader must mind."""

import contextlib
import json

import pytest

from tests.datasets.loading.engines import PRICES, InValkey, price_file, prices
from tests.datasets.loading.proxy import Proxy
from tests.support.plain_valkey import PlainValkey
from tests.support.waiting import until
from underway.api.table import TableSettings
from underway.core import Refused, Unavailable
from underway.datasets.loading import load

pytestmark = pytest.mark.programs


def test_the_parts_of_a_key_cannot_run_together(valkey, tmp_path):
    file = tmp_path / "plans.csv"
    file.write_text("plan,prefix,rate\ngold,0044,1\na:b,c,2\na,b:c,3\n")
    load(valkey.destination, "plans", "1", file, TableSettings(key=("plan", "prefix")))
    rows = valkey.client.hmget("plans", "gold:0044", "a\\:b:c", "a:b\\:c")
    assert [json.loads(row)["rate"] for row in rows] == ["1", "2", "3"]
    assert valkey.client.ttl("plans") == -1


def test_neither_a_key_of_another_type_nor_the_mark_is_overwritten(valkey, tmp_path):
    valkey.client.set("pricing", "mine")
    with pytest.raises(Refused, match="not a dataset"):
        load(valkey.destination, "pricing", "1", price_file(tmp_path, 1), PRICES)
    (tmp_path / "mark.csv").write_text("prefix,rate\n@dataset,1\n")
    with pytest.raises(Refused, match="kept for the dataset's version"):
        load(valkey.destination, "tax", "1", tmp_path / "mark.csv", PRICES)


def test_staged_rows_expire_and_their_loss_is_noticed(valkey, tmp_path):
    lives = []

    def lose_them():
        lives.append(until(lambda: max(0, valkey.client.ttl("underway:loading:pricing")), "staged rows"))
        valkey.client.unlink("underway:loading:pricing")

    with Proxy(valkey.destination, 400_000, lose_them) as proxy, pytest.raises(Unavailable, match="evicted"):
        load(proxy.destination, "pricing", "1", price_file(tmp_path, 1, 10_000), PRICES)
    assert lives
    assert valkey.things() == []


@pytest.mark.parametrize("server", ["valkey-server", "redis-server"])
def test_a_load_evicts_nothing_and_frees_the_old_rows_in_the_background(tmp_path, server):
    settings = {"maxmemory": "6mb", "maxmemory-policy": "allkeys-random"}
    with (
        PlainValkey(tmp_path / "data", server, **settings) as full,
        contextlib.closing(InValkey(full)) as engine,
    ):
        for version in (1, 2):
            load(engine.destination, "pricing", str(version), price_file(tmp_path, version, 1000), PRICES)
        until(lambda: engine.client.info("memory")["lazyfreed_objects"], "the old rows to be freed")
        with pytest.raises(Unavailable, match="90% of maxmemory"):
            load(engine.destination, "pricing", "3", price_file(tmp_path, 3, 100_000), PRICES)
        assert engine.client.info("stats")["evicted_keys"] == 0
        assert engine.prices() == ("2", prices(2, 1000))
        assert engine.things() == engine.at_rest


def test_a_standby_that_missed_the_end_of_a_load_is_whole_and_can_be_loaded(valkey, tmp_path):
    source = {"replicaof": f"{valkey.server.host} {valkey.server.port}"}
    with (
        PlainValkey(tmp_path / "standby", **source) as server,
        contextlib.closing(InValkey(server)) as standby,
    ):
        until(lambda: "online" in str(valkey.client.info("replication")), "the standby", every_s=0.01)
        load(valkey.destination, "pricing", "1", price_file(tmp_path, 1), PRICES)
        assert standby.prices() == ("1", prices(1))
        file = price_file(tmp_path, 2, 10_000)
        with pytest.raises(Unavailable, match="read only"):
            load(standby.destination, "pricing", "2", file, PRICES)

        def promote():
            until(lambda: standby.client.exists("underway:loading:pricing"), "staged rows", every_s=0.01)
            with server.admin() as admin:
                admin.replicaof("NO", "ONE")

        with Proxy(valkey.destination, 400_000, promote) as proxy:
            load(proxy.destination, "pricing", "2", file, PRICES)
        assert standby.prices() == ("1", prices(1))
        load(standby.destination, "pricing", "2", file, PRICES)
        assert (standby.prices(), standby.things()) == (("2", prices(2, 10_000)), valkey.things())
