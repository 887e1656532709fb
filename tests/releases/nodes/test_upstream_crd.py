"""Our Plans under System Upgrade Controller's own CRD. Every write asks for strict validation."""

import itertools

import pytest
from msgspec.structs import replace

from tests.releases.nodes.stage import KUBERNETES, OS
from tests.support.checkout import ROOT
from tests.support.crds import installed
from underway.core import Refused, Unavailable
from underway.releases.controllers import PLAN, PlanHome
from underway.releases.nodes.impl.plans import plan_manifest

CRD = ROOT.parent / "shared/contracts/data/upgrade.cattle.io_plans.yaml"

pytestmark = [pytest.mark.lab, pytest.mark.skipif(not CRD.exists(), reason="the upstream CRD is absent")]


@pytest.fixture(scope="module")
def plan_crd(shared_lab):
    with installed(shared_lab, CRD.read_text()):
        yield


async def test_every_form_of_our_plans_is_accepted(stage):
    home = PlanHome(stage.kube.namespace, "upgrader")
    works = OS, KUBERNETES, replace(OS, command=("flash", "--now"))
    for work, control_plane, drain in itertools.product(works, (True, False), (True, False)):
        manifest = plan_manifest(work, control_plane, drain, home)
        assert bool((await stage.kube.apply(PLAN, manifest)).spec.drain) == drain
    manifest["spec"]["upgrade"]["env"] = []
    with pytest.raises((Refused, Unavailable), match="env"):
        await stage.kube.apply(PLAN, manifest)
