"""`underway release inspect`, the check of a Release, and how `status` words one."""

import json
import subprocess
import sys

import msgspec
import pytest

from tests.releases.manifests.samples import CORE, chart, solution
from underway.api import RELEASE, Release, names
from underway.cli.explaining.commands import Commands
from underway.cli.explaining.release_view import release_nodes
from underway.cli.release_inspect import inspect
from underway.cli.releases import state_of
from underway.cli.screen import Screen
from underway.cli.status import blank_report
from underway.cli.status_parts import describe_release
from underway.core import Refused
from underway.install import release_problems


@pytest.fixture
def files(tmp_path):
    (tmp_path / "core").write_text(CORE)
    (tmp_path / "mine").write_text(solution(chart("shop")))
    return tmp_path


def test_inspect(files):
    argv = ["release", "inspect", "mine", "--core", "core", "--from-kubernetes", "v1.33.4", "-o", "json"]
    report = json.loads(subprocess.check_output([sys.executable, "-m", "underway.cli", *argv], cwd=files))
    assert (report["os"], report["kubernetes"]) == ("images.test/os:6.10", "v1.34.3+rke2r1")
    charts = [(each["chart"], each["version"]) for each in report["charts"]]
    assert charts == [("crds", "2.0.0+up1"), ("balancer", "1.10"), ("shop", "1.0.0")]


@pytest.mark.parametrize(
    ("manifest", "core", "present", "cause"),
    [
        ("mine", None, None, "images.test/core:1. Give that file with --core"),
        ("core", "mine", None, "--core goes with a solution"),
        ("mine", "mine", None, "a solution too"),
        ("mine", "none", None, "cannot read .*none: No such file"),
        ("core", None, "1.32.0", "skips a minor"),
        ("core", None, "1.35.0", "downgrade"),
    ],
)
def test_inspect_says_what_is_wrong(files, manifest, core, present, cause):
    with pytest.raises(Refused, match=cause):
        inspect(files / manifest, core=core and files / core, from_kubernetes=present)


def document(**spec):
    head = {"apiVersion": RELEASE.api_version, "kind": "Release", "metadata": {"name": "r"}}
    return head | {"spec": {"version": "2", "registry": "a.test:5000/m"} | spec}


NIGHT = {"startTime": "22:00", "endTime": "04:00"}


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"window": NIGHT | {"timeZone": "Europe/Berlin"}, "pullSecret": None}, None),
        ({"registry": None, "configMap": "m"}, None),
        ({"version": 1.1}, "spec.version: expected text, not 1.1; quote it"),
        ({"version": "latest"}, "spec.version: 'latest' does not have the form"),
        ({"version": None}, "spec.version: it needs a value"),
        ({"configMap": "m"}, "spec: give either"),
        ({"registry": None}, "spec: give either"),
        ({"registry": "a.test/m:2"}, "spec.registry: registry must end in the repository"),
        ({"registry": "https://a.test/m"}, "spec.registry: registry takes oci://"),
        ({"registry": "a.test/m\n"}, "spec.registry: "),
        ({"clusters": ["a", "a"]}, "spec.clusters: a is named twice"),
        ({"pause": True}, "spec.pause: unknown key; did you mean paused?"),
        ({"os": {"command": "sh"}}, "spec.os.command: expected a list"),
        ({"window": NIGHT | {"days": ["Monday"]}}, "spec.window.days[0]: 'Monday' is not one of: Fri, Mon"),
        ({"window": NIGHT | {"timeZone": "Europe"}}, "spec.window.timeZone: 'Europe' is not a zone"),
        ({"window": NIGHT | {"timeZone": "../x"}}, "spec.window.timeZone: "),
    ],
)
def test_problems_of_a_release(spec, problem):
    found = release_problems(document(**spec))
    assert len(found) == 1 and found[0].startswith(problem) if problem else found == []


@pytest.mark.parametrize("name", ["Platform 2", 2])
def test_a_release_s_name(name):
    (problem,) = release_problems(document() | {"metadata": {"name": name}})
    assert problem.startswith("metadata.name: ")


