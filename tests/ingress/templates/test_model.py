"""What a template sees, and what its helpers give."""

import hashlib
import json
import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ingress.templates.support import CANARY, SINGLE, TLS, define, error_of, files_of, route, text_of
from underway.ingress.routes.model import Header
from underway.ingress.templates import Setting
from underway.ingress.templates.impl import text_helpers

ROUTES = (*SINGLE, CANARY, route("drained", {"next": 0, "idle": 5, "api": 20}, target_port="https"))
seeded = settings(max_examples=60, derandomize=True, database=None, deadline=None)


def md5(text):
    return hashlib.md5(text.encode()).hexdigest()


@pytest.mark.parametrize(
    ("name", "expression", "expected"),
    [
        ("canary", ".ServiceUnits", "map[shop/next:10 shop/web:90]"),
        ("canary", ".ServiceUnitNames", "map[shop/next:85 shop/web:256]"),
        ("canary", ".PrimaryServiceUnitKey", "shop/web"),
        ("canary", ".RoutingKeyName", md5(" shop:canary")),
        ("drained", ".ServiceUnitNames", "map[shop/api:1]"),
        ("drained", "print .ActiveServiceUnits .ActiveEndpoints", "2 2"),
        ("pay", '(index .Certificates "pay.test_pod").ID', "shop:pay"),
        ("plain", 'len (index .Certificates "plain.test").Contents', "0"),
        ("plain", 'eq (index .Annotations "absent") ""', "true"),
        ("plain", "not .Annotations", "true"),
        ("plain", ".Annotations.items", ""),
        ("absent", ".Host", ""),
        ("pay", 'len (endpointsForAlias . (index $.ServiceUnits "shop/api"))', "2"),
        ("edge", '(index (endpointsForAlias . (index $.ServiceUnits "shop/api")) 1).Port', "8080"),
        ("plain", 'len (processEndpointsForAlias . (index $.ServiceUnits "shop/api") "Shuffle")', "4"),
    ],
)
def test_a_route(name, expression, expected):
    body = f'{{{{ with index .State "shop:{name}" }}}}{{{{ {expression} }}}}{{{{ end }}}}'
    assert text_of(body, *ROUTES) == expected


def test_a_service_has_its_endpoints_and_its_routes():
    body = """{{ with index .ServiceUnits "shop/next" }}{{ .Hostname }} {{ .TemplateSafeName }}
        {{ range .EndpointTable }}{{ .ID }} {{ .IdHash }} {{ .TargetName }}{{ end }}
        {{ range routesForService . }}{{ .Name }},{{ end }}
        {{ range primaryRoutesForService . }}{{ .Name }},{{ end }}{{ end }}"""
    pod = "pod:next-1:next:http:10.0.2.1:8080"
    assert text_of(body, *ROUTES).split() == [
        *("next.shop.svc", "shop-next", pod, md5(pod), "next-1"),
        *("canary,drained,raw,", "drained,raw,"),
    ]


def test_only_a_route_without_its_own_authority_has_the_name_of_its_service_checked():
    body = "{{ range .State }}{{ if .VerifyServiceHostname }}{{ .Name }}{{ end }}{{ end }}"
    routes = (*SINGLE, route("bare", termination="reencrypt"))
    assert text_of(body, *routes) == ""
    assert text_of(body, *routes, setting=Setting(default_destination_ca="/ca.pem")) == "bare"


def test_headers_come_quoted():
    headers = (Header("X-Who", "Set", "it's %[src]"), Header("X-Old", "Delete"))
    body = "{{ range .State }}{{ range .HTTPRequestHeaders }}{{ .Action }} {{ .Name }} {{ .Value }};{{ end }}"
    found = text_of(body + "{{ end }}", route("a", request_headers=headers))
    assert found == r"Set 'X-Who' 'it'\''s %[src]';Delete 'X-Old' ;"


