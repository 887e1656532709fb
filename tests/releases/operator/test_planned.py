"""A whole release over two clusters takes the steps that `plan` printed."""

import json
import os
import sys

import pytest

import underway
from tests.support.plans import plan_of, planned, until_all_happened, watch_events
from tests.support.releases import RIGHTS
from tests.support.site import NEW, OLD, Site, subdomain
from underway.cli.demos.artifacts import KUBERNETES, SHOP, publish_manifest, write_shop
from underway.install import chart_folder
from underway.lab import program, running_lab, start_lab, stop_lab

pytestmark = [pytest.mark.lab, pytest.mark.soak, pytest.mark.timeout(1500)]


@pytest.fixture
def hub():
    if os.geteuid() != 0 or running_lab():
        pytest.skip("it needs root, and no lab that is up already")
    program("helm", "4.2.0")
    try:
        lab = start_lab(clusters=2, nodes=2, upgradable=True)
        with lab.entered():
            yield Site(lab)
    finally:
        stop_lab()


def pair(image, prices):
    pricing = {"version": prices, "from": {"configMap": f"prices-{prices}"}, "key": ["prefix"]}
    needs = {"minEngineVersion": "9.1"} if image == NEW else {}
    return subdomain(image=image, constraints=[["@cluster", "UNIQUE"]], datasets={"pricing": pricing | needs})


def test_nodes_charts_engines_and_data(hub, tmp_path):
    depot, shop, member = hub.lab.depot, write_shop(tmp_path / SHOP), hub.member("c2")
    hub.values = RIGHTS | {"gateway": {"type": "LoadBalancer"}}
    hub.kubectl("create", "configmap", "ca", f"--from-literal=ca.crt={depot.ca}")
    for year in "2026", "2027":
        hub.kubectl("create", "configmap", f"prices-{year}", f"--from-literal=p.csv=prefix,rate\n33,{year}\n")
    hub.apply(pair(OLD, "2026"))
    (tmp_path / "member.yaml").write_text(json.dumps(RIGHTS))
    hub.underway("join", "c2", "-f", tmp_path / "member.yaml")
    for site in hub, member:
        site.helm("install", SHOP, shop)
    hub.wait()

    own = underway.__version__
    depot.publish_chart(shop, "1.1.0")
    depot.publish_chart(chart_folder(), own)
    values = {"topology": hub.values_for(pair(NEW, "2027"))["topology"]}
    charts = [{"chart": SHOP, "version": "1.1.0"}, {"chart": "underway", "version": own, "values": values}]
    spec = {
        "version": "2.0",
        "registry": publish_manifest(depot, "2.0", "2", KUBERNETES, charts),
        "caConfigMap": "ca",
    }
    release = {
        "apiVersion": "underway.dev/v1alpha1",
        "kind": "Release",
        "metadata": {"name": "platform"},
        "spec": spec,
    }

    events = watch_events(hub, member)
    print(plan_of(hub, release).stdout)
    plan = plan_of(hub, release, "-o", "json")
    assert {"os", "kubernetes", "chart", "restart", "switchover", "load"} <= dict(planned(plan)).keys()
    assert (hub.names("releases"), events()) == ([], [])

    hub.kubectl("apply", "-f", "-", stdin=json.dumps(release))
    with hub.start(
        sys.executable, "-m", "underway.cli", "release", "wait", "-n", hub.namespace, "--timeout=1200"
    ) as waiting:
        _, said = waiting.communicate()
    assert waiting.returncode == 0, said
    until_all_happened(plan, events)
