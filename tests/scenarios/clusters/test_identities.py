"""Who gets through the hub's door and the gateways."""

import asyncio
import base64
import json
import socket
import ssl
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest

from tests.support.hub_site import spread, until_cluster
from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from underway.api import token_hash
from underway.clusters.link import LINK_PATH
from underway.clusters.membership.enrolment import Application, apply_to
from underway.core import Refused, Unavailable, split_address
from underway.core.pki import MASTERS_NAME, Authority, Bearer, Identity, new_key, signing_request, trusting
from underway.core.web import Certified, dial

pytestmark = pytest.mark.lab


def entries(site, name):
    return {key: base64.b64decode(value).decode() for key, value in site.get("secret", name)["data"].items()}


def identity_of(site):
    return Identity.from_entries(entries(site, "underway-identity"))


def door(hub):
    return f"{hub.get('service', 'underway-gateway')['status']['loadBalancer']['ingress'][0]['ip']}:8443"


def register(hub, name, token, state="Joined", expires="2100-01-01T00:00:00Z"):
    spec = {"state": state, "tokenHash": token_hash(token), "tokenExpires": expires}
    manifest = {
        "apiVersion": "underway.dev/v1alpha1",
        "kind": "Cluster",
        "metadata": {"name": name},
        "spec": spec,
    }
    hub.kubectl("apply", "-f", "-", stdin=json.dumps(manifest))

    def seen():
        cluster = hub.get("uwc", name)
        return cluster["status"]["observedGeneration"] == cluster["metadata"]["generation"]

    until(seen, "the masters to see it")


def enrol(hub, name, token, key):
    authority = identity_of(hub).authority
    certificate = asyncio.run(apply_to(door(hub), authority, Application(name, token, signing_request(key))))
    return Identity(key, certificate, authority)


def is_linked(hub, tls):
    """The leader's verdict. A follower gives none."""

    async def attempt():
        for _ in range(40):
            try:
                async with dial(f"https://{door(hub)}{LINK_PATH}", Certified(tls, MASTERS_NAME)):
                    return True
            except Refused:
                return False
            except Unavailable as error:
                if "503" not in str(error):
                    return False
        raise AssertionError("the leader was never reached")

    return asyncio.run(attempt())


def reaches(hub, tls, engine):
    """Whether the engine's gateway passes on a few bytes, which any engine answers in some way."""
    there = hub.site_of(engine)
    address = split_address(hub.get("uwc", there.cluster)["status"]["gateway"])
    name = f"{engine}.{identity_of(there).bearer.enrolment}.underway"
    try:
        with (
            socket.create_connection(address, 5) as plain,
            tls.wrap_socket(plain, server_hostname=name) as line,
        ):
            line.sendall(
                b"\x00\x00\x00\x08\x04\xd2\x16\x2f" if hub.driver.NAME == "postgres" else b"PING\r\n"
            )
            return bool(line.recv(1))
    except (ssl.SSLError, ConnectionError):
        return False


@pytest.fixture
def guest(hub):
    yield "guest"
    hub.kubectl("delete", "uwc", "guest", "--ignore-not-found")


def test_a_token_works_once_and_an_identity_until_it_is_revoked(hub, guest):
    hub.deploy(spread())
    engine, key = hub.pair()[0], new_key()
    register(hub, guest, "old", expires="2001-01-01T00:00:00Z")
    with pytest.raises(Refused, match="has expired"):
        enrol(hub, guest, "old", key)
    register(hub, guest, "secret")
    for name, token in ((guest, "guessed"), ("c2", "secret"), ("nobody", "secret")):
        with pytest.raises(Refused, match="not that of this cluster"):
            enrol(hub, name, token, key)
    own = enrol(hub, guest, "secret", key)
    with pytest.raises(Refused, match="has been used"):
        enrol(hub, guest, "secret", new_key())
    assert is_linked(hub, own.as_client())
    until(lambda: reaches(hub, own.as_client(), engine), "the gateways to know it")

    now = datetime.now(UTC)
    authority = Authority(entries(hub, "underway-authority")["ca.key"], own.authority)
    forged = Authority.new(now).identity_for(own.bearer, now)
    strangers = [
        trusting(own.authority),
        Identity(forged.key, forged.certificate, own.authority).as_client(),
        authority.identity_for(own.bearer, now - timedelta(days=91)).as_client(),
        authority.identity_for(Bearer("c2", "0" * 16), now).as_client(),
    ]
    assert [(is_linked(hub, each), reaches(hub, each, engine)) for each in strangers] == [(False, False)] * 4
    assert not is_linked(hub, authority.identity_for(Bearer("c2", own.bearer.enrolment), now).as_client())

    register(hub, guest, "secret", "Revoked")
    assert not is_linked(hub, own.as_client())
    until(lambda: not reaches(hub, own.as_client(), engine), "the gateways to shut it out")


