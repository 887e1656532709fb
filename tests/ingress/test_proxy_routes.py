"""What our own template does with each kind of route, rendered, added at runtime, and as a user's copy."""

import asyncio
import ssl

import pytest

from tests.ingress.proxy_support import AUTHORITY, NOTE, certificate, copy_of_own, new_rig, route, until
from tests.router.certificates import Authority
from underway.ingress.impl.haproxy import Limits
from underway.ingress.routes.model import Header

pytestmark = pytest.mark.programs


@pytest.fixture
async def rig():
    async with new_rig() as rig:
        yield rig


@pytest.mark.parametrize("way", ["rendered", "runtime", "copy"])
async def test_terminations_paths_and_wildcards(rig, way):
    services = {name: [await rig.pod(name)] for name in "abc"}
    services |= {"s": [await rig.pod("s", "s.ns.svc")], "t": [await rig.pod("t", "other.ns.svc")]}
    ours, strangers = AUTHORITY.pem.decode(), Authority("stranger").pem.decode()
    routes = [
        route("plain"),
        route("api", "b", host="plain.test", path="/api"),
        route("deep", "c", host="plain.test", path="/api/v2/"),
        route("edge", termination="edge", **certificate("edge.test")),
        route("allow", termination="edge", insecure_policy="Allow"),
        route("redirect", termination="edge", insecure_policy="Redirect"),
        route("own-ca", "t", termination="reencrypt", destination_ca=ours),
        route("wrong-ca", "t", termination="reencrypt", destination_ca=strangers),
        route("default-ca", "s", termination="reencrypt"),
        route("wrong-name", "t", termination="reencrypt"),
        route("through", "s", termination="passthrough", insecure_policy="Redirect"),
        route("wild", "b", host="www.wild.test", wildcard=True),
        route("tame", "c", host="tame.wild.test"),
        route("wild-through", "s", host="www.tls.test", wildcard=True, termination="passthrough"),
        route("tame-edge", "c", host="tame.tls.test", termination="edge"),
    ]
    if way == "runtime":
        await rig.start(default_ca=True, limits=Limits(spares=16))
        await rig.apply(*routes, **services)
    else:
        await rig.start(
            *routes, default_ca=True, template=copy_of_own() if way == "copy" else None, **services
        )
    assert (rig.proxy.trouble, rig.proxy.left_out, rig.reloads) == (None, {}, 0)

    paths = {
        "/": "a",
        "/apis": "a",
        "/api": "b",
        "/api?x": "b",
        "/api/": "b",
        "/api/v2": "b",
        "/api/v2/x": "c",
    }
    assert {path: await rig.who("plain.test", path) for path in paths} == paths
    hosts = {
        "PLAIN.test.:80": "a",
        "unknown.test": 503,
        "edge.test": 503,
        "allow.test": "a",
        "x.wild.test": "b",
        "tame.wild.test": "c",
        "x.y.wild.test": 503,
        "wild.test": 503,
        "plain.test?/api?": 400,
        "through.test": 302,
    }
    assert {host: await rig.who(host) for host in hosts} == hosts
    assert await rig.who("x", "/a.wild.test") == 503
    secure = {
        "plain.test": 503,
        "edge.test": "a",
        "allow.test": "a",
        "redirect.test": "a",
        "own-ca.test": "t",
        "default-ca.test": "s",
        "through.test": "s",
        "x.tls.test": "s",
        "tame.tls.test": "c",
    }
    assert {host: await rig.who(host, tls=True) for host in secure} == secure
    if way != "copy":  # HAProxy takes 3 s to give up, and a copy has the same servers as the original.
        refused = [rig.who(host, tls=True) for host in ("wrong-ca.test", "wrong-name.test")]
        assert await asyncio.gather(*refused) == [503, 503]
    names = {"edge.test": "edge.test", "allow.test": "default", "through.test": "s"}
    assert {host: await rig.certificate_of(host) for host in names} == names
    moved = await rig.get("redirect.test:80", "/a?b")
    assert (moved.status, moved.headers["location"]) == (302, "https://redirect.test/a?b")


