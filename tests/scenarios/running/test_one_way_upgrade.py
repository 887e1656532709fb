"""An upgrade to a later data format, with Redis under the Valkey driver."""

import json

import pytest

from tests.support.plans import plan_of
from tests.support.site import NEW, subdomain
from tests.support.spares import never_alone
from tests.support.waiting import until

pytestmark = pytest.mark.lab
DRIVER = "valkey"

EARLIER, LATER = "redis:7.2.11", "redis:8.8.0"


def test_planned_work_does_not_make_it_final(site):
    name, others = "door", subdomain(image=NEW)
    site.deploy(others, subdomain(name, EARLIER, spare="never"))
    active, standby = site.pair(name)
    site.client(name).fill(10)
    site.apply(others, subdomain(name, LATER, spare="never"))
    site.until_waiting("OneWayDoor", name)
    assert f"underway approve {name}" in site.underway("switchover", name, check=False).stderr

    site.kubectl("cordon", node := site.node_of(f"{active}-0"))
    try:
        until(
            lambda: "cannot be undone" in site.condition("subdomain", name, "DrainBlocked")["message"],
            "a drain to be held up",
        )
    finally:
        site.kubectl("uncordon", node)
    until(lambda: site.condition("subdomain", name, "DrainBlocked")["status"] == "False", "the uncordon")

    before = site.record(name)["active"]
    site.kubectl("delete", "pod", f"{active}-0")
    until(lambda: site.record(name)["active"] != before, "an active to be opened")
    site.until_waiting("OneWayDoor", name)
    assert (site.pair(name), site.record(name)["epoch"]) == ((active, standby), 1)
    assert site.get("pod", f"{active}-0")["spec"]["containers"][0]["image"] == EARLIER
    assert site.client(name).size() == 10
    site.deploy(others)


@pytest.mark.soak
@pytest.mark.parametrize("engines", [2, 3])
def test_it_waits_at_the_last_step_that_can_be_undone(site, engines):
    name = f"door{engines}"

    def images():
        return [pod["spec"]["containers"][0]["image"] for _, pod in sorted(site.engine_pods().items())]

    def upgrade_to_the_door():
        """Returns the engine that is to take over."""
        foretold = final(LATER)
        site.apply(subdomain(name, LATER, engines=engines, spare="never"))
        assert site.until_waiting("OneWayDoor", name)["next"] == f"underway approve {name}"
        assert images() == [EARLIER] + [LATER] * (engines - 1)
        partner = site.pair(name)[1]
        assert foretold == [("switchover", partner)]
        return partner

    def plan(image):
        values = site.values_for(subdomain(name, image, engines=engines, spare="never"))
        return json.loads(plan_of(site, values, "-o", "json", check=False).stdout)

    def final(image):
        return [(each["action"], each["subject"]) for each in plan(image)["steps"] if each["irreversible"]]

    site.deploy(subdomain(name, EARLIER, engines=engines, spare="never"))
    with site.losing_nothing(name):
        upgrade_to_the_door()
        assert ("restart", f"{name}-e2") in final(EARLIER)
        story = site.story()
        site.helm("rollback", "underway")
        until(lambda: images() == [EARLIER] * engines, "the rollback", timeout_s=120, every_s=0.5)
        site.until_well(name)
        assert (f"{name}-e2", "DataErased") in story()
        assert site.record(name)["epoch"] == 1

        successor = upgrade_to_the_door()
        assert site.ask("approve", name) == {"approved": [f"{name}-e1"]}
        site.wait()
        assert (images(), site.pair(name)[0]) == ([LATER] * engines, successor)

        assert [each["reason"] for each in plan(EARLIER)["stops"]] == ["OtherFormat"]
        uids = site.pod_uids()
        site.helm("rollback", "underway")
        assert "cannot read the data" in site.until_waiting("OtherFormat", name)["message"]
        site.deploy(subdomain(name, LATER, engines=engines, spare="never"))
        assert site.pod_uids() == uids


@pytest.mark.soak
def test_a_spare_on_the_present_image_keeps_two_copies_through_a_rollback_and_an_approval(site):
    name = "spared-door"

    def images():
        return [each["image"] for each in site.status(name)["engines"]]

    site.deploy(subdomain(name, EARLIER))
    for command, image in (("helm", "rollback", "underway"), EARLIER), (("underway", "approve", name), LATER):
        with never_alone(site, name):
            site.apply(subdomain(name, LATER))
            site.until_waiting("OneWayDoor", name)
            assert images() == [EARLIER, LATER, EARLIER]
            getattr(site, command[0])(*command[1:])
            until(lambda image=image: images() == [image] * 2, "the rollout to end", 120, every_s=0.5)
