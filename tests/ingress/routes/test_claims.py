import pytest

from tests.ingress.routes.made import HAPROXY, WILDCARDS, route
from underway.ingress.routes import Catalogue, admit_all
from underway.ingress.routes.objects import Objects

SHARED = WILDCARDS | {"ROUTER_DISABLE_NAMESPACE_OWNERSHIP_CHECK": "true"}
BANK = {"namespace": "bank"}
API = {"host": "api.example.com"}
WILD = {"host": "any.example.com", "wildcardPolicy": "Subdomain"}
EDGE, PASSTHROUGH = ({"tls": {"termination": each}} for each in ("edge", "passthrough"))
A = {"path": "/a"}


@pytest.mark.parametrize(
    ("by_age", "env", "admitted"),
    [
        ([{}, {}, A], WILDCARDS, [0, 2]),
        ([{}, {"path": "/"}], WILDCARDS, [0]),
        ([{}, BANK | A, BANK | API], WILDCARDS, [0, 2]),
        ([{}, BANK | A, BANK], SHARED, [0, 1]),
        ([PASSTHROUGH, EDGE | A, A], WILDCARDS, [0, 2]),
        ([EDGE | A, PASSTHROUGH], WILDCARDS, [0]),
        ([WILD, BANK, API, BANK | WILD | A], WILDCARDS, [0, 2]),
        ([WILD, BANK | {"host": "a.b.example.com"}], WILDCARDS, [0, 1]),
        ([BANK, WILD, API], WILDCARDS, [0, 2]),
        ([{}, BANK, WILD], WILDCARDS, [0, 2]),
        ([{}, BANK | WILD, WILD], WILDCARDS, [0, 2]),
        ([WILD, WILD | API], WILDCARDS, [0]),
        ([WILD, BANK], SHARED, [0, 1]),
        ([WILD, BANK], {}, [1]),
        ([{"tls": {"termination": "edge", "certificate": "x"}}, BANK], {}, []),
    ],
)
def test_the_oldest_wins(by_age, env, admitted):
    routes = tuple(route(f"r{9 - age}", born=age, **each) for age, each in enumerate(by_age))
    _, verdicts = admit_all(Objects(routes), env)
    assert sorted(9 - int(each.name[1:]) for each in verdicts if each.admitted) == admitted


def test_a_waiting_route_takes_over_and_never_learns_from_whom():
    catalogue = Catalogue({})
    catalogue.put_route("bank/first", route("first", "bank"))
    catalogue.put_route("shop/web", route(born=1))
    _, (_, waiting) = catalogue.take()
    assert waiting.reason == "HostAlreadyClaimed"
    assert waiting.message == "an older route in another namespace holds www.example.com"
    catalogue.put_route("bank/first", None)
    change, (verdict,) = catalogue.take()
    assert verdict.admitted
    assert {key: bool(each) for key, each in change.routes.items()} == {"bank:first": False, "shop:web": True}
    assert change.endpoints == {"bank/web": None, "shop/web": ()}


@pytest.mark.parametrize("wider", [{}, WILD])
def test_a_rejected_allowlist_does_not_leave_its_path_to_a_wider_route(wider):
    admin = route("admin", path="/admin", annotations={f"{HAPROXY}ip_allowlist": "10.0.0.0/88"})
    routing, (verdict, _) = admit_all(Objects((admin, route(**wider))), WILDCARDS)
    barrier = routing.routes["shop:admin"]
    assert (verdict.admitted, verdict.split, barrier.path) == (False, {}, "/admin")
    assert "shop/web" not in barrier.weights
    assert [routing.endpoints[key] for key in barrier.weights] == [()]


@pytest.mark.parametrize(
    ("path", "shut"),
    [
        *((each, "/admin") for each in ("/admin ", " /admin", "admin", "/admin;x", "/admin\n")),
        ("/admin/é", "/admin/"),
        pytest.param("/" + "a" * 2000, "/" + "a" * 1023, id="long"),
        ("/é", None),
    ],
)
def test_a_bad_path_is_shut_as_far_as_it_is_valid_but_displaces_no_route(path, shut):
    admin = route("admin", path=path, annotations={f"{HAPROXY}ip_allowlist": "10.0.0.0/8"})
    routing, verdicts = admit_all(Objects((admin, route())), {})
    assert [each.reason for each in verdicts] == ["InvalidPath", ""]
    assert [each.path for each in routing.routes.values() if each.name == "admin"] == ([shut] if shut else [])
