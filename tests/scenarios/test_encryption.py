"""Nothing crosses the lab's network in the clear, and certificates are renewed under load."""

import dataclasses
import socket
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from tests.datasets.operator.stage import config_map, dataset
from tests.support.capture import capturing
from tests.support.credentials import edit, entries
from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from underway.api import names
from underway.cli.drilling import Drill
from underway.core.pki.authority import NAME
from underway.core.pki.issuing import Signer

pytestmark = pytest.mark.lab

DRIVERS = {"s1": "valkey", "s2": "postgres"}
ROW = "a-row-that-must-stay-secret"


def both(site):
    config_map(site, "rows", f"id,rate,note\n1,2,{ROW}\n")
    datasets = {"pricing": dataset(1, {"configMap": "rows"})}
    return [subdomain(name, NEW, driver=driver, datasets=datasets) for name, driver in DRIVERS.items()]


def drill(site, name):
    return Drill(DRIVERS[name], dataclasses.replace(site.target(name), tls=True))


def lost_nothing(*drills):
    results = [each.finish() for each in drills]
    return all(each.acknowledged and not (each.lost or each.refused or each.errors) for each in results)


def test_a_capture_of_an_install_a_load_and_a_switchover_holds_no_row_password_or_token(site, lab):
    with capturing(lab) as capture:
        site.deploy(*both(site))
        with drill(site, "s1") as first, drill(site, "s2") as second:
            for name in DRIVERS:
                site.switch_over(name)
            assert lost_nothing(first, second)
        site.underway("status")
    secrets = {"row": ROW, "written row": "underway_drill", "written key": "underway-drill:"}
    for name in ("s1-credentials", "s2-credentials", "underway-tokens"):
        public = "type", "username", "ca.crt"
        secrets |= {f"{name} {key}": value for key, value in entries(site, name).items() if key not in public}
    assert {what: found for what, text in secrets.items() if (found := capture.carrying(text.encode()))} == {}
    print(f"{len(capture.streams())} streams, {sum(map(len, capture.streams().values())):,} bytes")

    # The capture would have found them: a client that asks for no TLS is seen as far as the router.
    with capturing(lab) as capture:
        for name in DRIVERS:
            site.client(name).set("plain", ROW)
    assert capture.carrying(ROW.encode())
    engines = {pod["status"]["podIP"] for pod in site.engine_pods().values()}
    assert not [ends for ends in capture.carrying(ROW.encode()) if engines & set(ends)]


def shown(site, engine):
    """Return the certificate that a new client of the engine sees."""
    context = ssl.create_default_context(cadata=entries(site, "underway-identity")["ca.crt"])
    context.set_alpn_protocols(["postgresql"])
    service = site.get("service", engine)["spec"]
    with (
        socket.create_connection((service["clusterIP"], service["ports"][1]["port"]), 10) as plain,
        context.wrap_socket(plain, server_hostname=names.engines_host(names.subdomain_of(engine))) as tls,
    ):
        return x509.load_der_x509_certificate(tls.getpeercert(True))


def short_lived(site, secret, lifetime):
    """Give the Secret a certificate like the one that it has, but with that lifetime."""
    present, key = entries(site, secret), entries(site, names.AUTHORITY)["ca.key"]
    model = x509.load_pem_x509_certificate(present["tls.crt"].encode())
    kept = (
        model.extensions.get_extension_for_class(each).value
        for each in (x509.SubjectAlternativeName, x509.ExtendedKeyUsage)
    )
    certificate = Signer(key, NAME).sign(
        model.public_key(), model.subject, datetime.now(UTC), lifetime, *kept
    )
    edit(site, {"tls.crt": certificate}, secret)
    return x509.load_pem_x509_certificate(certificate.encode())


@pytest.mark.soak
def test_certificates_expire_and_are_renewed_under_load_with_no_restart(site):
    site.deploy(*both(site))
    engines, pods = sorted(site.pod_uids()), site.pod_uids()
    with drill(site, "s1") as first, drill(site, "s2") as second:
        brief = {
            name: short_lived(site, names.certificate_name(name), timedelta(seconds=135)) for name in DRIVERS
        }
        # A change of a pod has its kubelet bring the Secret at once. The renewal gets no such help.
        site.kubectl(
            "annotate", "pods", "-l", "underway.dev/component=engine", "--overwrite", f"seen={id(brief)}"
        )
        until(
            lambda: all(shown(site, e) == brief[names.subdomain_of(e)] for e in engines),
            "the brief ones",
            40,
            0.5,
        )
        expiry = max(each.not_valid_after_utc for each in brief.values())
        until(lambda: datetime.now(UTC) > expiry, "them to expire", 150, 0.5)
        assert all(shown(site, each).not_valid_after_utc > expiry + timedelta(days=80) for each in engines)
        for name in DRIVERS:
            site.client(name).set("after", "the expiry")
            site.switch_over(name)
        assert lost_nothing(first, second)
    assert site.pod_uids() == pods
