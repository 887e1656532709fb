"""One change at a time gives what all at once gives, and costs only what it touches."""

import random
import sys

import pytest
from msgspec.structs import replace

from tests.ingress.routes.certificates import certificate, key
from tests.ingress.routes.made import HAPROXY, WILDCARDS, endpoint_slice, name_of, route, secret
from underway.api import RouteIngress, RouteStatus
from underway.ingress.routes import Catalogue, Change, Routing

EXTERNAL = {"termination": "edge", "externalCertificate": {"name": "tls"}}


def random_put(dice):
    """The method, the name and the object."""
    namespace, name, pick = dice.choice(["shop", "bank"]), dice.choice("abcd"), dice.choice
    kind = pick(["put_route"] * 5 + ["put_slice", "put_slice", "put_secret"])
    if kind == "put_secret":
        return kind, f"{namespace}/tls", pick(["gone", secret(certificate("leaf"), key("leaf"), namespace)])
    if dice.random() < 0.25:
        made = None
    elif kind == "put_slice":
        made = endpoint_slice(pick("xyz"), dice.randrange(4), namespace, name=name)
    else:
        made = route(
            name,
            namespace,
            born=dice.randrange(6),
            labels=pick([{}] * 9 + [{"elsewhere": ""}]),
            annotations=pick([{}] * 4 + [{f"{HAPROXY}ip_allowlist": "x"}]),
            host=pick(["a.example.com", "b.example.com", "c.example.com", "example.com", ""]),
            wildcardPolicy=pick(["None", "None", "Subdomain"]),
            path=pick(["", "", "/a", "/a "]),
            tls=pick([None, None, EXTERNAL, {"termination": "passthrough"}]),
            to={"name": pick("xy")},
            alternateBackends=[{"name": pick("yz"), "weight": pick([0, 10])}],
        )
    return kind, f"{namespace}/{name}", made


def applied(before, change):
    assert all(before.get(name) != value for name, value in change.items())
    return {name: value for name, value in (before | change).items() if value is not None}


@pytest.mark.parametrize("seed", range(12))
def test_changes_add_up_to_a_fresh_start_in_any_order(seed):
    dice = random.Random(seed)
    shared = {"ROUTER_DISABLE_NAMESPACE_OWNERSHIP_CHECK": str(seed % 4 == 0)}
    env = WILDCARDS | shared | {"ROUTE_LABELS": "!elsewhere"}
    catalogue, present, routes, endpoints, told = Catalogue(env), {}, {}, {}, {}
    for _ in range(50):
        for _ in range(dice.randint(1, 4)):
            kind, name, made = random_put(dice)
            present[kind, name] = made
            getattr(catalogue, kind)(name, made)
            if dice.random() < 0.3:
                catalogue.verdict(name)
        change, verdicts = catalogue.take()
        routes, endpoints = applied(routes, change.routes), applied(endpoints, change.endpoints)
        told = {name: each for name, each in told.items() if catalogue.verdict(name)}
        told |= {each.full_name: each for each in verdicts}

        fresh = Catalogue(env)
        for (kind, name), made in dice.sample(list(present.items()), len(present)):
            getattr(fresh, kind)(name, made)
        assert Routing(routes, endpoints) == catalogue.routing == fresh.routing
        assert told == {each.full_name: each for each in fresh.take()[1]}
        assert catalogue.wanted_secrets() == fresh.wanted_secrets()
        assert set(endpoints) == {service for each in routes.values() for service in each.weights}


def calls(action):
    """The name of every function that it calls."""
    names = []
    sys.setprofile(lambda frame, event, _: event.endswith("call") and names.append(frame.f_code.co_name))
    try:
        action()
    finally:
        sys.setprofile(None)
    return names


def put(catalogue, *routes):
    for each in routes:
        catalogue.put_route(name_of(each), each)
    return catalogue.take()


def test_a_change_costs_the_same_among_many_routes():
    def cost(count):
        catalogue = Catalogue(WILDCARDS)
        many = (route(f"r{n}", born=1, host=f"r{n}.example.com", to={"name": f"s{n}"}) for n in range(count))
        put(catalogue, route("wild", wildcardPolicy="Subdomain"), *many)

        def changes():
            put(catalogue, route("new", born=2, to={"name": "s1"}))
            put(catalogue, route("r2", born=1, host="r2.example.com", to={"name": "s2", "weight": 1}))
            catalogue.put_slice("shop/s1", endpoint_slice("s1", 3))
            catalogue.put_route("shop/r3", None)
            catalogue.take()

        return len(calls(changes))

    cost(5)  # Fills the caches of patterns and types.
    assert cost(400) <= cost(10) * 1.05


def test_a_start_is_linear_even_on_one_host_and_service():
    def cost(count):
        routes = [route(f"r{n}", path=f"/{n}") for n in range(count)]
        return len(calls(lambda: put(Catalogue({}), *routes)))

    assert cost(200) <= cost(50) * 4.1


def test_what_changes_nothing_yields_nothing_and_pem_is_parsed_once():
    catalogue = Catalogue({})
    tls = {"termination": "edge", "certificate": certificate("leaf"), "key": key("leaf")}
    assert "checked_identity" in calls(lambda: put(catalogue, route(tls=tls)))
    written = replace(route(tls=tls), status=RouteStatus(ingress=(RouteIngress(router_name="a"),)))
    assert "examine" not in calls(lambda: catalogue.put_route("shop/web", written))
    catalogue.put_slice("shop/unused", endpoint_slice("unused", 2))
    assert catalogue.take() == (Change(), [])
    assert "checked_identity" not in calls(
        lambda: put(catalogue, route(tls=tls, path="/a"), route("twin", tls=tls))
    )


def test_a_route_that_is_made_again_gets_its_verdict_again():
    catalogue, first = Catalogue({}), route()
    _, verdicts = put(catalogue, first)
    assert put(catalogue, replace(first, metadata=replace(first.metadata, uid="2"))) == (Change(), verdicts)
