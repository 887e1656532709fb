"""The only agent is deleted, or all of Underway is, without an uninstall."""

import json

import pytest

from tests.support.credentials import scale
from tests.support.shop import Shop
from tests.support.site import OPERATORS, subdomain
from tests.support.waiting import until

pytestmark = [pytest.mark.lab, pytest.mark.soak]


def test_with_nowhere_to_go_the_engines_stop_in_order_and_come_back_with_the_agent(site):
    site.deploy(subdomain())
    site.switch_over()
    pair = site.pair()
    with site.drill() as drill:
        until(lambda: drill.progress().acknowledged > 100, "writes")
        site.kubectl("delete", "deployment/underway-agent", "--timeout=120s")
        assert (site.names("engines,statefulsets"), site.names("pvc")) == ([], sorted(pair))
        assert site.get("service", "s1") is None
        site.apply(subdomain())
        site.until_well()
        result = drill.finish(site.target())
    assert (result.lost, site.pair()) == (0, pair)


def test_a_namespace_that_has_lost_its_operators_is_let_go_by_one_command(site):
    shop = Shop(site)
    site.deploy(subdomain(bindableFrom=[shop.namespace]))
    shop.bind()
    shop.until_said("Bound")
    assert "helm uninstall" in site.underway("leave", "hub", "--force", check=False).stderr
    scale(site, 0, *OPERATORS)
    site.kubectl("delete", "namespace", site.namespace, "--wait=false")
    (cause, *_) = json.loads(site.underway("status", "-o", "json", check=False).stdout)["causes"]
    assert (cause["reason"], "leave hub --force" in cause["next"]) == ("NamespaceDeleted", True)
    assert site.names("engines") == ["s1-e1", "s1-e2"]
    site.underway("leave", "hub", "--force")
    site.kubectl("wait", f"namespace/{site.namespace}", "--for=delete", "--timeout=180s")
    assert "by force" in shop.until_said("NotBindable")
    site.kubectl("delete", "namespace", shop.namespace, "--wait=false")
