"""Plans that begin while something is under way, or down."""

import pytest

from tests.cli.planning.outlooks import NEW, OLD, amid, entry, gist, outlook, planned
from underway.api import EngineSpec, Permit, names

E1, E2 = "s1-e1", "s1-e2"
FORMER = "switchover e2, alone e2, restart e1, pair e1"
ON_OLD = {"spec": EngineSpec(subdomain="s1", driver="valkey", image=OLD)}


@pytest.mark.parametrize("phase", ["Pending", "Stopping", "WaitingForPods", "Starting"])
def test_an_engine_that_is_down_by_permit_comes_back(phase):
    before = outlook(entry(image=NEW), down=[E2])
    before = amid(
        before, {E1: ON_OLD, E2: {"phase": phase}}, partner=None, permit=Permit(engine=E2, stage="Granted")
    )
    plan = planned(before, entry(image=NEW))
    assert (gist(plan), plan.stops) == (f"pair e2, {FORMER}", [])


def test_an_engine_that_is_being_removed_goes():
    before = amid(outlook(entry()), {E2: {"phase": "Removing"}}, partner=None, members=(E1,))
    assert planned(before, entry(engines=1)).stops == []


def test_a_pod_that_is_ending_is_replaced_once():
    plan = planned(amid(outlook(entry()), {E1: {"ending": True}}), entry())
    assert (gist(plan), plan.stops) == ("switchover e2, alone e2, pair e1", [])


def test_an_active_that_is_not_probed_yet_is_not_taken_for_dead():
    plan = planned(amid(outlook(entry()), {E1: {"probe": None}}), entry())
    assert (gist(plan), [each.reason for each in plan.stops]) == ("", ["ActiveUnknown"])


def test_an_engine_that_is_down_still_has_its_data():
    plan = planned(outlook(entry(engines=1), down=[E1]), entry(image=NEW, engines=1))
    assert gist(plan).endswith("open e1") and plan.stops == []


def test_a_rollback_in_a_pause_waits_for_the_pause_and_not_for_the_broken_standby():
    before = outlook(entry(image=NEW), down=[E2], annotations={names.PAUSED_ANNOTATION: "then"})
    plan = planned(amid(before, {E1: ON_OLD, E2: {"phase": "WaitingForPods"}}, partner=None), entry())
    assert (gist(plan), plan.stops) == ("resume s1, restart e2, pair e2", [])


def test_an_approval_keeps_the_earlier_one_of_a_pod_template():
    asking = entry(approveSwitchover=True)
    before = outlook(asking, annotations={names.APPROVED_ANNOTATION: "t1 t2"})
    plan = planned(amid(before, {E1: {"pending_template": "t1"}, E2: {"pending_template": "t2"}}), asking)
    assert gist(plan).endswith(f"approve s1, {FORMER}")


def test_a_corrected_image_is_not_taken_for_the_one_that_could_not_be_pulled():
    before = outlook(entry(image=NEW), down=[E2])
    stuck = {E1: ON_OLD, E2: {"phase": "WaitingForPods", "stuck": "Image"}}
    plan = planned(amid(before, stuck, partner=None), entry())
    assert (gist(plan), plan.stops) == ("restart e2, pair e2", [])
