"""Whole releases over two clusters, and the steps that `plan` printed for them."""

import json
import os
import sys

import pytest

import underway
from tests.support.plans import plan_of, planned, until_all_happened, watch_events
from tests.support.releases import RIGHTS
from tests.support.site import NEW, OLD, Site, subdomain
from tests.support.spares import never_alone
from underway.cli.demos.artifacts import KUBERNETES, SHOP, publish_manifest, write_shop
from underway.install import chart_folder
from underway.lab import program, running_lab, start_lab, stop_lab

pytestmark = [pytest.mark.lab, pytest.mark.soak, pytest.mark.timeout(1500)]


@pytest.fixture
def hub(request):
    if os.geteuid() != 0 or running_lab():
        pytest.skip("it needs root, and no lab that is up already")
    program("helm", "4.2.0")
    try:
        lab = start_lab(clusters=2, nodes=2, upgradable=True)
        with lab.entered():
            failures = request.session.testsfailed
            yield (site := Site(lab, driver=request.config.getoption("driver")))
            if request.session.testsfailed > failures:
                site.diagnose()
    finally:
        stop_lab()


def pair(image, prices):
    pricing = {"version": prices, "from": {"configMap": f"prices-{prices}"}, "key": ["prefix"]}
    needs = {"minEngineVersion": "9.1"} if image == NEW else {}
    return subdomain(image=image, constraints=[["@cluster", "UNIQUE"]], datasets={"pricing": pricing | needs})


def join_member(hub, folder, *subdomains):
    hub.values = RIGHTS | {"gateway": {"type": "LoadBalancer"}}
    hub.kubectl("create", "configmap", "ca", f"--from-literal=ca.crt={hub.lab.depot.ca}")
    hub.apply(*subdomains)
    (folder / "member.yaml").write_text(json.dumps(RIGHTS))
    hub.underway("join", "c2", "-f", folder / "member.yaml")


def release_of(hub, kubernetes, charts):
    registry = publish_manifest(hub.lab.depot, "2.0", "2", kubernetes, charts)
    return {
        "apiVersion": "underway.dev/v1alpha1",
        "kind": "Release",
        "metadata": {"name": "platform"},
        "spec": {"version": "2.0", "registry": registry, "caConfigMap": "ca"},
    }


def carry_out(hub, release):
    hub.kubectl("apply", "-f", "-", stdin=json.dumps(release))
    with hub.start(
        sys.executable, "-m", "underway.cli", "release", "wait", "-n", hub.namespace, "--timeout=1200"
    ) as waiting:
        _, said = waiting.communicate()
    assert waiting.returncode == 0, said


def test_one_spare_serves_the_nodes_of_two_clusters_and_the_new_image(hub, tmp_path):
    member, spread = (
        hub.member("c2"),
        subdomain(constraints=[["@cluster", "GROUP_BY", "2"]], durability="strict"),
    )
    join_member(hub, tmp_path, spread)
    hub.wait()
    assert sorted(hub.homes().values()) == ["c2", "hub"]
    hub.lab.depot.publish_chart(chart_folder(), underway.__version__)
    values = {"topology": hub.values_for(spread | {"image": NEW})["topology"]}
    release = release_of(
        hub, None, [{"chart": "underway", "version": underway.__version__, "values": values}]
    )
    plan = plan_of(hub, release, "-o", "json")
    print(planned(plan))
    with never_alone(hub):
        carry_out(hub, release)
        assert "spare" not in hub.record()
    assert [len(site.names("pvc")) for site in (hub, member)] == [1, 1]
    assert {each["image"] for each in hub.status()["engines"]} == {hub.driver.IMAGES[NEW]}
    assert (json.loads(plan.stdout)["exposures"], planned(plan).count(("launch", "s1-e3"))) == ([], 1)


def test_nodes_charts_engines_and_data(hub, tmp_path):
    depot, shop, member = hub.lab.depot, write_shop(tmp_path / SHOP), hub.member("c2")
    for year in "2026", "2027":
        hub.kubectl("create", "configmap", f"prices-{year}", f"--from-literal=p.csv=prefix,rate\n33,{year}\n")
    join_member(hub, tmp_path, pair(OLD, "2026"))
    for site in hub, member:
        site.helm("install", SHOP, shop)
    hub.wait()

    own = underway.__version__
    depot.publish_chart(shop, "1.1.0")
    depot.publish_chart(chart_folder(), own)
    values = {"topology": hub.values_for(pair(NEW, "2027"))["topology"]}
    charts = [{"chart": SHOP, "version": "1.1.0"}, {"chart": "underway", "version": own, "values": values}]
    release = release_of(hub, KUBERNETES, charts)

    events = watch_events(hub, member)
    print(plan_of(hub, release).stdout)
    plan = plan_of(hub, release, "-o", "json")
    assert {"os", "kubernetes", "chart", "restart", "switchover", "load"} <= dict(planned(plan)).keys()
    assert (hub.names("releases"), events()) == ([], [])

    carry_out(hub, release)
    until_all_happened(plan, events)
