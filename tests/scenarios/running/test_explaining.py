"""`status`, `why` and `report` on a real cluster, and a user's mistakes there."""

import base64
import json
import re
import shlex
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from underway.install import chart_folder

pytestmark = pytest.mark.lab

HOSTILE = "\x1b[2J[red]x[/red]\n\u202e"


def opened(file):
    with tarfile.open(file) as archive:
        return {each.name.partition("/")[2]: archive.extractfile(each).read().decode() for each in archive}


def at_once(*calls):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda call: call(), calls))


def tell(site, name, message):
    about = {"kind": "Subdomain", "name": "s1", "namespace": site.namespace}
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": name}, "involvedObject": about}
    event |= {"reason": "Told", "message": message, "lastTimestamp": "2100-01-01T00:00:00Z"}
    site.kubectl("apply", "-f", "-", stdin=json.dumps(event))


def test_a_report_holds_no_secret_though_a_log_an_event_and_a_resource_do(site, tmp_path):
    site.deploy(subdomain(image=NEW))
    stored = {
        (secret["metadata"]["name"], key): value
        for secret in site.list("secrets", "app.kubernetes.io/managed-by=underway")
        for key, value in secret["data"].items()
        if key not in ("type", "username", "record") and not key.endswith(".crt")
    }
    plain = {place: base64.b64decode(value).decode() for place, value in stored.items()}
    assert {("underway-authority", "ca.key"), ("underway-tokens", "api")} <= plain.keys()
    lines = [line for value in plain.values() for line in value.splitlines() if "-----" not in line]
    active, password = site.pair()[0], plain["s1-credentials", "password"]
    # Later tests look for passwords in this site's logs. A log goes only with its pod, and routers are cheap.
    router = site.list("pods", "underway.dev/component=router")[0]["metadata"]["name"]
    Path(f"/proc/{site.process_of(router)}/fd/1").write_text(f"leaked {password} here\n")
    tell(site, "leak", "leaked " + " ".join(lines)[:900])
    site.kubectl("annotate", "--overwrite", "subdomain/s1", "note=" + " ".join([*lines, *stored.values()]))
    try:
        until(lambda: password in site.kubectl("logs", router).stdout, "the log to have it", 10)
        made = site.ask("report", "--file", tmp_path / "bundle.tar.gz")
    finally:
        site.kubectl("annotate", "subdomain/s1", "note-")
        site.kubectl("delete", "event", "leak")
        site.kubectl("delete", "pod", router)
        site.kubectl("rollout", "status", "deployment/underway-router")

    files = opened(made["file"])
    print(made)
    for secret in (*lines, *stored.values()):
        assert [name for name, text in files.items() if secret in text] == []
    assert "leaked [removed] here" in "".join(text for name, text in files.items() if f"{router}/" in name)
    assert files[f"logs/{active}-0/engine.log"].strip()
    assert "leaked [removed]" in files["events.txt"]
    assert '"note": "[removed]' in files["resources/subdomains.json"]
    assert f"If {active} died now" in files["status.txt"]
    assert files[f"logs/{site.leader('masters')}/masters.log"].strip()
    assert [each for each in made["missing"] if not each["part"].startswith("logs/")] == []
    assert (tmp_path / "bundle.tar.gz").stat().st_mode & 0o077 == 0


def test_a_pause_comes_first_and_why_says_how_to_end_it(site):
    site.deploy(subdomain(image=NEW))
    tell(site, "hostile", HOSTILE)
    site.kubectl("annotate", "subdomain/s1", "underway.dev/paused=2026-01-01T00:00:00Z")
    try:
        until(lambda: site.condition("subdomain", "s1", "Paused")["status"] == "True", "the pause")
        status, why = at_once(lambda: site.ask("status"), lambda: site.underway("why", "s1").stdout)
    finally:
        site.kubectl("annotate", "subdomain/s1", "underway.dev/paused-")
        site.kubectl("delete", "event", "hostile")
    print(why)
    causes = [each for each in status["causes"] if each["reason"] != "SetAside"]
    assert [(each["subject"], each["next"]) for each in causes] == [("s1", "underway resume s1")]
    assert f"{site.pair()[1]} would take over" in status["subdomains"][0]["if_active_died"]
    assert f"next: underway resume s1 -n {site.namespace} --context {site.cluster}\n" in why
    assert r"\x1b[2J[red]x[/red]\n\u202e" in why and why.replace("\n", "").isprintable()


