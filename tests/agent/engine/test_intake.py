"""The order in which a new leader takes its engines over."""

import asyncio

import pytest

from tests.virtual_time import in_virtual_time, now
from underway.agent.engine.impl.intake import Intake
from underway.api import Metadata, Object, names
from underway.core import Feed, Unavailable, alongside
from underway.core.kube.lanes import is_urgent

ALL = [f"s{number}-e{ordinal}" for number in range(50) for ordinal in (1, 2)]
LIST_S = 2


class Engines:
    def __init__(self):
        self.reads, self.failure = [], None

    def all(self):
        return [Object(metadata=Metadata(name=name)) for name in ALL]

    def labelled(self, _, subdomain):
        return [each for each in self.all() if names.subdomain_of(each.name) == subdomain]

    async def refresh(self, name):
        self.reads.append((name, is_urgent()))
        await asyncio.sleep(0 if is_urgent() else LIST_S)
        if self.failure:
            raise self.failure
        return name


def suspects(*engines):
    return Feed(lambda: engines).subscribe()


@in_virtual_time
async def test_the_latest_suspect_goes_first_with_its_partner_and_every_engine_starts_once():
    started = []
    intake = Intake(Engines(), started.append)
    assert all(map(intake.holds_back, ALL))
    async with alongside(intake.run(suspects("s30-e1", "s49-e2", "gone-e1"))):
        await asyncio.sleep(1)
    assert list(map(names.subdomain_of, started[:5])) == ["s49", "s49", "s30", "s30", "s0"]
    assert sorted(started) == sorted(ALL)
    assert not any(map(intake.holds_back, ALL))


@in_virtual_time
async def test_revisions_are_read_once_all_have_started_unless_there_is_trouble():
    engines = Engines()
    intake = Intake(engines, lambda _: None)
    calm, troubled = (asyncio.create_task(intake.reread(name)) for name in ("s0-e1", "s1-e1"))
    await asyncio.sleep(1)
    intake.hurry("s1-e2")
    assert await troubled == "s1-e1"
    assert engines.reads == [("s1-e1", True)]
    async with alongside(intake.run(suspects())):
        assert await calm == "s0-e1"
    assert engines.reads[1:] == [("s0-e1", False)]


@in_virtual_time
async def test_trouble_does_not_wait_for_a_list_that_is_under_way():
    intake = Intake(Engines(), lambda _: None)
    async with alongside(intake.run(suspects()), intake.reread("s7-e2")) as (_, reading):
        await asyncio.sleep(LIST_S / 2)
        intake.hurry("s7-e1")
        assert (await reading, now()) == ("s7-e2", LIST_S / 2)


@pytest.mark.parametrize("hurried", [False, True])
@in_virtual_time
async def test_no_session_goes_on_without_a_read_of_its_own(hurried):
    engines = Engines()
    intake = Intake(engines, lambda _: None)
    async with alongside(intake.run(suspects("s0-e1") if hurried else suspects())):
        engines.failure = Unavailable("no API server")
        with pytest.raises(Unavailable):
            await intake.reread("s0-e1")
        engines.failure = None
        for name in "s0-e1", "s0-e1", "later-e1":
            engines.reads.clear()
            assert await intake.reread(name) == name == engines.reads[-1][0]
