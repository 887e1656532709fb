"""Underway's namespace is deleted without an uninstall."""

import pytest

from tests.support.shop import Shop
from tests.support.site import NEW, subdomain

pytestmark = [pytest.mark.lab, pytest.mark.soak]


def test_it_goes_by_itself_and_its_bindings_are_withdrawn(site):
    shop = Shop(site)
    site.deploy(subdomain(image=NEW, engines=1, bindableFrom=[shop.namespace]))
    original = shop.workload("web")
    shop.bind(workload={"name": "web"})
    shop.until_said("Bound")
    site.kubectl("delete", "namespace", site.namespace, "--timeout=120s")
    shop.until_said("NotBindable")
    assert (shop.get("secret", "store-binding"), shop.template("web")) == (None, original)
    assert not shop.get("uwb", "store")["metadata"].get("finalizers")
    assert shop.kubectl("get", "rolebindings", "-o", "name").stdout == ""
    site.kubectl("delete", "namespace", shop.namespace, "--wait=false")
