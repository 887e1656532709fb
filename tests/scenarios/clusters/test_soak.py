"""Random faults under load, with cuts between clusters among them."""

import pytest

from tests.support.hub_site import APART
from tests.support.soak import soak

pytestmark = [pytest.mark.lab, pytest.mark.soak, pytest.mark.timeout(3600)]


def test_twenty_faults_across_clusters(hub):
    soak(hub, 20, constraints=APART)