def test_the_masters_api_is_not_exposed_and_needs_its_token(hub):
    async def status(url, **how):
        async with aiohttp.ClientSession() as session, session.get(url, **how) as response:
            return response.status

    own = {"ssl": identity_of(hub.members["c2"]).as_client(), "server_hostname": MASTERS_NAME}
    assert asyncio.run(status(f"https://{door(hub)}/v1/live", **own)) == 404
    inside = hub.get("service", "underway-masters")["spec"]["clusterIP"]
    assert asyncio.run(status(f"http://{inside}:8080/v1/live")) == 401


def test_a_pod_reaches_nothing_in_another_cluster_but_its_load_balancers(hub):
    there = hub.members["c2"]
    (router, _), pod = (
        hub.list("pods", "underway.dev/component=router"),
        there.list("pods", "underway.dev/component=router")[0],
    )
    with hub.lab.entered_pod(hub.namespace, pod["metadata"]["name"], "c2"):
        socket.create_connection(split_address(door(hub)), 5).close()
        for address in ((router["status"]["podIP"], 8080), ("10.77.1.1", 6443)):
            with pytest.raises(OSError):
                socket.create_connection(address, 0.5).close()


@pytest.mark.soak
def test_a_member_gets_only_the_secrets_of_its_own_engines(hub):
    hub.deploy(spread(), subdomain("only", NEW, engines=1, constraints=[["@cluster", "IS", "c2"]]))
    assert [bool(member.get("secret", "only-credentials")) for member in hub.members.values()] == [
        True,
        False,
    ]
    assert not any(
        member.get("secret", name)
        for member in hub.members.values()
        for name in ("underway-authority", "underway-join")
    )
    assert hub.client("only").takes_writes()
    hub.deploy(spread())


@pytest.mark.soak
def test_an_identity_renews_itself(hub):
    there = hub.members["c2"]
    own = identity_of(there)
    authority = Authority(entries(hub, "underway-authority")["ca.key"], own.authority)
    aged = authority.identity_for(own.bearer, datetime.now(UTC) - timedelta(days=80))
    there.kubectl(
        "patch",
        "secret/underway-identity",
        "--patch-file=/dev/stdin",
        stdin=json.dumps({"stringData": aged.entries()}),
    )
    there.kubectl("delete", "pod", there.leader("agent"))
    until(lambda: identity_of(there).expires > aged.expires + timedelta(days=70), "the renewal", every_s=0.5)
    assert identity_of(there).key != aged.key
    until_cluster(hub, "c2", "Connected")


@pytest.mark.soak
def test_a_revoked_member_loses_its_link_and_its_tunnels_until_it_joins_again(hub):
    hub.deploy(spread())
    active, standby = hub.pair()
    there = hub.site_of(standby)
    hub.kubectl("patch", "uwc", there.cluster, "--type=merge", "-p", '{"spec": {"state": "Revoked"}}')
    until(lambda: "partner" not in hub.record(), "the active to run alone")
    assert there.cluster in hub.until_waiting("AgentSilent")["message"]
    hub.underway("join", there.cluster)
    hub.until_well()
    assert hub.pair() == (active, standby)
