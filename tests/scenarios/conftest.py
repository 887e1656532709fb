"""Tests share a site: one per file, and one for all files in `running/`. Each deploys what it needs.

They run on the driver that `--driver` names, unless their module names its own in `DRIVER`.
"""

import pytest

from tests.support.site import Site


@pytest.fixture(scope="session")
def sites(shared_lab):
    """At most one at a time, for the sake of a small machine."""
    present = {}
    yield present
    for site in present.values():
        site.discard()


@pytest.fixture(scope="module")
def shared_site(shared_lab, sites, request):
    driver = getattr(request.module, "DRIVER", request.config.getoption("driver"))
    owner = request.path.parent if request.path.parent.name == "running" else request.path, driver
    if owner not in sites:
        while sites:
            sites.popitem()[1].discard()
        sites[owner] = Site(shared_lab, helm=getattr(request.module, "HELM", "4.2.0"), driver=driver)
        sites[owner].layout = request.config.getoption("layout")
    return sites[owner]


@pytest.fixture
def site(shared_site, lab, request):
    failures = request.session.testsfailed
    yield shared_site
    if request.session.testsfailed > failures:
        shared_site.diagnose()
