"""Manifests from a registry on loopback, and from a ConfigMap's files."""

import os
import re
import ssl

import pytest

from tests.core.oci.server import layer, serving
from tests.releases.manifests.samples import CORE, chart, edited, solution
from underway.core import Refused, Unavailable
from underway.core.oci import Access
from underway.releases.manifests.resolver import from_files, from_registry

FILE = "release_manifest.yaml"


@pytest.fixture
def fetch(registry, certificate):
    trust = ssl.create_default_context(cafile=certificate)
    return lambda login=None: from_registry(registry.image(), Access(login, trust=trust))


def push(registry, text, tag="1"):
    return registry.push(layer({FILE: text.encode()}), tag=tag)


@pytest.mark.parametrize(
    ("right", "other"),
    [
        (FILE, f"etc/release-manifest/{FILE}"),
        ("release_manifest_a.yaml", "release_manifest_b.yaml"),
        (f"etc/release-manifest/{FILE}", f"etc/{FILE}"),
        (f"etc/{FILE}", f"a/{FILE}"),
    ],
)
async def test_the_file_is_found_where_elemental_looks(registry, fetch, right, other):
    registry.push(layer({other: b"junk", right: CORE.encode()}))
    assert (await fetch()).target.os_image == "images.test/os:6.10"


async def test_the_digest_is_of_what_the_tag_names(registry, fetch):
    index = registry.put({"manifests": [push(registry, CORE, None)]}, "1")
    assert (await fetch()).digest == index["digest"]


async def test_a_solutions_digest_covers_its_core(registry, fetch):
    digests = []
    for core, name in ((CORE, "a"), (CORE, "a"), (edited("os:6.10", "os:6.11"), "a"), (CORE, "b")):
        push(registry, core, "core")
        push(registry, solution(chart(name), core=registry.image(":core")))
        digests.append((await fetch()).digest)
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3
    assert re.fullmatch("sha256:[0-9a-f]{64}", digests[0])


async def test_a_private_solution_on_a_public_core(registry, fetch, tls):
    with serving(tls=tls) as public:
        push(public, CORE)
        push(registry, solution(chart("shop"), core=public.image()))
        registry.login = "basic"
        resolved = await fetch(registry.docker_config())
    assert [each.chart for each in resolved.target.charts] == ["crds", "balancer", "shop"]
    assert {login for _, login in public.requests} == {None}


@pytest.mark.parametrize(("core", "cause"), [("1", "names itself"), ("2", "solution too"), ("3", "no such")])
async def test_a_solution_needs_a_core(registry, fetch, core, cause):
    push(registry, solution(core=registry.image(f":{core}")))
    push(registry, solution(core=registry.image(":1")), "2")
    with pytest.raises(Refused, match=cause):
        await fetch()


WRONG = {
    r"has no release_manifest\*\.yaml": lambda: {"other.yaml": b"a"},
    r"release_manifest\.yaml of .*/data/tax:1: line 1: schema": lambda: {FILE: edited("v0", "v7").encode()},
    "the limit is 262,144": lambda: {FILE: b" " * 2**20},
    "the limit is 8,388,608": lambda: {FILE: CORE.encode(), "a": os.urandom(2**23)},
}


@pytest.mark.parametrize("cause", WRONG)
async def test_a_wrong_image_is_refused(registry, fetch, cause):
    registry.push(layer(WRONG[cause](), packed=False))
    with pytest.raises(Refused, match=cause):
        await fetch()


async def test_a_changed_layer_is_refused(registry, fetch):
    stored = registry.put(layer({FILE: CORE.encode()}, packed=False))
    registry.push(stored)
    registry.stored[stored["digest"]] = layer({FILE: edited("1.34.3", "1.26.3").encode()}, packed=False)
    with pytest.raises(Refused, match="another digest"):
        await fetch()


async def test_a_registry_that_is_away_may_come_back():
    with serving() as gone:
        pass
    with pytest.raises(Unavailable, match=r"cannot connect to 127\.0\.0\.1"):
        await from_registry(gone.image(), Access())


def test_files_are_told_apart_by_content_and_all_count_in_the_digest():
    core, mine = CORE.encode(), solution(chart("shop")).encode()
    one = from_files("m", {"a": core, "b": mine})
    assert one == from_files("m", {"b": mine, "a": core})
    assert one.target == from_files("m", {"a": mine, "b": core}).target
    assert one.digest != from_files("m", {"a": core + b"\n", "b": mine}).digest


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ([], "has 0 files"),
        ([CORE] * 3, "has 3 files"),
        ([CORE, CORE], "both core manifests"),
        ([solution()], "its core manifest images.test/core:1 is missing"),
        ([solution(), solution()], "a solution too"),
        ([CORE, "notes"], "1 of m: line 1"),
    ],
)
def test_other_sets_of_files_are_refused(texts, cause):
    with pytest.raises(Refused, match=cause):
        from_files("m", {str(number): text.encode() for number, text in enumerate(texts)})
