"""Real nodes that reboot, with a pair of engines under load. The long tests build on each other."""

import json
import os

import pytest

from tests.support.releases import (
    RIGHTS,
    NodeWitness,
    failure_of,
    release,
    release_status,
    until_saying,
    upgradable_site,
)
from tests.support.site import NEW, OLD, in_order, subdomain
from tests.support.waiting import until
from underway import __version__
from underway.cli.demos.artifacts import KUBERNETES, SHOP, publish_manifest, write_shop
from underway.install import chart_folder
from underway.lab import running_lab

pytestmark = pytest.mark.lab
soak = pytest.mark.soak

PAIR = subdomain(image=NEW, constraints=[["@hostname", "UNIQUE"]], spare="never")
CLAIM = """\
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ .Release.Name }}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
"""


@pytest.fixture(scope="module")
def shared_site():
    if os.geteuid() != 0 or ((lab := running_lab()) and not lab.upgradable):
        pytest.skip("it needs root, and no other lab that is up")
    with upgradable_site() as site:
        yield site


@pytest.fixture
def small_site(request):
    if os.geteuid() != 0 or running_lab():
        pytest.skip("it needs root, and no lab that is up already")
    failures = request.session.testsfailed
    with upgradable_site(nodes=2) as site, site.lab.entered():
        yield site
        if request.session.testsfailed > failures:
            site.diagnose()


@pytest.fixture
def site(shared_site, request):
    failures = request.session.testsfailed
    with shared_site.lab.entered():
        yield shared_site
        if request.session.testsfailed > failures:
            shared_site.diagnose()
            print(shared_site.kubectl("get", "nodes,jobs,pods", "-A", "-o", "wide", check=False).stdout)
        shared_site.kubectl("delete", "releases", "--all", "--timeout=120s")


def cordoned(site):
    return [node["metadata"]["name"] for node in site.list("nodes") if node["spec"].get("unschedulable")]


def leftovers(site):
    marks = [
        key
        for node in site.list("nodes")
        for key in (*node["metadata"]["labels"], *node["metadata"]["annotations"])
        if key in ("underway.dev/upgrade", "underway.dev/admitted") or "upgrade.cattle.io" in key
    ]
    return marks + site.kubectl("get", "plans", "-A", "-o", "name", check=False).stdout.split()


def test_a_release_reboots_the_nodes_changes_the_engines_and_can_be_rolled_back(small_site):
    site = small_site

    def images():
        return {pod["spec"]["containers"][0]["image"] for pod in site.engine_pods().values()}

    def matches():
        return site.condition("release", "r", "Matches").get("status")

    # The two nodes have no place for a spare.
    site.deploy(PAIR | {"image": OLD, "spare": "auto"}, values=RIGHTS)
    story = site.story()
    site.lab.depot.publish_chart(chart_folder(), __version__)
    charts = [{"chart": "underway", "version": __version__, "values": site.values_for(PAIR)}]
    with site.losing_nothing(), NodeWitness(site) as witness:
        release(site, "1.0", "2", charts=charts)
        site.underway("release wait", "--timeout=360")
    assert (witness.reboots(), witness.most_at_once) == ({"c1-n1": 1, "c1-n2": 1}, 1)
    assert {node["status"]["nodeInfo"]["osImage"] for node in site.list("nodes")} == {"Underway Lab 2"}
    assert images() == {site.driver.IMAGES[NEW]}
    in_order(story(), ("s1", "NoSpare"), ("r", "NodeMarked"), ("s1", "Alone"))
    assert not (cordoned(site) or leftovers(site))
    until(lambda: matches() == "True", "the Release to be compared with the cluster")

    # A controller runs Helm again for a HelmChart whose finished Job is cleaned up.
    site.helm("rollback", "underway")
    site.run("kubectl", "delete", "jobs", "--all", "-n", "kube-system")
    until(lambda: matches() == "False", "the Release to show the rollback")
    assert "topology.subdomains" in site.ask("status")["releases"][0]["drift"]
    assert not site.kubectl("get", "helmcharts", "--field-selector=metadata.name=underway", "-A").stdout
    assert (
        json.loads(site.helm("history", "underway", "-o", "json").stdout)[-1]["description"]
        == "Rollback to 1"
    )


@soak
def test_what_cannot_be_done_is_named_and_changes_nothing(site):
    site.deploy(PAIR, values={"releases": {"enabled": True}})
    with NodeWitness(site) as witness:
        release(site, "1.0", os_tag="2")
        assert "releases.executors" in failure_of(site)
        site.kubectl("delete", "release", "r")
        site.deploy(PAIR, values=RIGHTS)
        story = site.story()
        for version, given, cause in [
            ("1.1", {}, "release-manifest:1.1"),
            ("1.2", {"registry": "10.77.1.1:1/none"}, "10.77.1.1:1"),
            ("1.3", {"os_tag": "2", "charts": [{"chart": SHOP}]}, "version"),
            ("1.4", {"os_tag": "2", "kubernetes": "v1.26.0"}, "1.26.0"),
            ("1.5", {"os_tag": "2", "kubernetes": "v1.35.0"}, "1.35.0"),
            ("1.6", {"os_tag": "2", "os": {"image": "lab/upgrader:none"}}, "lab/upgrader:none"),
        ]:
            release(site, version, **given)
            print(failure := failure_of(site))
            assert cause in failure
    assert not (witness.admitted or cordoned(site) or leftovers(site))
    assert ("s1", "PermitRequested") not in story()


