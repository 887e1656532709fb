"""Changes that need no reload, and reloads that nobody notices."""

import asyncio
import contextlib
import itertools
import re
import ssl

import pytest
from msgspec.structs import replace

from tests.ingress.proxy_support import AUTHORITY, NOTE, certificate, copy_of_own, new_rig, pem, route, until
from tests.router.certificates import Authority
from underway.ingress.impl.haproxy import Limits
from underway.ingress.routes import Change

pytestmark = pytest.mark.programs

SLOW = {NOTE + "timeout": "77s"}
"""Needs a reload."""


@pytest.fixture
async def rig():
    async with new_rig() as rig:
        yield rig


async def test_the_split_follows_the_weights_over_unequal_pods(rig):
    many = [await rig.pod(f"many-{n}") for n in range(7)]
    others = [await rig.pod(f"other-{n}", port_name="metrics") for n in range(7)]
    canary = route("shop", {"one": 90, "many": 10}, target_port="http")
    await rig.start(canary, one=[await rig.pod("one")], many=many[:2] + others)

    await rig.apply(many=many + others)
    counts = await rig.count("shop.test", 1000)
    assert 880 <= counts["one"] <= 920
    assert set(counts) == {"one", *(each.target_name for each in many)}

    cookie = None
    while not cookie:
        answer = await rig.get("shop.test")
        cookie = answer.headers["set-cookie"].partition(";")[0] if answer.pod == "one" else None
    await rig.apply(replace(canary, weights={"ns/one": 0, "ns/many": 10}))
    assert "one" not in await rig.count("shop.test", 100)
    assert await rig.who("shop.test", cookie=cookie) == "one"
    await rig.apply(replace(canary, weights={"ns/one": 0, "ns/many": 0}))
    assert await rig.who("shop.test") == 503
    assert rig.reloads == 0


async def test_200_changes_under_load_fail_no_request_and_need_no_reload(rig):
    pods = [await rig.pod(f"p{n}") for n in range(6)]
    shop = route("shop", {"a": 50, "b": 50}, termination="edge", insecure_policy="Allow")
    await rig.start(shop, a=pods[:1], b=pods[3:4], limits=Limits(spares=8, linger_s=5))
    tunnel = await (await rig.connect("shop.test")).upgrade()
    async with rig.load(("shop.test", False), ("shop.test", True)):
        for n in range(200):
            if n % 20 == 19:
                before, shop = shop, replace(shop, name=f"shop-{n}")
                await rig.apply(shop, gone=[before.name])
            elif n % 2:
                weight = (0, 100, 10, 90, 33)[n % 5]
                shop = replace(shop, weights={"ns/a": weight, "ns/b": 100 - weight})
                await rig.apply(shop)
            else:
                await rig.apply(a=pods[n % 3 : 3], b=[pods[3 + n % 3]])
            await rig.get("shop.test")
    assert await tunnel.echoes()
    assert (rig.reloads, rig.metric("runtime_changes_total", result="failed")) == (0, 0)
    assert rig.metric("haproxy_processes") == 1
    assert rig.metric("haproxy_resident_bytes") > 0


async def test_certificates_and_removals_need_no_reload(rig):
    def edge(name, called, **fields):
        return route(name, termination="edge", **certificate("shop.test", called), **fields)

    inner = route("inner", "s", termination="reencrypt", destination_ca=Authority().pem.decode())
    await rig.start(
        edge("shop", "first"),
        inner,
        a=[await rig.pod("a")],
        s=[await rig.pod("s", "s.ns.svc")],
        limits=Limits(spares=8, linger_s=0),
    )
    await rig.apply(edge("shop", "second"), edge("sub", "third", host="shop.test", path="/sub"))
    assert await rig.certificate_of("shop.test") == "second"
    await rig.apply(gone=["shop"])
    assert await rig.certificate_of("shop.test") == "third"
    assert [await rig.who("shop.test", path, tls=True) for path in ("/", "/sub")] == [503, "a"]
    await rig.apply(gone=["sub"])
    assert await rig.certificate_of("shop.test") == "default"
    await rig.apply(replace(inner, destination_ca=AUTHORITY.pem.decode()))
    assert await rig.who("inner.test", tls=True) == "s"
    assert (rig.reloads, rig.metric("runtime_changes_total", result="failed")) == (0, 0)

    async def deleted():
        return not re.search("ns:inner .*:[0-9]+ 127", await rig.ask("show servers state ns:inner"))

    await until(deleted)
    rig.default_certificate.with_suffix(".new").write_text(pem("*.test", "renewed"))
    rig.default_certificate.with_suffix(".new").replace(rig.default_certificate)
    await until(lambda: rig.reloads)
    assert await rig.certificate_of("shop.test") == "renewed"
    assert not list(rig.folder.glob("w/router/certs/*"))


