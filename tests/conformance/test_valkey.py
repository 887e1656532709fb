"""The suite, for the Valkey driver."""

import asyncio

import pytest

from tests.conformance.valkey_rig import ValkeyRig
from underway.conformance import RULES, run_suite
from underway.lab import program

pytestmark = pytest.mark.programs

# The documented exception: a frozen Valkey may take plain writes for a moment when it wakes.
KEPT = [rule for rule in RULES if rule.name != "guard-waking"]


@pytest.mark.parametrize(
    "versions",
    [("9.1.0", "7.2.11"), pytest.param(("9.0.3", "8.8.0"), marks=pytest.mark.soak)],
    ids="+".join,
)
async def test_valkey_and_redis_keep_every_rule(tmp_path, versions):
    """Side by side, since most of the time goes in waiting."""
    servers = dict(zip(("valkey-server", "redis-server"), versions, strict=True))
    rigs = [ValkeyRig(tmp_path / name, program(name, version)) for name, version in servers.items()]
    results = await asyncio.gather(*(run_suite(rig, KEPT) for rig in rigs))
    broken = [
        f"{name}: {verdict}"
        for name, verdicts in zip(servers, results, strict=True)
        for verdict in verdicts
        if verdict.breach
    ]
    assert not broken, "\n".join(broken)
