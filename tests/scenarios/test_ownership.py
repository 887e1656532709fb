"""Sub-domains that the values do not have: a team's own, and protected ones that were dropped."""

import json

import pytest

from tests.support.site import NEW, subdomain
from tests.support.waiting import until

pytestmark = pytest.mark.lab


def apply(site, name, **spec):
    spec = {"driver": site.driver.NAME, "image": site.driver.IMAGES[NEW]} | spec
    about = {"apiVersion": "underway.dev/v1alpha1", "kind": "Subdomain", "metadata": {"name": name}}
    return site.kubectl("apply", "-f", "-", stdin=json.dumps(about | {"spec": spec}), check=False).stderr


def test_a_teams_own_and_a_protected_one_outlive_the_values_and_stop_with_an_uninstall(site):
    site.apply(subdomain(image=NEW, engines=1, protect=True))
    stealing = {"volumes": [{"name": "v", "secret": {"secretName": "underway-tokens"}}]}
    assert apply(site, "theirs", layout=site.layout, pod=stealing) == ""
    assert "the name must be" in apply(site, "s1-e1")
    until(lambda: site.get("subdomain", "theirs").get("status", {}).get("waiting"), "a look at it")
    assert "may not name the Secret underway-tokens" in site.until_waiting("InvalidSpec", "theirs")["message"]
    assert site.get("engine", "theirs-e1") is None
    assert apply(site, "never", pod=stealing) == ""
    site.kubectl("create", "role", "team", "--verb=get,patch", "--resource=subdomains")
    site.kubectl("create", "rolebinding", "team", "--role=team", "--user=team")
    ours = "app.kubernetes.io/managed-by=underway", "underway.dev/subdomain=never"
    posing = site.kubectl("label", "subdomain/never", *ours, "--as=team", check=False)
    assert "need the right to patch the Topology" in posing.stderr

    assert apply(site, "theirs", layout=site.layout) == ""
    until(lambda: site.record("theirs"), "it to start")
    site.until_well("theirs")
    with site.losing_nothing("theirs"):
        site.underway("switchover", "theirs")

    edit = site.kubectl(
        "patch", "subdomain/s1", "--type=merge", "-p", '{"spec": {"engines": 3}}', check=False
    )
    assert "change its entry under topology.subdomains" in edit.stderr
    engines = site.pod_uids()
    assert (
        "`protect` keeps running"
        in site.underway("plan", "-f", "/dev/stdin", stdin="topology: {subdomains: []}").stdout
    )
    site.apply()
    until(lambda: site.ask("status")["dropped"], "it to be dropped")
    (cause,) = (each for each in site.ask("status")["causes"] if each["reason"] == "Dropped")
    assert (cause["subject"], site.pod_uids()) == ("s1", engines)
    assert site.client("s1").set("still", "here")

    site.helm("uninstall", "underway")
    assert site.names("engines,statefulsets") == []
    assert [
        (each["metadata"]["name"], each["metadata"].get("finalizers")) for each in site.list("subdomains")
    ] == [("never", None), ("theirs", None)]


@pytest.mark.soak
def test_a_teams_own_starts_again_and_the_topology_takes_it_only_when_it_is_given(site):
    site.apply()
    assert apply(site, "theirs", layout=site.layout) == ""
    until(lambda: site.get("subdomain", "theirs").get("status", {}).get("record"), "it to start")
    site.until_well("theirs")
    site.client("theirs").set("kept", "yes")
    site.helm("uninstall", "underway")
    site.apply()
    site.until_well("theirs")
    assert site.client("theirs").get("kept") == "yes"
    site.apply(subdomain("theirs", NEW, recovery="dry-run"))
    said = until(
        lambda: (found := site.condition("topology", "underway", "Ready"))["reason"] == "Refused" and found,
        "a refusal",
    )
    assert site.get("subdomain", "theirs")["spec"]["recovery"] == "auto"
    site.kubectl(*said["message"].split("`")[1].split()[1:])
    until(lambda: site.get("subdomain", "theirs")["spec"]["recovery"] == "dry-run", "the Topology to take it")