def test_settings_become_fields():
    env = {
        "STATS_PORT": "1936",
        "ROUTER_CAPTURE_HTTP_COOKIE": "id=:64",
        "ROUTER_CAPTURE_HTTP_REQUEST_HEADERS": "Host:15,Referer:90",
        "ROUTER_H1_CASE_ADJUST": "X-Id",
        "ROUTER_HTTP_RESPONSE_HEADERS": "X-A:b%3A+c:Set,Server:Delete",
    }
    body = """{{ .StatsPort }} {{ .CaptureHTTPCookie.MatchType }}
        {{- range .CaptureHTTPRequestHeaders }} {{ .Name }}={{ .MaxLength }}{{ end }}
        {{- range .HTTPHeaderNameCaseAdjustments }} {{ .From }}>{{ .To }}{{ end }}
        {{- range .HTTPResponseHeaders }} {{ .Name }}{{ .Value }}{{ end }}"""
    found = text_of(body, setting=Setting(env=env))
    assert found == "1936 exact Host=15 Referer=90 x-id>X-Id 'X-A''b: c' 'Server'"
    assert "STATS_PORT must be a number" in error_of(define(""), setting=Setting(env={"STATS_PORT": "x"}))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('env "ABSENT" "" "b" "c"', "b"),
        ('matchPattern "a|b" "ab"', "false"),
        (r'matchPattern "a" "a\n"', "false"),
        ('matchPattern "[[:digit:]]+" "42"', "true"),
        ('matchPattern "(" "("', "false"),
        (f'matchPattern "(a+)+b" "{"a" * 60}"', "false"),
        ('firstMatch "[0-9]+s" "5" "" "7s" "8s"', "7s"),
        ('matchValues "b" "a" "b"', "true"),
        ('print (isInteger "-5") (isInteger "1_0") (isInteger "9223372036854775808")', "true false false"),
        ('print (isTrue "T") (isTrue "yes")', "true false"),
        ('generateRouteRegexp "a.b" "/" false', r"^a\.b\.?(:[0-9]+)?(/.*)?$"),
        ('generateRouteRegexp "w.a-b.c" "/x y/" true', r"^[^\.]*\.a-b\.c\.?(:[0-9]+)?/x\x20y/(.*)?$"),
        ('genSubdomainWildcardRegexp "w.a.b" "/p" false', r"^[^\.]*\.a\.b/p(|/.*)$"),
        ('genCertificateHostName "w.a.b" true', "*.a.b"),
        ('clipHAProxyTimeoutValue "24d"', "24d"),
        ('clipHAProxyTimeoutValue "25d"', "2147483647ms"),
        ('clipHAProxyTimeoutValue "1.5s"', ""),
        ('parseIPList "10.0.0.1/8 bad ::1 fe80::1%a 1.0.0.0/255.0.0.0 01.0.0.1"', "10.0.0.1/8 ::1"),
        ('parseIPList " 10.0.0.1"', ""),
        ('processRewriteTarget "/a%b%%c"', r"/a%%b%%c\1"),
        ("""processRewriteTarget `/"a"'b'#c`""", "/ab"),
        (r"processRewriteTarget `/a\#\'\\`", r"/a#'\''\\1"),
        ("getPrimaryAliasKey .State", "shop:pay"),
        ("len (getHTTPAliasesGroupedByHost .State)", "4"),
        ('getPrimaryAliasKey (index (getHTTPAliasesGroupedByHost .State) "plain.test")', "shop:plain"),
    ],
)
def test_a_helper(expression, expected):
    assert text_of(f"{{{{ {expression} }}}}", *SINGLE) == expected


def map_of(name, *routes):
    body = "{{ range generateHAProxyMap . }}{{ . }}\n{{ end }}"
    return [
        line.split(" ") for line in files_of(define(body, f"a/{name}"), *routes)[f"a/{name}"].splitlines()
    ]


def test_the_first_line_of_a_map_that_matches_is_the_most_specific():
    lines = map_of(
        "os_http_be.map",
        route("any", host="w.shop.test", wildcard=True),
        route("root", host="a.shop.test"),
        route("deep", host="a.shop.test", path="/x/y"),
        route("x", host="a.shop.test", path="/x"),
    )
    for url, name in {"a.shop.test/x/y/z": "deep", "a.shop.test:80/x": "x", "a.shop.test/xy": "root"}.items():
        assert next(value for pattern, value in lines if re.match(pattern, url)) == f"be_http:shop:{name}"
    assert lines[-1][1] == "be_http:shop:any"


def test_each_map_has_its_own_routes():
    def values(name):
        return sorted(line[-1].rpartition(":")[2] for line in map_of(name, *SINGLE))

    assert values("os_http_be.map") == ["docs", "edge", "empty", "plain"]
    assert values("os_edge_reencrypt_be.map") == ["edge", "pay"]
    assert values("os_tcp_be.map") == ["pay", "raw"]
    assert values("os_route_http_redirect.map") == ["0"] * len(SINGLE)
    assert values("os_wildcard_domain.map") == values("unheard_of.map") == []
    assert map_of("os_sni_passthrough.map", *SINGLE) == [[r"^raw\.test$", "1"]]


def test_a_shared_certificate_is_not_offered_with_http2():
    one, other = (route(name, termination="edge", **TLS) for name in "ab")
    file = "/var/lib/haproxy/router/certs/shop:a.pem"
    assert map_of("cert_config.map", one) == [[file, "[alpn", "h2,http/1.1]", "a.test"]]
    assert map_of("cert_config.map", one, other)[1] == [file, "a.test"]


def test_an_allowlist_is_a_file_under_the_working_directory_or_an_error():
    def asking(folder, key):
        return define(f'{{{{ generateHAProxyAllowlistFile {folder} {json.dumps(key)} "::1 10.0.0.0/8" }}}}')

    assert files_of(asking(".WorkingDir", "shop:canary"), CANARY) == {
        "out": "/var/lib/haproxy/router/allowlists/shop:canary.txt",
        "router/allowlists/shop:canary.txt": "::1\n10.0.0.0/8\n",
    }
    assert "only under .WorkingDir" in error_of(asking('"/elsewhere"', "shop:canary"), CANARY)
    assert "the key of a route" in error_of(asking(".WorkingDir", "../../x"), CANARY)


@seeded
@given(st.text("a/.*+?()[]{}|^$\\ \t\r\n#'\"%é", max_size=12))
def test_any_path_stays_one_word_that_matches_itself(text):
    pattern = text_helpers.route_regexp("a.test", f"/p{text}", False)
    assert not re.search(r"""[\s#'"]""", pattern)
    assert re.match(pattern, f"a.test/p{text}")
    assert not re.match(pattern, f"a.test/q{text}")


@seeded
@given(st.text("a\\'\"#% \r\n[", max_size=12))
def test_any_text_stays_within_its_quotes(text):
    one_line = re.sub("[\r\n]", "", text)
    assert shlex.split(f"'{text_helpers.escape_single_quotes(text)}'") == [one_line]
    (target,) = shlex.split(f"'{text_helpers.rewrite_target(text)}'")
    assert not re.search("[%\r\n]", target.replace("%%", ""))
