import asyncio
from types import SimpleNamespace

import msgspec
import pytest

from tests.core.tasks import background
from tests.core.web.servers import server, token
from tests.router.proxy_support import PATIENCE_S, until
from tests.support.ports import free_ports
from underway.core import Refused, Unavailable
from underway.core.web import Answerer, Caller, accept, dial


class Do(msgspec.Struct, tag=True):
    what: str


class Newer(msgspec.Struct, tag=True):
    what: str


@pytest.fixture
async def ends(tmp_path):
    ends = SimpleNamespace(notices=[], holding=0, release=asyncio.Event())

    async def perform(call):
        match call.what:
            case "refuse":
                raise Refused("it is late")
            case "fail":
                raise Unavailable("it is away")
            case "crash":
                raise KeyError("a password")
            case "misread":
                msgspec.convert("text", int)
            case "nothing":
                return None
            case "hold":
                ends.holding += 1
                try:
                    await ends.release.wait()
                finally:
                    ends.holding -= 1
        return call.what

    async def answer(request):
        ends.socket = await accept(request)
        ends.answerer = Answerer(ends.socket)
        await ends.answerer.serve(Do, perform)
        return ends.socket

    async with server(answer) as address, dial(f"http://{address}/", token(tmp_path / "token")) as socket:
        ends.caller = Caller(socket, "the peer")
        ends.call = lambda what: ends.caller.call(Do(what), PATIENCE_S)
        async with background(
            ends.caller.listen(lambda raw: ends.notices.append(msgspec.msgpack.decode(raw)))
        ):
            yield ends


async def test_calls_run_side_by_side_and_notices_are_in_before_they_return(ends):
    held = asyncio.create_task(ends.call("hold"))
    await until(lambda: ends.holding)
    await ends.answerer.notify("news")
    await ends.call("nothing")
    await ends.call("quick")
    assert ends.notices == ["news", "quick"]
    ends.release.set()
    await held
    assert ends.notices[2:] == ["hold"]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (Do("refuse"), Refused, "^it is late$"),
        (Do("fail"), Unavailable, "^it is away$"),
        (Do("crash"), Unavailable, "^the call crashed with KeyError$"),
        (Do("misread"), Unavailable, "^the call crashed with ValidationError$"),
        (Newer("quick"), Refused, "does not understand"),
    ],
)
async def test_an_error_keeps_its_kind_and_the_connection(ends, call, error, text):
    with pytest.raises(error, match=text) as raised:
        await ends.caller.call(call, PATIENCE_S)
    assert raised.type is error
    await ends.call("quick")
    assert ends.notices == ["quick"]


async def test_a_call_times_out_and_its_late_answer_does_no_harm(ends):
    with pytest.raises(Unavailable, match="the peer did not answer"):
        await ends.caller.call(Do("hold"), 0.01)
    ends.release.set()
    await until(lambda: ends.notices)
    await ends.call("quick")
    assert ends.notices == ["hold", "quick"]


@pytest.mark.parametrize("closer", ["caller", "socket"])
async def test_an_ended_connection_fails_calls_and_stops_their_work(ends, closer):
    held = asyncio.create_task(ends.call("hold"))
    await until(lambda: ends.holding)
    await getattr(ends, closer).close()
    for call in (held, ends.call("quick")):
        with pytest.raises(Unavailable, match="has ended"):
            await call
    await until(lambda: not ends.holding)


async def test_dialling_nobody_is_unavailable(tmp_path):
    with pytest.raises(Unavailable, match="cannot connect"):
        async with dial(f"http://127.0.0.1:{free_ports(1)[0]}/", token(tmp_path / "token")):
            pass
