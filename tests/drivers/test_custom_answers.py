"""What the custom driver makes of an engine that answers wrongly."""

import asyncio
import contextlib
import json

import pytest
from aiohttp import web

from underway.api import CustomSettings, EngineSettings
from underway.core import Refused, Unavailable
from underway.drivers import CLOSED, Access, Posture
from underway.drivers.custom.driver import CustomDriver

CREDENTIALS = CustomDriver().new_credentials()
STATUS = {
    "engine": "s1-e1",
    "session": None,
    "incarnation": "one",
    "mode": "closed",
    "source": None,
    "followers": [],
    "guarded": False,
    "history": "first",
    "position": 7,
    "stamp": None,
    "blank": True,
    "linked": False,
    "followedBy": [],
    "fullCopies": 0,
}


class Scripted:
    """Answers every call with its status, or as `answer` says."""

    def __init__(self):
        self.status, self.answer, self.calls = dict(STATUS), None, []

    async def handle(self, request):
        body = await request.json() if request.can_read_body else {}
        self.calls.append(request.path)
        if request.path == "/session":
            self.status["session"] = body["session"]
        return await self.answer(request) if self.answer else web.json_response(self.status)

    async def connect(self):
        return await CustomDriver().connect(self.access)


@pytest.fixture
async def engine():
    engine = Scripted()
    runner = web.ServerRunner(web.Server(engine.handle, handler_cancellation=True))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    custom = CustomSettings(
        port=7000, control_port=runner.addresses[0][1], self_fence_seconds=0, components=()
    )
    settings = EngineSettings(driver="custom", image="x", custom=custom)
    engine.access = Access("s1-e1", "127.0.0.1", CREDENTIALS, settings, shell=None)
    yield engine
    await runner.cleanup()


@pytest.fixture
async def session(engine):
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback((session := await engine.connect()).close)
        yield session


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"position": "7"}, "`position`"),
        ({"position": -1}, "`position`"),
        ({"position": 2**63}, "`position`"),
        ({"position": 7.5}, "`position`"),
        ({"mode": "active"}, "`mode`"),
        ({"history": ""}, "`history`"),
        ({"history": "a\n"}, "`history`"),
        ({"history": "h" * 129}, "`history`"),
        ({"stamp": {"identity": "a"}, "blank": False}, "`epoch`"),
        ({"stamp": {"identity": "a", "epoch": 1}}, "`blank`"),
        ({"mode": "following"}, "`source`"),
        ({"linked": True}, "`linked`"),
        ({"guarded": True}, "`guarded`"),
        ({"followedBy": ["s1-e2"]}, "`followedBy`"),
        ({"warnings": ["\x1b[2J"]}, r"`warnings\[0\]`"),
        ({"incarnation": "two"}, "has restarted"),
        ({"session": "other"}, "another session"),
    ],
    ids=str,
)
async def test_a_wrong_field_is_named(engine, session, fields, words):
    engine.status |= fields
    with pytest.raises(Unavailable, match=words):
        await session.state()


async def test_a_missing_field_is_named_and_an_unknown_one_is_ignored(engine, session):
    engine.status["weather"] = "fine"
    assert (await session.state()).posture == CLOSED
    del engine.status["followedBy"]
    with pytest.raises(Unavailable, match="`followedBy`"):
        await session.state()


def plain(**response):
    async def answer(_):
        return web.Response(**response)

    return answer


async def endless(request):
    response = web.StreamResponse()
    await response.prepare(request)
    for _ in range(100_000):
        await response.write(b" " * 4096)


async def silent(_):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (plain(text="<html>"), "breaks the contract"),
        (plain(body=b'{"engine": "\xff"}'), "breaks the contract"),
        (plain(text='{"x":' + "[" * 16_000), "breaks the contract"),
        (plain(status=302, headers={"Location": "/elsewhere"}), "302"),
        (
            plain(status=500, text=f"bad\n\x1b{CREDENTIALS['token']}" + "x" * 9000),
            r"500 bad \?\(the token\)x+$",
        ),
        (endless, "over 16384 bytes"),
        (silent, "timed out"),
    ],
    ids=["not JSON", "not UTF-8", "deep", "redirect", "error", "endless", "silent"],
)
async def test_any_other_answer_is_bounded_and_explained(engine, session, answer, words):
    engine.answer = answer
    with pytest.raises(Unavailable, match=words) as failure:
        await session.state()
    assert len(str(failure.value)) < 300
    assert "/elsewhere" not in engine.calls


async def test_a_call_that_may_yet_take_effect_ends_its_session_and_a_refused_one_does_not(engine, session):
    engine.answer = plain(status=400, text="no")
    with pytest.raises(Refused, match="POST /open was answered with 400 no"):
        await session.apply_posture(Posture("open"))
    engine.answer = plain(status=503)
    with pytest.raises(Unavailable, match="503"):
        await session.apply_posture(Posture("open"))
    engine.answer = None
    with pytest.raises(Unavailable, match="has ended"):
        await session.apply_posture(CLOSED)


async def test_barred_is_a_fence_that_a_later_session_sees_as_one(engine, session):
    barred = Posture("open", followers=("s1-e2",), guarded=True, barred=True)
    engine.status |= {"mode": "fenced", "followers": ["s1-e2"]}
    assert (await session.apply_posture(barred)).posture == barred
    assert engine.calls[-1] == "/fence"
    later = await engine.connect()
    assert (await later.state()).posture == Posture("fenced", followers=("s1-e2",))
    await later.close()


async def test_a_companions_position_must_be_its_engines(engine, session):
    engine.answer = plain(text=json.dumps({"engine": "s1-e1", "position": 5}))
    assert await session.position_at("127.0.0.1") == 5
    engine.answer = plain(text=json.dumps({"engine": "s1-e2", "position": 5}))
    with pytest.raises(Unavailable, match="belongs to s1-e2"):
        await session.position_at("127.0.0.1")