async def test_reloads_fail_no_request_and_cut_no_connection(rig):
    shop = route("shop", termination="edge", insecure_policy="Allow")
    through = route("through", "s", termination="passthrough")
    await rig.start(shop, through, a=[await rig.pod("a")], s=[await rig.pod("s", "s.ns.svc")])
    targets = [("shop.test", False), ("shop.test", True), ("through.test", True)]
    tunnels = [await (await rig.connect(*each)).upgrade() for each in targets]
    async with rig.load(*targets):
        for n in range(2):
            await rig.apply(route(f"slow-{n}", annotations=SLOW))
            assert await rig.who(f"slow-{n}.test") == "a"
        await rig.use(copy_of_own())
        await rig.apply(route("late"))
        assert await rig.who("late.test") == "a"
        await rig.use(None)
    assert rig.reloads == 5
    for tunnel in tunnels:
        assert await tunnel.echoes()
        tunnel.close()
    await until(lambda: rig.metric("haproxy_processes") == 1)


async def test_changes_flow_during_a_reload_and_none_is_undone(rig):
    a, b = await rig.pod("a"), await rig.pod("b")
    await rig.start(route("shop"), route("doomed"), route("edge", termination="edge"), a=[a], b=[b])
    idle = [await rig.connect("shop.test"), await rig.connect("edge.test", tls=True)]
    for client in idle:
        await client.get()
    held, free = rig.folder / "held", rig.folder / "free"
    rig.set_gate(f'[ "$1" = -c ] || {{ touch {held}; until [ -e {free} ]; do sleep 0.02; done; }}')
    rig.give(route("slow", annotations=SLOW))
    await until(held.exists)

    async def changed():
        return [await rig.who(f"{name}.test") for name in ("shop", "new", "doomed")] == ["b", "b", 503]

    rig.give(route("shop", "b"), route("new", "b"), gone=["doomed"])
    await until(changed)
    cookie = (await rig.get("new.test")).headers["set-cookie"]
    free.touch()
    while not rig.reloads:
        assert await changed()
    assert await changed()
    assert await rig.who("slow.test") == "a"
    assert (await rig.get("new.test")).headers["set-cookie"] == cookie

    # The replaced worker has never heard of this.
    await rig.apply(a=[c := await rig.pod("c")], b=[c])
    assert [(await client.get()).pod for client in idle] == ["c", "c"]


async def test_a_route_that_waits_is_pending_and_follows_the_endpoints_that_are_still_reported(rig):
    a, b, moved = [await rig.pod(name) for name in ("a", "b", "moved")]
    await rig.start(
        route("shop", {"a": 1, "b": 1}), route("other"), a=[a], b=[b], env={"RELOAD_INTERVAL": "10m"}
    )
    rig.proxy.apply(Change({"ns:shop": route("shop", annotations=SLOW)}, {"ns/b": None, "ns/a": (moved,)}))

    async def followed():
        return set(await rig.count("shop.test", 4)) == {"moved", "b"}

    await until(followed)
    await until(lambda: rig.proxy.pending == {"ns:shop"})
    await rig.apply(route("shop"))
    assert (rig.proxy.pending, await rig.count("shop.test", 4)) == (set(), {"moved": 4})


async def test_spares_are_refilled_and_old_workers_are_bounded(rig):
    await rig.start(route("shop"), a=[await rig.pod("a")], limits=Limits(spares=1, old_workers=1))
    names = (f"new-{n}" for n in itertools.count())
    tunnels = []
    for reloads, new_routes in ((1, 3), (2, 9)):
        tunnels.append(await (await rig.connect("shop.test")).upgrade())
        routes = [route(next(names)) for _ in range(new_routes)]
        await rig.apply(*routes)
        assert {await rig.who(each.host) for each in routes} == {"a"}
        await until(lambda reloads=reloads: rig.reloads >= reloads)
    await until(lambda: rig.metric("haproxy_processes") <= 2)
    assert False in [await each.echoes() for each in tunnels]
    assert rig.metric("spare_backends") == 8


async def test_http2_is_offered_only_with_a_certificate_of_the_routes_own(rig):
    async def protocol(host):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.set_alpn_protocols(["h2", "http/1.1"])
        _, writer = await asyncio.open_connection(
            "127.0.0.1", rig.https_port, ssl=context, server_hostname=host
        )
        with contextlib.closing(writer):
            return writer.get_extra_info("ssl_object").selected_alpn_protocol()

    def own(name):
        return route(name, termination="edge", **certificate(f"{name}.test", name))

    await rig.start(
        own("first"), route("shared", termination="edge"), a=[await rig.pod("a")], limits=Limits(spares=8)
    )
    await rig.apply(own("later"))
    assert [await protocol(f"{each}.test") for each in ("first", "later", "shared")] == ["h2", "h2", None]
