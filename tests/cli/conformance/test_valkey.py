"""The suite, for the Valkey driver."""

import asyncio

import pytest

from tests.cli.conformance.container_rig import ContainerRig
from tests.drivers.container import HOST
from tests.drivers.valkey_support import Pod
from underway.cli.conformance import RULES, run_suite
from underway.core import Refused, Unavailable
from underway.drivers.valkey.connection import Client as ValkeyClient
from underway.lab import program

pytestmark = pytest.mark.programs

# The documented exception: a frozen Valkey may take plain writes for a moment when it wakes.
KEPT = [rule for rule in RULES if rule.name != "guard-waking"]


class Client:
    def __init__(self, client):
        self._client = client

    @classmethod
    async def of(cls, pod):
        client = ValkeyClient(HOST, pod.port)
        await client.open()
        await client.send([("AUTH", pod.credentials["password"])])
        return cls(client)

    async def write(self, key):
        try:
            stored, copies = await self._client.send([("SET", key, "x"), ("WAIT", 1, 100)])
        except Unavailable:
            return "failed"
        return "failed" if stored != "OK" else "confirmed" if copies == 1 else "acknowledged"

    async def has(self, key):
        (found,) = await self._client.send([("EXISTS", key)])
        if isinstance(found, Refused):
            raise Unavailable(str(found))
        return found == 1

    async def close(self):
        await self._client.close()


def rig(folder, server):
    return ContainerRig(lambda name: Pod(folder / name, name, server, {}), Client.of)


@pytest.mark.parametrize(
    "versions",
    [("9.1.0", "7.2.11"), pytest.param(("9.0.3", "8.8.0"), marks=pytest.mark.soak)],
    ids="+".join,
)
async def test_valkey_and_redis_keep_every_rule(tmp_path, versions):
    """Side by side, since most of the time goes in waiting."""
    servers = dict(zip(("valkey-server", "redis-server"), versions, strict=True))
    rigs = [rig(tmp_path / name, program(name, version)) for name, version in servers.items()]
    results = await asyncio.gather(*(run_suite(each, KEPT, on_verdict=print) for each in rigs))
    broken = [
        f"{name}: {verdict}"
        for name, verdicts in zip(servers, results, strict=True)
        for verdict in verdicts
        if verdict.breach
    ]
    assert not broken, "\n".join(broken)
