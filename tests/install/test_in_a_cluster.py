"""`underway check` and `underway install`, against the lab."""

import json
import os
import shutil
import sys

import msgspec
import pytest
import yaml

from tests.install.helm import VERSIONS, manifests
from tests.support.site import Site
from tests.support.waiting import until
from underway import __version__
from underway.executors.impl.chart_job import chart_job, order
from underway.executors.impl.jobs import JobPods
from underway.install import chart_folder
from underway.lab import program
from underway.releases.controllers import HelmChart

pytestmark = pytest.mark.lab

S1 = {"name": "s1", "driver": "valkey", "image": "valkey/valkey:9.1.0"}
EVERYTHING = {
    "topology": {"subdomains": []},
    "routes": {"enabled": True},
    "releases": {"enabled": True, "executors": True},
}


@pytest.fixture
def site(lab):
    site = Site(lab)
    yield site
    site.discard()


def values_of(*subdomains, **more):
    return json.dumps({"topology": {"subdomains": subdomains}} | more, ensure_ascii=False)


def checks(done):
    result = json.loads(done.stdout)
    assert done.returncode == (0 if result["passed"] else 1)
    return {each["name"]: each for each in result["checks"]}


def test_a_check_that_fails_stops_the_install_before_any_change(site, saved):
    file = saved(values_of(S1 | {"storage": {"className": "fats"}}))
    refusal = site.underway("install", "-f", file, check=False)
    assert refusal.returncode == 1
    assert "s1 needs the storage class fats" in refusal.stderr
    assert "one of: disk, local" in refusal.stderr
    assert site.names("secrets,jobs") == []


def test_no_helm_is_said_with_the_way_out(site, tmp_path):
    command = "env", f"PATH={tmp_path}", sys.executable, "-m", "underway.cli", "install", "-n", site.namespace
    refusal = site.run(*command, check=False)
    assert refusal.returncode == 1
    assert "helm is not on the PATH" in refusal.stderr
    assert "next: install it" in refusal.stderr


def test_missing_rights_are_named(site, lab, tmp_path):
    site.kubectl("create", "serviceaccount", "guest")
    config = yaml.safe_load(lab.kubeconfig().read_text())
    for user in config["users"]:
        user["user"] = {"token": site.kubectl("create", "token", "guest").stdout.strip()}
    (file := tmp_path / "kubeconfig").write_text(yaml.dump(config))
    command = "env", f"KUBECONFIG={file}", "underway", "check", "-n", site.namespace, "-o", "json"
    found = checks(site.run(*command, check=False))
    assert [name for name, each in found.items() if each["result"] == "fail"] == ["rights"]
    assert "you may not create" in found["rights"]["message"]
    assert "not checked" in found["nodes"]["message"]


def test_every_pod_of_the_chart_and_the_helm_job_pass_the_restricted_level(site, saved):
    """The scenarios run the other pods under it: engines, roles, tasks, loaders and the uninstall hook."""
    chart = msgspec.convert({"metadata": {"name": "a", "namespace": "b"}, "spec": {"chart": "a"}}, HelmChart)
    workloads = [chart_job(order(chart, chart.spec, {}), JobPods("underway:1", "Never", "helm:1"))]
    for values in EVERYTHING, {"routes": {"alone": True}}:
        workloads += manifests(VERSIONS[-1], saved(json.dumps(values)))
    specs = [each["spec"]["template"]["spec"] for each in workloads if "template" in each.get("spec", {})]
    assert len(specs) >= 9
    until(lambda: site.get("serviceaccount", "default"), "the namespace's account")

    def admit(specs):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "pod-"}}
        items = [pod | {"spec": spec | {"serviceAccountName": "default"}} for spec in specs]
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        return site.kubectl("create", "--dry-run=server", "-f", "-", stdin=listed, check=False).stderr

    assert admit(specs) == ""
    assert "violates PodSecurity" in admit([specs[0] | {"hostPID": True}])


@pytest.mark.soak
def test_an_image_that_cannot_be_pulled_is_named_and_leaves_helm_free(site):
    refusal = site.underway("install", "--image", "localhost:1/underway", check=False)
    print(refusal.stderr)
    assert f"cannot pull localhost:1/underway:{__version__}" in refusal.stderr.splitlines()[-1]
    assert [each["status"] for each in json.loads(site.helm("list", "-o", "json").stdout)] == ["failed"]


@pytest.mark.soak
@pytest.mark.parametrize("version", VERSIONS)
def test_installing_again_loses_nothing_by_surprise(site, lab, saved, version):
    def underway(*argv, check=True):
        path = f"PATH={program('helm', version).parent}{os.pathsep}{lab.environment()['PATH']}"
        done = site.run("env", path, "underway", *argv, "-n", site.namespace, "-o", "json", check=check)
        print(argv, done.stderr)
        return done

    def install(*argv):
        result = json.loads(underway("install", *argv).stdout)
        return result["image"], result["subdomains"]

    own = f"docker.io/library/underway:{__version__}"
    both = values_of(
        S1 | {"config": {"proc-title-template": "\U0001f600"}}, gateway={"host": "a.example.com"}
    )
    assert "cannot pull" in underway("install", "--image", "localhost:1/a", check=False).stderr
    assert install("-f", saved(both), "--image", own) == (own, ["s1"])
    assert site.get("subdomain", "s1")["spec"]["config"] == {"proc-title-template": "\U0001f600"}
    engines = site.pod_uids()

    assert "cannot pull" in underway("install", "--image", "localhost:1/a", check=False).stderr
    assert install() == install("-f", saved(both)) == (own, ["s1"])
    refusal = underway("install", "-f", saved(values_of()), check=False)
    assert "would stop s1;" in refusal.stderr and "would reset gateway.host" in refusal.stderr
    assert "would stop s1" in checks(underway("check", "-f", saved(values_of())))["values"]["message"]
    assert site.pod_uids() == engines

    assert install("-f", saved(values_of()), "--prune") == (own, [])
    until(lambda: not site.names("subdomains"), "s1 to stop")
    assert "s1 will be adopted" in checks(underway("check", "-f", saved(both)))["volumes"]["message"]


@pytest.mark.soak
def test_a_new_version_needs_its_image_named_and_an_approval_ends_the_wait(site, saved, tmp_path):
    earlier = shutil.copytree(chart_folder(), tmp_path / "chart")
    about = yaml.safe_load((earlier / "Chart.yaml").read_text())
    (earlier / "Chart.yaml").write_text(yaml.dump(about | {"version": "0.0.1"}))
    site.helm("install", "underway", earlier, "-f", saved(values_of(S1, image={"tag": __version__})))
    site.wait()
    site.underway("install", "--image", "localhost:1/a", check=False)
    assert "was for Underway 0.0.1" in site.underway("install", check=False).stderr

    asking = S1 | {"approveSwitchover": True, "resources": {"requests": {"memory": "65Mi"}}}
    done = site.ask("install", "-f", saved(values_of(asking)), "--image", "underway")
    assert done["held"] == ["s1"] and f"underway approve s1 -n {site.namespace}" in done["next"]
