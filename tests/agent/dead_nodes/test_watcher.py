"""Which pods leave their Services, and when. The patch itself is tested in the lab."""

import asyncio
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.core.tasks import forever
from tests.virtual_time import in_virtual_time, now
from underway.agent.dead_nodes.impl.probe import ANSWER_S
from underway.agent.dead_nodes.impl.watcher import DeadNodeWatcher
from underway.api import Metadata, names
from underway.core import Feed, LoopClock, Unavailable, alongside
from underway.core.kube import Cause, Forbidden, Pod
from underway.core.kube.pods import PodStatus

LONG_S = 60


class World:
    """Each pod is alone on its node, and its name is also its address."""

    def __init__(self, *routers):
        self.pods, self.states, self.removed, self.told = {}, {}, {}, []
        self.log_s, self.silent_kubelets, self.in_charge, self.allowed = 0.01, set(), True, True
        self.api_reachable = asyncio.Event()
        self.api_reachable.set()
        self._feed = Feed(lambda: self.pods)
        self.get, self.changes = self.pods.get, self._feed.subscribe
        for name in routers:
            self.add(name)

    def add(self, name, component="router"):
        self.pods[name] = Pod(
            metadata=Metadata(name=name, labels={names.COMPONENT_LABEL: component}),
            status=PodStatus(pod_ip=name, conditions=(Cause(type="Ready", status="True"),)),
        )
        self._feed.publish(name)

    def strike(self, *pods, state="unreachable"):
        self.states |= dict.fromkeys(pods, state)
        self.silent_kubelets.update(pods)

    def heal(self):
        self.states.clear()
        self.silent_kubelets.clear()
        self.api_reachable.set()

    def watching(self):
        events = SimpleNamespace(warning=lambda _role, _kind, pod, *told: self.told.append((pod.name, *told)))
        watcher = DeadNodeWatcher(self, self, self, events, lambda: self.in_charge, now, LoopClock())
        return alongside(watcher.run())

    async def answers(self, ip):
        await asyncio.sleep(ANSWER_S if (silent := ip in self.states) else 0.001)
        return not silent

    async def presence(self, ip):
        await asyncio.sleep(0.25 if (found := self.states.get(ip, "listening")) == "unreachable" else 0)
        return found

    async def log(self, pod, container, **_):
        await self.api_reachable.wait()
        if pod in self.silent_kubelets:
            await forever()
        if self.log_s is None:
            raise Unavailable("no agent available")
        await asyncio.sleep(self.log_s)

    async def list(self, kind, labels):
        await self.api_reachable.wait()
        return [each for each in self.pods.values() if each.metadata.labels == labels]

    async def patch_status(self, kind, name, change):
        await self.api_reachable.wait()
        if not self.allowed:
            raise Forbidden("no right")
        pod, self.removed[name] = self.pods[name], now()
        self.pods[name] = replace(pod, status=replace(pod.status, conditions=()))


@pytest.mark.parametrize("at_s", [each / 10 for each in range(10, 15)])
@pytest.mark.parametrize(
    ("state", "earliest_s", "latest_s"), [("unreachable", 1, 2.5), ("listening", 4.5, 7.5)]
)
@in_virtual_time
async def test_a_router_leaves_soon_if_its_node_is_dead_and_later_if_frozen(
    at_s, state, earliest_s, latest_s
):
    async with (world := World("a", "b")).watching():
        await asyncio.sleep(at_s)
        world.strike("a", state=state)
        await asyncio.sleep(LONG_S)
    assert [each[:2] for each in world.told] == [("a", "NodeSilent")]
    assert earliest_s < world.removed["a"] - at_s < latest_s


@pytest.mark.parametrize(("state", "for_s"), [("unreachable", 1), ("listening", 4), ("closed", 4)])
@in_virtual_time
async def test_short_silences_do_not_add_up(state, for_s):
    async with (world := World("a", "b")).watching():
        for _ in range(20):
            world.strike("a", state=state)
            await asyncio.sleep(for_s)
            world.heal()
            await asyncio.sleep(2.1)
    assert not world.removed


@pytest.mark.parametrize("state", ["unreachable", "listening", "closed"])
@in_virtual_time
async def test_a_router_whose_kubelet_answers_is_left_to_it(state):
    async with (world := World("a", "b")).watching():
        world.states["a"] = state
        await asyncio.sleep(LONG_S)
    assert not world.removed


@pytest.mark.parametrize("log_s", [None, 1.1, 5])
@in_virtual_time
async def test_none_is_removed_where_the_api_server_reaches_no_kubelet_in_time(log_s):
    async with (world := World("a", "b")).watching():
        world.states["a"], world.log_s = "unreachable", log_s
        await asyncio.sleep(LONG_S)
    assert not world.removed


@pytest.mark.parametrize("for_s", [each / 4 for each in range(1, 40)])
@in_virtual_time
async def test_an_agent_that_is_cut_off_with_one_router_does_not_remove_the_other(for_s):
    async with (world := World("beside", "elsewhere")).watching():
        world.strike("elsewhere")
        world.api_reachable.clear()
        await asyncio.sleep(for_s)
        world.heal()
        await asyncio.sleep(LONG_S)
    assert not world.removed


@in_virtual_time
async def test_the_last_router_stays_until_another_serves():
    async with (world := World("a", "b", "c")).watching():
        world.add("m", "masters")
        world.strike("a", "b")
        await asyncio.sleep(LONG_S)
        world.strike("c")
        await asyncio.sleep(LONG_S)
        assert world.removed.keys() == {"a", "b"}
        world.add("d")
        await asyncio.sleep(LONG_S)
    assert world.removed.keys() == {"a", "b", "c"}


@in_virtual_time
async def test_none_is_removed_where_none_answers():
    async with (world := World("a", "b")).watching():
        world.strike("a", "b")
        await asyncio.sleep(LONG_S)
    assert not world.removed


@in_virtual_time
async def test_only_routers_masters_and_agents_are_removed():
    async with (world := World()).watching():
        for component in "masters", "agent", "hook":
            world.add(component, component)
            world.add(f"other {component}", component)
            world.strike(component)
        await asyncio.sleep(LONG_S)
    assert world.removed.keys() == {"masters", "agent"}


@pytest.mark.parametrize("lacking", ["in_charge", "allowed"])
@in_virtual_time
async def test_it_waits_to_be_in_charge_and_to_have_the_right(lacking):
    async with (world := World("a", "b")).watching():
        setattr(world, lacking, False)
        world.strike("a")
        await asyncio.sleep(LONG_S)
        assert not world.removed
        setattr(world, lacking, True)
        await asyncio.sleep(LONG_S)
    assert world.removed.keys() == {"a"}
