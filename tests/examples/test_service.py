"""The example service, on an engine that the built-in loader has filled from the example's own values."""

import asyncio
import os
import subprocess
import sys

import aiohttp
import msgspec
import pytest
import yaml

import underway
from tests.support.checkout import ROOT
from tests.support.plain_valkey import PlainValkey
from tests.support.ports import free_ports
from tests.support.waiting import eventually
from underway.api.table import TableSettings
from underway.datasets.loading import Destination, load
from underway.drivers import all_drivers
from underway.install import problems, read_values

EXAMPLE = ROOT / "examples/charging"
VALUES = read_values(EXAMPLE / "values.yaml")
CALL = {"id": "c1", "number": "00447700900123", "seconds": 90, "region": "01"}


def test_the_values_are_valid_and_the_manifest_has_the_present_image():
    assert list(problems(VALUES, all_drivers())) == []
    deployment, _ = yaml.safe_load_all((EXAMPLE / "service.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    assert container["image"] == f"underway:{underway.__version__}"


class Charging:
    def __init__(self, engine, http):
        self.engine, self._http = engine, http

    def load(self, name, version=None, file=None):
        dataset, engine = VALUES["topology"]["subdomains"][0]["datasets"][name], self.engine
        destination = Destination(
            engine.host, engine.port, engine.username, engine.password, "", driver="valkey"
        )
        settings = msgspec.convert(dataset, TableSettings)
        load(destination, name, version or dataset["version"], file or EXAMPLE / f"{name}.csv", settings)

    async def post(self, path, body):
        async with self._http.post(f"/accounts/{path}", json=body) as answer:
            return answer.status, await answer.json()

    async def balance(self, account):
        try:
            async with self._http.get(f"/accounts/{account}") as answer:
                return (await answer.json())["balance"]
        except aiohttp.ClientConnectionError:
            return None


@pytest.fixture
async def charging(tmp_path):
    with PlainValkey(tmp_path / "engine") as engine:
        (port,) = free_ports(1)
        place = {"VALKEY_HOST": engine.host, "VALKEY_PORT": str(engine.port), "PORT": str(port)}
        login = {"VALKEY_USERNAME": engine.username, "VALKEY_PASSWORD": engine.password}
        with subprocess.Popen(
            [sys.executable, EXAMPLE / "service.py"], env=os.environ | place | login
        ) as run:
            try:
                async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:
                    service = Charging(engine, http)
                    await eventually(lambda: service.balance("ada"), "the service to start")
                    yield service
            finally:
                run.kill()


@pytest.mark.programs
async def test_calls_are_rated_exactly_and_debited_once(charging, tmp_path):
    assert (await charging.post("ada/calls", CALL))[0] == 503
    charging.load("pricing")
    charging.load("tax")
    await charging.post("ada/credits", {"id": "t1", "amount": "10"})

    answers = await asyncio.gather(*(charging.post("ada/calls", CALL) for _ in range(10)))
    receipt = {
        "request": CALL | {"seconds": "90"},
        "prefix": "00447",
        "rate": "0.0625",
        "billedSeconds": 90,
        "net": "0.0938",
        "tax": "0.0178",
        "change": "-0.1116",
        "versions": {"pricing": "2026-12", "tax": "7"},
        "balance": "9.8884",
        "confirmed": False,
    }
    assert answers == [(200, receipt)] * 10

    (tmp_path / "new.csv").write_text("Prefix;Rate;Increment\n0033;0,1;60\n")
    charging.load("pricing", "2027-01", tmp_path / "new.csv")
    with charging.engine.admin() as admin:
        assert admin.client_kill_filter(user="default")
    assert await charging.post("ada/calls", CALL) == (200, receipt)
    _, later = await charging.post("ada/calls", CALL | {"id": "c2", "number": "00331", "seconds": 61})
    assert (later["billedSeconds"], later["change"], later["versions"]["pricing"]) == (
        120,
        "-0.2380",
        "2027-01",
    )

    for change, status in [
        ({"seconds": 91}, 409),
        ({"id": "c3"}, 422),
        ({"id": "c3", "number": "00331", "region": "1"}, 422),
        ({"id": "c3", "seconds": -1}, 400),
        ({"id": None}, 400),
    ]:
        assert (await charging.post("ada/calls", CALL | change))[0] == status
    assert await charging.balance("ada") == "9.6504"
