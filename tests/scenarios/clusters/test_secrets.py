"""What a member needs from Secrets: the hub's passwords, and a certificate of its own."""

import json

import pytest

from tests.router.certificates import Authority
from tests.support.credentials import OURS, edit, entries, logs_in, scale, until_entries
from tests.support.hub_site import spread, until_cluster
from tests.support.waiting import until

pytestmark = [pytest.mark.lab, pytest.mark.soak]


def test_the_members_copies_follow_the_hub_s_and_restore_it(hub):
    hub.deploy(spread())
    member, pair = hub.site_of(hub.pair()[0]), hub.pair()
    edit(hub, {"password": "changed"})
    for each in hub.members.values():
        until_entries(each, {"password": "changed"})
    until(lambda: logs_in(hub, "changed"), "the new password to work", 20)

    truth, tokens = entries(hub), entries(member, "underway-tokens")
    edit(member, {"operator-password": "edited", "password": "edited"})
    until_entries(member, truth)
    member.kubectl("delete", "secret", "s1-credentials", "underway-tokens")
    until_entries(member, truth)
    until_entries(member, tokens, "underway-tokens")

    scale(hub, 0, "masters")
    hub.kubectl("delete", "secret", "-l", OURS)
    scale(hub, 2, "masters")
    until_entries(hub, truth)
    hub.until_well()
    assert hub.pair() == pair


def test_a_member_without_the_certificate_is_not_ready(hub):
    files = {name: content.decode() for name, content in Authority().issue("s1", "s1").items()}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}, "stringData": files}
    hub.kubectl("apply", "-f", "-", stdin=json.dumps(secret))
    try:
        hub.apply(spread(clientTls=True), values={"router": {"tlsSecret": "own"}})
        until_cluster(hub, "c2", "NoCertificate")
        until(lambda: hub.condition("subdomain", "s1", "Available")["status"] == "True", "the hub's routers")
        assert "routers of c2" in hub.until_waiting("NoCertificate")["message"]
        print(hub.underway("status", check=False).stdout)
        assert hub.ask("status")["ready"] is False
        assert "close every client" in hub.condition("uwc", "c2", "Ready")["message"]
    finally:
        hub.deploy(spread())
    until_cluster(hub, "c2", "Connected")
