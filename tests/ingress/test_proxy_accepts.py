"""Whatever is admitted gives a configuration that HAProxy accepts, under any of the settings."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from msgspec.structs import replace

from tests.ingress.proxy_support import AUTHORITY, pem
from tests.ingress.routes import strategies
from tests.ingress.routes.made import judged
from underway.ingress.impl.haproxy.files import WorkingDir
from underway.ingress.routes import Endpoint, Routing
from underway.ingress.templates import Setting, TemplateError, own_template, render
from underway.lab import program

pytestmark = pytest.mark.programs

UNUSUAL = {
    **dict.fromkeys(("ROUTER_USE_PROXY_PROTOCOL", "ROUTER_STRICT_SNI", "ROUTER_DISABLE_HTTP2"), "true"),
    "ROUTER_IP_V4_V6_MODE": "v4v6",
    "ROUTER_CIPHERS": "modern",
    "SSL_MAX_VERSION": "TLSv1.3",
    "ROUTER_HARD_STOP_AFTER": "1h",
    "ROUTER_LOAD_BALANCE_ALGORITHM": "random",
    "ROUTER_SET_FORWARDED_HEADERS": "if-none",
    "ROUTER_H1_CASE_ADJUST": "X-Case",
    "ROUTER_HTTP_REQUEST_HEADERS": "X-A:a:Set,X-B:Delete",
    "ROUTER_HTTP_RESPONSE_HEADERS": "Server:Delete",
    "ROUTER_SYSLOG_ADDRESS": "127.0.0.1:514",
}


@pytest.fixture
def place():
    """pytest's folders are too long for the paths of sockets."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def pods(service):
    name = service.partition("/")[2]
    return (
        Endpoint(f"pod:a:{name}:http:192.0.2.1:8080", "192.0.2.1", 8080, "a", "http", "h2c"),
        Endpoint(f"ept:{name}:http:[2001:db8::1]:8080", "[2001:db8::1]", 8080, "2001:db8::1", "http"),
    )


def admitted(examples):
    """Each is judged alone, and then renamed so that many fit in one configuration."""
    routes = {}

    @settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(strategies.routes)
    def collect(made):
        if served := judged(made, strategies.ENV)[0]:
            served = replace(
                served, name=f"{served.name[:-5]}{len(routes)}", host=f"{len(routes)}{served.host}"
            )
            routes[served.key] = served

    collect()
    return Routing(routes, {service: pods(service) for each in routes.values() for service in each.weights})


@pytest.mark.parametrize(
    "examples", [100, pytest.param(5000, marks=[pytest.mark.soak, pytest.mark.timeout(1800)])]
)
async def test_haproxy_accepts_every_admitted_route(place, examples):
    routing = admitted(examples)
    assert len(routing.routes) > examples / 4
    (place / "default.pem").write_text(pem("*.test"))
    (place / "ca.pem").write_bytes(AUTHORITY.pem)
    for env in ({}, UNUSUAL):
        setting = Setting(
            working_dir=str(place),
            env=env,
            default_certificate=str(place / "default.pem"),
            default_destination_ca=str(place / "ca.pem"),
        )
        folder = WorkingDir(program("haproxy"), setting)
        folder.prepare()
        await folder.check(await render(own_template(), routing, setting))


async def test_a_demand_for_client_certificates_is_not_ignored():
    with pytest.raises(TemplateError, match="ROUTER_MUTUAL_TLS_AUTH"):
        await render(own_template(), Routing(), Setting(env={"ROUTER_MUTUAL_TLS_AUTH": "required"}))
