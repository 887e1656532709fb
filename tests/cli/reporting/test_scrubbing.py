"""What a support bundle keeps out, and what it keeps."""

import base64
import io
import json
import tarfile

import pytest

from underway.api import Metadata
from underway.cli.reporting.bundle import Bundle
from underway.cli.reporting.scrubber import Scrubber, values_of
from underway.core.kube import Secret

KEY = "-----BEGIN PRIVATE KEY-----\nfirsthalfofthekey\nsecondhalfofthekey\n-----END PRIVATE KEY-----\n"


def test_a_known_value_goes_in_any_of_its_forms():
    pull = json.dumps({"auths": {"r.test": {"username": "robot", "password": "from-a-registry"}}})
    entries = {"password": 'a/b "c" d', "tls.key": KEY, ".dockerconfigjson": pull, "username": "application"}
    secret = Secret(metadata=Metadata(name="s"), data={key: each.encode() for key, each in entries.items()})
    forms = ['a/b "c" d', "a%2Fb%20%22c%22%20d", r"a/b \"c\" d", "secondhalfofthekey", "from-a-registry"]
    forms.append(base64.b64encode(KEY.encode()).decode())
    scrubbed = Scrubber(values_of(secret)).text("application x" + "x".join(forms))
    assert scrubbed == "application " + "x[removed]" * len(forms)


def test_a_short_value_goes_where_it_is_a_word_of_its_own():
    entries = {"password": b"art", "pin": b"1", "pull": b"{\n}"}
    scrubber = Scrubber(values_of(Secret(metadata=Metadata(name="s"), data=entries)))
    scrubbed = scrubber.text('{"said": "chart 1.2.1 of s1 got art and 1"}')
    assert scrubbed == '{"said": "chart 1.2.1 of s1 got [removed] and [removed]"}'


@pytest.mark.parametrize(
    "text",
    [
        "redis://app:hush@host:6379/0",
        "postgres://app:ab/hush@host/db",
        "https://hush@git.test/repo",
        "cannot get https://files.test/p.csv?sv=1&sig=hush: 403",
        "Authorization: token hush",
        "host=a password=hush port=1",
        "host=a password='so hush' port=1",
        "PGPASSWORD=hush psql",
        '{"api_key": "hush"}',
        r'{"message": "got {\"token\":\"hush\"}"}',
        "password: hush",
        "Authorization: Bearer hush-hush-hush",
        "engine --db-password hush",
        "ALTER ROLE app PASSWORD 'hush'",
        "SCRAM-SHA-256$4096:hush$hush:hush=",
        "eyJhbGciOiJSUzI1.eyJzdWIiOiJhIn0.hush",
        "t1 -----BEGIN EC PRIVATE KEY-----\nt2 hush\nt3 -----END EC PRIVATE KEY-----",
        "-----BEGIN PRIVATE KEY-----\nhush, and cut off",
    ],
)
def test_what_looks_like_a_secret_goes_unknown(text):
    assert "hush" not in Scrubber([]).text(text)


@pytest.mark.parametrize(
    "text",
    [
        'FATAL: password authentication failed for user "app"',
        'secret "underway-tokens" not found',
        "Secret underway-tokens is missing",
        "no answer from https://10.0.0.1:6443/api: it timed out",
        "pulled oci://registry.test:5000/os@sha256:0123456789abcdef",
        "pulled valkey/valkey:9@sha256:0123456789abcdef",
    ],
)
def test_what_explains_a_fault_stays(text):
    assert Scrubber([]).text(text) == text


def test_a_resource_loses_values_by_their_names_and_keeps_references():
    reference = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "s1-credentials", "key": "token"}}}
    kept = {"pullSecret": "registry", "secretName": "tls", "maxmemory": "1gb", "topologyKey": "zone"}

    def resource(value, **more):
        env = [{"name": "LICENSE_KEY", "value": value}, {"name": "DBPASS_2", "value": value}, reference]
        config = {"requirepass": value, "dbPassword": value, "tokenHash": value, **kept}
        lines = {"command": ["curl", value], "args": [value], "flags": ["--token", value, "--port", "80"]}
        return {"env": env, "config": config, "metadata": more} | lines

    applied = {"kubectl.kubernetes.io/last-applied-configuration": "hush", "managedFields": []}
    assert Scrubber([]).data(resource("hush", **applied)) == resource("[removed]")


def test_a_bundle_is_bounded_names_what_it_lacks_and_is_safe_to_print():
    bundle, file = Bundle(Scrubber(["hush-hush"]), most_bytes=100), io.BytesIO()
    bundle.add_text("large.log", "x" * 100)
    bundle.add_text("small.log", "\x1b[2J hush-hush\n")
    bundle.lacks("pods", "hush-hush was refused")
    bundle.write(file, "b", {})
    with tarfile.open(fileobj=io.BytesIO(file.getvalue())) as archive:
        assert archive.getnames() == ["b/index.json", "b/small.log"]
        assert archive.extractfile("b/small.log").read() == b"\\x1b[2J [removed]\n"
        assert json.load(archive.extractfile("b/index.json"))["missing"] == [
            {"part": "large.log", "problem": "the bundle is full"},
            {"part": "pods", "problem": "[removed] was refused"},
        ]
