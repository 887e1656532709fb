"""What a release tells the pairs, and how long it waits for their spares."""

import dataclasses

import pytest
from msgspec.structs import replace

from tests.releases.operator.world import World
from underway.api import Spare, Wait
from underway.releases.operator import Reserve

E3 = "s1-e3"


class WithSpares(World):
    reserved, spare = False, None

    def tenants(self):
        (tenant,) = super().tenants()
        record = replace(tenant.record, spare=self.spare)
        return [dataclasses.replace(tenant, record=record, takes_spare=True, reserved=self.reserved)]

    def until_told(self):
        self.until(lambda: isinstance(self.decision(), Reserve))
        self.reserved = self.decision().wanted["s1"]


@pytest.fixture
def told():
    world = WithSpares(places=(("hub", "n1"), ("hub", "n2")), clusters=("hub",))
    world.until_told()
    return world


def with_spare(world, **how):
    world.places[E3], world.spare = ("hub", "n3"), Spare(engine=E3, **how)


def test_a_pair_is_told_before_its_first_node_and_no_sooner(told):
    assert (told.reserved, told.done, told.marked()) == (True, [("hub", "n3", "os")], {})


def test_no_node_is_marked_until_the_spare_is_in_sync(told):
    assert told.until().reason == "Seeding"
    with_spare(told)
    assert (told.until().reason, told.marked()) == ("Seeding", {})
    with_spare(told, seeded=True)
    assert told.until(told.marked) is None


def test_a_pair_that_can_have_none_holds_nothing_up_once_a_failed_one_has_left(told):
    with_spare(told, seeded=True, excuse="it has failed")
    assert told.until().reason == "Seeding"
    del told.places[E3]
    assert told.until(told.marked) is None


def test_the_spare_stays_for_the_own_chart_and_has_gone_when_the_release_is_applied(told):
    with_spare(told, seeded=True)
    told.until_told()
    assert (told.reserved, told.done[-1]) == (False, ("hub", "underway"))
    wait = told.until()
    assert isinstance(wait, Wait) and wait.reason == "Removing"
    told.spare = None
    told.until()
    assert told.run.outcome == "Applied"
