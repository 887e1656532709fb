"""What an allowlist and weights promise, in real traffic."""

from collections import Counter

import pytest

from tests.ingress.proxy_support import NOTE, new_rig, route
from tests.ingress.routes import made
from underway.ingress.routes import admit_all
from underway.ingress.routes.objects import Objects

pytestmark = pytest.mark.programs

LISTED = {f"{NOTE}ip_allowlist": "127.0.0.2"}
DISGUISES = (
    *("//admin", "/%61dmin", "/x/../admin", "/admin;x", "/./admin", "/ADMIN", "/admin%2Fx", "/admin%3Bx"),
    *("/x/%2e%2E/admin", "/x/..;/admin", "/x\\..\\admin", "/\\admin", "/;a/admin", "/;a%2Fb/admin"),
    *("//admin/../x", "/admin%00", "/%u0061dmin", "/caf%c3%a9", "/" * 20_000 + "admin"),
)


@pytest.fixture
async def rig():
    async with new_rig() as rig:
        yield rig


def admitted(*routes):
    return admit_all(Objects(routes), {})[0].routes.values()


async def test_no_other_spelling_of_a_restricted_path_reaches_the_public_route(rig):
    both = {"termination": "edge", "insecure_policy": "Allow"}
    hosts = {"shop": {"host": "shop.test"}, "wild": {"host": "www.wild.test", "wildcard": True}}
    await rig.start(
        *(
            each
            for name, where in hosts.items()
            for each in (
                route(name, **where, **both),
                route(f"{name}-admin", "b", path="/admin", annotations=LISTED, **where, **both),
                route(f"{name}-cafe", "b", path="/caf%C3%A9", annotations=LISTED, **where, **both),
                route(f"{name}-help", path="/admin/help", **where, **both),
            )
        ),
        route("other"),
        route("other-admin", "b", host="other.test", path="/admin"),
        a=[await rig.pod("a")],
        b=[await rig.pod("b")],
    )
    for host, tls in (("shop.test", False), ("shop.test", True), ("x.wild.test", False)):
        expected = dict.fromkeys(DISGUISES, 400) | {"/admin": 403, "/admin/x": 403, "/caf%C3%A9": 403}
        assert {path: await rig.who(host, path, tls=tls) for path in expected} == expected
        for path in ("/", "/admins", "/a//b;c", "/a%2Fb%20c", "/.well-known/x?/../admin", "/admin/help/x"):
            answer = await rig.get(host, path, tls=tls)
            assert (answer.pod, answer.path) == ("a", path)
        for path in ("/admin", "/admin//x;y", "/caf%C3%A9/"):
            assert await rig.who(host, path, tls=tls, source="127.0.0.2") == "b"
    for path in DISGUISES[:-1]:
        answer = await rig.get("other.test", path)
        assert (answer.pod, answer.path) == ("a", path)


async def test_a_restricted_route_with_a_bad_path_stays_shut(rig):
    routes = admitted(made.route("web", "ns"), made.route("admin", "ns", path="/admin ", annotations=LISTED))
    await rig.start(*routes, web=[await rig.pod("a")])
    expected = {"/": "a", "/admin": 503, "//admin": 400}
    assert {path: await rig.who("www.example.com", path) for path in expected} == expected


@pytest.mark.parametrize(
    "balance", ["leastconn", *(pytest.param(each, marks=pytest.mark.soak) for each in ("random", "source"))]
)
async def test_weights_hold_once_a_route_with_a_balance_gets_a_second_service(rig, balance):
    fields = {"annotations": {f"{NOTE}balance": balance}, "to": {"name": "a", "weight": 90}}
    pods = {name: [await rig.pod(name)] for name in "ab"}
    await rig.start(*admitted(made.route("web", "ns", **fields)), **pods)
    await rig.apply(
        *admitted(made.route("web", "ns", alternateBackends=[{"name": "b", "weight": 10}], **fields))
    )
    seen = Counter([await rig.who("www.example.com", source=f"127.0.0.{n}") for n in range(1, 201)])
    assert seen["b"] == pytest.approx(20, abs=10 if balance == "source" else 2)
    assert seen["a"] + seen["b"] == 200


async def test_the_tcp_rate_of_an_http_route_counts_requests(rig):
    notes = {f"{NOTE}rate-limit-connections": "true", f"{NOTE}rate-limit-connections.rate-tcp": "2"}
    await rig.start(route("web", annotations=notes), a=[await rig.pod("a")])
    assert set(await rig.count("web.test", 3)) == {"a", ""}


async def test_the_guard_follows_its_route_without_a_reload(rig):
    admin = route("admin", path="/admin", annotations=LISTED)
    await rig.start(route("shop"), admin, a=[await rig.pod("a")])
    await rig.apply(route("admin", host="shop.test", path="/admin", annotations=LISTED))
    assert (await rig.who("shop.test", "//admin"), rig.reloads) == (400, 0)
    await rig.apply(gone=["admin"])
    assert (await rig.who("shop.test", "//admin"), rig.reloads) == ("a", 0)


@pytest.mark.parametrize("restricted_has_tls", [True, False])
async def test_a_restricted_path_is_shut_on_the_scheme_that_its_route_does_not_serve(rig, restricted_has_tls):
    fields = {"termination": "edge"} if restricted_has_tls else {}
    restricted = {"host": "shop.test", "annotations": LISTED, **fields}
    await rig.start(
        route("shop", termination="edge", insecure_policy="Allow"),
        route("admin", path="/admin", **restricted),
        a=[await rig.pod("a")],
    )
    await rig.apply(route("later", path="/later", **restricted))
    for path in ("/admin/x", "/later"):
        assert await rig.who("shop.test", path, tls=not restricted_has_tls) == 503
        assert await rig.who("shop.test", path, tls=restricted_has_tls, source="127.0.0.2") == "a"
    assert await rig.who("shop.test", "/", tls=not restricted_has_tls) == "a"
