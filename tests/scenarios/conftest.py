"""The tests of one file share a site. Each first deploys what it needs, so each can also run alone."""

import pytest

from tests.support.site import Site


@pytest.fixture(scope="module")
def shared_site(shared_lab, request):
    site = Site(shared_lab, helm=getattr(request.module, "HELM", "4.2.0"))
    yield site
    site.discard()


@pytest.fixture
def site(shared_site, lab, request):
    failures = request.session.testsfailed
    yield shared_site
    if request.session.testsfailed > failures:
        shared_site.diagnose()
