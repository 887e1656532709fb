"""One route at a time."""

import pytest
from hypothesis import HealthCheck, given, settings

from tests.ingress.routes import strategies
from tests.ingress.routes.made import HAPROXY, ROUTER, WILDCARDS, header, judged, route
from underway.api.route import LAST_APPLIED_ANNOTATION
from underway.core import Refused
from underway.ingress.routes import Catalogue
from underway.ingress.routes.model import Header

PASSTHROUGH = {"termination": "passthrough"}
DOMAINS = WILDCARDS | {
    "ROUTER_ALLOWED_DOMAINS": "example.com, b.org",
    "ROUTER_DENIED_DOMAINS": "x.example.com",
}
SEEDED = settings(
    max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


def request(*headers):
    return {"httpHeaders": {"actions": {"request": list(headers)}}}


FAULTS = {
    "RouteNotAdmitted": [{"wildcardPolicy": "Subdomain"}, {"wildcardPolicy": ""}],
    "NoHostValue": [{"host": ""}, {"host": "", "subdomain": "www"}],
    "InvalidHost": [{"host": each} for each in ("WWW.a", "a.b\n", "a..b", "*.a", "a" * 64, "a." * 127 + "a")],
    "InvalidName": [{"name": "a b"}, {"namespace": "a:b"}, {"name": "n" * 237}],
    "InvalidPath": [
        *({"path": each} for each in ("a", "/a b", "/a\n", "/'", "/;", "/#", "/é", "/" * 1025)),
        {"path": "/a", "tls": PASSTHROUGH},
        {"path": "/a(", "annotations": {f"{HAPROXY}rewrite-target": "/"}},
    ],
    "InvalidBackend": [
        *({"to": each} for each in ({}, {"name": "a;b"}, {"name": "a", "kind": "Pod"})),
        *({"to": {"name": "a", "weight": each}} for each in (-1, 257)),
        *({"port": {"targetPort": each}} for each in (0, 65536, "", "a b")),
        {"alternateBackends": [{"name": each} for each in "abcd"]},
    ],
    "InvalidHeader": [
        *(request(header(each)) for each in ("a b", "a\n", "", "Cookie", "PROXY", "Content-Length")),
        *(
            request(header("a", each))
            for each in ("", "a\nb", "5%", "%[env(HOME)]", "%[res.hdr(a)]", "%%%ci")
        ),
        request({"name": "a", "action": {"type": "Set"}}),
        request(*[header("a")] * 21),
        request(header("a")) | {"tls": PASSTHROUGH},
    ],
    "ExtendedValidationFailed": [
        {"tls": {}},
        {"tls": {"termination": "edge", "insecureEdgeTerminationPolicy": "allow"}},
        {"tls": {"termination": "edge", "destinationCACertificate": "x"}},
        {"tls": {"termination": "edge", "certificate": "x", "externalCertificate": {"name": "tls"}}},
        {"tls": {"termination": "edge", "externalCertificate": {"name": "../other/tls"}}},
        {"tls": PASSTHROUGH | {"insecureEdgeTerminationPolicy": "Allow"}},
        {"tls": PASSTHROUGH | {"key": "x"}},
    ],
}


@pytest.mark.parametrize(
    ("reason", "fault"), [(reason, each) for reason in FAULTS for each in FAULTS[reason]]
)
def test_a_fault_is_rejected_with_its_reason(reason, fault):
    served, verdict = judged(route(**fault))
    assert (served, verdict.admitted, verdict.reason) == (None, False, reason)
    assert verdict.message.isprintable()


@pytest.mark.parametrize(
    ("host", "policy", "admitted"),
    [
        ("example.com", "None", True),
        ("a.b.org", "Subdomain", True),
        ("badexample.com", "None", False),
        ("a.x.example.com", "None", False),
        ("a.example.com", "Subdomain", False),
        ("b.org", "Subdomain", False),
    ],
)
def test_domains_hold_for_all_that_a_route_covers(host, policy, admitted):
    assert judged(route(host=host, wildcardPolicy=policy), DOMAINS)[1].admitted == admitted


@pytest.mark.parametrize(
    ("spec", "host"),
    [
        ({"subdomain": "a"}, "www.example.com"),
        ({"host": "", "subdomain": "a"}, "a.apps.test"),
        ({"host": ""}, "web-shop.made.test"),
    ],
)
def test_a_host_is_made_only_where_there_is_none(spec, host):
    env = {"ROUTER_DOMAIN": "apps.test", "ROUTER_SUBDOMAIN": "${name}-${namespace}.made.test"}
    assert judged(route(**spec), env)[0].host == host


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        *((each, True) for each in ("tier", "tier=a", "tier in (b, a),!x", "x!=a", "x notin (a)")),
        *((each, False) for each in ("!tier", "tier==b", "tier=a,x", "tier notin (a,b)", "x=")),
    ],
)
def test_only_selected_routes_get_a_verdict(selector, selected):
    catalogue = Catalogue({"ROUTE_LABELS": selector})
    catalogue.put_route("shop/web", route(labels={"tier": "a"}))
    assert (catalogue.verdict("shop/web") is not None) == selected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ROUTER_DOMAIN", "*.a"),
        ("ROUTER_SUBDOMAIN", "${nam}.a"),
        ("ROUTER_DENIED_DOMAINS", "a;b"),
        ("ROUTE_LABELS", "a in b"),
        ("ROUTER_ALLOW_WILDCARD_ROUTES", "yes"),
        ("NAMESPACE_LABELS", "a=b"),
    ],
)
def test_a_bad_setting_is_refused_by_name(name, value):
    with pytest.raises(Refused, match=name):
        Catalogue({name: value})