async def test_annotations_and_headers(rig):
    def noted(name, notes, services="a", **fields):
        return route(name, services, annotations={NOTE + k: v for k, v in notes.items()}, **fields)

    cookie = {"router.openshift.io/cookie_name": "mine", "router.openshift.io/cookie-same-site": "Lax"}
    await rig.start(
        route("plain"),
        route("sticky", "two"),
        route("named", termination="edge", annotations=cookie),
        noted("bare", {"disable_cookies": "true", "set-forwarded-headers": "never"}),
        noted("replace", {"set-forwarded-headers": "replace"}),
        noted("if-none", {"set-forwarded-headers": "if-none"}),
        noted("hsts", {"hsts_header": 'max-age="5"; preload'}, termination="edge"),
        noted("root", {"rewrite-target": "/"}, path="/old"),
        noted("moved", {"rewrite-target": "/n%20w"}, path="/old"),
        noted(
            "listed", {"ip_allowlist": "127.0.0.2 10.0.0.0/8"}, termination="edge", insecure_policy="Allow"
        ),
        noted("listed-through", {"ip_whitelist": "127.0.0.2"}, "s", termination="passthrough"),
        noted("limited", {"rate-limit-connections": "true", "rate-limit-connections.rate-http": "2"}),
        noted("one", {"rate-limit-connections": "true", "rate-limit-connections.concurrent-tcp": "1"}),
        noted("source", {"balance": "source"}, "two"),
        route("checked", "half", annotations={"router.openshift.io/haproxy.health.check.interval": "1s"}),
        route("bare-reencrypt", "s", termination="reencrypt"),
        route(
            "headers",
            request_headers=(
                Header("X-A", "Set", "it's $HOME #%[req.hdr(x-b)] 5%%"),
                Header("X-B", "Delete"),
            ),
            response_headers=(Header("Server", "Delete"), Header("X-C", "Set", '"c"')),
        ),
        a=[a := await rig.pod("a")],
        two=[a, await rig.pod("b")],
        half=[a, rig.dead_pod("dead")],
        s=[await rig.pod("s", "s.ns.svc")],
    )
    assert list(rig.proxy.left_out) == ["ns:bare-reencrypt"]
    assert "destinationCACertificate" in rig.proxy.left_out["ns:bare-reencrypt"]
    assert await rig.who("bare-reencrypt.test", tls=True) == 503

    forged = {"proxy": "x", "x_ssl": "1", "X_SSL_Client_DN": "x", "x_forwarded_for": "192.0.2.1"}
    seen = (await rig.get("plain.test", **forged)).seen
    assert not [name for name in seen if "ssl" in name or name == "proxy"]
    assert seen["forwarded"] == ["for=127.0.0.1;host=plain.test;proto=http"]
    for host, addresses in {
        "plain.test": ["192.0.2.1", "127.0.0.1"],
        "bare.test": ["192.0.2.1"],
        "replace.test": ["127.0.0.1"],
        "if-none.test": ["192.0.2.1"],
    }.items():
        assert (await rig.get(host, **forged)).seen["x-forwarded-for"] == addresses
    assert await rig.who("plain.test", content_length="") == 400

    secure = await rig.get("hsts.test", tls=True, source="127.0.0.2")
    assert secure.headers["strict-transport-security"] == 'max-age="5"; preload'
    forwarded = [secure.seen[f"x-forwarded-{each}"] for each in ("for", "proto", "port")]
    assert forwarded == [["127.0.0.2"], ["https"], [str(rig.https_port)]]

    first = await rig.get("sticky.test")
    mine = first.headers["set-cookie"].partition(";")[0]
    assert {await rig.who("sticky.test", cookie=mine) for _ in range(4)} == {first.pod}
    named = (await rig.get("named.test", tls=True)).headers["set-cookie"]
    assert named.startswith("mine=")
    assert named.endswith("HttpOnly; Secure; SameSite=Lax")
    assert "set-cookie" not in (await rig.get("bare.test")).headers
    assert len(await rig.count("source.test", 6)) == 1

    assert [(await rig.get("root.test", path)).path for path in ("/old", "/old/x?y")] == ["/", "/x?y"]
    assert (await rig.get("moved.test", "/old/x")).path == "/n%20w/x"

    for tls in (False, True):
        assert await rig.who("listed.test", tls=tls, x_forwarded_for="127.0.0.2") == 403
        assert await rig.who("listed.test", tls=tls, source="127.0.0.2") == "a"
    assert await rig.who("listed-through.test", tls=True, source="127.0.0.2") == "s"
    with pytest.raises((ConnectionError, ssl.SSLError)):
        await rig.who("listed-through.test", tls=True)
    assert await rig.who("limited.test") == "a"
    assert 429 in [await rig.who("limited.test") for _ in range(20)]
    await (await rig.connect("one.test")).upgrade()
    assert await rig.who("one.test") == 429

    changed = await rig.get("headers.test", x_b="b")
    assert (changed.seen["x-a"], "x-b" in changed.seen) == (["it's $HOME #b 5%"], False)
    assert (changed.headers["x-c"], "server" in changed.headers) == ('"c"', False)

    async def found_dead():
        return ",DOWN," in await rig.ask("show stat ns:checked 4 -1")

    await until(found_dead)
    assert await rig.count("checked.test", 6) == {"a": 6}
