"""The hub goes from the last release to this checkout and back, while its member stays on the release."""

import os

import pytest

from tests.support.own_upgrade import OwnUpgrade
from tests.support.released import VERSION, Released
from tests.support.site import Site
from underway.lab import program, running_lab, start_lab, stop_lab

pytestmark = [pytest.mark.lab, pytest.mark.soak, pytest.mark.timeout(1500)]


@pytest.fixture
def hub(request):
    if os.geteuid() != 0 or running_lab():
        pytest.skip("it needs root, and no lab that is up already")
    program("helm", "4.2.0")
    failures = request.session.testsfailed
    try:
        lab = start_lab(clusters=2, nodes=2)
        with lab.entered():
            hub = Site(lab)
            hub.layout = request.config.getoption("layout")
            yield hub
            if request.session.testsfailed > failures:
                hub.diagnose()
    finally:
        stop_lab()


def test_each_pair_has_an_engine_under_an_agent_of_the_release(hub, tmp_path):
    released = Released(hub.lab, tmp_path)
    hub.values = {"gateway": {"type": "LoadBalancer"}}
    released.install(hub)
    released.underway(hub, "join", hub.member("c2").cluster)
    upgrade = OwnUpgrade(hub, released, constraints=[["@cluster", "UNIQUE"]])
    released.install(hub, *upgrade.subdomains)
    upgrade.there_and_back()
    assert hub.get("uwc", "c2")["status"]["version"] == VERSION
