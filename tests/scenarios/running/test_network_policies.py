"""The engines' NetworkPolicies are kept as they should be."""

import json

import pytest

from tests.support.network_policies import admits, pod
from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab

WATCHERS = {"namespaceSelector": {}, "podSelector": {"matchLabels": {"app": "prometheus"}}}


def reaches(site, source):
    policies = site.list("networkpolicies")
    return [admits(policies, source, each) for each in site.engine_pods().values()]


def versions(site):
    return {each["metadata"]["name"]: each["metadata"]["resourceVersion"] for each in site.list("netpol")}


def test_a_policy_that_is_edited_or_deleted_is_put_back(site):
    site.deploy(subdomain(image=NEW))
    names = [f"underway-{each}" for each in site.pair()]
    specs = lambda: [(site.get("networkpolicy", each) or {}).get("spec") for each in names]  # noqa: E731
    before = specs()
    assert reaches(site, pod(site.namespace, {})) == [False, False]

    opened = {"spec": {"ingress": [{}], "egress": [{}], "policyTypes": ["Ingress", "Egress"]}}
    for change in opened, opened | {"metadata": {"labels": None}}:
        site.kubectl("patch", "networkpolicy", names[0], "--type=merge", "-p", json.dumps(change))
        site.kubectl("delete", "networkpolicy", names[1], "--wait=false")
        until(lambda: specs() == before, "both to be put back")


@pytest.mark.soak
def test_allow_from_lets_others_in_and_a_bad_entry_changes_nothing(site):
    watcher, stranger = pod("monitoring", {"app": "prometheus"}), pod("monitoring", {})
    site.deploy(subdomain(image=NEW, allowFrom=[WATCHERS]))
    until(lambda: reaches(site, watcher) == [True, True], "the watcher to be let in")
    assert reaches(site, stranger) == [False, False]

    before = versions(site)
    # Were the unknown field dropped, this would select every pod.
    mistyped = {"namespaceSelector": {}, "podSelector": {"matchLabel": {"app": "other"}}}
    site.apply(subdomain(image=NEW, allowFrom=[WATCHERS, mistyped]))

    def refusals():
        return site.condition("subdomain", "s1", "Healthy")["message"].count("its allowFrom is refused")

    until(lambda: refusals() == 2, "both engines to say so")
    assert "matchLabel" in site.condition("subdomain", "s1", "Healthy")["message"]
    assert versions(site) == before
    site.kubectl("delete", "networkpolicies", "--all", "--wait=false")
    until(lambda: reaches(site, stranger) == [False, False], "the policies to be put back")

    site.deploy(subdomain(image=NEW))
    until(lambda: refusals() == 0, "the warning to end")
    assert reaches(site, watcher) == [False, False]
