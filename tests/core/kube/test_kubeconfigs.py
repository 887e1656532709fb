"""Each form of kubeconfig that kubectl takes, against the real API server on the lab's loopback."""

import asyncio
import contextlib
import json
import ssl
import subprocess
import sys

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from underway.api import Kind, Object
from underway.core import LoopClock, Unavailable
from underway.core.kube import connect
from underway.core.kube.builtin import Nameless
from underway.lab.impl.layout import API_PORT

pytestmark = pytest.mark.lab

ACCOUNT = "system:serviceaccount:default:default"
PLUGIN = """\
import json, os, pathlib, sys
runs = pathlib.Path(sys.argv[1])
with runs.open("a") as file:
    print(os.environ["KUBERNETES_EXEC_INFO"], file=file)
print("open this address in your browser", file=sys.stderr)
answers = json.loads(os.environ["ANSWERS"])[: len(runs.read_text().splitlines())]
print(json.dumps({"kind": "ExecCredential", "status": answers[-1]}))
"""


class Review(Object, frozen=True, kw_only=True):
    metadata: Nameless = Nameless()
    status: dict


REVIEW = Kind("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", Review, False)


@pytest.fixture
def pki(lab):
    return lab.layout[0].pki


@pytest.fixture
def who(pki, tmp_path, monkeypatch):
    """Who the API server takes us for. Its certificate does not name loopback, so each form gives a name."""

    async def ask(cluster=None, user=None, times=1):
        server = {"server": f"https://127.0.0.1:{API_PORT}", "tls-server-name": "kubernetes"}
        admin = {"client-certificate": str(pki / "admin.crt"), "client-key": str(pki / "admin.key")}
        config = {
            "current-context": "c",
            "clusters": [
                {
                    "name": "c",
                    "cluster": server | {"certificate-authority": str(pki / "ca.crt")} | (cluster or {}),
                }
            ],
            "users": [{"name": "u", "user": (user or {}) | ({} if user and "as" not in user else admin)}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
        async with connect(LoopClock()) as connected:
            answers = [await connected.kube.create(REVIEW, {"metadata": {}}) for _ in range(times)]
        return answers[-1].status["userInfo"]

    return ask


@pytest.fixture
def token(lab):
    return subprocess.check_output(
        ["kubectl", "create", "token", "default"], env=lab.environment(), text=True
    ).strip()


@pytest.fixture
def plugin(tmp_path):
    """It lies beside the kubeconfig, which names it by a relative path."""
    (tmp_path / "login").write_text(f"#!{sys.executable}\n{PLUGIN}")
    (tmp_path / "login").chmod(0o755)

    def giving(*answers, **more):
        told = {"args": [str(tmp_path / "runs")], "env": [{"name": "ANSWERS", "value": json.dumps(answers)}]}
        return {
            "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./login", **told, **more}
        }

    giving.runs = lambda: [json.loads(line) for line in (tmp_path / "runs").read_text().splitlines()]
    return giving


async def test_tls_server_name(who):
    assert (await who())["username"] == "admin"
    with pytest.raises(Unavailable, match="certificate"):
        await who({"tls-server-name": "other"})


async def test_an_authority_without_key_identifiers_under_the_strictness_of_python_3_13(
    who, pki, tmp_path, monkeypatch
):
    key = serialization.load_pem_private_key((pki / "ca.key").read_bytes(), None)
    own = x509.load_pem_x509_certificate((pki / "ca.crt").read_bytes())
    bare = x509.CertificateBuilder(
        own.issuer, own.subject, key.public_key(), 1, own.not_valid_before_utc, own.not_valid_after_utc
    )
    bare = bare.add_extension(x509.BasicConstraints(True, None), True).sign(key, own.signature_hash_algorithm)
    (authority := tmp_path / "bare.crt").write_bytes(bare.public_bytes(serialization.Encoding.PEM))
    make = ssl.create_default_context

    def strict(**how):
        context = make(**how)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    with pytest.raises(ssl.SSLCertVerificationError):
        await asyncio.open_connection(
            "127.0.0.1", API_PORT, ssl=strict(cafile=authority), server_hostname="kubernetes"
        )
    monkeypatch.setattr(ssl, "create_default_context", strict)
    assert (await who({"certificate-authority": str(authority)}))["username"] == "admin"


async def test_impersonation(who):
    user = {
        "as": "jo",
        "as-uid": "7",
        "as-groups": ["a", "b"],
        "as-user-extra": {"example.com/why": ["x", "y"]},
    }
    groups = ["a", "b", "system:authenticated"]
    assert await who(user=user) == {
        "username": "jo",
        "uid": "7",
        "groups": groups,
        "extra": user["as-user-extra"],
    }


async def test_the_token_of_the_oidc_provider(who, token):
    assert (await who(user={"auth-provider": {"name": "oidc", "config": {"id-token": token}}}))[
        "username"
    ] == ACCOUNT


async def test_a_plugin_runs_once_is_told_of_the_cluster_and_can_prompt(who, plugin, token, capfd):
    assert (await who(user=plugin({"token": token}, provideClusterInfo=True), times=3))["username"] == ACCOUNT
    (told,) = plugin.runs()
    assert (told["kind"], told["spec"]["interactive"]) == ("ExecCredential", False)
    assert told["spec"]["cluster"].keys() == {"server", "tls-server-name", "certificate-authority-data"}
    assert "in your browser" in capfd.readouterr().err


async def test_a_plugin_that_gives_a_certificate(who, plugin, pki):
    answer = {
        "clientCertificateData": (pki / "admin.crt").read_text(),
        "clientKeyData": (pki / "admin.key").read_text(),
    }
    assert (await who(user=plugin(answer)))["username"] == "admin"


@pytest.mark.parametrize("first", [{"token": "revoked"}, {"expirationTimestamp": "2020-01-01T00:00:00Z"}])
async def test_a_plugin_runs_again_for_a_credential_that_is_refused_or_has_expired(who, plugin, token, first):
    assert (await who(user=plugin({"token": token} | first, {"token": token}), times=2))[
        "username"
    ] == ACCOUNT
    assert len(plugin.runs()) == 2


@pytest.mark.soak
async def test_a_plugin_may_take_longer_than_a_call(who, plugin, token, tmp_path):
    (tmp_path / "login").write_text(f"#!{sys.executable}\nimport time; time.sleep(12)\n{PLUGIN}")
    assert (await who(user=plugin({"token": token})))["username"] == ACCOUNT


@pytest.mark.parametrize(
    ("answer", "more", "said"),
    [
        ({}, {}, "neither a token nor a certificate"),
        ({"clientCertificateData": "hush-hush"}, {}, "no usable ExecCredential"),
        ({}, {"interactiveMode": "Always"}, "needs a terminal"),
        ({}, {"command": "no-such-login", "installHint": "Get it\nfrom us."}, "Get it from us"),
    ],
)
async def test_a_plugin_that_fails_is_named(who, plugin, answer, more, said):
    with pytest.raises(Unavailable, match=f"the plugin .*login .*{said}") as failure:
        await who(user=plugin(answer, **more))
    assert "hush-hush" not in str(failure.value)


async def _http_greeting(reader, writer):
    assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"CONNECT api.invalid:443 ")
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")


async def _socks_greeting(reader, writer):
    await reader.readexactly(3)
    writer.write(b"\x05\x00")
    assert b"api.invalid" in await reader.readexactly(7 + len("api.invalid"))
    writer.write(b"\x05\x00\x00\x01" + bytes(6))


@pytest.mark.parametrize(("scheme", "greet"), [("http", _http_greeting), ("socks5", _socks_greeting)])
async def test_proxy_url(who, scheme, greet):
    """Only the proxy knows where the server's name leads."""

    async def pump(source, target):
        with contextlib.closing(target), contextlib.suppress(OSError):
            while data := await source.read(65536):
                target.write(data)

    async def serve(reader, writer):
        await greet(reader, writer)
        from_server, to_server = await asyncio.open_connection("127.0.0.1", API_PORT)
        await asyncio.gather(pump(reader, to_server), pump(from_server, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as proxy:
        url = f"{scheme}://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        assert (await who({"server": "https://api.invalid", "proxy-url": url}))["username"] == "admin"