def release(reason, run=None, annotations=None, seen=1, version="2", paused=False, **status):
    applied = {"type": "Applied", "status": str(reason == "Succeeded"), "reason": reason, "message": "why"}
    status["conditions"] = [applied | {"observedGeneration": seen, "lastTransitionTime": ""}]
    if run is not None:
        status["run"] = {"version": version, "source": "s", "digest": "d", "clusters": []} | run
    status["version"] = version if reason == "Succeeded" else None
    metadata = {"name": f"r{version}", "generation": 1, "annotations": annotations or {}}
    whole = document(version=version, paused=paused) | {"metadata": metadata, "status": status}
    return msgspec.convert(whole, Release)


RETRY, ABORT, GIVEN_UP = {names.RETRY_ANNOTATION: "a"}, {names.ABORT_ANNOTATION: "2"}, {"outcome": "Aborted"}


@pytest.mark.parametrize(
    ("found", "state"),
    [
        (release("Succeeded", {"version": "1", "outcome": "Applied"}, seen=0), "Pending"),
        (release("Failed", {}, seen=0), "InProgress"),
        (release("Failed", {}, RETRY), "InProgress"),
        (release("Failed", {"retried": "a"}, RETRY), "Failed"),
        (release("Failed", None, RETRY), "Failed"),
        (release("Failed", GIVEN_UP, RETRY), "Failed"),
        (release("InProgress", {}, ABORT), "Aborting"),
        (release("InProgress", {}, {names.ABORT_ANNOTATION: "1"}), "InProgress"),
        (release("InProgress", {}, paused=True), "Paused"),
        (release("Aborted", None, ABORT), "Aborted"),
        (release("Aborted", GIVEN_UP, ABORT, seen=0), "Aborted"),
        (release("Aborted", GIVEN_UP, RETRY), "Pending"),
    ],
)
def test_how_a_release_stands(found, state):
    assert state_of(found) == state


def test_status_shows_the_last_applied_in_a_line_and_the_unfinished_in_full():
    nodes = [
        {"name": f"n{n}", "os": "Failed" if n == 40 else "Succeeded", "kubernetes": "Skipped"}
        for n in range(41)
    ]
    east = {
        "name": "east",
        "os": "Failed",
        "kubernetes": "Pending",
        "nodes": nodes,
        "foreignPlans": ["theirs"],
    }
    east["charts"] = [{"chart": "shop", "version": "1.0", "state": "Skipped", "message": "it is absent"}]
    failure = {"cluster": "east", "subject": "n40", "message": "its Job failed", "log": "one\ndisk full"}
    waiting = {"reason": "R", "message": "for a person", "since": "a", "deadline": "b", "next": "c"}
    failed = release("Failed", {"clusters": [east], "failure": failure}, waiting=waiting)
    releases = release("Succeeded", version="0.9"), release("Succeeded", version="1"), failed
    text = Screen().text(
        list(release_nodes([describe_release(each) for each in releases], Commands(blank_report("n"))))
    )
    lines = [" ".join(line.lstrip("│├└─ ").split()) for line in text.split("\n")]
    assert lines[:3] == ["✓ release r1 (1): applied", "", "✗ release r2 (2): failed"]
    wanted = {"✗ n40 OS failed Kubernetes skipped", "✓ chart shop 1.0 skipped it is absent", "| disk full"}
    assert wanted <= set(lines) and lines[3].endswith("░ 82 of 84 steps")
    assert "and 29 more, which -o json shows" in lines and any(line.endswith(": theirs") for line in lines)


def test_validate_knows_releases_and_manifests(files):
    (files / "good").write_text(json.dumps(document()))
    (files / "two").write_text(f"{json.dumps(document())}\n---\n{json.dumps(document(pause=True))}")
    (files / "bad").write_text(CORE.replace("operatingSystem", "os"))
    argv = [
        sys.executable,
        "-m",
        "underway.cli",
        "validate",
        "core",
        "mine",
        "good",
        "two",
        "bad",
        "-o",
        "json",
    ]
    ran = subprocess.run(argv, cwd=files, capture_output=True, check=False)
    core, mine, good, two, bad = json.loads(ran.stdout)["files"]
    assert (ran.returncode, core["problems"], mine["problems"], good["releases"]) == (1, [], [], ["r"])
    assert two["problems"] == ["document 2: spec.pause: unknown key; did you mean paused?"]
    assert "operatingSystem" in " ".join(bad["problems"])
