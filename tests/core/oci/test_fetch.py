"""Fetching a file, from a registry on loopback."""

import json
import tracemalloc
from tarfile import FIFOTYPE, LNKTYPE, SYMTYPE

import pytest

from tests.core.oci.server import BASIC, PASSWORD, digest_of, layer, serving
from underway.core import Refused, Unavailable
from underway.core.oci import Access, Limits
from underway.core.oci import fetch as fetch_from_image
from underway.core.oci.impl.credentials import login_for
from underway.core.oci.impl.reference import parse_reference

OLD, NEW = b"old", b"new"
TAX = layer({"tax.csv": NEW})


@pytest.fixture
def registry():
    with serving() as running:
        yield running


@pytest.fixture
def store():
    with serving() as running:
        yield running


async def fetch_file(image, choose, folder, limits=None, **access):
    return (await fetch_from_image(image, choose, folder, Access(**access), limits or Limits())).file


@pytest.fixture
def fetch(registry, tmp_path):
    async def fetched(suffix=":1", choose=lambda _: "/tax.csv", **how):
        file = await fetch_file(registry.image(suffix), choose, tmp_path, **{"plain_http": True} | how)
        assert list(tmp_path.iterdir()) == [file], "the layers are removed"
        return file.read_bytes()

    return fetched


LAYERED = {
    "the upper one wins": ([{"tax.csv": OLD}, {"./tax.csv": NEW}], ["/tax.csv"]),
    "a whiteout": ([{"tax.csv": NEW, "a/b": OLD, "c": OLD}, {".wh.a": b"", ".wh.c": b""}], ["/tax.csv"]),
    "a whiteout spares its own layer": (
        [{"tax.csv": OLD}, {"tax.csv": NEW, ".wh.tax.csv": b""}],
        ["/tax.csv"],
    ),
    "an opaque folder": (
        [{"d/a": OLD, "tax.csv": NEW}, {"d/b": NEW, "d/.wh..wh..opq": b""}],
        ["/d/b", "/tax.csv"],
    ),
    "folders merge": ([{"d/a": OLD}, {"d": None, "tax.csv": NEW}], ["/d/a", "/tax.csv"]),
    "a file replaces a folder": ([{"tax.csv/a": OLD}, {"tax.csv": NEW}], ["/tax.csv"]),
    "a link sees the upper layer": (
        [{"v/7": OLD, "now": (SYMTYPE, "/v"), "tax.csv": (SYMTYPE, "../now/./7")}, {"v/7": NEW}],
        ["/tax.csv", "/v/7"],
    ),
    "a hard link keeps its content": (
        [{"a": NEW, "tax.csv": (LNKTYPE, "a")}, {"a": OLD}],
        ["/a", "/tax.csv"],
    ),
    "nothing outside, and no loop": (
        [{"../../tax.csv": NEW, "out": (SYMTYPE, __file__), "loop": (SYMTYPE, "loop"), "p": (FIFOTYPE, "")}],
        ["/tax.csv"],
    ),
}


@pytest.mark.parametrize("case", LAYERED)
async def test_layers_add_up_as_in_a_container(registry, fetch, case):
    layers, files = LAYERED[case]
    registry.push(*(layer(each, packed=bool(number % 2)) for number, each in enumerate(layers)))

    def choose(paths):
        assert sorted(paths) == files
        return "/tax.csv"

    assert await fetch(choose=choose) == NEW


async def test_a_digest_outranks_the_tag_and_an_index_gives_the_same_image_everywhere(registry, fetch):
    def image(content, os, architecture):
        platform = {"os": os, "architecture": architecture}
        return registry.push(layer({"tax.csv": content}), platform=platform)

    images = image(OLD, "unknown", "unknown"), image(OLD, "linux", "arm64"), image(NEW, "linux", "amd64")
    index = registry.put({"manifests": [registry.put({"manifests": images})]})
    registry.put({"manifests": images[:2]}, "1")
    assert await fetch(f":1@{index['digest']}") == NEW
    assert await fetch() == OLD


async def test_a_layer_that_is_the_file_itself(registry, fetch):
    registry.push(registry.put(NEW, annotations={"org.opencontainers.image.title": "tax.csv"}))
    assert await fetch() == NEW


@pytest.mark.parametrize("login", ["basic", "bearer"])
async def test_logging_in(registry, fetch, login):
    registry.push(TAX)
    registry.login, registry.token_uses = login, 1
    with pytest.raises(Refused, match="does it need a pull Secret"):
        await fetch()
    with pytest.raises(Refused, match="does the pull Secret allow it") as refusal:
        await fetch(docker_config=registry.docker_config(password="not-" + PASSWORD))
    assert PASSWORD not in str(refusal.value)
    assert await fetch(docker_config=registry.docker_config()) == NEW


@pytest.mark.parametrize("login", ["basic", "bearer"])
async def test_another_host_gets_no_credentials_even_if_it_asks(registry, store, fetch, login):
    registry.push(TAX)
    registry.login, registry.blobs_at, store.stored = login, store.address, registry.stored
    assert await fetch(docker_config=registry.docker_config()) == NEW
    store.login = "bearer"
    with pytest.raises(Refused, match="401") as refusal:
        await fetch(docker_config=registry.docker_config())
    assert "signature" not in str(refusal.value)
    assert store.requests == [(f"/store/{digest_of(TAX)}?signature=a%2Fb", None)] * 2


async def test_plain_http_is_never_a_fallback(registry, fetch):
    registry.push(TAX)
    with pytest.raises((Refused, Unavailable), match=registry.address):
        await fetch(plain_http=False)
    assert registry.requests == []


