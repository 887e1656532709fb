"""What a member needs from Secrets: the hub's passwords, and a certificate of its own."""

import json
import sys

import pytest

from tests.router.certificates import Authority
from tests.support.credentials import OURS, edit, entries, logs_in, scale, until_entries
from tests.support.hub_site import spread, until_cluster
from tests.support.logins import logging_in
from tests.support.waiting import until

pytestmark = [pytest.mark.lab, pytest.mark.soak]

COMMAND = sys.executable, "-m", "underway.cli"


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


def test_every_password_is_rotated_under_load_while_an_agent_is_away_and_no_login_fails(hub):
    hub.deploy(spread(users=[{"name": "analyst", "access": "read"}]))
    secrets, (active, standby) = ("s1-credentials", "s1-credentials.analyst"), hub.pair()
    before, pods = [entries(hub, each) for each in secrets], [e.pod_uids() for e in hub.members.values()]
    logins = logging_in(hub.driver.NAME, hub.target().host, hub, *secrets)
    with logins:
        for engine in active, standby:
            away = hub.site_of(engine)
            scale(away, 0, "agent")
            # Each has a writer of its own, since the second rotation ends the first password.
            with hub.losing_nothing(), hub.start(*COMMAND, "rotate", "s1", "-n", hub.namespace) as rotating:
                said = f"{engine} is behind"
                until(
                    lambda said=said: said in hub.status().get("waiting", {}).get("message", ""),
                    said,
                    every_s=0.5,
                )
                print(rotating.stderr.readline(), hub.underway("status", check=False).stdout)
                assert rotating.poll() is None
                scale(away, 2, "agent")
                assert rotating.wait(120) == 0, rotating.stderr.read()
            hub.until_well()
            after = [entries(hub, each) for each in secrets]
            for old, new in zip(before, after, strict=True):
                assert all(new[key] != old[key] for key in old if key.endswith("password"))
            before = after
    with hub.losing_nothing():
        hub.switch_over()
    assert [each.pod_uids() for each in hub.members.values()] == pods
    hub.deploy(spread())


def test_a_member_without_the_certificate_is_not_ready(hub):
    files = {name: content.decode() for name, content in Authority().issue("s1", "s1").items()}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}, "stringData": files}
    hub.kubectl("apply", "-f", "-", stdin=json.dumps(secret))
    try:
        hub.apply(spread(clientTls=True), values={"router": {"tlsSecret": "own"}})
        # That gives it the hub's setting, but not the Secret.
        hub.underway("join", "c2")
        until_cluster(hub, "c2", "NoCertificate")
        until(lambda: hub.condition("subdomain", "s1", "Available")["status"] == "True", "the hub's routers")
        assert "routers of c2" in hub.until_waiting("NoCertificate")["message"]
        print(hub.underway("status", check=False).stdout)
        assert hub.ask("status")["ready"] is False
        assert "close every client" in hub.condition("uwc", "c2", "Ready")["message"]
    finally:
        hub.deploy(spread())
    until_cluster(hub, "c2", "Connected")
