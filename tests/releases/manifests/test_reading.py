"""From manifests' text to a target."""

import json
import subprocess
import tracemalloc

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.releases.manifests.samples import CORE, chart, edited, solution
from tests.support.checkout import ROOT
from underway.api.targets import ChartTarget, Target
from underway.core import Refused
from underway.lab import program
from underway.releases.manifests import manifest_problems, read_manifest, target_of

UPSTREAM = ROOT.parent / "shared/contracts/data"


def target(*texts):
    return target_of(
        *(read_manifest(name, text) for name, text in zip(("core", "mine"), texts, strict=False))
    )


def order(*texts):
    return [each.chart for each in target(*texts).charts]


def with_values(text):
    return edited("replicas: 2", text.replace("\n", "\n" + " " * 10))


SAME = {
    "v0": CORE,
    "no schema": edited("schema: v0\n", ""),
    "v1": edited("v0", "v1").replace("version: 1.10", "elemental: {version: 3, image: a}", 1),
    "a bare dependency": edited("name: crds\n            type: helm", "crds"),
    "Windows": CORE.replace("\n", "\r\n").encode("utf-16"),
    "a byte order mark": CORE.encode("utf-8-sig"),
    "markers": f"---\n{CORE}---\n",
}


@pytest.mark.parametrize("case", SAME)
def test_every_form_gives_the_same_target(case):
    crds = ChartTarget(chart="crds", version="2.0.0+up1", repository="oci://images.test/charts")
    balancer = ChartTarget(
        chart="balancer",
        version="1.10",
        namespace="network",
        repository="https://charts.test/main",
        values={"replicas": 2},
        depends_on=("crds",),
    )
    wanted = Target(os_image="images.test/os:6.10", kubernetes="v1.34.3+rke2r1", charts=(crds, balancer))
    assert target(SAME[case]) == wanted


def test_kubernetes_and_charts_may_be_absent():
    assert target(CORE.partition("  kubernetes:")[0]) == Target(os_image="images.test/os:6.10")


@pytest.mark.skipif(not UPSTREAM.exists(), reason="Elemental's examples are not here")
def test_elementals_examples():
    core = (UPSTREAM / "full_core_release_manifest.yaml").read_bytes()
    assert order(core, (UPSTREAM / "full_solution_release_manifest.yaml").read_bytes()) == ["foo", "bar"]
    many = order(core, (UPSTREAM / "multi-node-suse-solution-manifest.yaml").read_bytes())
    assert many == ["foo", "cert-manager", "rancher", "longhorn-crd", "longhorn"]


def test_a_solution_follows_its_core_and_replaces_its_charts():
    disks = chart("disks", {"name": "disks", "type": "sysext"}, "absent", repository="https://b.test")
    shop, crds = chart("shop", repository="packed"), chart("crds", "disks", repository="main")
    mine = solution(shop, crds, disks, repositories=[{"name": "main", "url": "https://mine.test"}])
    assert [(c.chart, c.version, c.repository, c.depends_on) for c in target(CORE, mine).charts] == [
        ("disks", "1.0.0", "https://b.test", ()),
        ("crds", "1.0.0", "https://mine.test", ("disks",)),
        ("balancer", "1.10", "https://charts.test/main", ("crds",)),
        ("shop", "1.0.0", "oci://images.test/charts", ()),
    ]


@settings(max_examples=30, deadline=None)
@given(st.permutations("abcdef"), st.sets(st.tuples(st.sampled_from("abcdef"), st.sampled_from("abcdef"))))
def test_dependencies_come_first(listed, pairs):
    edges = [(late, early) for late, early in pairs if late > early]
    found = order(CORE, solution(*(chart(n, *(b for a, b in edges if a == n)) for n in listed)))
    assert found[:2] == ["crds", "balancer"] and sorted(found[2:]) == sorted(listed)
    assert all(found.index(early) < found.index(late) for late, early in edges)


def test_a_cycle_across_manifests_is_named():
    with pytest.raises(Refused, match=r"core: line 16: .* cycle: balancer -> crds -> shop -> balancer$"):
        target(CORE, solution(chart("crds", "shop"), chart("shop", "balancer")))


