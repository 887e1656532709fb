"""What the tabs cost the cluster, and what they are told when it fails."""

import asyncio

import pytest

from tests.virtual_time import in_virtual_time
from underway.cli.live_page.reader import Reader
from underway.core import LoopClock, Refused, Unavailable


class Cluster:
    def __init__(self, takes_s=0.1):
        self.takes_s, self.failure, self.reads = takes_s, None, 0
        self.reader = Reader(self._read, LoopClock())

    async def _read(self):
        self.reads += 1
        await asyncio.sleep(self.takes_s)
        if self.failure:
            raise self.failure
        return {"read": self.reads}

    async def watch(self, seconds, after_s=0):
        await asyncio.sleep(after_s)
        end = asyncio.get_running_loop().time() + seconds
        while asyncio.get_running_loop().time() < end:
            state = await self.reader.state(None)
            await asyncio.sleep(1)
        return state


@pytest.mark.parametrize(("takes_s", "most_reads"), [(0.1, 32), (5, 5)])
@in_virtual_time
async def test_ten_tabs_share_one_reading_that_leaves_the_cluster_time_to_rest(takes_s, most_reads):
    cluster = Cluster(takes_s)
    await asyncio.gather(*(cluster.watch(30, after_s=tab / 10) for tab in range(10)))
    assert most_reads / 2 < cluster.reads <= most_reads


@in_virtual_time
async def test_nothing_is_read_while_no_tab_asks():
    cluster = Cluster()
    await asyncio.sleep(600)
    assert cluster.reads == 0
    await cluster.reader.state(None)
    await asyncio.sleep(600)
    assert cluster.reads == 1


@in_virtual_time
async def test_a_tab_gets_each_report_once():
    cluster = Cluster()
    first = await cluster.reader.state(None)
    assert (await cluster.reader.state(first.edition)).report is None
    await asyncio.sleep(2)
    assert bytes((await cluster.reader.state(first.edition)).report) == b'{"read":2}'


@pytest.mark.parametrize(
    ("failure", "takes_s", "problem"),
    [
        (Unavailable("no route to it"), 0.1, "no route to it"),
        (Refused("the token has expired"), 0.1, "the token has expired"),
        (KeyError("a bug"), 0.1, "reading it has failed; see the output of `underway ui`"),
        (None, 3600, "it has not answered within 30 s"),
    ],
)
@in_virtual_time
async def test_a_failure_keeps_the_last_report_with_its_age_until_it_passes(failure, takes_s, problem):
    cluster = Cluster()
    await cluster.watch(1)
    cluster.failure, cluster.takes_s = failure, takes_s
    state = await cluster.watch(40)
    assert (bytes(state.report), state.detail or state.problem, state.age_s > 35) == (
        b'{"read":1}',
        problem,
        True,
    )
    cluster.failure, cluster.takes_s = None, 0.1
    state = await cluster.watch(40)
    assert (state.problem, state.age_s < 1) == (None, True)
