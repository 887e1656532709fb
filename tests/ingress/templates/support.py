"""Routes to render, and ways to render them and read the result."""

import collections
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.checkout import ROOT
from underway.core.pki import Authority
from underway.ingress.routes import AdmittedRoute, Endpoint, Routing
from underway.ingress.templates import Setting, Template, TemplateError
from underway.ingress.templates.impl.execution import Output, execute
from underway.ingress.templates.impl.tree import Fault

HERE = Path(__file__).parent
IDENTITY = Authority.new(datetime.now(UTC)).masters(datetime.now(UTC))
TLS = {"certificate": IDENTITY.certificate, "private_key": IDENTITY.key}
USUAL = Setting()


def route(name, weights=None, **fields):
    weights = {f"shop/{service}": weight for service, weight in (weights or {"web": 100}).items()}
    return AdmittedRoute(namespace="shop", name=name, weights=weights, **{"host": f"{name}.test"} | fields)


def pods(service, subnet, count, ports=(("http", 8080),)):
    return tuple(
        Endpoint(f"pod:{service}-{n}:{service}:{name}:{ip}:{port}", ip, port, f"{service}-{n}", name)
        for n in range(1, count + 1)
        for ip in [f"10.0.{subnet}.{n}"]
        for name, port in ports
    )


ENDPOINTS = {
    "shop/web": pods("web", 1, 3),
    "shop/next": pods("next", 2, 1),
    "shop/api": pods("api", 3, 2, (("http", 8080), ("https", 8443))),
    "shop/idle": (),
    "shop/six": (Endpoint("ept:six::[fd00::1]:80", "[fd00::1]", 80, "fd00::1"),),
}


def routing(*routes):
    named = {key for each in routes for key in each.weights}
    return Routing({each.key: each for each in routes}, {key: ENDPOINTS[key] for key in named})


SINGLE = (
    route("plain"),
    route("docs", host="plain.test", path="/docs"),
    route("edge", {"api": 100}, termination="edge", insecure_policy="Allow", target_port="http", **TLS),
    route("pay", {"api": 7}, termination="reencrypt", target_port="8443", destination_ca=IDENTITY.authority),
    route("raw", {"next": 1}, termination="passthrough"),
    route("empty", {"idle": 100}),
)
CANARY = route("canary", {"web": 90, "next": 10})
CANARY_WEIGHTS = {"10.0.1.1:8080": 256, "10.0.1.2:8080": 256, "10.0.1.3:8080": 256, "10.0.2.1:8080": 85}


def sample(name):
    return Template(name, (HERE / f"{name}.tmpl").read_text())


def stock(era):
    """OpenShift's own, which is not part of this repository."""
    file = ROOT.parent / f"shared/contracts/data/haproxy-config.{era}.template"
    if not file.exists():
        pytest.skip(f"there is no {file}")
    return Template(file.name, file.read_text())


def define(body, name="out"):
    return f'{{{{ define "{name}" }}}}{body}{{{{ end }}}}'


def files_of(source, *routes, setting=USUAL):
    """As `render`, but in this process, which is far quicker."""
    files = collections.defaultdict(str)

    def keep(path, text):
        files[path] += text

    try:
        execute(source, routing(*routes), setting, Output(keep, 2**20))
    except Fault as fault:
        raise TemplateError(fault.located("t", source)) from None
    return dict(files)


def text_of(body, *routes, setting=USUAL):
    return files_of(define(body), *routes, setting=setting)["out"]


def error_of(source, *routes, setting=USUAL):
    with pytest.raises(TemplateError) as caught:
        files_of(source, *routes, setting=setting)
    return str(caught.value)


def backends(config):
    """The words after `server`, by backend. No backend may appear twice."""
    found, servers = {}, []
    for line in config.splitlines():
        match line.partition("#")[0].split():
            case ["backend", name]:
                assert name not in found
                servers = found[name] = []
            case ["server", *words]:
                servers.append(words)
    return found


def weights(servers):
    return {words[1]: int(words[words.index("weight") + 1]) for words in servers}
