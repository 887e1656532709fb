"""Upgrading Underway itself, and its hooks."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import underway
from tests.support.site import NEW, OLD, subdomain
from tests.support.variants import copy_package, edit
from tests.support.waiting import until
from underway.install import chart_folder

pytestmark = [pytest.mark.lab, pytest.mark.soak]

NEXT = "99.0.0"
OPERATORS = ("underway-masters", "underway-agent")
TWO = subdomain(image=NEW), subdomain("s2", NEW, engines=1)


@pytest.fixture(scope="module")
def next_chart(shared_lab, shared_site, tmp_path_factory):
    """A later Underway, with another pod template and a new field."""
    root = tmp_path_factory.mktemp("next")
    package = copy_package(root)
    chart = shutil.copytree(chart_folder(), root / "chart")
    edit(package / "__init__.py", underway.__version__, NEXT)
    edit(
        package / "engine/impl/pod_specs.py", '"engine"}, "periodSeconds": 2', '"engine"}, "periodSeconds": 3'
    )
    edit(
        package / "api/topology.py",
        "    operator_version: OperatorVersion\n",
        "    operator_version: OperatorVersion\n    safety: str = ''\n",
    )
    edit(chart / "templates/topology.yaml", "  operatorVersion:", "  safety: high\n  operatorVersion:")
    generate = [sys.executable, "-m", "underway.install", chart]
    subprocess.run(generate, check=True, env=os.environ | {"PYTHONPATH": str(root)})
    shared_lab.load_operator_image(package, NEXT)
    yield chart
    # The CRDs are the whole cluster's, so the other tests get this version's back.
    shared_site.kubectl("apply", "--server-side", "--field-manager=helm", "-f", chart_folder() / "crds")


def operators(site):
    for role in site.list("deployments", "underway.dev/component=role"):
        assert role["spec"]["replicas"] > 0
        assert (
            role["spec"]["template"]["spec"]["containers"][0]["image"]
            in site.kubectl("get", "deployment/underway-masters", "-o", "wide").stdout
        )
    found = [site.get("deployment", name)["spec"] for name in OPERATORS]
    return {(each["replicas"], each["template"]["spec"]["containers"][0]["image"]) for each in found}


def patch_image(site, image, *flags):
    change = {"op": "replace", "path": "/spec/subdomains/0/image", "value": site.driver.IMAGES[image]}
    site.kubectl("patch", "topology/underway", "--type=json", "-p", json.dumps([change]), *flags)


def crd_has_new_field(site):
    schema = site.get("crd", "topologies.underway.dev")["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    return "safety" in schema["properties"]["spec"]["properties"]


def test_a_new_underway_restarts_nothing_until_it_is_approved(site, next_chart):
    site.deploy(*TWO)
    uids, epoch = site.pod_uids(), site.record()["epoch"]
    template = 'jsonpath={.metadata.name} {.spec.replicas} {.spec.template.spec.containers[0].image}{"\\n"}'
    watch = site.start(
        "kubectl", "-n", site.namespace, "get", "deployment/underway-masters", "--watch", "-o", template
    )
    with site.losing_nothing():
        with watch:
            try:
                site.deploy(*TWO, chart=next_chart)
            finally:
                watch.terminate()
            steps = list(dict.fromkeys(line.split(" ", 1)[1] for line in watch.stdout.read().splitlines()))
        old, new = f"underway:{underway.__version__}", f"underway:{NEXT}"
        assert steps == [f"2 {old}", f"0 {old}", f"0 {new}", f"2 {new}"]
        assert site.get("topology", "underway")["spec"]["safety"] == "high"
        until(
            lambda: site.condition("subdomain", "s1", "RestartPending")["status"] == "True",
            "the pending restart",
        )
        assert (site.pod_uids(), site.record()["epoch"]) == (uids, epoch)

        assert site.ask("approve", "s1") == {"approved": ["s1-e1", "s1-e2"]}
        site.wait()
        restarted = {engine for engine, uid in site.pod_uids().items() if uid != uids[engine]}
        assert restarted == {"s1-e1", "s1-e2"}
        assert site.record()["epoch"] == epoch + 1
        assert site.condition("subdomain", "s1", "RestartPending")["status"] == "False"
        assert site.condition("subdomain", "s2", "RestartPending")["status"] == "True"

        uids, pair = site.pod_uids(), site.pair()
        site.helm("rollback", "underway")
        site.wait()
    assert operators(site) == {(2, old)}
    assert (site.pod_uids(), site.pair()) == (uids, pair)
    assert crd_has_new_field(site)


def test_an_upgrade_that_fails_after_the_hook_leaves_working_operators(site, next_chart, tmp_path):
    site.deploy(*TWO)
    failing = shutil.copytree(next_chart, tmp_path / "chart")
    edit(failing / "templates/topology.yaml", "safety: high", "safety: [not, text]")
    with site.losing_nothing():
        assert site.apply(*TWO, chart=failing, check=False).returncode
        assert operators(site) == {(2, f"underway:{NEXT}")}
        site.until_waiting("OtherVersion")

        # The spec is not acted on, but the engines are still looked after, by an old agent too.
        uids = site.pod_uids()
        patch_image(site, OLD, "--field-manager=test")
        site.kubectl("set", "image", "deployment/underway-agent", f"agent=underway:{underway.__version__}")
        site.kubectl("rollout", "status", "deployment/underway-agent")
        until(lambda: site.underway("switchover", "s1", check=False).returncode == 0, "a switchover")
        assert site.get("subdomain", "s1")["spec"]["image"] == site.driver.IMAGES[NEW]
        assert site.pod_uids() == uids
        patch_image(site, NEW)
        site.deploy(*TWO, flags=["--force-conflicts"])


def test_a_hook_whose_image_is_missing_fails_in_time_and_can_be_retried(site):
    site.deploy(*TWO)
    late = {"image": {"tag": f"late-{site.namespace}"}, "hooks": {"deadlineSeconds": 5}}
    with site.losing_nothing():
        assert site.apply(*TWO, values=late, check=False).returncode
        assert operators(site) == {(2, f"underway:{underway.__version__}")}

        late["hooks"]["deadlineSeconds"] = 60
        site.apply(*TWO, values=late, flags=["--no-hooks", "--force-conflicts"])
        assert site.helm("uninstall", "underway", "--timeout", "4s", check=False).returncode
        assert "deletionTimestamp" not in site.get("topology", "underway")["metadata"]
    site.lab.load_operator_image(Path(underway.__file__).parent, late["image"]["tag"])
    site.helm("uninstall", "underway")
    assert site.names("underway") == []
    assert site.get("crd", "topologies.underway.dev")
