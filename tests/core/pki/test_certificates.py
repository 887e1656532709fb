"""Real handshakes, in memory."""

import contextlib
import ssl
from datetime import UTC, datetime, timedelta

import pytest

from underway.core import Refused
from underway.core.pki import MASTERS_NAME, Authority, Bearer, bearer_of, key_digest, new_key, signing_request

EAST = Bearer("east", "0123456789abcdef")


def seen_by(server, client, name=MASTERS_NAME):
    to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
    calling = client.as_client().wrap_bio(to_client, to_server, server_hostname=name)
    called = server.as_server().wrap_bio(to_server, to_client, server_side=True)
    for end in (calling, called) * 2:
        with contextlib.suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return bearer_of(called.getpeercert())


@pytest.mark.parametrize("skew_minutes", [-10, 0, 10])
def test_a_member_is_known_by_its_certificate_whatever_the_hub_s_clock_says(skew_minutes):
    date = datetime.now(UTC) + timedelta(minutes=skew_minutes)
    authority = Authority.new(date)
    assert seen_by(authority.masters(date), authority.identity_for(EAST, date)) == EAST


def test_no_member_can_pass_for_the_masters():
    authority = Authority.new(now := datetime.now(UTC))
    with pytest.raises(ssl.SSLCertVerificationError):
        seen_by(
            authority.identity_for(Bearer(MASTERS_NAME, "masters"), now), authority.identity_for(EAST, now)
        )


@pytest.mark.parametrize("name", ["s1.data.svc", "s1-read.data.svc.cluster.local"])
def test_an_identity_is_valid_for_the_services_of_its_own_namespace(name):
    authority = Authority.new(now := datetime.now(UTC))
    own, other, released = (authority.identity_for(EAST, now, each) for each in ("data", "other", None))
    assert seen_by(own, own, name) == EAST
    assert [each.names_services_in("data") for each in (own, other, released)] == [True, False, False]
    with pytest.raises(ssl.SSLCertVerificationError):
        seen_by(other, own, name)


@pytest.mark.parametrize("namespace", ["a.b", "*", "Data", "dátá"])
def test_a_request_gets_no_names_but_those_of_a_namespace(namespace):
    with pytest.raises(Refused, match="no namespace"):
        Authority.new(now := datetime.now(UTC)).certify(signing_request(new_key(), namespace), EAST, now)


def test_text_that_is_no_signing_request_is_refused():
    with pytest.raises(Refused, match="no signing request"):
        key_digest("hello")