@pytest.mark.parametrize("damaged", ["index", "manifest", "layer"])
async def test_every_digest_is_checked(registry, fetch, damaged):
    blob = registry.put(layer({"tax.csv": NEW}, packed=False))
    manifest = registry.push(blob)
    index = registry.put({"manifests": [manifest]})
    digest = {"index": index, "manifest": manifest, "layer": blob}[damaged]["digest"]
    registry.stored[digest] = registry.stored[digest].replace(NEW, OLD).replace(b'": ', b'":  ')
    with pytest.raises(Refused, match=f"for {digest} has another digest"):
        await fetch(f"@{index['digest']}")


def with_a_damaged_header():
    content = layer({"tax.csv": OLD, "./tax.csv": NEW}, packed=False)
    return content[:1024] + b"x" + content[1025:]


@pytest.mark.parametrize(
    ("layers", "limits", "words"),
    [
        ([TAX] * 3, {"layers": 2}, "3 layers; the limit is 2"),
        ([TAX], {"download_bytes": 10}, "the limit is 10"),
        ([layer({"tax.csv": bytes(10**6)})], {"unpacked_bytes": 10**5}, "unpacks to over 100,000"),
        ([layer(dict.fromkeys("abcd", b""))], {"entries": 3}, "over 3 files"),
        ([layer({"a" * 2000: b""})], {}, "a path of over"),
        ([layer({"a" * 2**21: b""})], {}, "a header is too long"),
        ([TAX, {"digest": digest_of(TAX), "size": 5}], {}, "longer than its manifest says"),
        ([{"digest": "sha256:../../token", "size": 5}], {}, "cannot read its manifest"),
        ([b"region,rate\n" * 100], {}, "cannot read a layer"),
        ([TAX[:40]], {}, "cannot read a layer"),
        ([with_a_damaged_header()], {}, "a header is damaged"),
        ([b"\x28\xb5\x2f\xfd..."], {}, "zstd"),
        ([TAX, layer({".wh.tax.csv": b""})], {}, "has no file /tax.csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_image_that_cannot_be_used_is_refused_with_the_cause(registry, fetch, layers, limits, words):
    registry.push(*layers)
    with pytest.raises(Refused, match=words):
        await fetch(limits=Limits(**limits))


@pytest.mark.parametrize(
    ("status", "headers", "error", "words"),
    [
        (404, {}, Refused, "no such image"),
        (429, {}, Unavailable, "429"),
        (503, {}, Unavailable, "503"),
        (302, {"Location": "1"}, Refused, "redirects more than"),
        (200, {"Docker-Content-Digest": digest_of(NEW)}, Refused, "another digest"),
    ],
)
async def test_a_registry_that_fails(registry, fetch, status, headers, error, words):
    registry.canned["1"] = status, headers
    with pytest.raises(error, match=words):
        await fetch()


async def test_a_large_file_is_streamed(registry, tmp_path):
    size = 32 * 2**20
    registry.push(layer({"tax.csv": bytes(size)}), layer({"other": bytes(size)}, packed=False))
    tracemalloc.start()
    try:
        file = await fetch_file(registry.image(), max, tmp_path, plain_http=True)
        assert tracemalloc.get_traced_memory()[1] < size / 8
    finally:
        tracemalloc.stop()
    assert file.stat().st_size == size


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("tax", ("docker.io", "library/tax", "latest")),
        ("acme/tax:7", ("docker.io", "acme/tax", "7")),
        ("oci://R.example:5000/a/b__c:v1.0", ("r.example:5000", "a/b__c", "v1.0")),
        (f"localhost/tax:7@{digest_of(NEW)}", ("localhost", "tax", digest_of(NEW))),
        ("r.example/Tax", "repository"),
        ("r.example/../tax", "repository"),
        ("https://r.example/tax", "host"),
        ("r.example/tax:", "tag"),
        ("r.example/tax@sha256:12", "digest"),
    ],
)
def test_references(text, parts):
    if isinstance(parts, str):
        with pytest.raises(Refused, match=f"its {parts} is malformed"):
            parse_reference(text)
    else:
        reference = parse_reference(text)
        assert (reference.host, reference.repository, reference.wanted) == parts


@pytest.mark.parametrize(
    ("key", "image", "fits"),
    [
        ("https://index.docker.io/v1/", "acme/tax", True),
        ("*.r.example", "eu.r.example/tax", True),
        ("r.example/acme", "r.example/acme/tax", True),
        ("r.example/acme", "r.example/acme2/tax", False),
        ("*.r.example", "a.eu.r.example/tax", False),
        ("r.example", "r.example:5000/tax", False),
        ("r.example", "r.example.other.example/tax", False),
    ],
)
def test_a_login_goes_only_to_its_own_registry(key, image, fits):
    config = json.dumps({"auths": {key: {"auth": BASIC.split()[1]}}})
    if fits:
        assert login_for(parse_reference(image), config).header == BASIC
    else:
        with pytest.raises(Refused, match="has no entry"):
            login_for(parse_reference(image), config)


@pytest.mark.parametrize(
    ("exempt", "through_it"),
    [
        ("other.example", True),
        ("127.0.0.1", False),
        ("a, 127.0.0.0/8", False),
        ("127.0.0.1:1", True),
        ("ADDRESS", False),
    ],
)
async def test_a_proxy_is_used_as_the_environment_says(
    registry, store, fetch, monkeypatch, exempt, through_it
):
    """A request to a proxy differs only in its whole address, so a second registry can play one."""
    for each in registry, store:
        each.push(TAX)
    monkeypatch.setenv("http_proxy", f"http://{store.address}")
    monkeypatch.setenv("no_proxy", exempt.replace("ADDRESS", registry.address))
    assert await fetch() == NEW
    assert (bool(store.requests), bool(registry.requests)) == (through_it, not through_it)
