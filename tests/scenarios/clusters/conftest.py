"""A hub and two members, in a lab of their own. It is down again before the other tests start theirs."""

import os
from pathlib import Path

import pytest

import underway
from tests.support.hub_site import new_hub_with_members
from underway.lab import program, running_lab, start_lab, stop_lab


@pytest.fixture(scope="package")
def hub_site(request):
    if os.geteuid() != 0:
        pytest.skip("the lab needs root")
    program("helm", "4.2.0")
    options = request.config.getoption("driver"), request.config.getoption("layout")
    if lab := running_lab():
        if len(lab.clusters) < 3:
            pytest.skip("the lab that is up has fewer than three clusters")
        lab.load_operator_image(Path(underway.__file__).parent, underway.__version__)
        yield (hub := new_hub_with_members(lab, *options))
        hub.discard()
        return
    try:
        yield new_hub_with_members(start_lab(clusters=3, nodes=2), *options)
    finally:
        stop_lab()


@pytest.fixture
def hub(hub_site, request):
    """The hub's site, with the test inside its network. Its `members` are c2 and c3."""
    failures = request.session.testsfailed
    with hub_site.lab.entered():
        yield hub_site
        if request.session.testsfailed > failures:
            hub_site.diagnose()
