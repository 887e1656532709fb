"""When `underway switchover` and `underway failover` may report success, by the status that is written."""

import dataclasses

import pytest
from msgspec.structs import replace

from tests.masters.topology.situations import E1, rollout
from underway.api import Metadata, Subdomain, SubdomainStatus, conditions
from underway.availability.snapshot import Routed
from underway.cli.moves import unsettled
from underway.core import LoopClock
from underway.drivers import Posture
from underway.masters.topology.findings import members, subdomain_findings


@pytest.mark.parametrize(
    ("active", "snapshot", "settled"),
    [
        pytest.param({}, {}, True, id="writes are back"),
        pytest.param({"posture": Posture("open", guarded=True, barred=True)}, {}, False, id="being promoted"),
        pytest.param({"posture": Posture("open", guarded=True)}, {}, False, id="not yet followed"),
        pytest.param({}, {"routed": Routed.HELD}, False, id="clients are held"),
    ],
)
async def test_a_move_is_done_only_when_writes_are_back(active, snapshot, settled):
    situation = rollout(["new", "new"])
    observation = situation.snapshot.engines[E1]
    engines = {
        **situation.snapshot.engines,
        E1: dataclasses.replace(observation, state=replace(observation.state, **active)),
    }
    situation = dataclasses.replace(
        situation,
        snapshot=dataclasses.replace(
            situation.snapshot, engines=engines, addresses={E1: "somewhere"}, **snapshot
        ),
    )
    findings = subdomain_findings(situation, None, False)
    status = SubdomainStatus(
        engines=members(situation), conditions=conditions(findings, SubdomainStatus(), 0, LoopClock().date())
    )
    subdomain = Subdomain(metadata=Metadata(name="s1"), spec=situation.spec, status=status)
    for paired in True, False:
        assert (unsettled(subdomain, situation.record, paired) == "") == settled
