"""The Secret with a sub-domain's passwords is edited, or deleted."""

import json
import shlex

import pytest

from tests.scenarios.running.charging import NAME, Debits, charging, provide_source
from tests.support.credentials import OURS, edit, entries, logs_in, scale, until_entries
from tests.support.shop import Shop
from tests.support.site import OPERATORS
from tests.support.waiting import until

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def shop(shared_site):
    shop = Shop(shared_site)
    yield shop
    shared_site.kubectl("delete", "namespace", shop.namespace, "--wait=false")


def undisturbed(site):
    return site.pod_uids(), site.record()["epoch"], site.pair()


@pytest.mark.soak
def test_engines_and_bindings_follow_a_new_password(site, shop):
    site.deploy(shop.allowed())
    shop.bind()
    shop.until_said("Bound")
    old, new, pods = entries(site)["password"], "n3w!$(x)\\#;", site.pod_uids()
    edit(site, {"password": new})
    until_entries(shop, {"password": new}, "store-binding")
    until(lambda: logs_in(site, new), "the new password to work", 20)
    site.switch_over()
    # A role of PostgreSQL has one password, and status says what that has meant.
    overlaps, (login,) = site.driver.NAME == "valkey", site.status()["logins"]
    assert (logs_in(site, new), logs_in(site, old), site.pod_uids()) == (True, overlaps, pods)
    assert ("oldUntil" in login, bool(login["note"])) == (overlaps, not overlaps)


def test_other_edits_and_deletions_are_undone(site, shop):
    site.deploy(shop.allowed())
    before, state = entries(site), undisturbed(site)
    edit(site, {"operator-password": "edited", "replication-password": "edited", "note": "mine"})
    until_entries(site, before | {"note": "mine"})

    edit(site, {"password": "echoed\n"})
    refusal = site.until_waiting("PasswordRefused")
    assert "line break" in refusal["message"]
    assert logs_in(site, entries(site)["password"])
    site.kubectl(*shlex.split(refusal["next"])[1:])

    for name in ("s1-credentials", "underway-tokens", "underway-authority", "underway-identity"):
        had = before if name == "s1-credentials" else entries(site, name)
        site.kubectl("delete", "secret", name)
        until_entries(site, had, name)
    site.wait()
    assert undisturbed(site) == state


@pytest.mark.soak
def test_an_edit_that_no_operator_saw_is_undone_too(site, shop):
    site.deploy(shop.allowed())
    before, state = entries(site), undisturbed(site)
    scale(site, 0, *OPERATORS)
    edit(site, {"operator-password": "edited", "replication-password": "edited"})
    scale(site, 2, *OPERATORS)
    until_entries(site, before)
    site.until_well()
    assert undisturbed(site) == state


@pytest.mark.soak
def test_engines_without_a_secret_are_unknown_until_their_pods_give_it_back(site, shop):
    site.deploy(shop.allowed())
    site.client().set("kept", "yes")
    before, state, rules = entries(site), undisturbed(site), site.get("role", "underway-agent")["rules"]

    def allow(rules):
        site.kubectl("patch", "role/underway-agent", "--type=merge", "-p", json.dumps({"rules": rules}))

    scale(site, 0, *OPERATORS)
    site.kubectl("delete", "secret", "-l", OURS)
    allow([each for each in rules if each["resources"] != ["pods/exec"]])
    try:
        scale(site, 2, *OPERATORS)
        until(lambda: "No copy" in site.until_waiting("SecretMissing")["message"], "the agent's answer")
        assert site.condition("subdomain", "s1", "Available")["status"] == "Unknown"
        assert {each["state"] for each in site.status()["engines"]} == {"Unknown"}
        print(site.underway("status", check=False).stdout)
    finally:
        allow(rules)
    until_entries(site, {key: before[key] for key in ("operator-password", "replication-password")})
    site.until_well()
    assert (undisturbed(site), site.client().get("kept")) == (state, "yes")


@pytest.mark.soak
def test_with_no_copy_left_one_command_gives_new_passwords_and_keeps_the_data(site, shop):
    site.deploy(shop.allowed())
    site.client().fill(10)
    old = entries(site)["password"]
    scale(site, 0, *OPERATORS)
    site.kubectl("delete", "secret", "-l", OURS)
    site.kubectl("delete", "pods", "-l", "underway.dev/component=engine", "--grace-period=1")
    scale(site, 2, *OPERATORS)
    until(lambda: "No copy" in site.until_waiting("SecretMissing")["message"], "the agent's answer")
    site.kubectl(*shlex.split(site.status()["waiting"]["next"])[1:])
    site.until_well()
    assert (site.client().get("key10"), logs_in(site, old)) == ("10", False)


@pytest.mark.soak
def test_a_custom_engine_is_restarted_for_a_new_password_and_a_removed_one_s_secret_can_be_erased(site, shop):
    site.deploy(shop.allowed())
    provide_source(site)
    site.deploy(charging())
    site.kubectl("delete", "pvc,secret", "-l", OURS)
    pods = set(site.pod_uids().values())
    edit(site, {"password": "changed"}, f"{NAME}-credentials")
    assert "new password" in until(lambda: site.status(NAME).get("orders"), "orders")[0]["why"]
    until(lambda: not pods & set(site.pod_uids().values()), "both to restart", 120, 0.5)
    site.until_well(NAME)
    with Debits(site.target(NAME)) as debits:
        debits.go_on()
    assert site.list("secrets", OURS) == []
