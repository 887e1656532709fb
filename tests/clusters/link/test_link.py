"""The masters' end and an agent's end, over loopback."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest

from tests.availability import builders
from tests.core.tasks import background, collect
from tests.core.web.servers import server, token
from tests.router.proxy_support import until
from underway.api import EngineSpec, Home
from underway.api.names import HUB
from underway.clusters.link import LINK_PATH, Uplink, open_links
from underway.clusters.link.datasets import DatasetNews, DatasetReport, LookAtDataset
from underway.clusters.link.messages import (
    Admit,
    AgentReport,
    DropEngine,
    EngineGone,
    EngineReport,
    Probe,
    PutEngine,
)
from underway.core import Feed, LoopClock, Refused, Unavailable
from underway.core.web import Answerer, accept, dial
from underway.drivers import Posture


def spec(engine, image="valkey:1"):
    return EngineSpec(subdomain=engine.partition("-")[0], driver="valkey", image=image)


class Site:
    def __init__(self, *engines):
        self.specs = {engine: spec(engine) for engine in engines}
        self.feed = Feed()
        self.news = Feed()
        self.repeats = []
        self.asked = 0

    def about(self):
        return AgentReport()

    def engines(self):
        self.asked += 1
        return list(self.specs)

    def report(self, engine):
        if engine not in self.specs:
            return EngineGone(engine)
        return EngineReport(engine=engine, spec=self.specs[engine], phase="Running")

    def changes(self):
        return self.feed.subscribe()

    def take_repeats(self):
        repeats, self.repeats = self.repeats, []
        return repeats

    def dataset_news(self):
        return self.news.subscribe()

    def remove(self, engine):
        del self.specs[engine]
        self.feed.publish(engine)

    async def perform(self, call):
        match call:
            case PutEngine():
                self.specs[call.engine] = call.spec
            case DropEngine():
                del self.specs[call.engine]
            case LookAtDataset():
                return DatasetReport(call.subdomain, call.dataset, read_problem=call.dataset)
            case _:
                raise Refused("it is late")
        return self.report(call.engine)


@pytest.fixture
async def hub(tmp_path):
    hub = SimpleNamespace(links=None, token=token(tmp_path / "token"), knocks=0)

    async def attend(request):
        socket = await accept(request)
        if hub.links:
            await hub.links.serve(request.query.get("cluster", HUB), socket)
        return socket

    async def door(request):
        hub.knocks += 1
        return await hub.token.guard(attend)(request)

    async with server(door) as hub.address:
        yield hub


@contextlib.asynccontextmanager
async def leading(hub):
    async with open_links(LoopClock()) as hub.links:
        yield hub.links
        hub.links = None


def uplink(hub, proof, cluster=HUB):
    return Uplink(lambda: dial(f"http://{hub.address}{LINK_PATH}?cluster={cluster}", proof))


def engines(agents, subdomain="s1", second_in=HUB):
    homes = Home(engine=f"{subdomain}-e1", cluster=HUB), Home(engine=f"{subdomain}-e2", cluster=second_in)
    return agents.engines(builders.record(homes=homes))


@pytest.fixture
async def agents(hub):
    async with leading(hub) as agents:
        yield agents


@contextlib.asynccontextmanager
async def linked(hub, agents, site):
    async with background(uplink(hub, hub.token).run(site)):
        await until(lambda: agents.connections().get(HUB))
        yield agents.connections().get(HUB)
    await until(lambda: not agents.connections().get(HUB))


async def test_reports_arrive_by_subdomain_and_subscribers_are_told(hub, agents):
    site, news = Site("s1-e1", "s1-e2", "s2-e1"), []
    async with background(collect(agents.changes(), news)), linked(hub, agents, site):
        assert engines(agents).keys() == {"s1-e1", "s1-e2"}
        await until(lambda: set(news) == {None})
        news.clear()
        site.remove("s2-e1")
        await until(lambda: not engines(agents, "s2") and "s2" in news)


async def test_a_report_is_news_unless_only_its_position_has_moved(hub, agents):
    site, news, repeats = Site("s1-e1"), [], []

    def report(**changes):
        probe = Probe(0.0, 1, builders.state("s1-e1", Posture("open"), **changes))
        site.report = lambda engine: EngineReport(
            engine=engine, spec=spec(engine), phase="Running", probe=probe
        )
        site.feed.publish("s1-e1")

    report(position=1)
    async with (
        background(collect(agents.changes(), news)),
        background(collect(agents.repeats(), repeats)),
        linked(hub, agents, site),
    ):
        await until(lambda: None in news)
        report(position=2)
        await until(lambda: engines(agents)["s1-e1"].report.probe.state.position == 2 and repeats)
        assert "s1" not in news
        report(position=2, followed=True)
        await until(lambda: "s1" in news)


async def test_a_new_agent_s_troubled_subdomains_are_announced_before_all_the_rest(hub, agents):
    site, news = Site(*(f"s{number}-e1" for number in range(120))), []

    def report(engine):
        state = builders.state(engine, Posture("closed" if engine == "s77-e1" else "open"))
        return EngineReport(engine=engine, spec=spec(engine), phase="Running", probe=Probe(0.0, 1, state))

    site.report = report
    async with background(collect(agents.changes(), news)), linked(hub, agents, site):
        await until(lambda: len(news) >= 3)
        assert news == [None, "s77", None]
        assert engines(agents, "s119")


async def test_repeats_arrive_together_as_they_are_when_sent(hub, agents):
    site = Site("s1-e1", "s1-e2")
    async with linked(hub, agents, site):
        site.repeats = ["s1-e1", "s1-e9", "s1-e2"]
        site.specs = {engine: spec(engine, "later") for engine in site.specs}
        await until(lambda: {each.report.spec.image for each in engines(agents).values()} == {"later"})


async def test_the_effect_of_a_call_shows_when_it_returns(hub, agents):
    async with linked(hub, agents, Site()):
        await agents.call(HUB, PutEngine("s1-e1", 1, spec("s1-e1", "valkey:2")))
        assert engines(agents)["s1-e1"].report.spec.image == "valkey:2"
        with pytest.raises(Refused, match="it is late"):
            await agents.call(HUB, Admit("s1-e1", 0))
        await agents.call(HUB, DropEngine("s1-e1", 2))
        assert not engines(agents)


async def test_a_silence_removes_nothing_and_a_full_report_does(hub, agents):
    async with linked(hub, agents, Site("s1-e1", "s1-e2")) as first:
        pass
    assert engines(agents).keys() == {"s1-e1", "s1-e2"}
    with pytest.raises(Unavailable, match="not connected"):
        await agents.call(HUB, DropEngine("s1-e1", 1))
    async with linked(hub, agents, Site("s1-e2")) as second:
        assert engines(agents).keys() == {"s1-e2"}
        assert second != first


async def test_a_report_that_breaks_off_removes_nothing(hub, agents):
    async with linked(hub, agents, Site("s1-e1")):
        pass
    async with dial(f"http://{hub.address}{LINK_PATH}", hub.token) as socket:
        await Answerer(socket).notify(Site("s1-e2").report("s1-e2"))
        await until(lambda: "s1-e2" in engines(agents))
        assert agents.connections().get(HUB) is None
    assert engines(agents).keys() == {"s1-e1", "s1-e2"}


async def test_an_engine_that_goes_during_the_first_report_is_not_kept(hub, agents):
    class Shrinking(Site):
        def report(self, engine):
            if engine == "s1-e2" and "s1-e1" in self.specs:
                self.remove("s1-e1")
            return super().report(engine)

    async with linked(hub, agents, Shrinking("s1-e1", "s1-e2")):
        await until(lambda: engines(agents).keys() == {"s1-e2"})


async def test_a_newer_connection_replaces_the_older(hub, agents):
    async with dial(f"http://{hub.address}{LINK_PATH}", hub.token) as socket:
        older = Answerer(socket)
        await older.notify(Site("s1-e1").report("s1-e1"))
        await until(lambda: engines(agents))
        attending = asyncio.create_task(older.serve(DropEngine, Site().perform))
        site = Site("s1-e2")
        async with linked(hub, agents, site):
            await until(attending.done)
            assert engines(agents).keys() == {"s1-e2"}
            await agents.call(HUB, DropEngine("s1-e2", 1))
            assert not site.specs


async def test_an_agent_gets_nothing_until_it_has_the_token(hub, agents, tmp_path):
    site, own = Site("s1-e1"), token(tmp_path / "own", "")
    async with background(uplink(hub, own).run(site)):
        await until(lambda: hub.knocks >= 2)
        own.file.write_text("wrong")
        await until(lambda: hub.knocks >= 4)
        assert (agents.connections().get(HUB), engines(agents), site.asked) == (None, {}, 0)
        own.file.write_text(hub.token.file.read_text())
        await until(lambda: agents.connections().get(HUB))


async def test_an_agent_finds_each_new_term_which_starts_with_no_memory(hub):
    async with background(uplink(hub, hub.token).run(Site("s1-e1"))):
        await until(lambda: hub.knocks)
        for _ in range(2):
            async with leading(hub) as agents:
                assert not engines(agents)
                await until(lambda: agents.connections().get(HUB))
                assert engines(agents).keys() == {"s1-e1"}


async def test_each_look_at_a_dataset_gets_its_own_report_and_news_comes_unasked(hub, agents):
    site = Site("s1-e1")
    news = asyncio.ensure_future(anext(agents.dataset_news()))
    async with linked(hub, agents, site):
        looks = (
            agents.ask(HUB, LookAtDataset("s1", name, None, None), DatasetReport)
            for name in ("pricing", "tax")
        )
        assert [report.read_problem for report in await asyncio.gather(*looks)] == ["pricing", "tax"]
        site.news.publish(DatasetNews("s1", "tax"))
        assert await news == DatasetNews("s1", "tax")


async def test_only_its_home_is_heard_on_an_engine(hub, agents):
    east = Site("s1-e1", "s1-e2")
    east.specs["s1-e1"] = spec("s1-e1", "claimed")
    async with linked(hub, agents, Site("s1-e1")), background(uplink(hub, hub.token, "east").run(east)):
        await until(lambda: "east" in agents.connections())
        heard = engines(agents, second_in="east")
        assert {name: each.cluster for name, each in heard.items()} == {"s1-e1": HUB, "s1-e2": "east"}
        assert heard["s1-e1"].report.spec.image == "valkey:1"
        assert engines(agents).keys() == {"s1-e1"}


async def test_an_agent_of_another_version_keeps_its_link(hub, agents):
    """It says something that the masters do not know, and does not know one of their calls."""
    async with dial(f"http://{hub.address}{LINK_PATH}", hub.token) as socket:
        other, site = Answerer(socket), Site("s1-e1")
        await other.notify({"type": "FromTheFuture"})
        await other.notify(site.report("s1-e1"))
        async with background(other.serve(DropEngine, site.perform)):
            await until(lambda: engines(agents))
            with pytest.raises(Refused, match="does not understand"):
                await agents.call(HUB, Admit("s1-e1", 1))
            await agents.call(HUB, DropEngine("s1-e1", 1))
    assert not site.specs
