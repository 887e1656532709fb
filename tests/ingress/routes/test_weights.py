"""Weights, and the endpoints that they are spread over."""

import pytest

from tests.ingress.routes.made import endpoint_slice, judged, route
from underway.ingress.routes import Endpoint, admit_all, server_weights
from underway.ingress.routes.objects import Objects


def endpoints(*slices):
    return admit_all(Objects(routes=(route(),), slices=slices), {})[0].endpoints["shop/web"]


@pytest.mark.parametrize(
    ("services", "expected"),
    [
        ([(100, 3)], [1]),
        ([(20, 2), (10, 4)], [256, 64]),
        ([(90, 3), (10, 1)], [256, 85]),
        ([(100, 2), (0, 2)], [1, 0]),
        ([(0, 2), (0, 2)], [0, 0]),
        ([(50, 2), (50, 0)], [1, None]),
        ([(50, 2), (30, 0), (20, 1)], [256, None, 204]),
        ([(41, 1), (10, 1)], [255, 62]),
        ([(99, 1), (1, 20)], [256, 1]),
        ([(256, 1), (1, 10)], [256, 1]),
    ],
)
def test_each_server_gets_the_weight_that_openshift_gives_it(services, expected):
    first, *others = [{"name": f"s{index}", "weight": weight} for index, (weight, _) in enumerate(services)]
    slices = tuple(endpoint_slice(f"s{index}", pods) for index, (_, pods) in enumerate(services))
    routing, _ = admit_all(Objects(routes=(route(to=first, alternateBackends=others),), slices=slices), {})
    weights = server_weights(routing.routes["shop:web"], routing.endpoints)
    assert [weights.get(f"shop/s{index}") for index in range(len(services))] == expected


@pytest.mark.parametrize("port", ["http", 8080])
def test_only_the_routed_port_counts_for_the_split(port):
    two_ports = [{"name": "http", "port": 8080}, {"name": "metrics", "port": 9090}]
    canary = route(
        to={"name": "a", "weight": 90},
        alternateBackends=[{"name": "b", "weight": 10}],
        port={"targetPort": port},
    )
    _, verdict = judged(canary, slices=(endpoint_slice("a", 1), endpoint_slice("b", 7, ports=two_ports)))
    assert verdict.split == pytest.approx({"a": 0.9, "b": 0.1}, abs=0.005)


def test_a_service_listed_twice_keeps_its_last_weight():
    served, _ = judged(route(alternateBackends=[{"name": "b", "weight": None}, {"name": "web", "weight": 5}]))
    assert list(served.weights.items()) == [("shop/web", 5), ("shop/b", 100)]


def test_endpoints_are_ready_addresses_times_tcp_ports_each_once():
    pods = [
        {"addresses": ["10.0.0.1"], "targetRef": {"kind": "Pod", "name": "web-1"}},
        {"addresses": ["10.0.0.2"], "conditions": {"ready": False}},
        {"addresses": ["2001:DB8::1"], "targetRef": {"kind": "Pod", "name": "a;b"}},
    ]
    ports = [
        {"port": 80, "appProtocol": "h2c"},
        {"port": 53, "protocol": "UDP"},
        {"name": "a b", "port": 1},
        {},
    ]
    assert endpoints(*(endpoint_slice("web", pods, name=name, ports=ports) for name in "ab")) == (
        Endpoint("ept:web::[2001:db8::1]:80", "[2001:db8::1]", 80, "2001:db8::1", "", "h2c"),
        Endpoint("pod:web-1:web::10.0.0.1:80", "10.0.0.1", 80, "web-1", "", "h2c"),
    )


def test_addresses_that_are_no_pods_are_left_out():
    addresses = [
        *(
            "0.0.0.0",
            "127.0.0.2",
            "169.254.1.1",
            "224.0.0.1",
            "168.63.129.16",
            "::",
            "::1",
            "fe80::1",
            "ff02::1",
        ),
        *("::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::", "2001:db8::1%a"),
        *("localhost", "0x7f.1", "10.0.0.01", "10.0.0.1 backup", "240.0.0.1"),
    ]
    assert [each.ip for each in endpoints(endpoint_slice("web", [{"addresses": addresses}]))] == ["240.0.0.1"]
