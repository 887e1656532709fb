"""TLS between our own processes, over real sockets."""

import asyncio
import contextlib
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from aiohttp import web

from tests.core.web.servers import fetch, server, token
from underway.api import names
from underway.core import Unavailable, split_address
from underway.core.pki import Authority, Bearer
from underway.core.web import Forwarder, Tls, accept, dial

NOW = datetime.now(UTC)
AUTHORITY, EAST = Authority.new(NOW), Bearer("east", "0123456789abcdef")
OWN = AUTHORITY.identity_for(EAST, NOW)
TLS = Tls(OWN.entries)


@pytest.fixture
def secret(tmp_path):
    return replace(token(tmp_path / "token"), tls=TLS)


async def scheme(request):
    if request.path != "/stream":
        return web.Response(text=request.scheme)
    socket = await accept(request)
    await socket.send_str(request.scheme)
    return socket


async def heard(address, secret):
    async with dial(f"{secret.scheme}://{address}/stream", secret) as socket:
        return await socket.receive_str()


async def test_one_port_serves_tls_and_plain_callers(secret):
    async with server(secret.guard(scheme), tls=TLS) as address:
        assert await heard(address, secret) == "https"
        assert await heard(address, replace(secret, tls=None)) == "http"


@pytest.mark.parametrize(
    "shown",
    [
        None,
        Authority.new(NOW).identity_for(EAST, NOW),
        AUTHORITY.identity_for(Bearer("west", "fedcba9876543210"), NOW),
        AUTHORITY.identity_for(EAST, NOW - timedelta(days=91)),
    ],
    ids=["no TLS", "another authority", "another cluster", "expired"],
)
async def test_a_token_is_shown_to_no_peer_but_the_right_one(secret, shown):
    requests = []

    async def note(request):
        requests.append(request)
        return await scheme(request)

    async with server(note, tls=shown and Tls(shown.entries)) as address:
        with pytest.raises(Unavailable, match="cannot connect"):
            await heard(address, secret)
    assert not requests


async def test_both_ends_take_a_new_identity_with_no_restart(secret, tmp_path):
    def mount(folder, entries):
        (tmp_path / folder).mkdir(exist_ok=True)
        for name, text in entries.items():
            (tmp_path / folder / name).write_text(text)
        return Tls.mounted(tmp_path / folder)

    new = Authority.new(NOW).identity_for(EAST, NOW).entries()
    secret = replace(secret, tls=mount("caller", {"ca.crt": OWN.authority, "tls.crt": OWN.certificate}))
    async with server(scheme, tls=mount("server", OWN.entries())) as address:
        assert await heard(address, secret) == "https"
        for folder, entries in (("server", new), ("caller", {"ca.crt": "damaged"})):
            mount(folder, entries)
            with pytest.raises(Unavailable):
                await heard(address, secret)
        mount("caller", new)
        assert await heard(address, secret) == "https"


async def test_a_server_without_an_identity_still_answers_its_probes(secret, tmp_path):
    async with server(scheme, tls=Tls.mounted(tmp_path / "missing")) as address:
        with pytest.raises(Unavailable):
            await heard(address, secret)
        assert (await fetch(address))[:2] == (200, "http")


async def test_silent_and_broken_callers_shut_nobody_out(secret):
    async with server(scheme, tls=TLS) as address, contextlib.AsyncExitStack() as connections:
        readers = []
        for greeting in (b"", b"\x16", b"\x16 is no handshake") * 140:
            reader, writer = await asyncio.open_connection(*split_address(address))
            connections.callback(writer.close)
            writer.write(greeting)
            readers.append(reader)
        assert await heard(address, secret) == "https"
        assert (await fetch(address))[0] == 200
        assert readers[0].at_eof()


@contextlib.asynccontextmanager
async def follower_of(leader, secret):
    peer = partial(TLS.peer, names.AGENT)
    forwarder = Forwarder("b_", lambda: f"a_{leader}", lambda: False, peer, patience_s=0)

    async def route(request):
        return await (forwarder.stream if request.path == "/stream" else forwarder.request)(scheme)(request)

    async with server(secret.guard(route), tls=TLS) as address:
        yield address


async def test_a_follower_forwards_over_tls_and_redirects_as_it_was_called(secret):
    async with server(secret.guard(scheme), tls=TLS) as leader, follower_of(leader, secret) as follower:
        assert (await fetch(follower, method="POST", headers=secret.headers()))[:2] == (200, "https")
        assert await heard(follower, secret) == "https"
        assert await heard(follower, replace(secret, tls=None)) == "http"


async def test_a_follower_forwards_nothing_to_a_leader_without_tls(secret):
    async with server(scheme) as leader, follower_of(leader, secret) as follower:
        status, text, _ = await fetch(follower, method="POST", headers=secret.headers())
    assert status == 502
    assert "shows no certificate" in text
