"""A migrated template means on the present model what the original meant on the older one."""

import re

import pytest

from tests.ingress.templates.older_router import comparable_servers, older_files
from tests.ingress.templates.support import (
    CANARY,
    CANARY_WEIGHTS,
    SINGLE,
    backends,
    define,
    files_of,
    route,
    sample,
    stock,
    weights,
)
from underway.ingress.templates import Template, TemplateError
from underway.ingress.templates.migration import migrate

CONFIG = "conf/haproxy.config"
SERVERS = "range $e := endpointsForAlias $r $s"
ADDRESS = "{{ $e.IP }}:{{ $e.Port }}"


def older(body):
    return Template("t", define(body, f"/var/lib/haproxy/{CONFIG}"))


def nested(servers):
    loops = "{{ range $id, $s := .State }}\n{{ range $k, $r := $s.ServiceAliasConfigs }}"
    return f"{loops}\nbackend be_http_{{{{ $k }}}}\n{servers}\n{{{{ end }}}}\n{{{{ end }}}}"


SHAPES = {
    "trimmed": """
        {{- range $s := .State }}
        {{- range $k, $r := $s.ServiceAliasConfigs }}
        backend be_http_{{ $k }}
        {{- range $e := endpointsForAlias $r $s }}
        server a {{ $e.IP }}:{{ $e.Port -}}
        {{- end -}}
        {{- end }}
        {{- end }}""",
    "a dot for the route": """{{ range $s := $.State }}{{ range $s.ServiceAliasConfigs }}
        backend be_http_shop{{ "_" }}{{ .Host }}{{ .Path }}
        {{ range (endpointsForAlias . $s) }}server a {{ .ID }}
        {{ end }}{{ end }}{{ end }}""",
    "text for each service": """{{ $all := .State }}{{ range $id, $s := $all }}# {{ $id }}
        {{ if $s.ServiceAliasConfigs }}{{ range $k, $r := $s.ServiceAliasConfigs }}
        backend be_http_{{ $k }}
        {{ range $e := endpointsForAlias $r $s }}server {{ $id }} {{ $e.IP }}:{{ $e.Port }}
        {{ end }}{{ end }}{{ end }}{{ end }}""",
    "a fallback": nested(
        f"{{{{ {SERVERS} }}}}\nserver a {ADDRESS}\n"
        "{{/* {{ else */}}{{ else }}server sorry b{{ end }}"
    ),
    "a fallback on one line": nested(
        f"{{{{ {SERVERS} }}}}\nserver a {ADDRESS}{{{{ else }}}}server sorry b{{{{ end }}}}"
    ),
    "a fixed weight": nested(f"{{{{ {SERVERS} }}}}server a {ADDRESS} weight 100 check\n{{{{ end }}}}"),
    "options in branches": nested(
        f"{{{{ {SERVERS} }}}}server a {ADDRESS}{{{{ if $r.Path }}}} check{{{{ end }}}} # why\n{{{{ end }}}}"
    ),
    "our names are taken": '{{ $weight := "check" }}{{ $serviceKey := "a" }}'
    + nested(f"{{{{ {SERVERS} }}}}server {{{{ $serviceKey }}}} {ADDRESS} {{{{ $weight }}}}\n{{{{ end }}}}"),
}


@pytest.fixture(params=["written here", "stock", "CRLF", *SHAPES])
def original(request):
    match request.param:
        case "written here":
            return sample("services_first")
        case "stock":
            return stock("1.2")
        case "CRLF":
            return Template("t", sample("services_first").text.replace("\n", "\r\n"))
    return older(SHAPES[request.param])


def lines(text):
    return sorted(line.strip().replace("shop:", "shop_") for line in text.splitlines() if line.strip())


def test_the_same_servers_and_maps_and_then_one_backend_for_several_services(original):
    migration = migrate(original)
    assert migration.notes == ()
    before, after = older_files(original.text, SINGLE), files_of(migration.text, *SINGLE)
    assert comparable_servers(after[CONFIG]) == comparable_servers(before[CONFIG])
    assert sum(map(len, backends(before[CONFIG]).values())) >= 11
    assert {name: lines(text) for name, text in after.items() if name != CONFIG} == {
        name: lines(text) for name, text in before.items() if name != CONFIG
    }

    files = files_of(migration.text, CANARY, route("plain"))
    (servers,) = [each for name, each in backends(files.pop(CONFIG)).items() if "canary" in name]
    assert weights(servers) == CANARY_WEIGHTS
    assert all(text.count("canary.test") <= 1 for text in files.values())

    assert migrate(Template("t", migration.text)) == migration
    comments = re.compile(r"/\*.*?\*/|#[^\n{]*", re.DOTALL)
    assert comments.findall(migration.text) == comments.findall(original.text)


