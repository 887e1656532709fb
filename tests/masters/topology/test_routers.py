"""What the routers' state means for a sub-domain's status."""

import dataclasses

import msgspec
import pytest
from msgspec.structs import replace

from tests.masters.topology.test_readers import addressed
from underway.clusters.link import CertificateProblem, RoutersReport
from underway.masters.topology.findings import subdomain_findings
from underway.masters.topology.routers import await_routers


def lacking(all_refuse_tls=True, **problem):
    return RoutersReport(
        certificate=CertificateProblem(message="why", refusing=True, **problem), all_refuse_tls=all_refuse_tls
    )


FINE, NONE = RoutersReport(), RoutersReport(none_ready=True)
CREATE = "kubectl create secret tls clients --cert=tls.crt --key=tls.key"


@pytest.mark.parametrize(
    ("tls", "routers", "reason", "command", "served"),
    [
        (True, {"hub": FINE}, None, None, True),
        (True, {}, None, None, True),
        (False, {"hub": lacking()}, None, None, True),
        (True, {"hub": lacking(secret="clients", absent=True)}, "NoCertificate", CREATE, False),
        (
            True,
            {"hub": lacking(False, secret="clients")},
            "NoCertificate",
            "kubectl edit secret clients",
            True,
        ),
        (True, {"hub": FINE, "east": lacking()}, "NoCertificate", "underway join east", True),
        (True, {"hub": NONE, "east": lacking()}, "NoCertificate", "underway join east", False),
        (False, {"hub": NONE}, "NoRouter", "kubectl describe pods -l underway.dev/component=router", False),
        (False, {"hub": FINE, "leaving": NONE}, None, None, True),
    ],
)
def test_any_cluster_s_trouble_is_waited_for_and_all_of_them_end_availability(
    tls, routers, reason, command, served
):
    plain = addressed()
    rollout = dataclasses.replace(
        plain, spec=replace(plain.spec, client_tls=tls), routers=routers, fates={"leaving": "leaving"}
    )
    wait = await_routers(rollout)
    available = next(each for each in subdomain_findings(rollout, None, False) if each.type == "Available")
    assert (wait and wait.reason, wait and wait.next, available.holds) == (reason, command, served)


def test_a_member_cannot_put_its_own_words_into_a_command():
    said = msgspec.msgpack.encode({"message": "", "secret": "x; rm -r ~"})
    with pytest.raises(msgspec.ValidationError):
        msgspec.msgpack.decode(said, type=CertificateProblem)