def test_a_missing_crd_is_named_and_the_command_that_is_given_makes_it_anew(site):
    site.deploy(subdomain(image=NEW))
    site.kubectl("delete", "crd", "clusters.underway.dev")
    try:
        first = site.ask("status")["causes"][0]
        assert (first["reason"], first["severity"]) == ("CrdMissing", "failure")
        assert "clusters.underway.dev" in first["message"]
        site.run(*shlex.split(first["command"]))
    finally:
        site.kubectl(
            "apply", "--server-side", "--field-manager=helm", "-f", chart_folder() / "crds/clusters.yaml"
        )
    until(lambda: not site.ask("status")["missing_crds"], "the CRD")
    site.until_well()


def test_a_command_outlasts_the_death_of_the_leading_masters(site):
    site.deploy(subdomain(image=NEW))
    site.kill_leader("masters")
    assert site.ask("queue") == {"queue": []}
    site.kubectl("rollout", "status", "deployment/underway-masters")
    site.until_well()


def as_account(site, name, folder):
    """A function that runs a command with the rights of a new service account."""
    site.kubectl("create", "serviceaccount", name)
    config = yaml.safe_load(site.kubectl("config", "view", "--raw", "--minify", "--flatten").stdout)
    config["users"][0]["user"] = {"token": site.kubectl("create", "token", name).stdout.strip()}
    (folder / name).write_text(json.dumps(config))
    program = "env", f"KUBECONFIG={folder / name}", sys.executable, "-m", "underway.cli", "-n", site.namespace
    return lambda *argv: site.run(*program, *argv, check=False)


def test_each_mistake_gets_a_line_with_the_way_out_and_an_packaged_watcher_what_it_may_see(site, tmp_path):
    site.deploy(subdomain(image=NEW))
    nobody, packaged_watcher = as_account(site, "nobody", tmp_path), as_account(site, "onlooker", tmp_path)
    site.kubectl("create", "role", "onlooker", "--verb=get,list", "--resource=subdomains,topologies")
    account = f"--serviceaccount={site.namespace}:onlooker"
    site.kubectl("create", "rolebinding", "onlooker", "--role=onlooker", account)
    elsewhere = sys.executable, "-m", "underway.cli", "status", "-n", "default"
    mistakes = {
        r"nobody may not list topologies in namespace .*; ask for that right": lambda: nobody("status"),
        rf"no topology in namespace default; give .*-n {site.namespace}": lambda: site.run(
            *elsewhere, check=False
        ),
        r"nothing named 's1-3e1' .* did you mean s1-e": lambda: site.underway("why", "s1-3e1", check=False),
        r"no sub-domain '\.\.'; there is: s1": lambda: site.underway("status", "..", check=False),
    }
    *failed, seen, made = at_once(
        *mistakes.values(),
        lambda: packaged_watcher("status"),
        lambda: packaged_watcher("report", "--file", tmp_path / "part.tar.gz"),
    )
    print(*(each.stdout + each.stderr for each in (*failed, seen, made)), sep="\n")
    for said, outcome in zip(mistakes, failed, strict=True):
        assert outcome.returncode == 1 and re.fullmatch(rf"underway: .*{said}.*\n", outcome.stderr)
    assert (
        seen.returncode == 0 and "would take over" in seen.stdout and "Not read: the routers" in seen.stdout
    )
    assert made.returncode == 0 and "Only what looks like a secret was removed" in made.stdout
    assert {"status.json", "resources/subdomains.json"} <= opened(tmp_path / "part.tar.gz").keys()
