"""What is wrong with a template is said with its place, and before any route reaches it."""

import pytest

from tests.ingress.templates.support import (
    CANARY,
    IDENTITY,
    SINGLE,
    define,
    error_of,
    files_of,
    sample,
    text_of,
)
from underway.ingress.templates import Setting


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("é→ {{ .Stat }}", "7: the top level has no field Stat; did you mean State?"),
        ("{{ range .State }}{{ .Hots }}{{ end }}", "22: ServiceAliasConfig has no field Hots; did you"),
        ("{{ if false }}{{ $.WorkingDir.upper }}{{ end }}", "30: a string has no field upper"),
        ('{{ (index .ServiceUnits "a").Host }}', "29: ServiceUnit has no field Host"),
        ("{{ with .CaptureHTTPCookie }}{{ .Size }}{{ end }}", "33: CaptureHTTPCookie has no field Size"),
        ("{{ range .ServiceUnits }}{{ range routesForService . }}{{ .IP }}{{ end }}{{ end }}", "59: Serv"),
        ("{{ range .ServiceUnits }}{{ .ServiceAliasConfigs }}{{ end }}{{ .ServiceUnits }}", "29: ServiceU"),
        ("{{ range .State }}{{ endpointsForAlias . }}{{ end }}", "22: endpointsForAlias: missing"),
        ('{{ range .State }}{{ template "absent" . }}{{ end }}', "19: there is no define 'absent'"),
        ("é {{ getEnv 1 }}", "6: function 'getEnv' not defined"),
        ("{{ $nobody }}", "4: undefined variable '$nobody'"),
        ("é {{ (or .WorkingDir).upper }}", "7: there is no field upper here"),
        ("{{ isTrue 1 }}", "4: argument 1 of isTrue must be a string"),
        ("{{ routesForService . }}", "4: argument 1 of routesForService must be a ServiceUnit"),
    ],
)
def test_a_mistake_has_its_line_and_column(line, expected):
    error = error_of(define(f"\n{line}"))
    assert error.startswith(f"t:2:{expected}")
    assert "migrate" not in error


def test_the_older_model_is_recognised_without_any_route():
    error = error_of(sample("services_first").text)
    assert error.startswith("t:19:36: ServiceAliasConfig has no field ServiceAliasConfigs: ")
    assert "`underway router migrate`" in error


@pytest.mark.parametrize(
    "body",
    [
        "{{ if false }}{{ range .State }}{{ .ServiceAliasConfigs }}{{ end }}{{ end }}",
        "{{ $all := .State }}{{ range $all }}{{ .TemplateSafeName }}{{ end }}",
        "{{ range .State }}{{ range .EndpointTable }}{{ .IP }}{{ end }}{{ end }}",
        "{{ range . }}{{ .Name }}{{ end }}",
        "{{ range .PeerEndpoints }}{{ end }}",
        "{{ if (len .DefaultCertificate) gt 0 }}{{ end }}",
        "{{ $dir := .WorkingDir }}{{ range $key, $_ := .State }}{{ $dir }}/cacerts/{{ $key }}.pem{{ end }}",
    ],
)
def test_each_sign_of_an_older_router_points_to_the_migration(body):
    assert "`underway router migrate`" in error_of(define(body))


@pytest.mark.parametrize(
    "body",
    [
        "{{ with .DynamicConfigManager }}{{ .ServerTemplateName 1 }}{{ end }}",
        '{{ $x := "" }}{{ range .State }}{{ $x = . }}{{ end }}{{ if false }}{{ $x.Host }}{{ end }}',
        "{{ with .CaptureHTTPCookie }}{{ else }}{{ if .State }}{{ end }}{{ end }}",
        '{{ $x := . }}{{ if true }}{{ $x := "" }}{{ end }}{{ if $x.State }}{{ end }}',
        '{{ if "t" | isTrue }}{{ end }}',
    ],
)
def test_what_go_would_run_is_not_refused(body):
    assert text_of(body, CANARY) == ""


@pytest.mark.parametrize(
    "expression",
    [
        "(or .WorkingDir).__class__",
        '(or .WorkingDir).format "x"',
        "(or .).items",
        "(or .HTTPRequestHeaders).append 1",
        "call .WorkingDir",
    ],
)
def test_python_is_out_of_reach(expression):
    assert error_of(define(f"{{{{ {expression} }}}}")).startswith(("t:1:22: ", "t:1:23: there is no field"))


@pytest.mark.parametrize("use", ["isTrue .", "(or .).Nope", "index .PrivateKey .", "eq .PrivateKey 1"])
def test_no_error_shows_a_key(use):
    body = f"{{{{ range .State }}}}{{{{ range .Certificates }}}}{{{{ {use} }}}}{{{{ end }}}}{{{{ end }}}}"
    assert IDENTITY.key.splitlines()[1] not in error_of(define(body), *SINGLE)


def test_endless_recursion_ends():
    assert "depth" in error_of(define('{{ template "out" . }}'))


def test_text_outside_a_define_is_no_file():
    assert "it has no define" in error_of("global\n")
    assert files_of("lost" + define("") + "lost") == {"out": ""}


@pytest.mark.parametrize(
    ("name", "path"),
    [("./a//b", "a/b"), ("/work/a", "a"), ("/var/lib/haproxy/conf/a", "conf/a"), ("/workers/a", "workers/a")],
)
def test_a_define_lands_under_the_working_directory(name, path):
    assert files_of(define("x", name), setting=Setting(working_dir="/work")) == {path: "x"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("../a", "would leave the working directory"),
        ("/var/lib/haproxy/../a", "would leave the working directory"),
        ("", "does not name a file"),
        ("/", "does not name a file"),
        (r"a\x00", "does not name a file"),
        ("a" * 256, "too long"),
        ("router/certs/shop:a.pem", "collides with the routes' own files"),
        ("router", "collides with the routes' own files"),
        ("/conf/first", "collides with that of 'conf/first'"),
        ("conf", "collides with that of 'conf/first'"),
        ("conf/first/below", "collides with that of 'conf/first'"),
    ],
)
def test_a_define_that_can_be_no_file_is_refused(name, expected):
    error = error_of(define("x", "conf/first") + "\n" + define("y", name))
    assert error.startswith("t:2:1: ")
    assert expected in error
