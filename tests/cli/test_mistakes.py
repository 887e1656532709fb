"""No cluster, a wrong context or a malformed kubeconfig. tests/scenarios has those that need a cluster."""

import json
import socket

import pytest
from aiohttp import web

from tests.cli.command import underway
from underway.cli.options import Options
from underway.cli.report import report
from underway.cli.status import status
from underway.core import Refused, Unavailable
from underway.core.web import serving


def config(server="https://127.0.0.1:1", cluster=None, user=None, **changes):
    made = {
        "current-context": "east",
        "clusters": [{"name": "c", "cluster": {"server": server} | (cluster or {})}],
        "users": [{"name": "u", "user": user or {"token": "hush-hush"}}],
        "contexts": [{"name": "east", "context": {"cluster": "c", "user": "u"}}],
    }
    return json.dumps(made | changes).encode()


@pytest.fixture
def kubeconfig(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    return tmp_path / "config"


@pytest.fixture
def closed():
    """The address of a port that refuses connections."""
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"


_FORM = "has the wrong form; mend it, or set KUBECONFIG"
_CONTEXT = "cannot use context east: .*mend the kubeconfig"
_MALFORMED = {
    "empty": (b"", "no current context; give --context"),
    "not YAML": (b"users:\n- token: 'hush-hush\n  a: [", "line 3 is not YAML; mend it"),
    "binary": (b"\xff\xfe\x00", "line 1 is not UTF-16LE text; mend it"),
    "a list": (b"- hush-hush", _FORM),
    "a number": (b"clusters: 3", _FORM),
    "no cluster": (config(clusters=[]), _FORM),
    "no user": (config(users=[]), _FORM),
    "a context that is gone": (config(**{"current-context": "west"}), "give --context one of: east"),
    "no URL": (config("https://[::"), _CONTEXT),
    "no port": (config("https://127.0.0.1:99999"), _CONTEXT),
    "no authority": (config(cluster={"certificate-authority": "gone.crt"}), _CONTEXT),
    "not base64": (config(cluster={"certificate-authority-data": "a"}), _CONTEXT),
    "no key": (config(user={"client-certificate-data": "YQ==", "client-key-data": "YQ=="}), _CONTEXT),
}


@pytest.mark.parametrize("case", _MALFORMED)
async def test_a_malformed_kubeconfig(kubeconfig, case):
    content, said = _MALFORMED[case]
    kubeconfig.write_bytes(content)
    with pytest.raises(Refused, match=said) as refusal:
        await status()
    assert "hush-hush" not in str(refusal.value)


async def test_a_wrong_context(kubeconfig):
    kubeconfig.write_bytes(config())
    with pytest.raises(Refused, match="there is no context 'west'; give --context one of: east"):
        await status(options=Options("west"))


async def test_a_credential_plugin_that_is_not_installed(kubeconfig, closed):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./no-such-login"}
    kubeconfig.write_bytes(config(closed, user={"exec": plugin}))
    with pytest.raises(Unavailable, match=r"cannot get credentials.*no-such-login"):
        await status()


async def test_a_server_that_is_no_kubernetes(kubeconfig):
    async def page(_):
        return web.Response(text="<html>")

    async with serving([web.get("/{path:.*}", page)], "127.0.0.1", 0) as port:
        kubeconfig.write_bytes(config(f"http://127.0.0.1:{port}"))
        with pytest.raises(Refused, match=r"not that of Kubernetes.*check --context"):
            await status()


async def test_a_report_of_no_cluster_leaves_no_file_and_overwrites_none(kubeconfig, closed, tmp_path):
    kubeconfig.write_bytes(config(closed))
    with pytest.raises(Unavailable, match=r"no answer from the API server.*check the network and --context"):
        await report(file=tmp_path / "new")
    with pytest.raises(Refused, match="File exists; give another --file"):
        await report(file=kubeconfig)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [config(closed)]


def test_it_reaches_a_person_as_one_line_of_plain_text(tmp_path):
    done = underway("why", "s1", KUBECONFIG=str(tmp_path / "\x1b[2J\n"))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert (
        done.stderr.startswith("underway: no kubeconfig at ") and r"\x1b[2J\n; set KUBECONFIG" in done.stderr
    )
