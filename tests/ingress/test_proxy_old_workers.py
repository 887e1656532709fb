"""The clients of workers that have been replaced, and of a pod that ends."""

import asyncio
import socket

import pytest

from tests.ingress.proxy_support import NOTE, copy_of_own, new_rig, route, until
from underway.ingress.impl.haproxy import Limits

pytestmark = pytest.mark.programs

LISTED = {NOTE + "ip_allowlist": "127.0.0.2"}


@pytest.fixture
async def rig():
    async with new_rig() as rig:
        yield rig


async def idle(rig, host, tls=False):
    client = await rig.connect(host, tls)
    assert (await client.get()).status == 200
    return client


def listens(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


async def start_draining(rig):
    """Returns once the worker that was in charge asks its clients to leave."""
    client = await idle(rig, "shop.test")
    draining = asyncio.create_task(rig.proxy.drain())

    async def asked_to_leave():
        assert (await client.get()).status == 200
        return client.closing

    await until(asked_to_leave)
    client.close()
    return draining


async def test_in_a_drain_old_workers_do_not_go_back_to_what_they_knew(rig):
    await rig.start(route("shop"), route("secret"), a=[await rig.pod("a")])
    shop, secret = await idle(rig, "shop.test"), await idle(rig, "secret.test")
    await rig.apply(route("secret", annotations=LISTED))
    await rig.apply(a=[await rig.pod("moved")])
    draining = await start_draining(rig)
    assert [(await shop.get()).pod, (await secret.get()).status] == ["moved", 403]
    shop.close()
    secret.close()
    await asyncio.wait_for(draining, 20)
    assert rig.metric("haproxy_processes") == 0


@pytest.mark.soak
async def test_a_drain_follows_changes_even_those_that_need_a_reload(rig):
    edge = route("edge", termination="edge")
    await rig.start(route("shop"), route("secret"), edge, a=[await rig.pod("a")])
    clients = [await idle(rig, "shop.test"), await idle(rig, "edge.test", tls=True)]
    secret = await idle(rig, "secret.test")
    draining = await start_draining(rig)
    await rig.apply(a=[await rig.pod("moved")])
    assert [(await each.get()).pod for each in clients] == ["moved", "moved"]
    await rig.apply(route("secret", annotations=LISTED))
    assert ((await secret.get()).status, rig.proxy.serving) == (403, False)
    for each in *clients, secret:
        each.close()
    await asyncio.wait_for(draining, 20)


@pytest.mark.soak
@pytest.mark.parametrize("template", [None, copy_of_own()], ids=["own", "copy"])
async def test_a_drain_keeps_a_tunnel_until_its_time_is_up(rig, template):
    await rig.start(
        route("shop"), template=template, limits=Limits(spares=1, drain_s=5), a=[await rig.pod("a")]
    )
    tunnel = await (await rig.connect("shop.test")).upgrade()
    draining = await start_draining(rig)
    assert await tunnel.echoes() and not draining.done()
    await asyncio.wait_for(draining, 20)


@pytest.mark.soak
@pytest.mark.parametrize("tls", [False, True])
async def test_of_too_many_old_workers_one_with_idle_clients_goes_before_one_with_a_tunnel(rig, tls):
    shop = route("shop", termination="edge", insecure_policy="Allow")
    await rig.start(shop, a=[await rig.pod("a")], limits=Limits(spares=1, old_workers=1))
    tunnel = await (await rig.connect("shop.test", tls)).upgrade()
    await rig.apply(route("slow", annotations={NOTE + "timeout": "1s"}))
    await until(lambda: not listens(rig.folder / "w/run/control-1.sock"))
    for _ in range(3):
        await idle(rig, "shop.test", tls)
    await rig.apply(route("slow", annotations={NOTE + "timeout": "2s"}))
    await until(lambda: rig.metric("haproxy_processes") == 2)
    assert await tunnel.echoes()