BAD_ANNOTATIONS = {
    f"{HAPROXY}ip_allowlist": ["", " ", "x", "10.0.0.1 x", "10.0.0.1,10.0.0.2", "10.0.0.0/33", "fe80::1%a"],
    f"{HAPROXY}ip_whitelist": ["10.0.0.0/0.0.0.255", "010.0.0.1", "10.0.0.1 " * 1001],
    f"{HAPROXY}balance": ["first", "source\nserver a"],
    f"{HAPROXY}timeout": ["0", "1.5s", "5 s", "999us", "9" * 5000],
    f"{HAPROXY}pod-concurrent-connections": ["-1", "2147483648", "\N{ARABIC-INDIC DIGIT ONE}"],
    f"{HAPROXY}rate-limit-connections": ["yes"],
    f"{HAPROXY}hsts_header": ["preload", "max-age=1;\npreload"],
    f"{HAPROXY}rewrite-target": ["a", "/'", "/%[env(A)]", "/\\1"],
    f"{ROUTER}cookie_name": ["a b"],
    f"{ROUTER}haproxy.health.check.interval": ["1ms"],
}


@pytest.mark.parametrize("name", BAD_ANNOTATIONS)
def test_a_bad_annotation_rejects_the_route_and_is_named(name):
    for value in BAD_ANNOTATIONS[name]:
        served, verdict = judged(route(annotations={name: value}))
        assert (served, verdict.reason) == (None, "InvalidAnnotation"), value
        assert verdict.message.startswith(f"{name}: ")


@pytest.mark.parametrize(
    ("name", "value", "spelt"),
    [
        ("ip_allowlist", " 10.1.2.3/8\n2001:DB8::1 ", "10.0.0.0/8 2001:db8::1"),
        ("timeout", "9999d", "2147483647ms"),
        ("timeout", "", None),
        ("disable_cookies", "T", "true"),
        ("pod-concurrent-connections", "010", "10"),
    ],
)
def test_values_are_spelt_one_way(name, value, spelt):
    assert judged(route(annotations={HAPROXY + name: value}))[0].annotations.get(HAPROXY + name) == spelt


def test_other_annotations_pass_only_as_one_short_line_and_idle_ones_are_listed():
    idle = {
        f"{HAPROXY}hsts_header": "max-age=1",
        f"{HAPROXY}mine": "a",
        f"{HAPROXY}rate-limit-connections.rate-tcp": "1",
    }
    dropped = {"lines": "a\nb", "long": "a" * 1025, "a b": "c", LAST_APPLIED_ANNOTATION: "{}"}
    served, verdict = judged(route(annotations=idle | dropped | {"team": "é"}))
    assert served.annotations == idle | {"team": "é"}
    assert verdict.ignored_annotations == tuple(idle)


EDGE = {"termination": "edge"}
CANARY = {"alternateBackends": [{"name": "next", "weight": 0}]}
SAME_SITE = {f"{ROUTER}cookie-same-site": "Lax"}


@pytest.mark.parametrize(
    ("notes", "spec", "env", "ignored"),
    [
        (SAME_SITE, {"tls": EDGE}, {}, False),
        (SAME_SITE, {}, {}, True),
        (SAME_SITE, {"tls": EDGE | {"insecureEdgeTerminationPolicy": "Allow"}}, {}, True),
        ({f"{ROUTER}cookie_name": "a", f"{HAPROXY}disable_cookies": "true"}, {}, {}, True),
        ({f"{HAPROXY}h1-adjust-case": "true"}, {}, {}, True),
        ({f"{HAPROXY}h1-adjust-case": "true"}, {}, {"ROUTER_H1_CASE_ADJUST": "X-A"}, False),
        ({f"{HAPROXY}balance": "leastconn"}, {}, {}, False),
        ({f"{HAPROXY}balance": "leastconn"}, CANARY, {}, True),
        ({f"{HAPROXY}balance": "random"}, CANARY, {}, True),
        ({f"{HAPROXY}balance": "source"}, CANARY, {}, False),
    ],
)
def test_an_annotation_is_named_where_it_has_no_effect(notes, spec, env, ignored):
    _, verdict = judged(route(annotations=notes, **spec), env)
    assert verdict.ignored_annotations == tuple(notes)[:ignored]


def test_headers_keep_their_order_and_text():
    value = "100%% of %{+Q}[req.hdr(host),lower]'s"
    served, _ = judged(route(**request(header("B", value), header("A"))))
    assert served.request_headers == (Header("B", "Set", value), Header("A", "Delete"))


@SEEDED
@given(strategies.ordinary_routes)
def test_an_ordinary_route_is_admitted(made):
    assert judged(made, strategies.ENV)[1].message == ""


@SEEDED
@given(strategies.hostile_routes)
def test_a_hostile_route_gets_a_verdict_and_no_second_line(made):
    served, verdict = judged(made, strategies.ENV)
    texts = [verdict.full_name, verdict.host, verdict.message, *verdict.ignored_annotations]
    if served:
        headers = served.request_headers + served.response_headers
        texts += [served.key, served.path, *served.weights, *served.annotations.values()]
        texts += [each.name + each.value for each in headers]
    assert "".join(texts).isprintable()
