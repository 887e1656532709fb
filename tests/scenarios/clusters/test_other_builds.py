"""An agent that has another time, and masters that die at every step."""

import sys

import pytest

from tests.support.hub_site import MEMBERS, spread, standing
from tests.support.site import NEW, OLD
from tests.support.variants import load_variant, run_variant
from tests.support.waiting import until
from tests.support.witness import Witness

pytestmark = [pytest.mark.lab, pytest.mark.soak, pytest.mark.timeout(1500)]

AHEAD = (
    "core/clock.py",
    "datetime.now(UTC)",
    "datetime.now(UTC) + __import__('datetime').timedelta(minutes=10)",
)
TELL = "        tell = self._events.warning"
DYING = "availability/impl/failover_controller.py", TELL, f"        __import__('os')._exit(9)\n{TELL}"


def test_an_agent_whose_clock_is_ahead_carries_an_upgrade(hub, tmp_path):
    ahead = hub.member(MEMBERS[1])
    load_variant(hub.lab, tmp_path, "ahead", AHEAD)
    hub.deploy(spread(NEW))
    try:
        run_variant(ahead, "agent", "ahead")
        hub.until_well()
        epoch, conditions = hub.record()["epoch"], [hub.condition("uwc", each, "Ready") for each in MEMBERS]
        with Witness(hub), hub.losing_nothing():
            hub.deploy(spread(OLD))
        assert hub.record()["epoch"] == epoch + 1
        assert [hub.condition("uwc", each, "Ready") for each in MEMBERS] == conditions
        assert standing(hub, ahead.cluster)["state"] == "Connected"
        assert all(0 <= each["age_s"] < 30 for each in hub.ask("status")["subdomains"][0]["engines"])
    finally:
        run_variant(ahead, "agent")
    hub.deploy(spread(NEW))


def test_there_and_back_with_a_leader_that_dies_after_each_change_of_the_record(hub, tmp_path):
    load_variant(hub.lab, tmp_path, "dying", DYING)
    hub.deploy(spread())
    (first, second), before = hub.pair(), hub.record()
    deaths = set()

    def copies(engine):
        with hub.lab.entered((there := hub.site_of(engine)).cluster):
            return hub.driver.full_copies(there, engine)

    def arrived(engine):
        """A pod that has died is replaced, which is quicker than the kubelet's backoff."""
        for pod in hub.list("pods", "underway.dev/component=masters"):
            ends = (
                container.get(state, {}).get("terminated", {})
                for container in pod["status"].get("containerStatuses", ())
                for state in ("state", "lastState")
            )
            if died := {end["containerID"] for end in ends if end.get("exitCode") == 9}:
                deaths.update(died)
                hub.kubectl("delete", "pod", pod["metadata"]["name"], "--wait=false", "--ignore-not-found")
        record = hub.record()
        return record["active"]["engine"] == engine and record["stampedEpoch"] == record["epoch"]

    def asked(engine):
        revision = hub.record()["revision"]
        with hub.start(
            sys.executable, "-m", "underway.cli", "switchover", "s1", "--to", engine, "-n", hub.namespace
        ) as command:
            try:
                until(lambda: command.poll() is not None or hub.record()["revision"] > revision, "an answer")
            finally:
                command.kill()
        return arrived(engine) or hub.record()["revision"] > revision

    copied = copies(first), copies(second)
    try:
        run_variant(hub, "masters", "dying")
        with Witness(hub):
            for engine in second, first:
                until(lambda engine=engine: asked(engine), "the request to be recorded", 120, 1)
                until(lambda engine=engine: arrived(engine), f"{engine} to be active", 300, 0.5)
    finally:
        run_variant(hub, "masters")
    hub.until_well()
    print(f"{len(deaths)} deaths")
    assert len(deaths) >= 6
    assert (hub.pair(), hub.record()["epoch"]) == ((first, second), before["epoch"] + 2)
    assert (copies(first), copies(second)) == copied
