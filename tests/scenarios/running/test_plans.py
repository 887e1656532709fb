"""The steps that `plan` prints are the steps that then happen. The pair's upgrade is in test_lifecycle.py."""

import pytest

from tests.support.plans import plan_of, planned, until_all_happened, watch_events
from tests.support.site import NEW, OLD, subdomain

pytestmark = pytest.mark.lab


@pytest.mark.soak
def test_through_the_life_of_a_sub_domain(site):
    others = [subdomain(image=NEW)]
    site.deploy(*others)
    for settings in (
        {"image": OLD, "engines": 3},
        {"image": NEW, "engines": 3},
        {"image": NEW, "engines": 1},
        {"image": OLD, "engines": 1},
        None,
    ):
        wanted = [*others, subdomain("planned", **settings)] if settings else others
        events, plan = watch_events(site), plan_of(site, site.values_for(*wanted), "-o", "json")
        print(planned(plan))
        assert planned(plan)
        site.deploy(*wanted)
        until_all_happened(plan, events)


@pytest.mark.soak
@pytest.mark.parametrize(
    "durability, warning", [("available", "has no standby"), ("strict", "refuses writes")]
)
def test_it_warns_of_the_time_without_a_standby(site, durability, warning):
    site.deploy(subdomain(image=NEW, durability=durability))
    nowhere = subdomain(image=OLD, durability=durability, constraints=[["@cluster", "MAX_PER", "2"]])
    print(text := plan_of(site, site.values_for(nowhere)).stdout)
    assert f"! s1 {warning} during steps" in text
    assert "No spare can be had: no node takes s1-e" in text
    site.deploy(subdomain(image=NEW))


def test_it_shows_what_helm_would_replace_or_refuse(site):
    site.deploy(subdomain(image=NEW))
    values = site.values_for(subdomain(image=NEW)) | {"router": {"tlsSecret": "other"}}
    assert "underway-router gets new pods" in plan_of(site, values).stdout
    refusal = plan_of(site, site.values_for(subdomain(image=NEW, storage={"size": "500Mi"})), check=False)
    assert refusal.returncode and "storage cannot shrink" in refusal.stderr


@pytest.mark.soak
def test_a_release_that_cannot_begin_is_refused_and_not_made(site):
    site.deploy(subdomain(image=NEW))
    spec = {"version": "1.0", "configMap": "absent"}
    release = {
        "apiVersion": "underway.dev/v1alpha1",
        "kind": "Release",
        "metadata": {"name": "r"},
        "spec": spec,
    }
    refusal = plan_of(site, release, check=False)
    assert "r would not begin: there is no ConfigMap absent" in refusal.stderr
    assert site.names("releases") == []