@soak
def test_a_failed_node_is_named_with_its_log_and_given_back(site):
    (empty,) = {"c1-n1", "c1-n2", "c1-n3"} - {site.node_of(f"{engine}-0") for engine in site.pair()}
    site.kubectl("cordon", empty)
    with site.losing_nothing(), NodeWitness(site) as witness:
        release(site, "2.0", os_tag="broken")
        assert "c1-n1 in hub" in failure_of(site)
        log = release_status(site)["run"]["failure"]["log"]
        assert log.splitlines()[-1] in site.underway("status").stdout
        site.underway("abort")
        until(lambda: release_status(site)["run"].get("outcome") == "Aborted", "it to end")
        assert (cordoned(site), leftovers(site)) == ([empty], [])
        site.kubectl("uncordon", empty)
        site.until_well()
    assert [node for node, _ in witness.admitted] == ["c1-n1"]


@soak
def test_an_os_that_does_not_boot_fails_its_node_at_the_second_boot(site):
    site.deploy(PAIR, values=RIGHTS)
    with site.losing_nothing(), NodeWitness(site) as witness:
        release(site, "2.1", os_tag="unbootable")
        assert "booted 2 times, and still runs Underway Lab 1" in failure_of(site)
        until(lambda: not cordoned(site), "the node to be given back")
        site.until_well()
    assert witness.reboots() == {"c1-n1": 2, "c1-n2": 0, "c1-n3": 0}


@soak
def test_killed_in_each_phase_the_masters_repeat_no_node_and_keep_their_manifest(site, tmp_path):
    """Without drains."""
    depot, shop = site.lab.depot, write_shop(tmp_path / SHOP)
    site.helm("install", SHOP, shop, "--set", "replicas=2")
    depot.publish_chart(shop, "1.1.0")
    charts = [{"chart": SHOP, "version": "1.1.0"}, {"chart": "absent", "version": "1.0.0"}]
    with site.losing_nothing(), NodeWitness(site) as witness:
        release(site, "3.0", "2", KUBERNETES, charts, disableDrain=True)
        until_saying(site, "upgrading the OS of c1-n1")
        publish_manifest(depot, "3.0", "3", None, [])
        for moment in "upgrading the OS of c1-n2", "upgrading Kubernetes of c1-n3", "upgrading the chart":
            until_saying(site, moment)
            site.kubectl("delete", "pods", "-l", "underway.dev/component=masters", "--force")
            if "OS" in moment:
                release(site, "3.1", "2", KUBERNETES, charts, name="next")
                until_saying(site, "waits until r is applied", name="next")
        for name in "r", "next":
            site.underway("release wait", name, "--timeout=300")
    assert witness.reboots() == dict.fromkeys(["c1-n1", "c1-n2", "c1-n3"], 2)
    assert (len(witness.admitted), witness.most_at_once) == (6, 1)
    for node in site.list("nodes"):
        assert node["status"]["nodeInfo"]["kubeletVersion"] == KUBERNETES
        assert node["metadata"]["annotations"]["underway.dev/os-image"] == depot.os_image("2")
    (cluster,) = release_status(site)["run"]["clusters"]
    assert [each["state"] for each in cluster["charts"]] == ["Succeeded", "Skipped"]
    assert cluster["packaged"] == "Succeeded"
    upgraded = site.get("deployment", SHOP)["spec"]
    assert (upgraded["replicas"], upgraded["template"]["metadata"]["labels"]["version"]) == (2, "1.1.0")
    assert not (cordoned(site) or leftovers(site))


@soak
def test_a_failed_chart_stops_its_dependent_and_is_never_uninstalled(site, tmp_path):
    for name in "store", "front":
        folder = write_shop(tmp_path / name)
        (folder / "Chart.yaml").write_text(f"{{apiVersion: v2, name: {name}, version: 1.0.0}}")
        (folder / "templates/claim.yaml").write_text(CLAIM)
        site.helm("install", name, folder, "--set", "replicas=0")
        site.lab.depot.publish_chart(folder, "2.0.0")
    claim = site.get("pvc", "store")["metadata"]["uid"]
    charts = [
        {"chart": "front", "version": "2.0.0", "dependsOn": [{"name": "store", "type": "helm"}]},
        {"chart": "store", "version": "2.0.0", "values": {"replicas": -1}},
    ]
    release(site, "4.0", "2", charts=charts)
    print(failure := failure_of(site))
    assert "store in hub" in failure
    site.kubectl("delete", "release", "r")
    assert site.get("pvc", "store")["metadata"]["uid"] == claim
    assert site.get("deployment", "store")["spec"]["replicas"] == 0
    assert "front-2.0.0" not in site.helm("history", "front").stdout

    site.helm("rollback", "store")
    charts[1]["values"] = {"replicas": 0}
    release(site, "4.1", "2", charts=charts)
    site.underway("release wait", "--timeout=240")
    assert "front-2.0.0" in site.helm("history", "front").stdout
    assert site.get("pvc", "store")["metadata"]["uid"] == claim