def test_only_the_lines_that_must_change_do():
    before = sample("services_first").text.splitlines()
    after = migrate(sample("services_first")).text.splitlines()
    assert [line.strip() for line in after if line not in before] == [
        '{{ define "conf/haproxy.config" }}',
        "listen health",
        'bind 127.0.0.1:{{ env "HEALTH_PORT" "1936" }}',
        "bind 127.0.0.1:8443 {{ if gt (len .DefaultCertificate) 0 }}"
        "ssl crt {{ .DefaultCertificate }} crt {{ $dir }}/router/certs{{ end }}",
        "use_backend be_http_shop:plain if { path_beg /plain }",
        "{{ range $key, $route := $.State }}",
        "balance {{ if gt $route.ActiveServiceUnits 1 }}roundrobin{{ else }}leastconn{{ end }}",
        'cookie SHOP_{{ printf "%s_%s" $route.Namespace $route.Name }} insert',
        '{{ if eq $key "shop:edge" }}',
        "{{ range $name, $weight := $route.ServiceUnitNames }}{{ $service := index $.ServiceUnits $name }}"
        "{{ range $i, $pod := endpointsForAlias $route $service }}",
        'server {{ $pod.IdHash }} {{ printf "%s:%s" $pod.IP $pod.Port }} '
        "ssl ca-file {{ $dir }}/router/cacerts/{{ $key }}.pem weight {{ $weight }} # of {{ $name }}",
        "server {{ $pod.IdHash }} {{ $pod.IP }}:{{ $pod.Port }} check weight {{ $weight }}",
        "{{ end }}{{ end }}",
        "{{/* services */}}",
        '{{ define "conf/hosts.map" }}',
        "{{ range .ServiceUnits }}# {{ .TemplateSafeName }}",
        "{{ range $key, $route := (primaryRoutesForService .) }}"
        "{{ $route.Host }}{{ $route.Path }} {{ $key }}",
    ]


def test_a_template_with_weights_keeps_its_balance_only_for_one_service():
    routes = [
        route(f"{name}-{tls}", services, termination=tls)
        for name, services in (("one", None), ("two", {"web": 90, "next": 10}))
        for tls in ("edge", "passthrough")
    ]
    config = files_of(migrate(sample("first_weights")).text, *routes)[CONFIG]
    assert re.findall(r"balance (\w+)", config) == ["leastconn", "source", "roundrobin", "roundrobin"]


def test_the_present_model_is_left_alone():
    migration = migrate(sample("routes_first"))
    assert (migration.text, migration.notes) == (sample("routes_first").text, ())


@pytest.mark.parametrize(
    ("body", "marked", "expected"),
    [
        (nested("{{ if $s.EndpointTable }}up{{ end }}"), "}}up", "sees only the first"),
        (nested("{{ range $e := $s.EndpointTable }}\nserver a b\n{{ end }}"), "EndpointTable", "every port"),
        (
            nested(f"{{{{ {SERVERS} }}}}\nserver {ADDRESS};\n{{{{ end }}}}"),
            ";",
            "give this server the weight",
        ),
        (nested(f"{{{{ {SERVERS} }}}}\npeer {ADDRESS}\n{{{{ end }}}}"), "endpointsFor", "each service"),
        (nested(f"{{{{ {SERVERS} }}}}\nserver a b addr {{{{ $e.ID }}}}\n{{{{ end }}}}"), "addr", "ip:port"),
        (nested('{{ if matchPattern "shop_.*" $k }}{{ end }}'), "matchPattern", "namespace:name"),
        (nested("{{ $r.Namespace }}_{{ $r.Name }}"), "Namespace", "namespace:name"),
        (nested("{{ $r.Colour }}"), "Colour", "has no field Colour"),
        (nested("reqadd X-A:\\ b"), "reqadd", "use http-request"),
        (
            "{{ range $s := .State }}\n{{ range $s.EndpointTable }}{{ .IP }}{{ end }}\n{{ end }}",
            ".IP",
            "one s",
        ),
        ("{{ range .State }}{{ .Host }}\nbalance leastconn\n{{ end }}", "balance", "may defeat weights"),
        ("\n{{ range .PeerEndpoints }}peer {{ .IP }}{{ end }}", "peer ", "PeerEndpoints is gone"),
        ('\n{{ printf "%s/certs" .WorkingDir }}', "printf", "no longer ends in /router"),
        ("\n{{ if (len .State) gt 5 }}{{ end }}", "gt (len", "this now compares"),
        ("{{ range .State }}\n{{ len .ServiceUnitNames }}{{ end }}", "len", "weight of each endpoint"),
        (
            "{{ range .State }}{{ range $w := .ServiceUnitNames }}\n{{ gt $w 50 }}{{ end }}{{ end }}",
            "50",
            "each",
        ),
    ],
)
def test_a_line_that_needs_a_person_is_named(body, marked, expected):
    migration = migrate(older(body))
    (note,) = migration.notes
    assert expected in note.text
    assert marked in migration.text.splitlines()[note.line - 1]
    assert marked.split()[0] in older(body).text.splitlines()[note.original_line - 1]
    if "no field" not in expected:
        files_of(migration.text, CANARY)


def test_a_call_follows_its_define_and_a_file_elsewhere_is_named():
    source = define("x", "/etc/part") + define(
        '{{ template `/etc/part` . }}{{ block "/var/lib/haproxy/b" . }}y{{ end }}'
    )
    migration = migrate(Template("t", source))
    assert files_of(migration.text) == {"etc/part": "x", "out": "xy", "b": "y"}
    assert [note.line for note in migration.notes] == [1]


def test_the_first_model_of_all_had_no_state():
    body = nested(f"{{{{ {SERVERS} }}}}server a {ADDRESS}\n{{{{ end }}}}").replace(".State", ".")
    config = files_of(migrate(older(body)).text, CANARY)[CONFIG]
    assert weights(backends(config)["be_http_shop:canary"]) == CANARY_WEIGHTS


def test_what_cannot_be_parsed_is_an_error():
    with pytest.raises(TemplateError, match=r"^t:2:"):
        migrate(older("\n{{ if }}"))
