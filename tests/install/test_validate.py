"""`underway validate`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.install.cases import BAD, BAD_BEYOND_HELM, GOOD, MISREAD, one
from underway.cli.options import Options
from underway.cli.validate import validate
from underway.install import chart_folder

ROUTE = """\
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: web}
spec:
  host: www.example.com
  to: {name: web}
"""


def doubling(form):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {form.replace('@', f'*a{n}')}\n" for n in range(60)
    )


UNREADABLE = {
    "UTF-16 with no mark": (one().encode("utf-16-le"), "line 1 is not UTF-8"),
    "Latin-1": (b"\xef\xbb\xbf\n# caf\xe9", "line 2 is not UTF-8"),
    "control character": ("a: \x01", "not YAML"),
    "tabs": ("topology:\n\tsubdomains: []", "line 2, .*spaces, not tabs"),
    "no-break space": ("a:\xa0b\nc: d", "line 2, .*no-break space"),
    "Markdown's fence": ("```yaml\n" + one(), "line 1, .*```yaml"),
    "unquoted @": (one("constraints: [[@zone, UNIQUE]]"), "line 6, .*quote what starts with @"),
    "cut short": ("topology: {subdomains: [", "line 2, "),
    "a list": ("- name: s1", "the file: expected a map"),
    "infinity": (one("config: {a: .inf}"), "line 6: .*quote it"),
    "Python's tags": ("a: !!python/name:os.getcwd", "line 1: a tag is not supported"),
    "wrong tag": ("a: !!bool maybe", "does not fit its tag"),
    "enormous": ("# padding\n" * 200_000, "over 1 MiB"),
    "enormous number": (one("engines: " + "9" * 5000), "engines: "),
    "deep": ("[" * 100_000, "nest"),
    "endless": ("a: &a [*a]", "no complete anchor"),
    "doubling lists": (doubling("[@, @]"), "aliases"),
    "doubling merges": (doubling("{<<: [@, @]}"), "aliases"),
}


@pytest.fixture
def verdict(capsys):
    def check(*files):
        try:
            validate(*files, options=Options(output="json"))
            status = 0
        except SystemExit as end:
            status = end.code
        result = json.loads(capsys.readouterr().out)
        assert status == (0 if result["valid"] else 1)
        return result["files"][-1] | {"valid": result["valid"]}

    return check


def test_values_are_read_as_their_byte_order_mark_says(verdict, saved):
    assert verdict(saved(one().encode("utf-16")))["subdomains"] == ["s1"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_broken_line_of_a_secret_is_not_shown(verdict, saved, encoding):
    (problem,) = verdict(saved("kind: Secret\nkey: hidden: a".encode(encoding)))["problems"]
    assert "line 2" in problem
    assert "hidden" not in problem


@pytest.mark.parametrize("case", GOOD)
def test_good_values_pass(verdict, saved, case):
    text, entries = GOOD[case]
    result = verdict(saved(text))
    assert (result["problems"], result["subdomains"]) == ([], [each["name"] for each in entries])


@pytest.mark.parametrize("case", BAD | BAD_BEYOND_HELM)
def test_a_fault_is_named_by_its_path(verdict, saved, case):
    text, path, words = (BAD | BAD_BEYOND_HELM)[case]
    (problem,) = verdict(saved(text))["problems"]
    assert problem.startswith(f"{path}: ")
    assert words in problem


@pytest.mark.parametrize("case", UNREADABLE | MISREAD)
def test_a_file_that_cannot_be_trusted_is_refused_with_its_cause(verdict, saved, case):
    content, cause, *_ = (UNREADABLE | MISREAD)[case]
    (problem,) = verdict(saved(content))["problems"]
    assert re.search(cause, problem)


def test_a_fault_is_shown_on_a_terminal_that_knows_only_ascii(saved):
    command = [sys.executable, "-m", "underway.cli", "validate", saved(one(name="größe"))]
    shown = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert rb"name: 'gr\xf6\xdfe'" in shown.stdout


def test_one_missing_file_fails_the_command_and_the_rest_are_still_checked(verdict, tmp_path):
    result = verdict(tmp_path / "missing.yaml", chart_folder().parent / "examples/values.yaml")
    assert (result["valid"], result["subdomains"]) == (False, ["s1", "sessions", "billing"])


def test_the_custom_engines_example_is_valid(verdict):
    assert verdict(chart_folder().parent / "examples/charging/engine/values.yaml")["problems"] == []


def test_the_canary_example_is_checked_as_routes(verdict):
    result = verdict(chart_folder().parent / "examples/charging/canary.yaml")
    assert (result["problems"], result["routes"]) == ([], ["default/charging"])
    assert result["notes"] == ["kinds skipped: Deployment (apps/v1)"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{ROUTE}  path: admin", "Route default/web: InvalidPath: "),
        (f"{ROUTE}---\n{ROUTE.replace('name: web', 'name: web2')}", "HostAlreadyClaimed"),
        (f"{ROUTE}tls: {{}}", "the top level has no field 'tls'"),
        ("apiVersion: underway.dev/v1alpha1\nspec: {version: 1.0.0}", "no kind"),
        (f"{ROUTE}  key: hidden: a", "line 7"),
        (ROUTE.replace("route.", "routes."), "kinds skipped: Route (routes.openshift.io/v1)"),
        (
            "kind: Pod\n---\nkind: Job",
            "no Routes, Releases, release manifest or values to check; kinds skipped: Job, Pod",
        ),
    ],
    ids=range(7),
)
def test_a_fault_in_a_file_of_objects_is_named(verdict, saved, text, cause):
    (problem,) = verdict(saved(text))["problems"]
    assert cause in problem
    assert "hidden" not in problem


@pytest.mark.parametrize(
    ("text", "need"),
    [
        (f"{ROUTE}  wildcardPolicy: Subdomain", "ROUTER_ALLOW_WILDCARD_ROUTES"),
        (ROUTE.replace("host:", "subdomain:"), "ROUTER_DOMAIN"),
        (ROUTE.replace("host: www.example.com", ""), "ROUTER_SUBDOMAIN"),
        (f"{ROUTE}  tls: {{termination: reencrypt}}", "default destination CA"),
        (f"{ROUTE}  tls: {{termination: edge, externalCertificate: {{name: a}}}}", "Secret a is not in"),
    ],
    ids=range(5),
)
def test_what_depends_on_the_cluster_is_a_note_and_no_fault(verdict, saved, text, need):
    result = verdict(saved(text))
    (note,) = result["notes"]
    assert (result["valid"], need in note) == (True, True)


def test_an_empty_file_is_said_to_be_so(verdict, saved):
    assert verdict(saved("# nothing\n"))["notes"] == ["it is empty"]
    assert verdict(saved(one()))["notes"] == []


def test_values_can_come_through_a_pipe(verdict):
    reading, writing = os.pipe()
    with os.fdopen(reading), os.fdopen(writing, "w") as stream:
        stream.write(one())
        stream.close()
        assert verdict(Path(f"/dev/fd/{reading}"))["subdomains"] == ["s1"]
