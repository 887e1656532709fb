"""What the hook does at an upgrade, with the rights that the chart gives it."""

import json

import pytest

from tests.support.site import NEW, subdomain

pytestmark = pytest.mark.lab


@pytest.mark.soak
def test_a_token_that_is_missing_is_added_and_the_others_stay(site):
    site.deploy(subdomain(image=NEW))
    before = site.get("secret", "underway-tokens")["data"]
    site.kubectl("patch", "secret/underway-tokens", "-p", json.dumps({"data": {"role": None}}))
    try:
        site.apply(subdomain(image=NEW))
        after = site.get("secret", "underway-tokens")["data"]
    finally:
        site.kubectl("patch", "secret/underway-tokens", "-p", json.dumps({"data": before}))
    assert after.keys() == before.keys()
    assert [purpose for purpose in before if after[purpose] != before[purpose]] == ["role"]
