"""Upgrading Underway itself from its last release, and its hooks."""

import json
from pathlib import Path

import pytest

import underway
from tests.support.own_upgrade import OwnUpgrade
from tests.support.released import VERSION, Released
from tests.support.site import NEW, OLD, Site, subdomain
from tests.support.waiting import until
from underway.api import WRITTEN_BY_ANNOTATION
from underway.cli.tokens import rotate_tokens
from underway.core import Refused
from underway.install import chart_folder

pytestmark = pytest.mark.lab

PRESENT = f"underway:{underway.__version__}"
OPERATORS = ("underway-masters", "underway-agent")
TWO = subdomain(image=NEW), subdomain("s2", NEW, engines=1)


@pytest.fixture(scope="module")
def released(shared_lab, tmp_path_factory):
    return Released(shared_lab, tmp_path_factory.mktemp("released"))


@pytest.fixture
def site(lab, sites, request):
    """Each test begins with an install."""
    while sites:
        sites.popitem()[1].discard()
    site, failures = Site(lab, driver=request.config.getoption("driver")), request.session.testsfailed
    site.layout = request.config.getoption("layout")
    yield site
    if request.session.testsfailed > failures:
        site.diagnose()
    site.discard()
    # The CRDs are the whole cluster's, so the other tests get this version's back.
    site.kubectl("apply", "--server-side", "--field-manager=helm", "-f", chart_folder() / "crds")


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


def crds_written_by(site):
    ours = (each for each in site.list("crds") if each["spec"]["group"] == "underway.dev")
    return {each["metadata"]["annotations"][WRITTEN_BY_ANNOTATION] for each in ours}


@pytest.mark.parametrize("twice", [False, pytest.param(True, marks=pytest.mark.soak)], ids=["once", "twice"])
def test_from_the_last_release_and_back_nothing_is_lost_and_only_approval_restarts(
    site, released, request, twice
):
    upgrade = OwnUpgrade(site, released)
    request.addfinalizer(upgrade.discard)
    released.install(site, *upgrade.subdomains)
    assert crds_written_by(site) == {VERSION}
    upgrade.there_and_back(twice)
    assert operators(site) == {(2, released.image if twice else PRESENT)}
    assert crds_written_by(site) == {underway.__version__}


@pytest.mark.soak
def test_the_old_operators_stop_before_the_new_start_and_approval_is_for_one_subdomain(site, released):
    released.install(site, *TWO)
    uids = site.pod_uids()
    template = 'jsonpath={.spec.replicas} {.spec.template.spec.containers[0].image}{"\\n"}'
    with site.start(
        "kubectl", "-n", site.namespace, "get", "deployment/underway-masters", "--watch", "-o", template
    ) as watch:
        try:
            steps = [watch.stdout.readline().strip()]
            site.deploy(*TWO)
        finally:
            watch.terminate()
        steps += watch.stdout.read().splitlines()
    old = released.image
    assert list(dict.fromkeys(steps)) == [f"2 {old}", f"0 {old}", f"0 {PRESENT}", f"2 {PRESENT}"]

    until(lambda: site.condition("subdomain", "s1", "RestartPending")["status"] == "True", "the restart")
    assert site.ask("approve", "s1") == {"approved": ["s1-e1", "s1-e2"]}
    site.wait()
    assert {engine for engine, uid in site.pod_uids().items() if uid != uids[engine]} == {"s1-e1", "s1-e2"}
    assert site.condition("subdomain", "s2", "RestartPending")["status"] == "True"


@pytest.mark.soak
def test_an_upgrade_that_fails_after_the_hook_leaves_working_operators(site, released):
    released.install(site, *TWO)
    # Helm 4 refuses to overwrite a field that someone else has set.
    by_hand = [{"op": "add", "path": "/spec/subdomains/1/recovery", "value": "dry-run"}]
    site.kubectl("patch", "topology/underway", "--type=json", "-p", json.dumps(by_hand))
    with site.losing_nothing():
        assert "conflict" in site.apply(*TWO, check=False).stderr
        assert operators(site) == {(2, PRESENT)}
        site.until_waiting("OtherVersion")

        # The spec is not acted on, but the engines are still looked after, by an old agent too.
        uids = site.pod_uids()
        patch_image(site, OLD, "--field-manager=test")
        site.kubectl("set", "image", "deployment/underway-agent", f"agent={released.image}")
        site.kubectl("rollout", "status", "deployment/underway-agent")
        until(lambda: site.underway("switchover", "s1", check=False).returncode == 0, "a switchover")
        assert site.get("subdomain", "s1")["spec"]["image"] == site.driver.IMAGES[NEW]
        assert site.pod_uids() == uids
        patch_image(site, NEW)
        site.deploy(*TWO, flags=["--force-conflicts"])


@pytest.mark.soak
def test_a_hook_whose_image_is_missing_fails_in_time_and_can_be_retried(site):
    site.deploy(*TWO)
    late = {"image": {"tag": f"late-{site.namespace}"}, "hooks": {"deadlineSeconds": 5}}
    with site.losing_nothing():
        assert site.apply(*TWO, values=late, check=False).returncode
        assert operators(site) == {(2, PRESENT)}

        late["hooks"]["deadlineSeconds"] = 60
        site.apply(*TWO, values=late, flags=["--no-hooks", "--force-conflicts"])
        assert site.helm("uninstall", "underway", "--timeout", "4s", check=False).returncode
        assert "deletionTimestamp" not in site.get("topology", "underway")["metadata"]
    site.lab.load_operator_image(Path(underway.__file__).parent, late["image"]["tag"])
    site.helm("uninstall", "underway")
    assert site.names("underway") == []
    assert site.get("crd", "topologies.underway.dev")


@pytest.mark.soak
def test_either_command_reaches_either_version_and_only_this_one_rotates_tokens(site, released):
    def rotate():
        site._call(lambda installation: rotate_tokens(installation, print, 120))

    released.install(site, subdomain(image=NEW))
    tokens = site.get("secret", "underway-tokens")["data"]
    assert site.ask("status")["masters"] == "answer"
    with pytest.raises(Refused, match="upgrade this cluster first"):
        rotate()
    assert site.get("secret", "underway-tokens")["data"] == tokens
    with site.losing_nothing():
        site.deploy(subdomain(image=NEW))
        site.kubectl("rollout", "status", "deployment")
        until(lambda: len(site.list("pods", "underway.dev/component=router")) == 2, "the old routers to go")
        rotate()
        released.underway(site, "switchover", "s1")
        site.helm("rollback", "underway")
        site.kubectl("rollout", "status", "deployment")
        released.underway(site, "wait", "--timeout=120")
        site.switch_over()
