"""The real HAProxy accepts what templates of each era give."""

import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.ingress.templates.support import (
    CANARY,
    CANARY_WEIGHTS,
    IDENTITY,
    SINGLE,
    TLS,
    backends,
    route,
    routing,
    sample,
    stock,
    weights,
)
from underway.ingress.routes.model import Header
from underway.ingress.templates import Setting, Template, TemplateError, render, write_files
from underway.ingress.templates.migration import migrate
from underway.lab import program

pytestmark = pytest.mark.programs

ANNOTATIONS = {
    "haproxy.router.openshift.io/ip_allowlist": " ".join(f"10.9.{n}.0/24" for n in range(70)),
    "haproxy.router.openshift.io/rewrite-target": "/it\\'s 100%",
    "haproxy.router.openshift.io/timeout": "99d",
    "haproxy.router.openshift.io/hsts_header": "max-age=60; preload",
}
ELABORATE = route(
    "all",
    {"six": 1},
    host="any.shop.test",
    wildcard=True,
    path="/it's",
    termination="edge",
    insecure_policy="Redirect",
    annotations=ANNOTATIONS,
    response_headers=(Header("X-Who", "Set", "it's # me"), Header("Server", "Delete")),
    **TLS,
)


@pytest.fixture
def folder():
    """With a short path, since that of a socket is limited."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


async def accepted(template, folder, *routes):
    pages = {f"conf/error-page-{code}.http": f"HTTP/1.0 {code} No\r\n\r\n" for code in (404, 503)}
    setting = Setting(default_certificate="/var/lib/haproxy/default.pem", env={"STATS_PORT": "1936"})
    files = await render(template, routing(*SINGLE, CANARY, *routes), setting)
    files |= pages | {"default.pem": IDENTITY.key + IDENTITY.certificate}
    # These templates spell out the usual working directory.
    moved = {name: text.replace("/var/lib/haproxy", str(folder)) for name, text in files.items()}
    write_files(moved, folder)
    command = [program("haproxy"), "-c", "-f", "conf/haproxy.config"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=30, check=False)
    assert result.returncode == 0, result.stderr
    (servers,) = [each for name, each in backends(files["conf/haproxy.config"]).items() if "canary" in name]
    assert weights(servers) == CANARY_WEIGHTS
    return files


async def test_the_stock_template_of_today_runs_as_it_is(folder):
    migration = migrate(stock("today"))
    assert (migration.text, migration.notes) == (stock("today").text, ())
    files = await accepted(Template("today", migration.text), folder, ELABORATE)
    assert len(files["router/allowlists/shop:all.txt"].splitlines()) == 70
    assert "timeout server  2147483647ms" in files["conf/haproxy.config"]
    assert "Strict-Transport-Security 'max-age=60; preload'" in files["conf/haproxy.config"]


@pytest.mark.parametrize("end", ["", '\n  {{- "" }} no-alpn', " alpn http/1.1"])
async def test_a_bind_line_ends_up_naming_its_protocols_once(folder, end):
    bind = "bind 127.0.0.1:8080 ssl crt {{ .DefaultCertificate }}" + end
    source = sample("routes_first").text.replace("bind 127.0.0.1:8080", bind)
    files = await accepted(Template("t", migrate(Template("t", source)).text), folder, ELABORATE)
    assert files["conf/haproxy.config"].count("alpn") == 1


@pytest.mark.parametrize(
    ("find", "name"), [(stock, "1.2"), (stock, "1.3"), (sample, "services_first"), (sample, "first_weights")]
)
async def test_an_older_template_once_it_is_migrated(folder, find, name):
    with pytest.raises(TemplateError, match="underway router migrate"):
        await render(find(name), routing(), Setting())
    migration = migrate(find(name))
    assert migration.notes == ()
    config = (await accepted(Template(name, migration.text), folder))["conf/haproxy.config"]
    assert (
        re.search(r"^backend \S*canary.*?balance (\w+)", config, re.DOTALL | re.MULTILINE)[1] == "roundrobin"
    )


@pytest.mark.parametrize("name", ["services_first", "routes_first"])
async def test_a_template_saved_on_windows(folder, name):
    saved = Template(name, "\N{BYTE ORDER MARK}" + sample(name).text.replace("\n", "\r\n"))
    await accepted(Template(name, migrate(saved).text), folder)
