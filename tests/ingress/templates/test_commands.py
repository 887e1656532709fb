"""`underway router template`, `render` and `migrate`."""

import json
import sys

import pytest

from tests.ingress.templates.support import HERE, backends, define, sample, weights
from underway.cli import main
from underway.ingress.impl.haproxy.wanted import Wanted
from underway.ingress.routes import Change, admit_all, read_objects, without_unverifiable
from underway.ingress.templates import Setting, own_template
from underway.ingress.templates.migration import migrate

OBJECTS = """
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: first, namespace: shop, creationTimestamp: "2020-01-01T00:00:00Z"}
spec: {host: shop.test, to: {kind: Service, name: web}}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: late, namespace: other, creationTimestamp: "2021-01-01T00:00:00Z"}
spec: {host: shop.test, to: {kind: Service, name: web}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web-1, namespace: shop, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.1]}]
"""
pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")

RENDER = ("render", "--objects", "objects.yaml", "--out", "out")
OPEN = "t mentions neither ip_allowlist nor ip_whitelist, so a route with one is open to all"


@pytest.fixture
def router(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder. Gives its status or complaint, its output, and its remarks."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "objects.yaml").write_text(OBJECTS)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["underway", "router", *map(str, arguments)])
        try:
            main()
        except SystemExit as end:
            return end.code or 0, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


def test_render_writes_the_admitted_routes_and_names_the_others(router, tmp_path):
    (tmp_path / "t").write_text(sample("routes_first").text + define("x", f"{tmp_path}/absolute"))
    status, out, _ = router(
        *RENDER, "--template", "t", "--env", "SERVER_TIMEOUT=9s", "--env", "A=b=c", "-n", "x"
    )
    config = (tmp_path / "out/conf/haproxy.config").read_text()
    assert status == 1
    assert out.startswith("other/late: rejected, HostAlreadyClaimed: ")
    assert out.endswith("routes: 1 admitted, 1 rejected; files in out: 3\n")
    assert weights(backends(config)["be_http:shop:first"]) == {"10.0.0.1:8080": 1}
    assert "timeout server 9s" in config
    assert (tmp_path / "out" / str(tmp_path)[1:] / "absolute").read_text() == "x"
    assert not (tmp_path / "absolute").exists()


def test_our_own_template_is_printed_and_is_the_default(router, tmp_path):
    assert router("template") == (0, own_template().text, "")
    assert migrate(own_template()).text == own_template().text
    result = json.loads(router(*RENDER, "-o", "json")[1])
    assert {each["name"]: each["admitted"] for each in result["routes"]} == {"first": True, "late": False}
    assert any("10.0.0.1:8080" in (tmp_path / "out" / name).read_text() for name in result["files"])


def test_render_warns_of_what_would_go_wrong_in_silence(router, tmp_path):
    assert router(*RENDER)[2] == ""
    (tmp_path / "objects.yaml").write_text(f"{OBJECTS}---\n{{apiVersion: apps/v1, kind: Deployment}}")
    (tmp_path / "t").write_text(define("bind :1 ssl crt a # no-alpn", "conf/haproxy.config"))
    assert router(*RENDER, "--template", "t")[2].splitlines() == [
        "warning: objects.yaml: kinds skipped: Deployment (apps/v1)",
        f"warning: {OPEN}",
        "warning: a bind line offers HTTP/2 with every certificate; `underway router migrate` adds no-alpn",
    ]


def test_render_leaves_out_what_the_router_cannot_verify(router, tmp_path):
    listed = "annotations: {haproxy.router.openshift.io/ip_allowlist: 10.0.0.1}"
    text = OBJECTS.replace("spec: {", "spec: {tls: {termination: reencrypt}, ")
    text = text.replace("name: first", f"name: first, {listed}").replace("shop.test", "first.test", 1)
    (tmp_path / "objects.yaml").write_text(text)
    status, out, _ = router(*RENDER)
    assert (status, out.count("rejected, ConfigurationRefused: ")) == (1, 2)
    assert "ca-file" not in (tmp_path / "out/conf/haproxy.config").read_text()
    assert router(*RENDER, "--env", "DEFAULT_DESTINATION_CA_PATH=/ca.pem")[0] == 0
    status, _, remarks = router(*RENDER, "--template", HERE / "routes_first.tmpl")
    assert (status, "shop/first has no destination CA" in remarks) == (0, True)

    routing, verdicts = admit_all(read_objects(tmp_path / "objects.yaml"), {})
    wanted = Wanted(Setting())
    wanted.apply(Change(routing.routes, routing.endpoints))
    offline, verdicts = without_unverifiable(routing, verdicts)
    assert offline == wanted.snapshot(own_template=True)
    assert {f"{each.namespace}:{each.name}": each.message for each in verdicts} == wanted.left_out(True)


def test_an_older_template_is_refused_and_nothing_is_written(router, tmp_path):
    complaint, _, _ = router(*RENDER, "--template", HERE / "services_first.tmpl")
    assert "services_first.tmpl:19:36: " in complaint
    assert "`underway router migrate`" in complaint
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_migrate_prints_the_template_alone_and_keeps_its_line_ends(router, tmp_path, encoding):
    source = sample("services_first").text.replace("  monitor-uri /up", "  reqadd A:b")
    (tmp_path / "t").write_text(source, encoding=encoding, newline="\r\n")
    status, out, remarks = router("migrate", "t")
    note = "HAProxy has had no reqadd since 2.1; use http-request"
    assert status == 0
    assert out.startswith("{{/* A shop's")
    assert out.count("\n") == out.count("\r\n")
    assert (
        remarks == f"warning: {OPEN}\nline 12 (was 11): {note}\nt: rewritten; lines that need a person: 1\n"
    )
    assert json.loads(router("migrate", "t", "-o", "json")[1]) == {
        "template": out,
        "changed": True,
        "notes": [{"line": 12, "originalLine": 11, "note": note}],
        "warnings": [OPEN],
    }


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            define("x").encode("utf-16-le"),
            "t: line 1 is not UTF-8 text, since it has a NUL; save the file as UTF-8",
        ),
        (define("\né").encode("cp1252"), "t: line 2 is not UTF-8 text; save the file as UTF-8"),
        (b"", "t: it has no define"),
        (b"x" * (2**20 + 1), "t: a template may have at most 1 MiB"),
        (None, "cannot read t: No such file or directory"),
    ],
    ids=range(5),
)
def test_a_file_that_is_no_template(router, tmp_path, content, expected):
    if content is not None:
        (tmp_path / "t").write_bytes(content)
    assert router("migrate", "t")[0].startswith(f"underway: {expected}")


def test_a_setting_without_a_name_is_refused_and_not_shown(router):
    assert (
        router(*RENDER, "--env", "sesame")[0] == "underway: --env takes NAME=VALUE, such as ROUTER_THREADS=4"
    )
