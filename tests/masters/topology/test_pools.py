"""All pools together leave a quarter of the engine's connections to the plain Service."""

from types import SimpleNamespace

import pytest

from underway.api import Database, PoolSettings, SubdomainSettings
from underway.clusters.link import RoutersReport
from underway.drivers import all_drivers
from underway.masters.topology.pools import pool_size


@pytest.mark.parametrize(
    ("settings", "routers", "away", "size"),
    [
        pytest.param({}, [2], [], 25, id="by default"),
        pytest.param({"pool": PoolSettings()}, [2], [], 0, id="not enabled"),
        pytest.param({"config": {"max_connections": "400"}}, [2], [], 100, id="more connections"),
        pytest.param({"config": {"max_connections": "many"}}, [2], [], 25, id="no number"),
        pytest.param({"databases": (Database(name="reports"),)}, [2], [], 12, id="two databases"),
        pytest.param({}, [6, 2], [], 8, id="more routers"),
        pytest.param({}, [2], ["east"], 15, id="a silent cluster"),
        pytest.param({}, [100], [], 1, id="never none"),
    ],
)
def test_the_size(settings, routers, away, size):
    settings = {"pool": PoolSettings(enabled=True)} | settings
    rollout = SimpleNamespace(
        spec=SubdomainSettings(driver="postgres", image="postgres:17", **settings),
        driver=all_drivers()["postgres"],
        routers={f"c{index}": RoutersReport(count=count) for index, count in enumerate(routers)},
        away=frozenset(away),
    )
    assert pool_size(rollout) == size
