"""The last release had its rights for Bindings in every namespace, and made no RoleBindings."""

import pytest

from tests.scenarios.running.test_bindings import may_read_secrets, warnings
from tests.support.released import Released
from tests.support.shop import Shop
from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from underway.install import chart_folder

pytestmark = [pytest.mark.lab, pytest.mark.soak]


@pytest.fixture
def shops(site):
    made = Shop(site), Shop(site)
    yield made
    for shop in made:
        shop.kubectl("delete", "uwb", "--all", "--timeout=20s", check=False)
        site.kubectl("delete", "namespace", shop.namespace, "--wait=false")
    # The CRDs are the whole cluster's, so the other tests get this version's back.
    site.kubectl("apply", "--server-side", "--field-manager=helm", "-f", chart_folder() / "crds")


def bindable_from(*shops):
    return subdomain(image=NEW, engines=1, bindableFrom=[each.namespace for each in shops])


def test_an_upgrade_narrows_the_rights_and_can_withdraw_what_it_drops(site, lab, shops, tmp_path):
    kept, dropped = shops
    Released(lab, tmp_path).install(site, bindable_from(kept, dropped))
    for shop in shops:
        shop.workload("web")
        shop.bind(workload={"name": "web"})
        shop.until_said("Bound")
    before = kept.get("deployment", "web")["metadata"]["generation"]
    assert may_read_secrets(site, "default")

    site.deploy(bindable_from(kept))
    dropped.until_said("NotBindable")
    assert not dropped.is_bound("web")
    until(lambda: not may_read_secrets(site, dropped.namespace), "the agent to give up its rights")
    until(lambda: may_read_secrets(site, kept.namespace), "the agent to take its rights")
    assert not may_read_secrets(site, "default")
    assert site.get("clusterrole", f"underway-binder-{site.namespace}") is None
    until(lambda: site.names("networkpolicies") == ["underway-s1-e1"], "the engine's policy")

    site.helm("rollback", "underway")
    dropped.until_said("Bound")
    kept.until_said("Bound")
    assert kept.get("deployment", "web")["metadata"]["generation"] == before
    assert warnings(kept) == set()