WRONG = [
    ("", "it is empty"),
    ("- a", "line 1: the manifest must be a mapping"),
    ("kind: Release", "of kind 'Release'"),
    (b"schema: v0\n# caf\xe9", "line 2 is not UTF-8"),
    (f"```yaml\n{CORE}```", "line 1, column 1: found character that cannot start"),
    ("a: \0", "not YAML"),
    (f"{CORE}---\n{CORE}", "line 34: a second document"),
    (edited("v0", "v2"), "line 1: schema 'v2' is unknown"),
    (edited("v0", "v1"), "line 4: version is gone"),
    (edited("  version: 1.10\n  cre", "  cre"), "line 3: metadata lacks version"),
    (edited("dependsOn", "dependson"), "line 22: charts[0] has an unknown key 'dependson'; is it dependsOn?"),
    (edited("namespace: network", "version: 2"), "line 18: 'version' is given twice, first in line 17"),
    (edited("chart: crds", "chart: balancer"), "line 25: charts has 'balancer' twice, first in line 16"),
    (edited("name: packed", "name: main"), "line 31: repositories has 'main' twice"),
    (edited("chart: crds", "chart: --set"), "line 25: chart: '--set' is not a Helm release's name"),
    (edited("2.0.0+up1", "^2"), "line 26: version: '^2' is not one exact version"),
    (edited("2.0.0+up1", '""'), "line 25: charts[1] lacks version"),
    (edited("v1.34.3+rke2r1", "1.34"), "line 12: version: '1.34' is not one exact version"),
    (edited("os:6.10", "os"), "line 9: base: 'images.test/os' has neither a tag"),
    (edited("type: helm", "type: rpm"), "line 24: type: 'rpm' is not helm or sysext"),
    (edited("name: crds", "name: balancer"), "cycle: balancer -> balancer"),
    (edited("repository: main", "repository: mian"), "line 16: chart balancer: repository 'mian' is neither"),
    (edited("https://", "me:sesame@"), "line 30: url: it is no URL"),
    (edited("https://", "https://me:sesame@"), "line 30: url: it has a login"),
    (edited("oci://", "oci://me:sesame/x@"), "line 32: url: it has a login"),
    (solution(chart("a", repository="https://sesame@a.test")), "repository: it has a login"),
    (f"{CORE}corePlatform: {{image: a.test/b:1}}", "line 7: operatingSystem belongs in a core manifest"),
    (edited("  name: base", "\tname: base"), "not tabs"),
    (with_values("- a"), "line 21: values must be a mapping"),
    (with_values("a: .inf"), "line 21: Helm cannot read .inf"),
    (with_values("{on: 1, yes: 2}"), "second key 'true'"),
    (with_values("{a: 1, <<: {a: 2}}"), "<< repeats the 'a'"),
    (with_values("a: !sesame"), "a tag is not supported"),
    (with_values("a: *sesame"), "no complete anchor"),
    (with_values("a: 'sesame"), "line 33"),
    (with_values("a: &a [*a]"), "no complete anchor"),
]


@pytest.mark.parametrize(("text", "problem"), WRONG, ids=[problem for _, problem in WRONG])
def test_what_is_wrong_is_named_with_its_line(text, problem):
    first = manifest_problems(text)[0]
    assert problem in first and "sesame" not in first


@pytest.mark.parametrize("url", ["https://a.test:8443/charts@main", "http://[::1]:80"])
def test_a_url_without_a_login_is_taken(url):
    assert manifest_problems(edited("https://charts.test/main", url)) == []


def test_all_problems_are_listed_and_a_solution_is_judged_alone():
    assert len(manifest_problems(edited("iso: ", "isos: ").replace("type: helm", "type: x"))) == 2
    assert manifest_problems(solution(chart("a", repository="of-the-core"))) == []
    assert "a -> b -> a" in manifest_problems(solution(chart("a", "b"), chart("b", "a")))[0]


def chain(form, count):
    return "a0: &a0 x\n" + "\n".join(f"a{n + 1}: &a{n + 1} {form.format(f'*a{n}')}" for n in range(count))


LARGE = {
    "over 256 KiB$": "a: " + "x" * 2**18,
    "over 20,000 values": chain("[{0}, {0}]", 30),
    "20,000 values": "a: [" + "x," * 100_000 + "]",
    "KiB of text": f"a: &a {'x' * 100_000}\nb: [*a, *a]",
    "48 deep": "a: " + "[" * 60 + "]" * 60,
    "more than 48 deep": chain("[{0}]", 60),
    "the limit is 524,288": 'a: "' + "\\0" * 100_000 + '"',
}


@pytest.mark.parametrize("limit", LARGE)
def test_a_small_file_cannot_take_the_masters_memory(limit):
    text = with_values(LARGE[limit])
    tracemalloc.start()
    try:
        with pytest.raises(Refused, match=limit):
            target(text)
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.programs
def test_values_mean_what_they_mean_to_helm(tmp_path):
    scalars = (
        "y No OFF True tRue ~ null 0644 08 0o17 0x1F -0x1F 0x_ 0b11 1_000 _1 +1 00 1e3 1e999 1.10 1. .5 "
        "1_0.5 22:00 1:30:00 2026-03-01 2026-03-01T10:00:00Z 1.2.3 '1' \"no\" = 99999999999999999999"
    )
    lines = [f"k{n}: {each}" for n, each in enumerate([*scalars.split(), "", "!!str 1", "|\n  1", "[]"])]
    lines += ["keys: {on: 1, 0x10: 2, 1.10: 3, 'no': 4}", "a: &a {p: 1, q: 1}"]
    text = "\n".join([*lines, "b: {<<: [*a, {p: 2, r: 2}], q: 3}"])
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/all.yaml").write_text("all: {{ toJson .Values }}")
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: c, version: 1.0.0}")
    (tmp_path / "given.yaml").write_text(text)
    argv = [program("helm", "3.19.0"), "template", tmp_path, "-f", tmp_path / "given.yaml"]
    theirs = subprocess.run(argv, check=True, capture_output=True, text=True).stdout.partition("all: ")[2]
    ours = msgspec.json.encode(target(with_values(text)).charts[1].values)
    assert json.loads(ours, parse_int=float) == json.loads(theirs, parse_int=float)
